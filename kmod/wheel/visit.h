/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What a pass does with each timer that it meets. An owner builds its
 * ktwheel_visit_fn from ktwheel_wheel_visit() and two functions of its own,
 * which the compiler then inlines.
 */
#ifndef _KTWHEEL_VISIT_H
#define _KTWHEEL_VISIT_H

#include "file.h"

/*
 * Updates a node's deadline and due time with what its user has stored in shared
 * memory since it was filed. Returns false if the timer has been cancelled.
 */
typedef bool ktwheel_revise_fn(struct ktwheel_wheel *wheel,
			       struct ktwheel_node *node, u64 now);

/*
 * Disposes of an unlinked node that has fallen due, with
 * ktwheel_wheel_make_ready() or ktwheel_wheel_release().
 */
typedef void ktwheel_expire_fn(struct ktwheel_wheel *wheel,
			       struct ktwheel_node *node, u64 now);

/* Counts and traces the expiry of a node, whose due time becomes @now. */
static __always_inline void
ktwheel_wheel_count_expiry(struct ktwheel_wheel *wheel,
			   struct ktwheel_node *node, u64 now)
{
	u64 late = now - node->deadline;

	wheel->stats.lateness[likely(late < 1U << 31) ?
				      __fls(2 * late + 1) :
				      KTWHEEL_LATENESS_BUCKETS - 1]++;
	wheel->stats.expiries++;
	node->due = now;
	trace_ktwheel_expire(&wheel->identity, node);
}

static __always_inline void
ktwheel_wheel_make_ready(struct ktwheel_wheel *wheel, struct ktwheel_node *node,
			 u64 now)
{
	ktwheel_wheel_count_expiry(wheel, node, now);
	wheel->stats.ready++;
	ktwheel_node_set_place(node, KTWHEEL_NODE_READY);
	ktwheel_list_append(&wheel->ready, &node->link);
}

/* Makes an unlinked node idle. Its owner may then use its link for a list. */
static inline void ktwheel_wheel_release(struct ktwheel_wheel *wheel,
					 struct ktwheel_node *node)
{
	ktwheel_node_set_place(node, KTWHEEL_NODE_IDLE);
	wheel->stats.live--;
}

/* Releases an unlinked node, and counts and traces it as cancelled. */
static inline void ktwheel_wheel_drop(struct ktwheel_wheel *wheel,
				      struct ktwheel_node *node)
{
	ktwheel_wheel_release(wheel, node);
	wheel->stats.cancels++;
	trace_ktwheel_cancel(&wheel->identity, node);
}

/* Files an unlinked node again, as a cascade does. */
static __always_inline int ktwheel_wheel_refile(struct ktwheel_wheel *wheel,
						struct ktwheel_node *node,
						int budget)
{
	u64 due = node->due;

	wheel->stats.moves++;
	trace_ktwheel_cascade(&wheel->identity, node);
	return ktwheel_wheel_file(wheel, node, due, budget);
}

/* The body of a ktwheel_visit_fn. @revise may be NULL. */
static __always_inline int ktwheel_wheel_visit(struct ktwheel_wheel *wheel,
					       unsigned long index, u64 now,
					       int budget,
					       ktwheel_revise_fn *revise,
					       ktwheel_expire_fn *expire)
{
	struct ktwheel_walk walk = ktwheel_walk_begin(&wheel->stacks, index);

	for (; budget > 0 && walk.left; budget--) {
		struct ktwheel_node *node = ktwheel_walk_peek(&walk, &budget);

		ktwheel_walk_take(&walk, node);
		if (revise && unlikely(!revise(wheel, node, now)))
			ktwheel_wheel_drop(wheel, node);
		else if (node->due <= wheel->position)
			expire(wheel, node, now);
		else
			budget = ktwheel_wheel_refile(wheel, node, budget);
	}
	ktwheel_walk_end(&walk);
	return budget;
}

#endif /* _KTWHEEL_VISIT_H */
