/* SPDX-License-Identifier: GPL-2.0-only */
/* The timers of one open file, found by id. */
#ifndef _KTWHEEL_TABLE_H
#define _KTWHEEL_TABLE_H

#include <ktwheel/node.h>
#include <linux/mutex.h>
#include <linux/nospec.h>

#include "quota.h"

#define KTWHEEL_CHUNK_TIMERS 64
#define KTWHEEL_BLOCK_CHUNKS 512
#define KTWHEEL_BLOCK_TIMERS (KTWHEEL_BLOCK_CHUNKS * KTWHEEL_CHUNK_TIMERS)

struct ktwheel_entry {
	struct ktwheel_node node;
	u64 cookie;
};

struct ktwheel_chunk {
	struct ktwheel_entry entries[KTWHEEL_CHUNK_TIMERS];
	u64 *words; /* the entries' mapped words, or NULL */
};

struct ktwheel_block {
	struct ktwheel_chunk *chunks[KTWHEEL_BLOCK_CHUNKS];
};

/**
 * struct ktwheel_table - a two-level array that grows in place
 * @blocks: enough pointers for @limit ids
 * @limit: ids lie below this; constant
 * @lock: serialises growth, and guards @bytes against other writers
 * @bytes: all that has been charged to @quota for this file
 * @quota: the opener's
 *
 * Blocks, chunks and words are published with release stores and stay until the
 * table is destroyed, so looking them up takes no lock.
 */
struct ktwheel_table {
	struct ktwheel_block **blocks;
	u32 limit;
	struct mutex lock; /* nests inside mmap_lock */
	size_t bytes;
	struct ktwheel_quota *quota;
};

int ktwheel_table_cache_create(void);
void ktwheel_table_cache_destroy(void);

int ktwheel_table_init(struct ktwheel_table *table, size_t owner_bytes);
void ktwheel_table_destroy(struct ktwheel_table *table);

/* Charges memory, or gives it back, on the file's behalf; needs table->lock. */
int ktwheel_table_charge(struct ktwheel_table *table, size_t bytes);
void ktwheel_table_uncharge(struct ktwheel_table *table, size_t bytes);

/* Allocates what the ids from @first to @end - 1 lack: all of it or none. */
int ktwheel_table_reserve(struct ktwheel_table *table, u32 first, u32 end,
			  bool words);

/* The chunk of an id below table->limit, or NULL. */
static inline struct ktwheel_chunk *
ktwheel_table_chunk(const struct ktwheel_table *table, u32 id)
{
	struct ktwheel_block *block;

	id = array_index_nospec(id, table->limit);
	/* The loads are ordered by their address dependencies. */
	block = READ_ONCE(table->blocks[id / KTWHEEL_BLOCK_TIMERS]);
	if (!block)
		return NULL;
	id = id / KTWHEEL_CHUNK_TIMERS % KTWHEEL_BLOCK_CHUNKS;
	return READ_ONCE(block->chunks[id]);
}

static inline struct ktwheel_entry *
ktwheel_chunk_entry(struct ktwheel_chunk *chunk, u32 id)
{
	return &chunk->entries[id % KTWHEEL_CHUNK_TIMERS];
}

static inline struct ktwheel_entry *ktwheel_entry_of(struct ktwheel_node *node)
{
	return container_of(node, struct ktwheel_entry, node);
}

/* The mapped word of a node that was armed with one. */
static inline u64 *ktwheel_node_word(struct ktwheel_node *node)
{
	unsigned int index = node->id % KTWHEEL_CHUNK_TIMERS;
	struct ktwheel_entry *first = ktwheel_entry_of(node) - index;

	return container_of(first, struct ktwheel_chunk, entries[0])->words +
	       index;
}

#endif /* _KTWHEEL_TABLE_H */
