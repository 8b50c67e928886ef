// SPDX-License-Identifier: MIT
/*
 * A hash table with linear probing. hsearch() will not do: it cannot grow, and
 * glibc's hashes only the first eight bytes, which names often share.
 */
#include <stdlib.h>
#include <string.h>

#include "names.h"

#define FIRST_SLOT_COUNT 1024

struct name {
	uint32_t hash;
	uint32_t number;
	uint32_t length;
	unsigned char bytes[];
};

/* FNV-1a, folded because its low bits are the weakest. */
static uint32_t hash_of(const unsigned char *bytes, size_t length)
{
	uint64_t hash = 0xcbf29ce484222325;

	while (length--)
		hash = (hash ^ *bytes++) * 0x100000001b3;
	return hash ^ hash >> 32;
}

/* The slot that holds these bytes, or else the empty one where they belong. */
static struct name **find_slot(const struct names *names, uint32_t hash,
			       const void *bytes, size_t length)
{
	for (size_t i = hash;; i++) {
		struct name **slot = &names->slots[i & (names->slot_count - 1)];
		const struct name *name = *slot;

		if (!name || (name->hash == hash && name->length == length &&
			      !memcmp(name->bytes, bytes, length)))
			return slot;
	}
}

static bool grow(struct names *names)
{
	struct names larger = *names;

	larger.slot_count = 2 * names->slot_count ?: FIRST_SLOT_COUNT;
	larger.slots = calloc(larger.slot_count, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; i < names->slot_count; i++) {
		struct name *name = names->slots[i];

		if (name)
			*find_slot(&larger, name->hash, name->bytes,
				   name->length) = name;
	}
	free(names->slots);
	*names = larger;
	return true;
}

int64_t names_number(struct names *names, const void *bytes, size_t length)
{
	uint32_t hash = hash_of(bytes, length);
	struct name **slot, *name;

	if (names->count >= names->slot_count / 2 && !grow(names))
		return -1;
	slot = find_slot(names, hash, bytes, length);
	if (*slot)
		return (*slot)->number;
	name = malloc(sizeof(*name) + length);
	if (!name)
		return -1;
	*name = (struct name){ hash, names->count++, length };
	memcpy(name->bytes, bytes, length);
	*slot = name;
	return name->number;
}

bool names_has(const struct names *names, const void *bytes, size_t length)
{
	return names->count &&
	       *find_slot(names, hash_of(bytes, length), bytes, length);
}

void names_free(struct names *names)
{
	for (size_t i = 0; i < names->slot_count; i++)
		free(names->slots[i]);
	free(names->slots);
	*names = (struct names){};
}
