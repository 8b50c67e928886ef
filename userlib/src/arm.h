/* SPDX-License-Identifier: MIT */
/*
 * Every change of a timer's state, for any kind of timer. The caller holds the lock.
 * timer_calls.c and dispatch.c have faster code for ordinary one-shots.
 */
#ifndef KTW_ARM_H
#define KTW_ARM_H

#include "core.h"
#include "period.h"
#include "share.h"

/* Whether the wheel that a timer has pointed to is open, and still has the timer. */
static inline bool timer_is_on(const struct timer *timer,
			       const struct ktw *wheel)
{
	return RACY_LOAD(timer->wheel) == wheel &&
	       timer_number(timer) < RACY_LOAD(wheel->limit);
}

/* Whether the wheel that a timer points to is open, and can be used without a lock. */
static __always_inline bool timer_is_direct(const struct timer *timer,
					    const struct ktw *wheel)
{
	return timer_number(timer) < RACY_LOAD(wheel->direct_limit);
}

/* Only for timer_lock(). */
int timer_lock_slowly(const struct timer *timer);

/*
 * Locks a timer's wheel as wheel_lock() does, and stores it in @wheel, or NULL after an
 * error. While this waits for the lock, a callback may destroy or detach its own timer, and
 * the wheel may be closed. So it checks afterwards.
 */
static __always_inline int timer_lock(const struct timer *timer,
				      struct ktw **wheel)
{
	int err;

	*wheel = timer_wheel(timer);
	if (unlikely(!*wheel))
		return -EINVAL;
	if (wheel_access(*wheel) == ACCESS_LOCKED) {
		pthread_mutex_lock(&(*wheel)->lock);
		if (likely(timer_is_on(timer, *wheel)))
			return 0;
		pthread_mutex_unlock(&(*wheel)->lock);
	} else if (likely(timer_is_direct(timer, *wheel))) {
		return 0;
	}
	err = timer_lock_slowly(timer);
	*wheel = err ? NULL : timer->wheel;
	return err;
}

/*
 * Begins a call that also works on a detached timer, which has no lock. Returns
 * false if the timer is destroyed or an orphan, or belongs to the parent of this process.
 */
static inline bool timer_lock_if_attached(const struct timer *timer,
					  struct ktw **wheel)
{
	return !timer_lock(timer, wheel) || timer_detached(timer);
}

/* Ends such a call. */
static inline void timer_unlock_if_attached(struct ktw *wheel)
{
	if (wheel)
		wheel_unlock(wheel);
}

/* Only for the next two. The first returns false if the arming is to have no effect. */
bool timer_review(struct timer *timer);
int timer_begin(struct timer *timer, uint64_t deadline);

static __always_inline int timer_arm(struct timer *timer, uint64_t deadline)
{
	if (unlikely(timer_flags(timer) & TIMER_REVIEW) && !timer_review(timer))
		return 0;
	timer_set_flags(timer, timer_flags(timer) & ~TIMER_PERIODIC);
	return timer_begin(timer, deadline);
}

static __always_inline int timer_arm_periodic(struct timer *timer,
					      const struct ktw_fraction *first,
					      const struct ktw_fraction *period)
{
	if (unlikely(timer_flags(timer) & TIMER_REVIEW) && !timer_review(timer))
		return 0;
	timer_set_flags(timer, timer_flags(timer) | TIMER_PERIODIC);
	return timer_begin(timer, period_begin(timer, first, period));
}

/*
 * Ends an initialisation that has failed. A timer that is already on @wheel stays as it is,
 * and any other memory becomes a destroyed timer.
 */
void timer_refuse(struct timer *timer, struct ktw *wheel);

/* Returns whether the timer was pending. It may be detached. */
bool timer_cancel(struct timer *timer);

/* Cancels a timer, and leaves nothing that refers to its memory. */
void timer_withdraw(struct timer *timer);

/*
 * The next six file a timer for the deadline that has just been stored in it, and see
 * to the wake-up. This one files any timer in the core, if the module does not hold it.
 */
int timer_file(struct timer *timer);

/* The timer's old deadline was one that the next wake-up is for. */
int timer_file_first(struct timer *timer);

/* The timer is an ordinary one-shot that is filed nowhere, so the module may get it. */
int timer_file_or_share(struct timer *timer);

/* The timer has TIMER_SHARED, but the module will not read its deadline in time. */
int timer_file_again(struct timer *timer);

/* The timer has TIMER_SHARED, and moves to the core. It need not be pending. */
int timer_unshare(struct timer *timer);

/*
 * The timer is not exact, has no slack, and is not held by the module. Its @deadline is before its
 * due time. The arguments are in the registers in which ktw_arm_at() already has them.
 */
int timer_file_quickly(struct timer *timer, uint64_t deadline,
		       struct ktw *wheel);

/*
 * Puts a new or detached timer on a wheel, which has just given it an id, and
 * files it if it is pending.
 */
int timer_attach(struct timer *timer, struct ktw *wheel);

/* Takes a timer off its wheel and gives its id back, but keeps its arming. */
void timer_detach(struct timer *timer);

/* Cancels a timer and gives its id back. The program may then free its memory. */
void timer_destroy(struct timer *timer);

/*
 * Makes the armings of a timer by the @thread that is in its callback have no effect, or
 * with 0 ends that.
 */
void timer_mute(struct timer *timer, pthread_t thread);

/* Sets the slack for the timer's next arming. */
void timer_set_slack(struct timer *timer, uint64_t slack);

/*
 * Does all that precedes the callback of a timer that has been taken from the due queue,
 * and fills in @expiry. A one-shot stops being pending, and a periodic timer is armed again.
 */
void timer_start_callback(struct timer *timer, struct ktw_expiry *expiry);

/* Instead keeps such a timer pending, because its last callback is still running. */
void timer_hold(struct timer *timer);

/* Puts a timer back in the due queue, if it has been held and not changed since. */
void timer_release_if_held(struct timer *timer);

#endif /* KTW_ARM_H */
