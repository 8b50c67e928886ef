// SPDX-License-Identifier: GPL-2.0-only
/*
 * A 4-ary heap with its keys in the array. The lazy one leaves a timer that is postponed or
 * cancelled where it is, until it comes to the top.
 */
#include <stdlib.h>
#include <string.h>

#include "native.h"

#define NEVER UINT64_MAX

/* With the root here, the four children of an entry fill one cache line. */
#define ROOT 3

/**
 * struct timer - a timer
 * @deadline: in the lazy heap, when it is really due, or %NEVER
 * @key: in the lazy heap, its key, or %NEVER if it has no entry
 * @id: its index in @places and @timers. Moving an entry writes to one of those dense
 *	arrays, which is faster than writing to its timer.
 */
struct timer {
	uint64_t deadline;
	uint64_t key;
	uint32_t id;
};

/* The entries from @end on have the key NEVER, and those before the root 0. */
static struct entry {
	uint64_t key;
	uint32_t id;
} * entries;
static size_t end;

/* Where each timer's entry is, or 0. */
static uint32_t *places;
static struct timer **timers;

static void heap_open(struct object **objects, uint32_t count)
{
	uint32_t id;

	entries = allocate(ROOT + count + 4, sizeof(*entries));
	places = allocate(count, sizeof(*places));
	timers = allocate(count, sizeof(*timers));
	memset(&entries[ROOT], 0xff, (count + 4) * sizeof(*entries));
	end = ROOT;
	for (id = 0; id < count; id++) {
		timers[id] = (struct timer *)objects[id]->timer;
		*timers[id] = (struct timer){ NEVER, NEVER, id };
	}
}

static void heap_close(struct object **objects, uint32_t count)
{
	free(entries);
	free(places);
	free(timers);
}

static size_t parent(size_t place)
{
	return place / 4 + 2;
}

static void put(size_t place, struct entry entry)
{
	entries[place] = entry;
	places[entry.id] = place;
}

static void sift_up(size_t place, struct entry entry)
{
	for (; entries[parent(place)].key > entry.key; place = parent(place))
		put(place, entries[parent(place)]);
	put(place, entry);
}

/* The earliest child is chosen without a branch. */
static void sift_down(size_t place, struct entry entry)
{
	size_t child;

	for (; (child = 4 * place - 8) < end; place = child) {
		const struct entry *four = &entries[child];
		size_t left = four[1].key < four[0].key;
		size_t right = 2 + (four[3].key < four[2].key);

		child += four[right].key < four[left].key ? right : left;
		if (entries[child].key >= entry.key)
			break;
		put(place, entries[child]);
	}
	put(place, entry);
}

static void sift(size_t place, struct entry entry)
{
	if (entry.key < entries[place].key)
		sift_up(place, entry);
	else
		sift_down(place, entry);
}

static void remove_entry(size_t place)
{
	struct entry last = entries[--end];

	places[entries[place].id] = 0;
	entries[end].key = NEVER;
	if (place != end)
		sift(place, last);
}

static void heap_arm(void *timer, uint64_t deadline, uint64_t period)
{
	uint32_t id = ((struct timer *)timer)->id;

	sift(places[id] ?: end++, (struct entry){ deadline, id });
}

static void heap_cancel(void *timer)
{
	size_t place = places[((struct timer *)timer)->id];

	if (place)
		remove_entry(place);
}

/* The timer's object is fetched while the heap is put in order. */
static void expire_root(uint64_t period)
{
	struct entry root = entries[ROOT];
	struct object *object = object_of(timers[root.id]);

	__builtin_prefetch(object);
	if (period)
		sift_down(ROOT, (struct entry){ root.key + period, root.id });
	else
		remove_entry(ROOT);
	expired(object);
}

static void heap_expire(uint64_t now, uint64_t period)
{
	while (entries[ROOT].key <= now)
		expire_root(period);
}

static void lazy_arm(void *memory, uint64_t deadline, uint64_t period)
{
	struct timer *timer = memory;

	timer->deadline = deadline;
	if (deadline >= timer->key)
		return;
	sift_up(timer->key == NEVER ? end++ : places[timer->id],
		(struct entry){ deadline, timer->id });
	timer->key = deadline;
}

static void lazy_cancel(void *timer)
{
	((struct timer *)timer)->deadline = NEVER;
}

static void lazy_expire(uint64_t now, uint64_t period)
{
	while (entries[ROOT].key <= now) {
		uint32_t id = entries[ROOT].id;
		struct timer *timer = timers[id];

		if (timer->deadline <= now) {
			timer->deadline = period ? timer->deadline + period :
						   NEVER;
			expired(object_of(timer));
		}
		timer->key = timer->deadline;
		if (timer->key == NEVER)
			remove_entry(ROOT);
		else
			sift_down(ROOT, (struct entry){ timer->key, id });
	}
}

PLAY(heap_play, heap_expire, heap_arm, heap_cancel)
PLAY(lazy_play, lazy_expire, lazy_arm, lazy_cancel)

const struct subject heap = {
	.name = "heap",
	.open = heap_open,
	.play = heap_play,
	.close = heap_close,
};
const struct subject lazy_heap = {
	.name = "lazy-heap",
	.open = heap_open,
	.play = lazy_play,
	.close = heap_close,
};
