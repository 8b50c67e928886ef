/* SPDX-License-Identifier: MIT */
/* The changes of a timer's state, in their general form. They need the lock. */
#ifndef KTW_ARM_H
#define KTW_ARM_H

#include "wheel.h"

/* Arms a one-shot, or with a @period a periodic timer. */
int timer_arm(struct timer *timer, uint64_t deadline, uint64_t period);

/* Adds a fraction of a nanosecond to the period that a timer was just armed with. */
static inline void timer_set_fraction(struct timer *timer,
				      struct fraction fraction)
{
	timer->fraction = fraction;
}

/*
 * Makes a one-shot that has just been armed fire @extension after its deadline.
 * The backend is not told until then, so extensions that vary cost it nothing.
 */
void timer_extend(struct timer *timer, uint64_t extension);

/* Returns whether it was pending. */
bool timer_cancel(struct timer *timer);

/* Cancels a timer and gives its id back. Its memory is then the program's. */
void timer_release(struct timer *timer);

/*
 * Describes a timer that has been taken from the queue of due ones, and arms it
 * again if it is periodic. Returns false if no callback is owed after all.
 */
bool timer_expire(struct timer *timer, struct ktw_expiry *expiry);

/* A one-shot stops being pending as its callback starts. */
static inline void timer_start_callback(struct ktw *wheel, struct timer *timer)
{
	if (likely(!(timer_flags(timer) & TIMER_PERIODIC))) {
		timer->node.deadline = KTW_NEVER;
		wheel->pending--;
	}
}

#endif /* KTW_ARM_H */
