/* SPDX-License-Identifier: GPL-2.0-only */
/* Running timers' callbacks, and cancelling a timer whose callback may be running. */
#ifndef _KTWHEEL_CALLBACKS_H
#define _KTWHEEL_CALLBACKS_H

#include "debug.h"
#include "handle.h"

/* The function of the engine's hrtimer, for each context that it can run in. */
enum hrtimer_restart ktwheel_callbacks_softirq(struct hrtimer *hrtimer);
enum hrtimer_restart ktwheel_callbacks_hardirq(struct hrtimer *hrtimer);

/*
 * Cancels a timer, and sleeps until its callback is not running. With @shut_down it
 * first forbids arming. Call without the lock. Returns whether it was pending.
 */
bool ktwheel_callbacks_cancel_and_wait(struct ktwheel_timer *timer,
				       bool shut_down);

/* Needs the lock. Returns whether the timer was pending. */
static inline bool ktwheel_cancel_locked(struct ktwheel_timer *timer)
{
	struct ktwheel *handle = timer->wheel;

	if (!ktwheel_wheel_cancel(ktwheel_handle_wheel(handle), &timer->node))
		return false;
	ktwheel_debug_untrack(timer);
	ktwheel_handle_schedule(handle);
	return true;
}

#endif /* _KTWHEEL_CALLBACKS_H */
