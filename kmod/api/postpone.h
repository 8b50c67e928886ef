/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Postponing a timer without its wheel's lock.
 *
 * While a timer's field "latest_ns" is not 0, it holds the timer's real deadline, and anybody may
 * raise it with a compare-and-exchange. The node is filed for that time or an earlier one, and a
 * pass reads the field whenever it meets the node. The field becomes 0 under the lock before the
 * timer expires or is cancelled. So an exchange that succeeds has moved a timer that was pending.
 * While the field is 0, an arming needs the lock, whether or not the timer is pending.
 *
 * A timer that is postponed in this way stays in its slot even if it is alone there. The wheel
 * then makes one pass in vain, at the old deadline.
 */
#ifndef _KTWHEEL_POSTPONE_H
#define _KTWHEEL_POSTPONE_H

#include "handle.h"

/*
 * Follows every arming under the lock, at @now. The next arming needs the lock too if it would
 * have to end a period or look at the bits in "stopped". So it does if there is slack, which a
 * deadline that has passed must not wait for.
 */
static __always_inline void ktwheel_postpone_allow(struct ktwheel_timer *timer,
						   u64 deadline, u64 period,
						   u64 slack, u64 now)
{
	WRITE_ONCE(timer->latest_ns,
		   period || slack || timer->stopped || deadline <= now ?
			   0 :
			   deadline);
}

/*
 * Returns whether the timer has the new @deadline. If not, the caller must take the lock. It must
 * for a deadline that @may_have_passed, which has to wait behind the timers that are already due.
 */
static __always_inline bool ktwheel_postpone(struct ktwheel_timer *timer,
					     u64 deadline, bool may_have_passed)
{
	u64 old = READ_ONCE(timer->latest_ns);
	struct ktwheel *handle = timer->wheel;

	/* A timer on level 0 is moved under the lock, or its old slot would cause an interrupt in vain. */
	if (!old || deadline < old ||
	    !ktwheel_place_is_coarse(READ_ONCE(timer->node.place)) ||
	    READ_ONCE(timer->slack_ns) || trace_ktwheel_arm_enabled())
		return false;
	if (may_have_passed &&
	    !ktwheel_engine_is_distant(&handle->engine, deadline))
		return false;
	/* This orders the caller's earlier stores before the callback, as the lock would. */
	if (cmpxchg(&timer->latest_ns, old, deadline) != old)
		return false;
	this_cpu_inc(*handle->postponed);
	return true;
}

/* The ktwheel_revise_fn. */
static __always_inline bool ktwheel_postpone_revise(struct ktwheel_wheel *wheel,
						    struct ktwheel_node *node,
						    u64 now)
{
	struct ktwheel_timer *timer =
		container_of(node, struct ktwheel_timer, node);
	u64 deadline = READ_ONCE(timer->latest_ns);

	if (node->due <= wheel->position && deadline)
		deadline = xchg(&timer->latest_ns, 0);
	if (unlikely(deadline > node->deadline)) {
		node->deadline = deadline;
		node->due = ktwheel_node_round(node, deadline);
	}
	return true;
}

#endif /* _KTWHEEL_POSTPONE_H */
