/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The levels and slots of a wheel.
 *
 * Slots are numbered from time zero: slot n of a level covers the n-th stretch
 * of that level's width, and is stored at n modulo KTWHEEL_SLOTS. A timer goes
 * to a level on which it is two slots or more ahead of the position, unless that
 * is level 0. So when the position enters slot n - 1, no more timers will join
 * slot n, and all that are in it fit the level below. They move there a budget
 * at a time, and have the width of a whole slot in which to do so.
 *
 * If slot n is not empty when its time begins, the position waits there until it
 * is. Under overload, timers are therefore late but stay in order.
 */
#ifndef _KTWHEEL_SLOTS_H
#define _KTWHEEL_SLOTS_H

#include <ktwheel/node.h>
#include <linux/ktwheel.h>

#include "identity.h"
#include "list.h"
#include "stacks.h"

/* A time from here on never comes. The sum of two earlier ones cannot wrap. */
#define KTWHEEL_END_OF_TIME ((u64)S64_MAX)

/*
 * A pass has a budget, from which each timer that it handles takes 1. An operation
 * on the heap, or a search for the next occupied slot, takes this much.
 */
#define KTWHEEL_HEAP_COST 8
#define KTWHEEL_SEARCH_COST 4

/**
 * struct ktwheel_level - what is needed to file a timer on one level
 * @range: a timer fits if it is due less than this far after the wheel's position
 * @forbidden_bits: and if its due time has none of these bits. They catch a time
 *	that never comes, and on level 0 a time between two ticks.
 * @first_slot: the index of the level's first slot
 * @slot_shift: log2 of the width of its slots
 * @number: 0 for the finest level
 */
struct ktwheel_level {
	u64 range;
	u64 forbidden_bits;
	unsigned long first_slot;
	u8 slot_shift;
	u8 number;
};

/**
 * struct ktwheel_wheel - timers, filed by when they are due
 * @position: the time that the wheel has reached. Every timer due before then has
 *	expired, and slots are counted from it. It is earlier than the owner's time
 *	while there is work left.
 * @next: no pass is needed before this time. It may be earlier than necessary,
 *	because cancelling or postponing a timer does not raise it.
 * @next_cascade: the same for the levels above 0 alone
 * @may_cascade: a pass from this time on has timers to cascade, although it may not be
 *	needed until @next_cascade. It is 0 if both have to be found again.
 * @cascade_delay: the owner may set this to less than the width of a slot of level 1.
 *	A cascade then waits that long for a pass that is made anyway.
 * @shift: log2 of the tick
 * @levels: a bit for each level that holds a timer
 * @behind: the last pass used up its budget before it had expired all that was due
 * @early_budget: the owner may lower this, to limit how much a pass cascades ahead of time
 * @heap: the timers within the range of level 0 that are not due on a tick
 * @ready: expired timers, in the order they fell due
 * @stats: counters; @stats.live and @stats.ready are exact
 * @level_by_bit: the level for a timer, by the highest bit of the time that it has left
 * @level: the levels
 * @occupied: a bit for each slot that holds a timer
 * @identity: set by the owner, for the tracepoints
 * @stacks: the timers in the slots
 *
 * The owner may read the fields from @position to @stats.
 */
struct ktwheel_wheel {
	u64 position;
	u64 next;
	u64 next_cascade;
	u64 may_cascade;
	u64 cascade_delay;
	unsigned int shift;
	u32 levels;
	bool behind;
	int early_budget;
	struct ktwheel_node *heap;
	struct ktwheel_link ready;
	struct ktwheel_stats stats;
	const struct ktwheel_level *level_by_bit[64];
	struct ktwheel_level level[KTWHEEL_LEVELS];
	u64 occupied[KTWHEEL_LEVELS][KTWHEEL_BITMAP_WORDS];
	struct ktwheel_identity identity;
	struct ktwheel_stacks stacks;
};

static inline u64 ktwheel_slot_number(const struct ktwheel_wheel *wheel,
				      unsigned int level, u64 time)
{
	return time >> wheel->shift >> (level * KTWHEEL_LEVEL_BITS);
}

static inline u64 ktwheel_slot_start(const struct ktwheel_wheel *wheel,
				     unsigned int level, u64 number)
{
	return number << (level * KTWHEEL_LEVEL_BITS) << wheel->shift;
}

static inline unsigned int ktwheel_slot_index(unsigned int level, u64 number)
{
	return KTWHEEL_NODE_SLOT + level * KTWHEEL_SLOTS +
	       (number & KTWHEEL_SLOT_MASK);
}

/* How many timers the slot with that @index has. */
static inline u32 ktwheel_slot_count(const struct ktwheel_wheel *wheel,
				     unsigned long index)
{
	return wheel->stacks.heights[index];
}

static inline bool ktwheel_node_in_slot(const struct ktwheel_node *node)
{
	return node->place >= KTWHEEL_NODE_SLOT;
}

/* Whether a node's @place is above level 0, so that a cascade will file it again. */
static inline bool ktwheel_place_is_coarse(unsigned int place)
{
	return place >= KTWHEEL_NODE_SLOT + KTWHEEL_SLOTS;
}

/* Given that a node is in a slot, whether it has that to itself. */
static inline bool ktwheel_node_is_alone(const struct ktwheel_wheel *wheel,
					 const struct ktwheel_node *node)
{
	return ktwheel_slot_count(wheel, node->place) == 1;
}

static __always_inline void
ktwheel_slot_mark_occupied(struct ktwheel_wheel *wheel, unsigned int level,
			   unsigned int bit)
{
	wheel->occupied[level][bit / 64] |= 1ULL << bit % 64;
	wheel->levels |= 1U << level;
}

static __always_inline void ktwheel_slot_mark_empty(struct ktwheel_wheel *wheel,
						    unsigned int index)
{
	unsigned int level = (index - KTWHEEL_NODE_SLOT) / KTWHEEL_SLOTS;
	unsigned int bit = (index - KTWHEEL_NODE_SLOT) % KTWHEEL_SLOTS;
	unsigned int word;

	if (level)
		wheel->may_cascade = 0;
	wheel->occupied[level][bit / 64] &= ~(1ULL << bit % 64);
	for (word = 0; word < KTWHEEL_BITMAP_WORDS; word++)
		if (wheel->occupied[level][word])
			return;
	wheel->levels &= ~(1U << level);
}

/* The number of the first occupied slot of a level that is not empty. */
static __always_inline u64 ktwheel_first_slot(const struct ktwheel_wheel *wheel,
					      unsigned int level)
{
	u64 current_slot = ktwheel_slot_number(wheel, level, wheel->position);
	unsigned int from = current_slot & KTWHEEL_SLOT_MASK, word = from / 64;
	u64 bits = wheel->occupied[level][word] & (~0ULL << from % 64);

	while (!bits) {
		word = (word + 1) % KTWHEEL_BITMAP_WORDS;
		bits = wheel->occupied[level][word];
	}
	return current_slot +
	       ((word * 64 + __ffs64(bits) - from) & KTWHEEL_SLOT_MASK);
}

/*
 * Returns the node in a coarse slot if it is the only one, and is due within that
 * slot. No pass is made just to cascade such a node: the wheel wakes once, when it is
 * due. That saves a sparse wheel most of its wake-ups.
 */
static inline const struct ktwheel_node *
ktwheel_only_node(const struct ktwheel_wheel *wheel, unsigned int level,
		  u64 number)
{
	unsigned int index = ktwheel_slot_index(level, number);
	const struct ktwheel_node *node;

	if (ktwheel_slot_count(wheel, index) != 1)
		return NULL;
	node = ktwheel_stack_only(&wheel->stacks, index);
	return ktwheel_slot_number(wheel, level, node->due) == number ? node :
									NULL;
}

static inline void ktwheel_lower(u64 *time, u64 candidate)
{
	if (candidate < *time)
		*time = candidate;
}

static inline void ktwheel_note_if_empty(struct ktwheel_wheel *wheel)
{
	if (!wheel->levels && !wheel->heap) {
		wheel->next = KTWHEEL_NEVER;
		wheel->behind = false;
	}
}

#endif /* _KTWHEEL_SLOTS_H */
