/* SPDX-License-Identifier: MIT */
/*
 * Every change of a timer's state, for any kind of timer. The caller holds the lock.
 * timer_calls.c and dispatch.c have faster code for ordinary one-shots.
 */
#ifndef KTW_ARM_H
#define KTW_ARM_H

#include "wheel.h"

/*
 * Locks a timer's wheel as wheel_lock() does, and stores it in @wheel. A callback may
 * destroy its own timer while this waits for the lock, so it checks again afterwards.
 */
static inline int timer_lock(const struct timer *timer, struct ktw **wheel)
{
	for (;;) {
		int err;

		*wheel = __atomic_load_n(&timer->wheel, __ATOMIC_ACQUIRE);
		err = wheel_lock(*wheel);
		if (err || likely(__atomic_load_n(&timer->wheel,
						  __ATOMIC_RELAXED) == *wheel))
			return err;
		wheel_unlock(*wheel);
	}
}

/*
 * Begins a call that also works on a detached timer, which has no lock. Returns
 * false if the timer is destroyed, or belongs to the parent of this process.
 */
static inline bool timer_lock_if_attached(const struct timer *timer,
					  struct ktw **wheel)
{
	return !timer_lock(timer, wheel) || timer->detached;
}

/* Ends such a call. */
static inline void timer_unlock_if_attached(struct ktw *wheel)
{
	if (wheel)
		wheel_unlock(wheel);
}

/* Arms a timer, which is periodic unless @period is 0. */
int timer_arm(struct timer *timer, uint64_t deadline, uint64_t period);

/* Adds a fraction of a nanosecond to the period that a timer was just armed with. */
static inline void timer_set_fraction(struct timer *timer,
				      struct fraction fraction)
{
	timer->fraction = fraction;
}

/*
 * Makes a one-shot that has just been armed fire @extension after its deadline.
 * The backend knows only the deadline. When that comes, timer_expire() arms the timer
 * again for the remainder. A retry is restarted with a random extension, and in this
 * way the backend sees each restart as a cheap postponement.
 */
void timer_extend(struct timer *timer, uint64_t extension);

/* Returns whether the timer was pending. It may be detached. */
bool timer_cancel(struct timer *timer);

/*
 * The deadline that a timer's next callback is for, or KTW_NEVER. It differs from
 * the node's if there is an extension, or periods are waiting for a thread.
 */
uint64_t timer_deadline(const struct timer *timer);

/*
 * Puts a new or detached timer on a wheel, which has just given it an id, and
 * files it if it is pending.
 */
int timer_attach(struct timer *timer, struct ktw *wheel);

/* Takes a timer off its wheel and gives its id back, but keeps its arming. */
void timer_detach(struct timer *timer);

/* Cancels a timer and gives its id back. The program may then free its memory. */
void timer_destroy(struct timer *timer);

/* Sets the slack for the timer's next arming. */
void timer_set_slack(struct timer *timer, uint64_t slack);

/*
 * Fills in @expiry for a timer that has been taken from the due queue, and arms the
 * timer again if it is periodic. Returns false if no callback is to run yet, because
 * the timer's extension has not ended.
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
