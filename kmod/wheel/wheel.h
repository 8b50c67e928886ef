/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The timing wheel. It knows no clock, lock or allocator. Its owner, which is the
 * code that embeds it, passes in the time, serialises the calls and provides the
 * nodes. docs/architecture.md explains the design and has a glossary.
 */
#ifndef _KTWHEEL_WHEEL_H
#define _KTWHEEL_WHEEL_H

#include <ktwheel/node.h>
#include <linux/ktwheel.h>

#include "identity.h"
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

/* A time from here on never comes. The sum of two earlier ones cannot wrap. */
#define KTWHEEL_END_OF_TIME ((u64)S64_MAX)

/*
 * A pass has a budget, from which each timer that it handles takes 1. An operation
 * on the heap, or a search for the next occupied slot, takes this much.
 */
#define KTWHEEL_HEAP_COST 8
#define KTWHEEL_SEARCH_COST 4

/*
 * A full budget of cascading would delay an exact timer that is due this soon, or
 * that has just expired and awaits delivery. The pass then cascades only the least
 * budget. With none at all, frequent exact timers could starve the cascade.
 */
#define KTWHEEL_EXACT_SOON_NS 20000

/**
 * struct ktwheel_level - what is needed to file a timer on one level
 * @range: a timer fits if it is due less than this far after the wheel's position
 * @forbidden_bits: and if its due time has none of these bits. They catch a time
 *	that never comes, and on level 0 a time between two ticks.
 * @slots: the level's slots
 * @slot_shift: log2 of their width
 * @state: the state of a node that is filed on this level
 * @number: 0 for the finest level
 */
struct ktwheel_level {
	u64 range;
	u64 forbidden_bits;
	struct ktwheel_link *slots;
	u8 slot_shift;
	u8 state;
	u8 number;
};

/**
 * struct ktwheel_wheel - timers, filed by when they are due
 * @position: the time that the wheel has reached. Every timer due before then has
 *	expired, and slots are counted from it. It is earlier than the owner's time
 *	while there is work left.
 * @next: no pass is needed before this time. It may be earlier than necessary,
 *	because cancelling or postponing a timer does not raise it.
 * @next_cascade: the same for the levels above 0 alone, or 0 if it is unknown
 * @shift: log2 of the tick
 * @levels: a bit for each level that holds a timer
 * @behind: the last pass used up its budget before it had expired all that was due
 * @expire_only: the owner sets this to keep passes from cascading ahead of time
 * @heap: the timers within the range of level 0 that are not due on a tick
 * @ready: expired timers, in the order they fell due
 * @stats: counters; @stats.live and @stats.ready are exact
 * @level_by_bit: the level for a timer, as an offset in bytes from @level, indexed by
 *	the highest bit of the time that it has left. An index would take longer to
 *	use. With pointers, a device would outgrow 16 KiB and be allocated twice that.
 * @level: the levels
 * @occupied: a bit for each slot that holds a timer
 * @slots: the slots of level 0, then of level 1, and so on
 * @identity: set by the owner, for the tracepoints
 *
 * The owner may read the fields from @position to @stats.
 */
struct ktwheel_wheel {
	u64 position;
	u64 next;
	u64 next_cascade;
	unsigned int shift;
	u32 levels;
	bool behind;
	bool expire_only;
	struct ktwheel_node *heap;
	struct ktwheel_link ready;
	struct ktwheel_stats stats;
	u16 level_by_bit[64];
	struct ktwheel_level level[KTWHEEL_LEVELS];
	u64 occupied[KTWHEEL_LEVELS][KTWHEEL_BITMAP_WORDS];
	struct ktwheel_link slots[KTWHEEL_LEVELS * KTWHEEL_SLOTS];
	struct ktwheel_identity identity;
};

void ktwheel_wheel_init(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now);

/* Sets the tick, and the position to any time. No timer may be pending. */
void ktwheel_wheel_reset(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now);

/*
 * Moves the position back to @now, after the owner's clock has been set back.
 * Timers that have expired stay on the ready queue.
 */
void ktwheel_wheel_rewind(struct ktwheel_wheel *wheel, u64 now);

/* The general case of ktwheel_wheel_arm(). */
bool ktwheel_wheel_move(struct ktwheel_wheel *wheel, struct ktwheel_node *node,
			u64 deadline, u64 now);

/* Returns whether the node was pending. */
bool ktwheel_wheel_cancel(struct ktwheel_wheel *wheel,
			  struct ktwheel_node *node);

/*
 * The owner's function for the nodes that a pass meets; visit.h helps to write one.
 * It takes nodes off @list while @budget lasts, expiring each or filing it again,
 * and returns the budget that is left.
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

/* Raises wheel->next as far as it can go, after timers have left their slots. */
void ktwheel_wheel_find_next(struct ktwheel_wheel *wheel);

/* No timer that is still filed can become ready before the time returned. */
u64 ktwheel_wheel_next_expiry(const struct ktwheel_wheel *wheel);

/*
 * If the first timer in the heap is due at @when, returns what wheel->next will be
 * after that timer has been delivered. Otherwise returns KTWHEEL_NEVER.
 */
u64 ktwheel_wheel_next_after(const struct ktwheel_wheel *wheel, u64 when);

/* Arms a periodic node again; only for ktwheel_wheel_deliver(). */
void ktwheel_wheel_repeat(struct ktwheel_wheel *wheel,
			  struct ktwheel_node *node, u64 last_deadline);

/* Moves the position forward to @now, unless a pass is needed before then. */
static inline void ktwheel_wheel_skip_to(struct ktwheel_wheel *wheel, u64 now)
{
	if (now > wheel->position && now < wheel->next)
		wheel->position = now;
}

static inline u64 ktwheel_add_time(u64 a, u64 b)
{
	return a + b < a ? KTWHEEL_NEVER : a + b;
}

/*
 * The grain for a timer: the tick, 1 ns if it is exact, or else the largest power of
 * two within its slack. Rounding to powers of two makes timers with unrelated
 * deadlines and slacks fall due at the same instants.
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

/* Sets all that must be set before ktwheel_wheel_arm(). */
static inline void ktwheel_wheel_prepare(const struct ktwheel_wheel *wheel,
					 struct ktwheel_node *node,
					 unsigned int arm_flags, u64 period,
					 u64 slack)
{
	ktwheel_node_set(node, arm_flags, period);
	node->grain = ktwheel_grain(wheel->shift, arm_flags & KTWHEEL_ARM_EXACT,
				    slack);
}

/* Rounds a deadline that is not 0 up to the node's grain. */
static inline u64 ktwheel_node_round(const struct ktwheel_node *node,
				     u64 deadline)
{
	return ktwheel_add_time((deadline - 1) | ((1ULL << node->grain) - 1),
				1);
}

/* Faster than ktwheel_node_round(), but wraps beyond KTWHEEL_END_OF_TIME. */
static inline u64 ktwheel_round(u64 deadline, unsigned int grain)
{
	return (((deadline - 1) >> grain) + 1) << grain;
}

/*
 * Whether a node can stay in its slot with a new @deadline, which saves touching its
 * neighbours. One in a coarse slot can, because a cascade will file it again anyway.
 * It cannot if the deadline belongs in an earlier slot, or if it is alone in its
 * slot: the wheel then wakes at the node's old due time, which would be in vain.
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
	trace_ktwheel_arm(&wheel->identity, node);
	return true;
}

/* The node that follows @link on the ready queue, or NULL. @link may be its head. */
static inline struct ktwheel_node *
ktwheel_wheel_ready_after(const struct ktwheel_wheel *wheel,
			  const struct ktwheel_link *link)
{
	return link->next == &wheel->ready ? NULL : ktwheel_node_of(link->next);
}

/*
 * Whether a ready node may be delivered at @now. One whose deadline is after the
 * position expired before the clock was set back, and does not wait a second time.
 */
static inline bool ktwheel_wheel_due_by(const struct ktwheel_wheel *wheel,
					const struct ktwheel_node *node,
					u64 now)
{
	return likely(node->deadline <= now) ||
	       node->deadline > wheel->position;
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
 * Takes the first ready node off the queue, once the user has been given its
 * expiry, whose deadline was @deadline. A periodic node is armed again only here, so
 * a user who stops collecting causes no work.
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
