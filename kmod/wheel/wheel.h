/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The timing wheel. It knows no clock, lock or allocator: its owner passes the
 * time, serialises the calls and provides the nodes.
 */
#ifndef _KTWHEEL_WHEEL_H
#define _KTWHEEL_WHEEL_H

#include <ktwheel/node.h>
#include <linux/ktwheel.h>

#include "port.h"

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
 * struct ktwheel_wheel - timers, filed by when they are due
 * @clock: every timer due before this is ready, and slots are counted from it.
 *	It trails the owner's time while work is outstanding.
 * @next: no work is due before this; it may be needlessly early
 * @shift: log2 of the tick
 * @levels: a bit for each level that holds a timer
 * @serial: the owner's name for the wheel, shown in traces
 * @behind: the last pass ran out of budget before reaching its time
 * @heap: timers within the reach of level 0 that are not due on a tick
 * @ready: expired timers, in the order they fell due
 * @stats: counters; @stats.live and @stats.ready are exact
 * @occupied: a bit for each slot that holds a timer
 * @slots: the slots of level 0, then of level 1, and so on
 */
struct ktwheel_wheel {
	u64 clock;
	u64 next;
	unsigned int shift;
	u32 levels;
	u32 serial;
	bool behind;
	struct ktwheel_node *heap;
	struct ktwheel_link ready;
	struct ktwheel_stats stats;
	u64 occupied[KTWHEEL_LEVELS][KTWHEEL_BITMAP_WORDS];
	struct ktwheel_link slots[KTWHEEL_LEVELS * KTWHEEL_SLOTS];
};

void ktwheel_wheel_init(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now);

/* Changes the tick and the time, either way. No timer may be pending. */
void ktwheel_wheel_reset(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now);

/* The general case of ktwheel_wheel_arm(). */
bool ktwheel_wheel_move(struct ktwheel_wheel *wheel, struct ktwheel_node *node,
			u64 deadline, u64 now);

/* Returns whether the node was pending. */
bool ktwheel_wheel_cancel(struct ktwheel_wheel *wheel,
			  struct ktwheel_node *node);

/*
 * One pass: makes due timers ready, then cascades ahead of time, handling about
 * @budget timers in all. Work is left if wheel->next is still at or before @now.
 */
void ktwheel_wheel_advance(struct ktwheel_wheel *wheel, u64 now, int budget);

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

/*
 * The program that links the wheel defines this. The wheel calls it whenever a
 * pass meets a lazy node. It returns KTWHEEL_WORD_CANCELLED to drop the node,
 * or else a deadline, which counts only if it is later than the node's.
 */
u64 ktwheel_node_revise(struct ktwheel_node *node);

static inline u64 ktwheel_add_time(u64 a, u64 b)
{
	return a + b < a ? KTWHEEL_NEVER : a + b;
}

/*
 * The grain for a timer. Slack rounds it up to the largest power of two that
 * fits, so that timers with unrelated deadlines and slacks meet on one instant.
 */
static inline unsigned int
ktwheel_wheel_grain(const struct ktwheel_wheel *wheel, bool exact, u64 slack)
{
	unsigned int grain = exact ? 0 : wheel->shift;

	return unlikely(slack >> grain) ? fls64(slack) - 1 : grain;
}

/* Rounds a deadline that is not 0 up to the node's grain. */
static inline u64 ktwheel_node_round(const struct ktwheel_node *node,
				     u64 deadline)
{
	return ktwheel_add_time((deadline - 1) | ((1ULL << node->grain) - 1),
				1);
}

/*
 * Arms or moves a node whose period, grain and lazy flag are set. Returns
 * whether it was pending.
 */
static inline bool ktwheel_wheel_arm(struct ktwheel_wheel *wheel,
				     struct ktwheel_node *node, u64 deadline,
				     u64 now)
{
	/*
	 * A cascade will file the node anew anyway, so it can stay where it is
	 * unless it needs an earlier slot. That touches no other node's memory.
	 */
	if (node->state != KTWHEEL_NODE_COARSE ||
	    deadline >> node->slot_shift < node->due >> node->slot_shift ||
	    deadline <= now || node->link.next == node->link.prev)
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
	return link->next == &wheel->ready ? NULL :
					     (struct ktwheel_node *)link->next;
}

/* The first ready node, if its deadline is at or before @now. */
static inline struct ktwheel_node *
ktwheel_wheel_first_ready(const struct ktwheel_wheel *wheel, u64 now)
{
	struct ktwheel_node *node;

	node = ktwheel_wheel_ready_after(wheel, &wheel->ready);
	return node && node->deadline <= now ? node : NULL;
}

/* Describes a ready node at @now, which is not before its deadline. */
static inline struct ktwheel_expiry
ktwheel_node_expiry(const struct ktwheel_node *node, u64 now)
{
	struct ktwheel_expiry expiry = { node->deadline, node->due, 1 };

	if (unlikely(node->period) && now - node->deadline >= node->period) {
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
	struct ktwheel_node *node = (struct ktwheel_node *)wheel->ready.next;

	wheel->ready.next = node->link.next;
	wheel->ready.next->prev = &wheel->ready;
	wheel->stats.ready--;
	if (node->period) {
		ktwheel_wheel_repeat(wheel, node, deadline);
	} else {
		node->state = KTWHEEL_NODE_IDLE;
		wheel->stats.live--;
	}
}

#endif /* _KTWHEEL_WHEEL_H */
