// SPDX-License-Identifier: GPL-2.0-only
/* A binary min-heap in an array that holds the keys; timers move in place. */
#include "../subject.h"

/* Counts from 1. Entry 0 is due at 0, which stops anything that rises. */
static struct entry {
	uint64_t due;
	uint32_t id;
} * heap;

static uint32_t *places; /* by id; 0 unless it is pending */
static size_t size;

static int heap_open(const struct setup *setup)
{
	heap = calloc(setup->timers + 1, sizeof(*heap));
	places = calloc(setup->timers, sizeof(*places));
	return heap && places ? alarm_open() : -ENOMEM;
}

/* Touches the memory, so that arming takes no fault. */
static int heap_create(uint32_t id)
{
	heap[id + 1].due = 0;
	places[id] = 0;
	return 0;
}

static void put(size_t place, struct entry entry)
{
	heap[place] = entry;
	places[entry.id] = place;
}

static void settle(size_t place, struct entry entry)
{
	size_t child;

	for (; heap[place / 2].due > entry.due; place /= 2)
		put(place, heap[place / 2]);
	for (; (child = 2 * place) <= size; place = child) {
		child += child < size && heap[child + 1].due < heap[child].due;
		if (heap[child].due >= entry.due)
			break;
		put(place, heap[child]);
	}
	put(place, entry);
}

static int heap_arm(uint32_t id, uint64_t deadline)
{
	settle(places[id] ?: ++size, (struct entry){ deadline, id });
	return 0;
}

static int heap_cancel(uint32_t id)
{
	size_t place = places[id];

	places[id] = 0;
	if (place && place != size--)
		settle(place, heap[size + 1]);
	return 0;
}

static int heap_wait(uint64_t until)
{
	int err = alarm_sleep(size ? heap[1].due : NEVER, until);
	uint64_t now = now_ns();

	while (size && heap[1].due <= now) {
		uint32_t id = heap[1].id;

		heap_cancel(id);
		expired(id);
	}
	return err;
}

SUBJECT(min_heap, .name = "min-heap", .open = heap_open, .create = heap_create,
	.arm = heap_arm, .cancel = heap_cancel, .wait = heap_wait);
