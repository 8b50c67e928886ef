/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The timing wheel. It knows no clock, lock or allocator. Its owner, which is the
 * code that embeds it, passes in the time, serialises the calls and provides the
 * nodes. docs/architecture.md explains the design and has a glossary.
 */
#ifndef _KTWHEEL_WHEEL_H
#define _KTWHEEL_WHEEL_H

#include "file.h"

void ktwheel_wheel_init(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now);

/* Sets the tick, and the position to any time. No timer may be pending. */
void ktwheel_wheel_reset(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now);

/*
 * Moves the position back to @now, after the owner's clock has been set back.
 * Timers that have expired stay on the ready queue.
 */
void ktwheel_wheel_rewind(struct ktwheel_wheel *wheel, u64 now);

/* Only for ktwheel_wheel_arm(), with a deadline that has passed. */
bool ktwheel_wheel_arm_overdue(struct ktwheel_wheel *wheel,
			       struct ktwheel_node *node, u64 deadline,
			       u64 now);

/* Returns whether the node was pending. */
bool ktwheel_wheel_cancel(struct ktwheel_wheel *wheel,
			  struct ktwheel_node *node);

/*
 * The owner's function for the nodes that a pass meets; visit.h helps to write one.
 * It takes nodes out of the slot at @index while @budget lasts, expiring each or filing it
 * again, and returns the budget that is left.
 */
typedef int ktwheel_visit_fn(struct ktwheel_wheel *wheel, unsigned long index,
			     u64 now, int budget);

/* For timers that change only through this API, and expire to the ready queue. */
int ktwheel_wheel_visit_plain(struct ktwheel_wheel *wheel, unsigned long index,
			      u64 now, int budget);

/*
 * One pass: expires due timers, then cascades ahead of time, handling about
 * @budget timers in all. Work is left if wheel->next is still at or before @now.
 */
void ktwheel_wheel_advance(struct ktwheel_wheel *wheel, u64 now, int budget,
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

/*
 * As much of @budget as can be spent within @ns, at a generous 128 ns a timer. A cascade
 * must not delay an exact timer that is due by then. It always gets the least budget,
 * because frequent exact timers could otherwise starve it.
 */
static inline int ktwheel_budget_within(int budget, u64 ns)
{
	u64 most = ns / 128 > KTWHEEL_BUDGET_MIN ? ns / 128 :
						   KTWHEEL_BUDGET_MIN;

	return budget > 0 && (u64)budget > most ? (int)most : budget;
}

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
 * Arms or moves a node whose period and grain are set, at a time @now that is not before the
 * position. Returns whether it was pending.
 *
 * A node that is postponed stays in its coarse slot, because a cascade will file it again anyway.
 * It moves if it is alone there: the wheel would wake at its old due time, and in vain.
 */
static __always_inline bool ktwheel_wheel_arm(struct ktwheel_wheel *wheel,
					      struct ktwheel_node *node,
					      u64 deadline, u64 now)
{
	u64 due = ktwheel_node_round(node, deadline);
	bool was_pending = node->place != KTWHEEL_NODE_IDLE;
	bool stays = ktwheel_place_is_coarse(node->place) && due >= node->due &&
		     !ktwheel_node_is_alone(wheel, node);

	if (unlikely(deadline <= now))
		return ktwheel_wheel_arm_overdue(wheel, node, deadline, now);
	if (!stays) {
		ktwheel_wheel_unfile(wheel, node, 0);
		ktwheel_wheel_skip_to(wheel, now);
	}
	node->deadline = deadline;
	node->due = due;
	wheel->stats.arms++;
	trace_ktwheel_arm(&wheel->identity, node);
	if (!stays)
		ktwheel_wheel_file(wheel, node, due, 0);
	return was_pending;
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
		/* Whoever sees this without the owner's lock may free the node. */
		smp_store_release(&node->place, KTWHEEL_NODE_IDLE);
		wheel->stats.live--;
	}
}

#endif /* _KTWHEEL_WHEEL_H */
