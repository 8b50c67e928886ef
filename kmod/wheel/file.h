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
void ktwheel_wheel_slot_left(struct ktwheel_wheel *wheel,
			     const struct ktwheel_link *slot);
void ktwheel_wheel_unfile_rare(struct ktwheel_wheel *wheel,
			       struct ktwheel_node *node);

static inline struct ktwheel_link *
ktwheel_wheel_slot(struct ktwheel_wheel *wheel, unsigned int level, u64 number)
{
	return &wheel->slots[ktwheel_slot_index(level, number)];
}

/* The slot of level 0 that is due at wheel->next, or NULL if none is. */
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

/* What ktwheel_wheel_slot_joined() does for a timer on level 0 that is @due. */
static __always_inline void
ktwheel_wheel_fine_slot_joined(struct ktwheel_wheel *wheel, u64 due)
{
	ktwheel_slot_mark_occupied(wheel, 0,
				   (due >> wheel->shift) & KTWHEEL_SLOT_MASK);
	ktwheel_lower(&wheel->next, due);
}

/* The level for a timer whose remaining time has @bit as its highest bit. */
static __always_inline const struct ktwheel_level *
ktwheel_wheel_level_for_bit(const struct ktwheel_wheel *wheel,
			    unsigned long bit)
{
	return (const void *)wheel->level + wheel->level_by_bit[bit];
}

/* The level on which a time @due, after the wheel's position, probably belongs. */
static __always_inline const struct ktwheel_level *
ktwheel_wheel_level(const struct ktwheel_wheel *wheel, u64 due)
{
	return ktwheel_wheel_level_for_bit(wheel, __fls(due - wheel->position));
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
 * Files an unlinked node whose time is @due, which is after the wheel's position.
 * Returns @budget, less the cost of the heap if the node goes there.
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
 * Takes a node out of wherever it is, so that it can be filed again or released.
 * An idle node is nowhere, and is only counted as live from now on.
 * Returns @budget, less the cost of the heap if the node was there.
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

#endif /* _KTWHEEL_WHEEL_FILE_H */
