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
			       struct ktwheel_node *node, unsigned int level);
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

/*
 * Files an unlinked node that is due after the wheel's clock. The number of bits
 * in its distance gives its level. That is one level too fine for a few
 * distances, which the general code then corrects.
 */
static __always_inline void ktwheel_wheel_file(struct ktwheel_wheel *wheel,
					       struct ktwheel_node *node)
{
	u64 due = node->due, clock = wheel->clock;
	struct ktwheel_reach reach = wheel->reach[__fls(due - clock)];
	u64 number = due >> reach.slot_shift;
	struct ktwheel_link *slot, *last;

	if (unlikely(number - (clock >> reach.slot_shift) >= KTWHEEL_SLOTS ||
		     due & wheel->misfit[reach.state])) {
		ktwheel_wheel_file_rare(wheel, node);
		return;
	}
	slot = &wheel->slots[reach.first_slot + number % KTWHEEL_SLOTS];
	last = slot->prev;
	node->state = reach.state;
	node->slot_shift = reach.slot_shift;
	ktwheel_list_append(slot, &node->link);
	/* The first and second timers of a slot change when it needs a pass. */
	if (unlikely(last == slot || last == slot->next))
		ktwheel_wheel_slot_joined(wheel, node,
					  reach.first_slot / KTWHEEL_SLOTS);
}

/* Unlinks a node from wherever it is. An idle one is counted as live again. */
static __always_inline void ktwheel_wheel_unfile(struct ktwheel_wheel *wheel,
						 struct ktwheel_node *node)
{
	if (node->state == KTWHEEL_NODE_IDLE)
		wheel->stats.live++;
	else if (unlikely(node->state > KTWHEEL_NODE_COARSE))
		ktwheel_wheel_unfile_rare(wheel, node);
	else if (unlikely(ktwheel_list_remove(&node->link)))
		ktwheel_wheel_slot_left(wheel, node->link.next);
}

#endif /* _KTWHEEL_FILE_H */
