/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The timing wheel. It knows no clock, lock or allocator: its owner passes the
 * time, serialises the calls and provides the nodes.
 */
#ifndef _KTWHEEL_WHEEL_H
#define _KTWHEEL_WHEEL_H

#include <ktwheel/node.h>
#include <linux/ktwheel.h>

#include "list.h"

/*
 * A level has KTWHEEL_SLOTS slots, but the next is only half that many times
 * coarser. The overlap lets a slot move down a level before it is due.
 */
#ifndef KTWHEEL_SLOTS
#define KTWHEEL_SLOTS 128
#endif
_Static_assert(KTWHEEL_SLOTS >= 8 && KTWHEEL_SLOTS <= 512 &&
		       !(KTWHEEL_SLOTS & (KTWHEEL_SLOTS - 1)),
	       "KTWHEEL_SLOTS must be a power of two from 8 to 512");

#define KTWHEEL_LEVEL_BITS (__builtin_ctz(KTWHEEL_SLOTS) - 1)
/* Enough levels for 2^42 ticks. A later timer waits in the farthest slot. */
#define KTWHEEL_LEVELS ((42 + KTWHEEL_LEVEL_BITS - 1) / KTWHEEL_LEVEL_BITS)
#define KTWHEEL_BITMAP_WORDS ((KTWHEEL_SLOTS + 63) / 64)

/* Times from here on never come. Below it, sums of two cannot wrap. */
#define KTWHEEL_END_OF_TIME ((u64)S64_MAX)

/* What a heap operation or a search for work takes from a budget of moves. */
#define KTWHEEL_HEAP_COST 8
#define KTWHEEL_SEARCH_COST 4

/**
 * struct ktwheel_level - a level, in the terms that filing a timer needs
 * @reach: any timer that is due less than this far ahead fits
 * @misfit: bits that its due time must not have. One between two ticks needs the
 *	heap, and one that never comes needs no place.
 * @slots: the level's slots
 * @slot_shift: log2 of their width
 * @state: that of their nodes
 * @number: 0 for the finest level
 */
struct ktwheel_level {
	u64 reach;
	u64 misfit;
	struct ktwheel_link *slots;
	u8 slot_shift;
	u8 state;
	u8 number;
};

/**
 * struct ktwheel_wheel - timers, filed by when they are due
 * @clock: every timer due before this is ready, and slots are counted from it.
 *	It trails the owner's time while work is outstanding.
 * @next: no work is due before this; it may be needlessly early
 * @next_cascade: the same for the levels above 0 alone, or 0 if it is unknown
 * @shift: log2 of the tick
 * @levels: a bit for each level that holds a timer
 * @serial: the owner's name for the wheel, shown in traces
 * @behind: the last pass ran out of budget before reaching its time
 * @expire_only: set by the owner: a pass does not cascade ahead of time
 * @heap: timers within the reach of level 0 that are not due on a tick
 * @ready: expired timers, in the order they fell due
 * @stats: counters; @stats.live and @stats.ready are exact
 * @level_by_bit: the level for a distance, by its highest bit
 * @level: the levels
 * @occupied: a bit for each slot that holds a timer
 * @slots: the slots of level 0, then of level 1, and so on
 */
struct ktwheel_wheel {
	u64 clock;
	u64 next;
	u64 next_cascade;
	unsigned int shift;
	u32 levels;
	u32 serial;
	bool behind;
	bool expire_only;
	struct ktwheel_node *heap;
	struct ktwheel_link ready;
	struct ktwheel_stats stats;
	const struct ktwheel_level *level_by_bit[64];
	struct ktwheel_level level[KTWHEEL_LEVELS];
	u64 occupied[KTWHEEL_LEVELS][KTWHEEL_BITMAP_WORDS];
	struct ktwheel_link slots[KTWHEEL_LEVELS * KTWHEEL_SLOTS];
};

void ktwheel_wheel_init(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now);

/* Changes the tick and the time, either way. No timer may be pending. */
void ktwheel_wheel_reset(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now);

/*
 * Follows a clock that has been set back to @now, if that is before the wheel's.
 * Timers that have expired stay so.
 */
void ktwheel_wheel_rewind(struct ktwheel_wheel *wheel, u64 now);

/* The general case of ktwheel_wheel_arm(). */
bool ktwheel_wheel_move(struct ktwheel_wheel *wheel, struct ktwheel_node *node,
			u64 deadline, u64 now);

/* Returns whether the node was pending. */
bool ktwheel_wheel_cancel(struct ktwheel_wheel *wheel,
			  struct ktwheel_node *node);

/*
 * How a pass treats its owner's timers; see visit.h. It takes nodes from @list
 * while @budget lasts, and returns what is left of that.
 */
typedef int ktwheel_visit_fn(struct ktwheel_wheel *wheel,
			     struct ktwheel_link *list, u64 now, int budget);

/* For timers that change only through this API, and expire to the ready queue. */
int ktwheel_wheel_visit_plain(struct ktwheel_wheel *wheel,
			      struct ktwheel_link *list, u64 now, int budget);

/*
 * One pass: expires due timers, then cascades ahead of time, handling about
 * @budget timers in all. Work is left if wheel->next is still at or before @now.
 * Returns the budget that it did not use.
 */
int ktwheel_wheel_advance(struct ktwheel_wheel *wheel, u64 now, int budget,
			  ktwheel_visit_fn *visit);

/* Makes wheel->next as late as it can be, after timers have left their slots. */
void ktwheel_wheel_find_next(struct ktwheel_wheel *wheel);

/* No timer that is still filed can become ready before the time returned. */
u64 ktwheel_wheel_next_expiry(const struct ktwheel_wheel *wheel);

/*
 * What wheel->next will be after the exact timer due at @when is delivered, or
 * KTWHEEL_NEVER if that is not the first in the heap.
 */
u64 ktwheel_wheel_next_after(const struct ktwheel_wheel *wheel, u64 when);

/* Arms a periodic node again; only for ktwheel_wheel_deliver(). */
void ktwheel_wheel_repeat(struct ktwheel_wheel *wheel,
			  struct ktwheel_node *node, u64 last_deadline);

/* Moves the clock forward to @now, if there is no work on the way. */
static inline void ktwheel_wheel_skip_to(struct ktwheel_wheel *wheel, u64 now)
{
	if (now > wheel->clock && now < wheel->next)
		wheel->clock = now;
}

static inline u64 ktwheel_add_time(u64 a, u64 b)
{
	return a + b < a ? KTWHEEL_NEVER : a + b;
}

/*
 * The grain for a timer. Slack rounds it up to the largest power of two that
 * fits, so that timers with unrelated deadlines and slacks meet on one instant.
 */
static inline unsigned int ktwheel_grain(unsigned int tick_shift, bool exact,
					 u64 slack)
{
	unsigned int grain = exact ? 0 : tick_shift;

	return unlikely(slack >> grain) ? __fls(slack) : grain;
}

/* Sets the owner's @flags, and a @period or 0. */
static inline void ktwheel_node_set(struct ktwheel_node *node,
				    unsigned int flags, u64 period)
{
	if (period) {
		node->period = period;
		flags |= KTWHEEL_NODE_PERIODIC;
	}
	node->flags = flags;
}

/* Rounds a deadline that is not 0 up to the node's grain. */
static inline u64 ktwheel_node_round(const struct ktwheel_node *node,
				     u64 deadline)
{
	return ktwheel_add_time((deadline - 1) | ((1ULL << node->grain) - 1),
				1);
}

/* The same but faster, for any deadline up to KTWHEEL_END_OF_TIME. */
static inline u64 ktwheel_round(u64 deadline, unsigned int grain)
{
	return (((deadline - 1) >> grain) + 1) << grain;
}

/*
 * A cascade will file a node in a coarse slot anew anyway, so it can stay there
 * with a new @deadline, unless that needs an earlier slot or the wheel is waiting
 * for the node's own due time. Staying touches no other node's memory.
 */
static inline bool ktwheel_node_can_stay(const struct ktwheel_node *node,
					 u64 deadline)
{
	return node->state == KTWHEEL_NODE_COARSE &&
	       deadline >> node->slot_shift >= node->due >> node->slot_shift &&
	       node->link.next != node->link.prev;
}

/*
 * Arms or moves a node whose period and grain are set. Returns whether it was
 * pending.
 */
static inline bool ktwheel_wheel_arm(struct ktwheel_wheel *wheel,
				     struct ktwheel_node *node, u64 deadline,
				     u64 now)
{
	if (!ktwheel_node_can_stay(node, deadline) || deadline <= now)
		return ktwheel_wheel_move(wheel, node, deadline, now);

	node->deadline = deadline;
	node->due = ktwheel_node_round(node, deadline);
	wheel->stats.arms++;
	trace_ktwheel_arm(wheel->serial, node);
	return true;
}

/* The ready node after @link, which is a ready node's or wheel->ready itself. */
static inline struct ktwheel_node *
ktwheel_wheel_ready_after(const struct ktwheel_wheel *wheel,
			  const struct ktwheel_link *link)
{
	return link->next == &wheel->ready ? NULL : ktwheel_node_of(link->next);
}

/* Whether a ready node is due by @now, or was before the clock was set back. */
static inline bool ktwheel_wheel_due_by(const struct ktwheel_wheel *wheel,
					const struct ktwheel_node *node,
					u64 now)
{
	return likely(node->deadline <= now) || node->deadline > wheel->clock;
}

/* The first ready node, if it is due by @now. */
static inline struct ktwheel_node *
ktwheel_wheel_first_ready(const struct ktwheel_wheel *wheel, u64 now)
{
	struct ktwheel_node *node;

	node = ktwheel_wheel_ready_after(wheel, &wheel->ready);
	return node && ktwheel_wheel_due_by(wheel, node, now) ? node : NULL;
}

/* Describes a ready node at @now. */
static inline struct ktwheel_expiry
ktwheel_node_expiry(const struct ktwheel_node *node, u64 now)
{
	struct ktwheel_expiry expiry = { node->deadline, node->due, 1 };

	if (unlikely(node->flags & KTWHEEL_NODE_PERIODIC) &&
	    now > node->deadline && now - node->deadline >= node->period) {
		u64 missed = div64_u64(now - node->deadline, node->period);

		expiry.deadline_ns += missed * node->period;
		expiry.fired_ns = now;
		expiry.count += missed;
	}
	return expiry;
}

/*
 * Takes the first ready node off the queue, once its expiry with @deadline is
 * in the user's hands. A periodic node is armed again only here, so a user who
 * stops collecting causes no work.
 */
static inline void ktwheel_wheel_deliver(struct ktwheel_wheel *wheel,
					 u64 deadline)
{
	struct ktwheel_node *node = ktwheel_node_of(wheel->ready.next);

	wheel->ready.next = node->link.next;
	wheel->ready.next->prev = &wheel->ready;
	wheel->stats.ready--;
	if (node->flags & KTWHEEL_NODE_PERIODIC) {
		ktwheel_wheel_repeat(wheel, node, deadline);
	} else {
		node->state = KTWHEEL_NODE_IDLE;
		wheel->stats.live--;
	}
}

#endif /* _KTWHEEL_WHEEL_H */
