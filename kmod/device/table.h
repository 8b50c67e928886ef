/* SPDX-License-Identifier: GPL-2.0-only */
/* The timers of one open file, found by id. */
#ifndef _KTWHEEL_TABLE_H
#define _KTWHEEL_TABLE_H

#include <ktwheel/node.h>
#include <linux/mutex.h>
#include <linux/nospec.h>

#include "engine/engine.h"
#include "quota.h"

#define KTWHEEL_CHUNK_TIMERS 64
#define KTWHEEL_BLOCK_CHUNKS 512
#define KTWHEEL_BLOCK_TIMERS (KTWHEEL_BLOCK_CHUNKS * KTWHEEL_CHUNK_TIMERS)

/* How many timers of a shared wheel have their two words on one page. */
#define KTWHEEL_PAGE_TIMERS \
	((u32)(PAGE_SIZE / sizeof(struct ktwheel_shared_timer)))

/**
 * struct ktwheel_chunk - the memory of neighbouring ids
 * @nodes: their timers
 * @words: on a shared wheel, what the process can map of them; otherwise NULL
 * @cookies: one for each, unless the wheel is shared
 */
struct ktwheel_chunk {
	struct ktwheel_node nodes[KTWHEEL_CHUNK_TIMERS];
	struct ktwheel_shared_timer *words;
	u64 cookies[];
};

struct ktwheel_block {
	struct ktwheel_chunk *chunks[KTWHEEL_BLOCK_CHUNKS];
};

/**
 * struct ktwheel_table - a two-level array that grows in place
 * @blocks: enough pointers for @limit ids
 * @limit: ids lie below this; constant
 * @shared: it serves a shared wheel; set once, while it is unused
 * @has_chunks: some id has memory
 * @lock: serialises growth, and guards the other fields against other writers
 * @area: the pages of a shared wheel's queues, or NULL
 * @bytes: all that has been charged to @quota for this file
 * @quota: the opener's
 *
 * Blocks, chunks and words are published with release stores under @lock alone. A
 * trim takes them away under the engine's lock too, so either lock is enough to
 * look them up.
 */
struct ktwheel_table {
	struct ktwheel_block **blocks;
	u32 limit;
	bool shared;
	bool has_chunks;
	struct mutex lock; /* nests inside mmap_lock */
	void *area;
	size_t bytes;
	struct ktwheel_quota *quota;
};

int ktwheel_table_cache_create(void);
void ktwheel_table_cache_destroy(void);

int ktwheel_table_init(struct ktwheel_table *table, size_t owner_bytes);
void ktwheel_table_destroy(struct ktwheel_table *table);

/*
 * Allocates the file's one area of zeroed pages, which is freed with the table.
 * Needs table->lock. Returns an ERR_PTR() on failure.
 */
void *ktwheel_table_alloc_area(struct ktwheel_table *table, size_t bytes);

/* Needs table->lock. */
static inline bool ktwheel_table_unused(const struct ktwheel_table *table)
{
	return !table->has_chunks && !table->area;
}

/*
 * Allocates the memory that the ids from @first to @end - 1 still lack, or on
 * failure none of it. On a shared wheel that includes their words.
 */
int ktwheel_table_reserve(struct ktwheel_table *table, u32 first, u32 end);

/*
 * Frees what only idle ids from @first to @end - 1 use, unless the process has it
 * mapped. It takes @engine's lock for a few hundred ids at a time.
 */
int ktwheel_table_trim(struct ktwheel_table *table, u32 first, u64 end,
		       struct ktwheel_engine *engine);

/* Given that @id has no chunk, the last id of a run from it that has none either. */
static inline u32 ktwheel_table_gap_end(const struct ktwheel_table *table,
					u32 id)
{
	if (READ_ONCE(table->blocks[id / KTWHEEL_BLOCK_TIMERS]))
		return id | (KTWHEEL_CHUNK_TIMERS - 1);
	return id | (KTWHEEL_BLOCK_TIMERS - 1);
}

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

static inline struct ktwheel_node *
ktwheel_chunk_node(struct ktwheel_chunk *chunk, u32 id)
{
	return &chunk->nodes[id % KTWHEEL_CHUNK_TIMERS];
}

/* Not for a shared wheel. */
static inline u64 *ktwheel_chunk_cookie(struct ktwheel_chunk *chunk, u32 id)
{
	return &chunk->cookies[id % KTWHEEL_CHUNK_TIMERS];
}

/* Starts to fetch the timer with any @id, if there is one. It needs the same lock as a look-up. */
static __always_inline void
ktwheel_table_prefetch(const struct ktwheel_table *table, u32 id,
		       bool with_cookie)
{
	struct ktwheel_chunk *chunk =
		id < table->limit ? ktwheel_table_chunk(table, id) : NULL;

	if (!chunk)
		return;
	ktwheel_node_prefetch(ktwheel_chunk_node(chunk, id));
	if (with_cookie)
		prefetchw(ktwheel_chunk_cookie(chunk, id));
}

/* The process's view of a node of a shared wheel, or NULL until it is reserved. */
static inline struct ktwheel_shared_timer *
ktwheel_node_shared(const struct ktwheel_node *node)
{
	return READ_ONCE(node->data);
}

/* The chunk of a node that has been armed, and so knows its id. */
static inline struct ktwheel_chunk *
ktwheel_node_chunk(struct ktwheel_node *node)
{
	return container_of(node - node->id % KTWHEEL_CHUNK_TIMERS,
			    struct ktwheel_chunk, nodes[0]);
}

#endif /* _KTWHEEL_TABLE_H */
