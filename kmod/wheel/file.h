/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Filing a node, which is putting it into the wheel, and taking it out. These steps are
 * inline, for owners whose hot paths cannot afford the general calls of wheel.h.
 */
#ifndef _KTWHEEL_WHEEL_FILE_H
#define _KTWHEEL_WHEEL_FILE_H

#include "slots.h"

/* The rare cases of the functions below. */
void ktwheel_wheel_file_rare(struct ktwheel_wheel *wheel,
			     struct ktwheel_node *node);
void ktwheel_wheel_slot_joined(struct ktwheel_wheel *wheel,
			       const struct ktwheel_node *node,
			       const struct ktwheel_level *level);
void ktwheel_wheel_slot_left(struct ktwheel_wheel *wheel, unsigned int index);
void ktwheel_wheel_unfile_rare(struct ktwheel_wheel *wheel,
			       struct ktwheel_node *node);

/* What ktwheel_wheel_slot_joined() does for a timer on level 0 that is @due. */
static __always_inline void
ktwheel_wheel_fine_slot_joined(struct ktwheel_wheel *wheel, u64 due)
{
	ktwheel_slot_mark_occupied(wheel, 0,
				   (due >> wheel->shift) & KTWHEEL_SLOT_MASK);
	ktwheel_lower(&wheel->next, due);
}

/* The level on which a time @due, after the wheel's position, probably belongs. */
static __always_inline const struct ktwheel_level *
ktwheel_wheel_level(const struct ktwheel_wheel *wheel, u64 due)
{
	return wheel->level_by_bit[__fls(due - wheel->position)];
}

/* The few times that do not fit their level need ktwheel_wheel_file_rare(). */
static __always_inline bool
ktwheel_wheel_fits(const struct ktwheel_wheel *wheel,
		   const struct ktwheel_level *level, u64 due)
{
	return likely(due - wheel->position < level->range &&
		      !(due & level->forbidden_bits));
}

/*
 * Puts a node that is @due into its slot of a level. Returns whether it is the
 * first or second there, so that ktwheel_wheel_slot_joined() must follow.
 */
static __always_inline bool ktwheel_level_add(struct ktwheel_wheel *wheel,
					      const struct ktwheel_level *level,
					      struct ktwheel_node *node,
					      u64 due)
{
	unsigned long index =
		level->first_slot + (due >> level->slot_shift) % KTWHEEL_SLOTS;

	return ktwheel_stack_push(&wheel->stacks, index, node) < 2;
}

/*
 * Files an unlinked node whose time is @due, which is after the wheel's position.
 * Returns @budget, less what this has cost beyond the usual.
 */
static __always_inline int ktwheel_wheel_file(struct ktwheel_wheel *wheel,
					      struct ktwheel_node *node,
					      u64 due, int budget)
{
	const struct ktwheel_level *level = ktwheel_wheel_level(wheel, due);

	if (!ktwheel_wheel_fits(wheel, level, due)) {
		ktwheel_wheel_file_rare(wheel, node);
		return node->place == KTWHEEL_NODE_HEAP ?
			       budget - (KTWHEEL_HEAP_COST - 1) :
			       budget - 1;
	}
	if (!ktwheel_level_add(wheel, level, node, due))
		return budget;
	ktwheel_wheel_slot_joined(wheel, node, level);
	return budget - 1;
}

/*
 * Takes a node out of wherever it is, so that it can be filed again or released.
 * An idle node is nowhere, and is only counted as live from now on.
 * Returns @budget, less the cost of the heap if the node was there.
 */
static __always_inline int ktwheel_wheel_unfile(struct ktwheel_wheel *wheel,
						struct ktwheel_node *node,
						int budget)
{
	if (node->place == KTWHEEL_NODE_IDLE) {
		wheel->stats.live++;
	} else if (unlikely(!ktwheel_node_in_slot(node))) {
		ktwheel_wheel_unfile_rare(wheel, node);
		if (node->place == KTWHEEL_NODE_HEAP)
			budget -= KTWHEEL_HEAP_COST;
	} else if (unlikely(!ktwheel_stack_remove(&wheel->stacks, node))) {
		ktwheel_wheel_slot_left(wheel, node->place);
	}
	return budget;
}

#endif /* _KTWHEEL_WHEEL_FILE_H */
