// SPDX-License-Identifier: GPL-2.0-only
/*
 * The table has three kinds of part: blocks of pointers, chunks of timers, and on a
 * shared wheel pages of the words that the process maps. To be all or nothing, a
 * reservation counts the parts that are missing, allocates them as spares, and only
 * then publishes them.
 */
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "params.h"
#include "table.h"

enum part {
	PART_BLOCK,
	PART_CHUNK,
	PART_WORDS,
	PART_KINDS
};

/*
 * The index is whether the wheel is shared. Chunks have caches of their own because
 * kmalloc() would round their size up by a third.
 */
static struct kmem_cache *chunk_caches[2];

static size_t chunk_bytes(bool shared)
{
	return sizeof(struct ktwheel_chunk) +
	       (shared ? 0 : KTWHEEL_CHUNK_TIMERS * sizeof(u64));
}

int ktwheel_table_cache_create(void)
{
	chunk_caches[0] = kmem_cache_create("ktwheel_chunk", chunk_bytes(false),
					    0, SLAB_ACCOUNT, NULL);
	chunk_caches[1] = kmem_cache_create("ktwheel_shared_chunk",
					    chunk_bytes(true), 0, SLAB_ACCOUNT,
					    NULL);
	if (chunk_caches[0] && chunk_caches[1])
		return 0;
	ktwheel_table_cache_destroy();
	return -ENOMEM;
}

void ktwheel_table_cache_destroy(void)
{
	kmem_cache_destroy(chunk_caches[0]);
	kmem_cache_destroy(chunk_caches[1]);
}

static int charge(struct ktwheel_table *table, size_t bytes)
{
	int err = ktwheel_quota_charge(table->quota, bytes);

	if (!err)
		WRITE_ONCE(table->bytes, table->bytes + bytes);
	return err;
}

static void uncharge(struct ktwheel_table *table, size_t bytes)
{
	ktwheel_quota_uncharge(table->quota, bytes);
	WRITE_ONCE(table->bytes, table->bytes - bytes);
}

/* How many ids a part serves. */
static u32 part_timers(enum part part)
{
	if (part == PART_WORDS)
		return KTWHEEL_PAGE_TIMERS;
	return part == PART_BLOCK ? KTWHEEL_BLOCK_TIMERS : KTWHEEL_CHUNK_TIMERS;
}

static size_t part_bytes(const struct ktwheel_table *table, enum part part)
{
	if (part == PART_CHUNK)
		return chunk_bytes(table->shared);
	return part == PART_BLOCK ? sizeof(struct ktwheel_block) : PAGE_SIZE;
}

static void *part_alloc(const struct ktwheel_table *table, enum part part)
{
	if (part == PART_BLOCK)
		return kzalloc(sizeof(struct ktwheel_block), KTWHEEL_GFP);
	if (part == PART_CHUNK)
		return kmem_cache_alloc(chunk_caches[table->shared],
					KTWHEEL_GFP);
	return (void *)get_zeroed_page(KTWHEEL_GFP);
}

static void part_free(const struct ktwheel_table *table, enum part part,
		      void *memory)
{
	if (part == PART_BLOCK)
		kfree(memory);
	else if (part == PART_CHUNK)
		kmem_cache_free(chunk_caches[table->shared], memory);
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

static void publish_words(struct ktwheel_chunk *chunk, u32 id,
			  struct ktwheel_shared_timer *words)
{
	unsigned int i;

	/* Pairs with READ_ONCE() in faults. */
	smp_store_release(&chunk->words, words);
	for (i = 0; i < KTWHEEL_CHUNK_TIMERS; i++) {
		chunk->nodes[i].id = id + i;
		/* Pairs with ktwheel_node_shared(). */
		smp_store_release(&chunk->nodes[i].data, &words[i]);
	}
}

/* Puts a part into the table. @id is the first id that it serves. */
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
		table->has_chunks = true;
		/* Pairs with ktwheel_table_chunk(). */
		smp_store_release(&(*block)->chunks[index], memory);
	} else {
		struct ktwheel_shared_timer *words = memory;

		/* A shared timer starts with no deadline, and not filed. */
		memset64(memory, KTWHEEL_NEVER, PAGE_SIZE / sizeof(u64));
		for (i = 0; i < KTWHEEL_PAGE_TIMERS && id + i < table->limit;
		     i += KTWHEEL_CHUNK_TIMERS)
			publish_words((*block)->chunks[index++], id + i,
				      &words[i]);
	}
}

/* Spare parts are all zero, except for their first pointer, which links them. */
static void *spare_pop(void **spares)
{
	void **spare = *spares;

	*spares = *spare;
	*spare = NULL;
	return spare;
}

static void spare_push(void **spares, void *memory)
{
	*(void **)memory = *spares;
	*spares = memory;
}

static int spares_alloc(const struct ktwheel_table *table, void **spares,
			enum part part, u32 count)
{
	while (count--) {
		void **spare;

		if (fatal_signal_pending(current))
			return -EINTR;
		spare = part_alloc(table, part);
		if (!spare)
			return -ENOMEM;
		spare_push(spares, spare);
		cond_resched();
	}
	return 0;
}

/* Counts the parts that a range lacks, and fills them from @spares if given. */
static u32 find_gaps(struct ktwheel_table *table, enum part part, u32 first,
		     u32 end, void **spares)
{
	u32 step = part_timers(part), gaps = 0, id;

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

int ktwheel_table_reserve(struct ktwheel_table *table, u32 first, u32 end)
{
	enum part part, kinds = PART_WORDS;
	void *spares[PART_KINDS] = {};
	u32 gaps[PART_KINDS];
	size_t bytes = 0;
	int err;

	if (mutex_lock_killable(&table->lock))
		return -EINTR;
	if (table->shared) {
		kinds = PART_KINDS;
		first = round_down(first, KTWHEEL_PAGE_TIMERS);
		end = min(round_up(end, KTWHEEL_PAGE_TIMERS), table->limit);
	}

	for (part = 0; part < kinds; part++) {
		gaps[part] = find_gaps(table, part, first, end, NULL);
		bytes += gaps[part] * part_bytes(table, part);
	}
	err = bytes ? charge(table, bytes) : 0;
	if (err)
		goto unlock;
	if (!ktwheel_quota_could_fit(bytes))
		err = -ENOMEM;

	for (part = 0; part < kinds && !err; part++)
		err = spares_alloc(table, &spares[part], part, gaps[part]);
	for (part = 0; part < kinds; part++) {
		if (!err)
			find_gaps(table, part, first, end, &spares[part]);
		while (spares[part])
			part_free(table, part, spare_pop(&spares[part]));
	}
	if (err)
		uncharge(table, bytes);
unlock:
	mutex_unlock(&table->lock);
	return err;
}

/* The loop is unrolled because interrupts are off for all the chunks of a page. */
static bool chunk_idle(const struct ktwheel_chunk *chunk)
{
	const struct ktwheel_node *node = chunk->nodes;
	u16 places = 0;

	static_assert(!KTWHEEL_NODE_IDLE && !(KTWHEEL_CHUNK_TIMERS % 4));
	for (; node < chunk->nodes + KTWHEEL_CHUNK_TIMERS; node += 4)
		places |= node[0].place | node[1].place | node[2].place |
			  node[3].place;
	return !places;
}

/* Frees @count chunks and the page of words that they share, if none is in use. */
static void trim_chunks(struct ktwheel_table *table,
			struct ktwheel_chunk **chunks, u32 count,
			struct ktwheel_engine *engine)
{
	void *words = chunks[0]->words, *spares = NULL;
	bool unused;
	u32 i;

	ktwheel_engine_lock(engine);
	unused = !words || page_count(virt_to_page(words)) == 1;
	for (i = 0; i < count && unused; i++)
		unused = chunk_idle(chunks[i]);
	for (i = 0; i < count && unused; i++) {
		spare_push(&spares, chunks[i]);
		WRITE_ONCE(chunks[i], NULL);
	}
	ktwheel_engine_unlock(engine);
	if (!unused)
		return;

	while (spares)
		part_free(table, PART_CHUNK, spare_pop(&spares));
	if (words)
		part_free(table, PART_WORDS, words);
	uncharge(table, count * part_bytes(table, PART_CHUNK) +
				(words ? PAGE_SIZE : 0));
}

/* Trims the block whose first id is @base. */
static void trim_block(struct ktwheel_table *table, u32 base, u32 first,
		       u32 end, struct ktwheel_engine *engine)
{
	struct ktwheel_block **place =
		&table->blocks[base / KTWHEEL_BLOCK_TIMERS];
	u32 last = min(base + KTWHEEL_BLOCK_TIMERS, table->limit), id, ids;
	struct ktwheel_block *block = *place;

	for (id = base; id < last; id += ids) {
		struct ktwheel_chunk **chunks =
			&block->chunks[(id - base) / KTWHEEL_CHUNK_TIMERS];

		ids = part_timers(table->shared ? PART_WORDS : PART_CHUNK);
		ids = min(ids, last - id);
		if (*chunks && id >= first && id + ids <= end)
			trim_chunks(table, chunks,
				    DIV_ROUND_UP(ids, KTWHEEL_CHUNK_TIMERS),
				    engine);
		cond_resched();
	}
	if (memchr_inv(block, 0, sizeof(*block)))
		return;
	ktwheel_engine_lock(engine);
	WRITE_ONCE(*place, NULL);
	ktwheel_engine_unlock(engine);
	part_free(table, PART_BLOCK, block);
	uncharge(table, sizeof(*block));
}

int ktwheel_table_trim(struct ktwheel_table *table, u32 first, u64 end,
		       struct ktwheel_engine *engine)
{
	u32 base;

	end = min_t(u64, end, table->limit);
	for (base = round_down(first, KTWHEEL_BLOCK_TIMERS); base < end;
	     base += KTWHEEL_BLOCK_TIMERS) {
		if (fatal_signal_pending(current) ||
		    mutex_lock_killable(&table->lock))
			return -EINTR;
		if (table->blocks[base / KTWHEEL_BLOCK_TIMERS])
			trim_block(table, base, first, end, engine);
		mutex_unlock(&table->lock);
	}
	return 0;
}

void *ktwheel_table_alloc_area(struct ktwheel_table *table, size_t bytes)
{
	int err;

	lockdep_assert_held(&table->lock);
	bytes = PAGE_ALIGN(bytes);
	err = charge(table, bytes);
	if (err)
		return ERR_PTR(err);
	/*
	 * Linux 6.19 warns of __GFP_RETRY_MAYFAIL here. __GFP_NORETRY also fails
	 * rather than call the out-of-memory killer.
	 */
	table->area = __vmalloc(bytes, (KTWHEEL_GFP & ~__GFP_RETRY_MAYFAIL) |
					       __GFP_NORETRY);
	if (!table->area) {
		uncharge(table, bytes);
		return ERR_PTR(-ENOMEM);
	}
	return table->area;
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
	err = charge(table, owner_bytes + bytes);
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
	uncharge(table, table->bytes);
put_quota:
	ktwheel_quota_put(table->quota);
	return err;
}

static void block_free(const struct ktwheel_table *table,
		       struct ktwheel_block *block)
{
	unsigned int i;

	for (i = 0; i < KTWHEEL_BLOCK_CHUNKS; i++) {
		struct ktwheel_chunk *chunk = block->chunks[i];

		if (!chunk)
			continue;
		if (chunk->words && PAGE_ALIGNED(chunk->words))
			part_free(table, PART_WORDS, chunk->words);
		part_free(table, PART_CHUNK, chunk);
	}
	part_free(table, PART_BLOCK, block);
}

void ktwheel_table_destroy(struct ktwheel_table *table)
{
	unsigned int i;

	for (i = 0; i < DIV_ROUND_UP(table->limit, KTWHEEL_BLOCK_TIMERS); i++)
		if (table->blocks[i])
			block_free(table, table->blocks[i]);
	kvfree(table->blocks);
	vfree(table->area);
	mutex_destroy(&table->lock);
	uncharge(table, table->bytes);
	ktwheel_quota_put(table->quota);
}
