/* SPDX-License-Identifier: MIT */
/*
 * Waking the program when the core's plan says, by the backend's alarm, its sleep or a
 * time-out. These calls need the wheel's lock.
 */
#ifndef KTW_WAKE_H
#define KTW_WAKE_H

#include "core.h"

/* The latest time for the next dispatch, for ktw_next(). */
uint64_t wake_next(struct ktw *wheel);

/* Collects all that is due outside a dispatch, and wakes whoever must run it. */
int wake_catch_up(struct ktw *wheel);

/*
 * Collects as core_collect() does, and closes the due queue. If nothing is due it first
 * sleeps once, without the lock and up to @until. It may return with nothing.
 */
int wake_wait_may_unlock(struct ktw *wheel, unsigned int max, uint64_t until);

/* Only for the inline functions below. */
int wake_move_alarm(struct ktw *wheel, uint64_t when);
int wake_postpone_alarm(struct ktw *wheel);

/* When the program must be awake, unless the plan is stale and it may be later. */
static inline uint64_t wake_time(const struct ktw *wheel)
{
	if (unlikely(due_count(wheel)))
		return min_u64(wheel->plan.wake_at, due_wake_time(wheel));
	return wheel->plan.wake_at;
}

/*
 * Whether the alarm can stay as it is, if the program must be awake by @when. Moving it
 * takes a system call, but a wake-up costs several. So it may be early only if it still
 * rings half a tick after there is work.
 */
static inline bool wake_alarm_will_do(const struct ktw *wheel, uint64_t when)
{
	return wheel->alarm_at == when ||
	       (wheel->alarm_at < when && wheel->alarm_at > wheel_time(wheel) &&
		wheel->alarm_at -
				min_u64(wheel->alarm_at, wheel->plan.look_at) >
			wheel->info.tick_ns / 2);
}

/* If the clock can be set back, the alarm may have rung although its time is still to come. */
static inline bool wake_clock_steps(const struct ktw *wheel)
{
	return unlikely(wheel->flags & (KTW_TAI | KTW_REALTIME));
}

/* Whether the alarm may ring, or may have rung, before the plan has any work. */
static inline bool wake_may_be_early(const struct ktw *wheel)
{
	return wheel->watched && (wheel->alarm_at < wheel->plan.look_at ||
				  wake_clock_steps(wheel));
}

/* Sets the alarm of a watched wheel at the end of a dispatch. */
static __always_inline int wake_set_alarm(struct ktw *wheel)
{
	uint64_t when;

	if (wheel->plan.stale)
		core_plan(wheel);
	when = wake_time(wheel);
	wheel->may_postpone = true;
	/* Work that is left must give an edge-triggered poller a new event. */
	if (when <= wheel_last_reading(wheel) ||
	    (wheel->shared.queues && unlikely(shared_has_backlog(wheel))))
		return wake_move_alarm(wheel, 0);
	if (!wake_alarm_will_do(wheel, when) || wake_clock_steps(wheel))
		return wake_move_alarm(wheel, when);
	return 0;
}

/*
 * Follows an arm or a cancel. The program may sleep next without a dispatch, so the alarm
 * moves now. But it is put off only once between two dispatches: a program that postpones
 * its timers in order would otherwise make a system call for each.
 */
static inline int wake_after_change(struct ktw *wheel)
{
	uint64_t when;

	if (wheel->dispatching)
		return 0;
	if (wheel->plan.stale && wheel->may_postpone)
		return wake_postpone_alarm(wheel);
	when = wake_time(wheel);
	return when < wheel->alarm_at ? wake_move_alarm(wheel, when) : 0;
}

#endif /* KTW_WAKE_H */
