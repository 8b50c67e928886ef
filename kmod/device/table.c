// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "params.h"
#include "table.h"

#define PAGE_TIMERS ((u32)(PAGE_SIZE / sizeof(u64)))

enum part {
	PART_BLOCK,
	PART_CHUNK,
	PART_WORDS,
	PART_KINDS
};

static const struct {
	u32 timers;
	size_t bytes;
} parts[PART_KINDS] = {
	[PART_BLOCK] = { KTWHEEL_BLOCK_TIMERS, sizeof(struct ktwheel_block) },
	[PART_CHUNK] = { KTWHEEL_CHUNK_TIMERS, sizeof(struct ktwheel_chunk) },
	[PART_WORDS] = { PAGE_TIMERS, PAGE_SIZE },
};

/* kmalloc() would round a chunk up by a seventh. */
static struct kmem_cache *chunk_cache;

int ktwheel_table_cache_create(void)
{
	chunk_cache = KMEM_CACHE(ktwheel_chunk, SLAB_ACCOUNT);
	return chunk_cache ? 0 : -ENOMEM;
}

void ktwheel_table_cache_destroy(void)
{
	kmem_cache_destroy(chunk_cache);
}

static void *part_alloc(enum part part)
{
	if (part == PART_BLOCK)
		return kzalloc(sizeof(struct ktwheel_block), KTWHEEL_GFP);
	if (part == PART_CHUNK)
		return kmem_cache_alloc(chunk_cache, KTWHEEL_GFP);
	return (void *)get_zeroed_page(KTWHEEL_GFP);
}

static void part_free(enum part part, void *memory)
{
	if (part == PART_BLOCK)
		kfree(memory);
	else if (part == PART_CHUNK)
		kmem_cache_free(chunk_cache, memory);
	else
		free_page((unsigned long)memory);
	cond_resched();
}

static bool part_present(const struct ktwheel_table *table, enum part part,
			 u32 id)
{
	struct ktwheel_chunk *chunk;

	if (part == PART_BLOCK)
		return table->blocks[id / KTWHEEL_BLOCK_TIMERS];
	chunk = ktwheel_table_chunk(table, id);
	return chunk && (part == PART_CHUNK || chunk->words);
}

/* @id is the first that the part serves. */
static void part_publish(struct ktwheel_table *table, enum part part, u32 id,
			 void *memory)
{
	struct ktwheel_block **block =
		&table->blocks[id / KTWHEEL_BLOCK_TIMERS];
	u32 index = id / KTWHEEL_CHUNK_TIMERS % KTWHEEL_BLOCK_CHUNKS, i;

	if (part == PART_BLOCK) {
		/* Pairs with ktwheel_table_chunk(). */
		smp_store_release(block, memory);
	} else if (part == PART_CHUNK) {
		/* Pairs with ktwheel_table_chunk(). */
		smp_store_release(&(*block)->chunks[index], memory);
	} else {
		for (i = 0; i < PAGE_TIMERS && id + i < table->limit;
		     i += KTWHEEL_CHUNK_TIMERS)
			/* Pairs with READ_ONCE() in arming and in faults. */
			smp_store_release(&(*block)->chunks[index++]->words,
					  (u64 *)memory + i);
	}
}

/* Spare parts are zero but for their first word, which links them. */
static void *spare_pop(void **spares)
{
	void **spare = *spares;

	*spares = *spare;
	*spare = NULL;
	return spare;
}

static int spares_alloc(void **spares, enum part part, u32 count)
{
	while (count--) {
		void **spare;

		if (fatal_signal_pending(current))
			return -EINTR;
		spare = part_alloc(part);
		if (!spare)
			return -ENOMEM;
		*spare = *spares;
		*spares = spare;
		cond_resched();
	}
	return 0;
}

/* Counts the parts that a range lacks, and fills them from @spares if given. */
static u32 visit_gaps(struct ktwheel_table *table, enum part part, u32 first,
		      u32 end, void **spares)
{
	u32 step = parts[part].timers, gaps = 0, id;

	for (id = round_down(first, step); id < end; id += step) {
		if (id % KTWHEEL_BLOCK_TIMERS == 0)
			cond_resched();
		if (part_present(table, part, id))
			continue;
		gaps++;
		if (spares)
			part_publish(table, part, id, spare_pop(spares));
	}
	return gaps;
}

int ktwheel_table_reserve(struct ktwheel_table *table, u32 first, u32 end,
			  bool words)
{
	enum part part, kinds = words ? PART_KINDS : PART_WORDS;
	void *spares[PART_KINDS] = {};
	u32 gaps[PART_KINDS];
	size_t bytes = 0;
	int err;

	if (words) {
		first = round_down(first, PAGE_TIMERS);
		end = min(round_up(end, PAGE_TIMERS), table->limit);
	}
	if (mutex_lock_killable(&table->lock))
		return -EINTR;

	for (part = 0; part < kinds; part++) {
		gaps[part] = visit_gaps(table, part, first, end, NULL);
		bytes += gaps[part] * parts[part].bytes;
	}
	err = bytes ? ktwheel_table_charge(table, bytes) : 0;
	if (err)
		goto unlock;

	for (part = 0; part < kinds && !err; part++)
		err = spares_alloc(&spares[part], part, gaps[part]);
	for (part = 0; part < kinds; part++) {
		if (!err)
			visit_gaps(table, part, first, end, &spares[part]);
		while (spares[part])
			part_free(part, spare_pop(&spares[part]));
	}
	if (err)
		ktwheel_table_uncharge(table, bytes);
unlock:
	mutex_unlock(&table->lock);
	return err;
}

int ktwheel_table_charge(struct ktwheel_table *table, size_t bytes)
{
	int err = ktwheel_quota_charge(table->quota, bytes);

	if (!err)
		WRITE_ONCE(table->bytes, table->bytes + bytes);
	return err;
}

void ktwheel_table_uncharge(struct ktwheel_table *table, size_t bytes)
{
	ktwheel_quota_uncharge(table->quota, bytes);
	WRITE_ONCE(table->bytes, table->bytes - bytes);
}

int ktwheel_table_init(struct ktwheel_table *table, size_t owner_bytes)
{
	size_t bytes;
	int err;

	table->quota = ktwheel_quota_get();
	if (IS_ERR(table->quota))
		return PTR_ERR(table->quota);

	table->limit = READ_ONCE(ktwheel_param_max_timers);
	bytes = DIV_ROUND_UP(table->limit, KTWHEEL_BLOCK_TIMERS) *
		sizeof(*table->blocks);
	err = ktwheel_table_charge(table, owner_bytes + bytes);
	if (err)
		goto put_quota;

	table->blocks = kvzalloc(bytes, KTWHEEL_GFP);
	if (!table->blocks) {
		err = -ENOMEM;
		goto uncharge;
	}
	mutex_init(&table->lock);
	return 0;

uncharge:
	ktwheel_table_uncharge(table, table->bytes);
put_quota:
	ktwheel_quota_put(table->quota);
	return err;
}

static void block_free(struct ktwheel_block *block)
{
	unsigned int i;

	for (i = 0; i < KTWHEEL_BLOCK_CHUNKS; i++) {
		struct ktwheel_chunk *chunk = block->chunks[i];

		if (!chunk)
			continue;
		if (chunk->words && PAGE_ALIGNED(chunk->words))
			part_free(PART_WORDS, chunk->words);
		part_free(PART_CHUNK, chunk);
	}
	part_free(PART_BLOCK, block);
}

void ktwheel_table_destroy(struct ktwheel_table *table)
{
	unsigned int i;

	for (i = 0; i < DIV_ROUND_UP(table->limit, KTWHEEL_BLOCK_TIMERS); i++)
		if (table->blocks[i])
			block_free(table->blocks[i]);
	kvfree(table->blocks);
	mutex_destroy(&table->lock);
	ktwheel_table_uncharge(table, table->bytes);
	ktwheel_quota_put(table->quota);
}
