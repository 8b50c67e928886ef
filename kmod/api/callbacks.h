/* SPDX-License-Identifier: GPL-2.0-only */
/* Running timers' callbacks, and cancelling a timer whose callback may be running. */
#ifndef _KTWHEEL_CALLBACKS_H
#define _KTWHEEL_CALLBACKS_H

#include <ktwheel/kernel.h>
#include <linux/hrtimer.h>

/*
 * The bits of a timer's field "stopped". A callback may free its timer, so nothing
 * can be done to the timer when the callback ends. Instead, an arming during a wait is
 * cancelled as it is made, and KTWHEEL_TIMER_AWAITED stays until the first one after.
 */
#define KTWHEEL_TIMER_SHUT_DOWN 0x1
#define KTWHEEL_TIMER_AWAITED 0x2

/*
 * Decides about arming a timer that has one of those bits. Returns what the arming is
 * to return, or -EAGAIN if it is to go ahead. Needs the lock.
 */
int ktwheel_callbacks_intercept_arm(struct ktwheel_timer *timer);

/* The function of the engine's hrtimer, for each context that it can run in. */
enum hrtimer_restart ktwheel_callbacks_softirq(struct hrtimer *hrtimer);
enum hrtimer_restart ktwheel_callbacks_hardirq(struct hrtimer *hrtimer);

#endif /* _KTWHEEL_CALLBACKS_H */
