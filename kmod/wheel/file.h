/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Putting a node into the wheel and taking it out. These steps are inline, for
 * owners whose hot paths cannot afford the general calls of wheel.h.
 */
#ifndef _KTWHEEL_FILE_H
#define _KTWHEEL_FILE_H

#include "wheel.h"

/* The rare cases of the functions below. */
void ktwheel_wheel_file_rare(struct ktwheel_wheel *wheel,
			     struct ktwheel_node *node);
void ktwheel_wheel_slot_joined(struct ktwheel_wheel *wheel,
			       const struct ktwheel_node *node,
			       const struct ktwheel_level *level);
void ktwheel_wheel_slot_left(struct ktwheel_wheel *wheel,
			     const struct ktwheel_link *slot);
void ktwheel_wheel_unfile_rare(struct ktwheel_wheel *wheel,
			       struct ktwheel_node *node);

static inline struct ktwheel_link *
ktwheel_wheel_slot(struct ktwheel_wheel *wheel, unsigned int level, u64 number)
{
	return &wheel->slots[level * KTWHEEL_SLOTS + number % KTWHEEL_SLOTS];
}

/* The slot whose tick is the wheel's next work, or NULL if that is other work. */
static inline struct ktwheel_link *
ktwheel_wheel_next_slot(struct ktwheel_wheel *wheel)
{
	struct ktwheel_link *slot =
		ktwheel_wheel_slot(wheel, 0, wheel->next >> wheel->shift);

	if (wheel->behind || ktwheel_list_empty(slot) ||
	    ktwheel_node_of(slot->next)->due != wheel->next)
		return NULL;
	return slot;
}

/* The latest deadline in a slot, if it has a few timers and all are before @limit. */
static inline u64 ktwheel_slot_last(const struct ktwheel_link *slot, u64 limit)
{
	struct ktwheel_link *link = slot->next;
	unsigned int left = KTWHEEL_UPCOMING_MAX;
	u64 last = 0;

	for (; link != slot; link = link->next) {
		u64 deadline = ktwheel_node_of(link)->deadline;

		if (deadline >= limit || !left--)
			return 0;
		last = deadline > last ? deadline : last;
	}
	return last;
}

/*
 * The best time for a pass over the next slot, whose earliest deadline is @first.
 * That is less than a tick after it, and later than wheel->next in two cases: if
 * the pass can then take all of the following slot too, and if the owner is
 * @patient because it may get to the timers sooner without a wake-up. Patience
 * stops short of the tick, so that timers are on the whole no later for it.
 */
static inline u64 ktwheel_wheel_best_pass(struct ktwheel_wheel *wheel,
					  u64 first, bool patient)
{
	u64 tick = 1ULL << wheel->shift, next = wheel->next, best;

	best = ktwheel_slot_last(ktwheel_wheel_slot(wheel, 0,
						    (next >> wheel->shift) + 1),
				 first + tick);
	if (patient && best < first + tick - tick / 4)
		best = first + tick - tick / 4;
	if (best < next || best > wheel->next_cascade ||
	    (wheel->heap && best > wheel->heap->due))
		return next;
	return best;
}

/* The level for a time @due after the wheel's clock, by the bits in its distance. */
static __always_inline const struct ktwheel_level *
ktwheel_wheel_level(const struct ktwheel_wheel *wheel, u64 due)
{
	return wheel->level_by_bit[__fls(due - wheel->clock)];
}

/* The few times that do not fit their level need ktwheel_wheel_file_rare(). */
static __always_inline bool
ktwheel_wheel_fits(const struct ktwheel_wheel *wheel,
		   const struct ktwheel_level *level, u64 due)
{
	return likely(due - wheel->clock < level->reach &&
		      !(due & level->misfit));
}

/*
 * Links a node that is @due into its slot of a level. Returns whether it is the
 * first or second there, so that ktwheel_wheel_slot_joined() must follow.
 */
static __always_inline bool ktwheel_level_add(const struct ktwheel_level *level,
					      struct ktwheel_node *node,
					      u64 due)
{
	u8 slot_shift = level->slot_shift, state = level->state;
	struct ktwheel_link *slot =
		&level->slots[(due >> slot_shift) % KTWHEEL_SLOTS];
	bool sparse = slot->prev == slot->next;

	ktwheel_list_append(slot, &node->link);
	node->slot_shift = slot_shift;
	node->state = state;
	return sparse;
}

/*
 * Files an unlinked node whose time is @due, which is after the wheel's clock.
 * Returns @budget, less what the heap has cost if that was needed.
 */
static __always_inline int ktwheel_wheel_file(struct ktwheel_wheel *wheel,
					      struct ktwheel_node *node,
					      u64 due, int budget)
{
	const struct ktwheel_level *level = ktwheel_wheel_level(wheel, due);

	if (!ktwheel_wheel_fits(wheel, level, due)) {
		ktwheel_wheel_file_rare(wheel, node);
		return node->state == KTWHEEL_NODE_HEAP ?
			       budget - (KTWHEEL_HEAP_COST - 1) :
			       budget;
	}
	if (ktwheel_level_add(level, node, due))
		ktwheel_wheel_slot_joined(wheel, node, level);
	return budget;
}

/*
 * Unlinks a node from wherever it is; an idle one is counted as live again.
 * Returns @budget, less what the heap has cost if that was needed.
 */
static __always_inline int ktwheel_wheel_unfile(struct ktwheel_wheel *wheel,
						struct ktwheel_node *node,
						int budget)
{
	if (node->state == KTWHEEL_NODE_IDLE) {
		wheel->stats.live++;
	} else if (unlikely(node->state > KTWHEEL_NODE_COARSE)) {
		ktwheel_wheel_unfile_rare(wheel, node);
		if (node->state == KTWHEEL_NODE_HEAP)
			budget -= KTWHEEL_HEAP_COST;
	} else if (unlikely(ktwheel_list_remove(&node->link))) {
		ktwheel_wheel_slot_left(wheel, node->link.next);
	}
	return budget;
}

#endif /* _KTWHEEL_FILE_H */
