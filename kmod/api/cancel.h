/* SPDX-License-Identifier: GPL-2.0-only */
/* Cancelling a timer, and waiting for its callback if that is running. */
#ifndef _KTWHEEL_CANCEL_H
#define _KTWHEEL_CANCEL_H

#include <linux/lockdep.h>

#include "handle.h"

/*
 * The bits of a timer's field "stopped". A callback may free its timer, so nothing
 * can be done to the timer when the callback ends. Instead, an arming during a wait is
 * cancelled as it is made, and KTWHEEL_TIMER_AWAITED stays until the first one after.
 */
#define KTWHEEL_TIMER_SHUT_DOWN 0x1
#define KTWHEEL_TIMER_AWAITED 0x2

/*
 * One call of ktwheel_timer_init() may serve both kinds of wheel. Lockdep would object
 * to one class in both contexts, so each has a subclass.
 */
#define ktwheel_acquire_map(map, hardirq) \
	lock_acquire_exclusive(map, hardirq, 0, NULL, _THIS_IP_)

/*
 * Decides about arming a timer that has one of those bits. Returns what the arming is
 * to return, or -EAGAIN if it is to go ahead. Needs the lock.
 */
int ktwheel_cancel_intercept_arm(struct ktwheel_timer *timer);

/* Traces a call that has found its timer idle, and returns false. */
static __always_inline bool
ktwheel_cancel_found_idle(struct ktwheel_timer *timer)
{
	if (trace_ktwheel_idle_enabled() && timer->wheel)
		trace_ktwheel_idle(&ktwheel_handle_wheel(timer->wheel)->identity,
				   &timer->node);
	return false;
}

/* Lets go all who wait for the callback that has just returned. Needs the lock. */
void ktwheel_cancel_end_waits(struct ktwheel *handle);

#endif /* _KTWHEEL_CANCEL_H */
