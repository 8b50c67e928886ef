// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "ids.h"

#define NO_ID UINT32_MAX

int ids_init(struct ids *ids, uint32_t max_timers)
{
	/* There is one spare pointer, so that the list always ends with NULL. */
	ids->blocks = calloc(max_timers / IDS_PER_BLOCK + 2,
			     sizeof(struct id_block *));
	ids->first_free = NO_ID;
	return ids->blocks ? 0 : -ENOMEM;
}

void ids_destroy(struct ids *ids)
{
	if (ids->blocks)
		ids_free_from(ids, 0);
	free(ids->blocks);
}

/* Blocks are mapped, since malloc() would not give them back to the system. */
int ids_allocate(struct ids *ids, uint32_t end)
{
	struct id_block **block = &ids->blocks[(end - 1) / IDS_PER_BLOCK];
	void *memory;

	if (*block)
		return 0;
	memory = mmap(NULL, sizeof(**block), PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return -ENOMEM;
	*block = memory;
	return 0;
}

void ids_free_from(struct ids *ids, uint32_t first)
{
	struct id_block **block =
		&ids->blocks[(first + IDS_PER_BLOCK - 1) / IDS_PER_BLOCK];

	for (; *block; block++) {
		munmap(*block, sizeof(**block));
		*block = NULL;
	}
}

static void unlink_free(struct ids *ids, uint32_t id)
{
	const struct id_entry *entry = ids_entry(ids, id);

	if (entry->next_free != NO_ID)
		ids_entry(ids, entry->next_free)->previous_free =
			entry->previous_free;
	if (entry->previous_free != NO_ID)
		ids_entry(ids, entry->previous_free)->next_free =
			entry->next_free;
	else
		ids->first_free = entry->next_free;
}

bool ids_take(struct ids *ids, struct timer *timer)
{
	uint32_t id = ids->first_free;

	if (id != NO_ID)
		unlink_free(ids, id);
	else if (ids->used < ids->usable)
		id = ids->used++;
	else
		return false;
	*ids_entry(ids, id) = (struct id_entry){ .timer = timer };
	RACY_STORE(timer->node.id, ids->limit - 1 - id);
	return true;
}

void ids_release(struct ids *ids, uint32_t id)
{
	*ids_entry(ids, id) = (struct id_entry){
		.next_free = ids->first_free,
		.previous_free = NO_ID,
	};
	if (ids->first_free != NO_ID)
		ids_entry(ids, ids->first_free)->previous_free = id;
	ids->first_free = id;
}

struct timer *ids_drop_last(struct ids *ids)
{
	struct id_entry last = *ids_entry(ids, --ids->used);

	if (last.timer) {
		ids_take(ids, last.timer);
		*ids_entry(ids, ids_id_of(ids, last.timer)) = last;
	} else {
		unlink_free(ids, ids->used);
	}
	return last.timer;
}
