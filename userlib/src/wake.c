// SPDX-License-Identifier: MIT
#include <limits.h>

#include "backends/backend.h"
#include "share.h"
#include "wake.h"

/* While a cascade is unfinished, ktw_next() asks for a dispatch within this time. */
#define CASCADE_PAUSE_NS (50 * KTW_USEC)

/* One slow wake-up keeps the margin of precision waiting high for about this many. */
#define WAKEUPS_REMEMBERED 1024

int wake_move_alarm(struct ktw *wheel, uint64_t when)
{
	int err;

	/* The timer thread works out for itself when to wake next. */
	if (unlikely(wheel->has_lock)) {
		wheel->alarm_at = 0;
		wheel->backend->wake(wheel);
		return 0;
	}
	err = wheel->backend->set_alarm(wheel, when);
	/* After a failure, the next arm or dispatch tries again. */
	wheel->alarm_at = unlikely(err) ? KTW_NEVER : when;
	wheel->plan.stale |= unlikely(err);
	return err;
}

int wake_postpone_alarm(struct ktw *wheel)
{
	uint64_t when;

	core_plan(wheel);
	when = wake_time(wheel);
	if (wake_alarm_will_do(wheel, when))
		return 0;
	wheel->may_postpone = when < wheel->alarm_at;
	return wake_move_alarm(wheel, when);
}

int wake_catch_up(struct ktw *wheel)
{
	int err;

	if (wheel->dispatching)
		return 0;
	err = core_collect(wheel, UINT_MAX, wheel_read_clock(wheel));
	wheel->due.fresh_by = 0;
	if (err)
		return err;
	return wheel->watched ? wake_set_alarm(wheel) :
				wake_after_change(wheel);
}

uint64_t wake_next(struct ktw *wheel)
{
	const struct ktwheel_wheel *core = &wheel->core;
	uint64_t next;

	if (wheel->plan.stale)
		core_plan(wheel);
	next = wheel->plan.wake_at;
	if (unlikely(due_count(wheel)))
		return wheel_read_clock(wheel);
	/* A manual wheel cascades whenever its clock is set. */
	if (unlikely(wheel_is_manual(wheel)))
		return ktwheel_wheel_next_expiry(core);
	/* A cascade need not keep the program busy all the time. */
	if (unlikely(next <= core->position && !core->behind))
		next = min_u64(ktwheel_wheel_next_expiry(core),
			       core->position + CASCADE_PAUSE_NS);
	/* A deadline that is known to have passed does not wait for its tick. */
	else if (wheel->plan.first && wheel->plan.first <= wheel_time(wheel))
		next = wheel->plan.first;
	return share_has_begun(wheel) ? min_u64(next, shared_next(wheel)) :
					next;
}

/*
 * Adjusts the margin after a wake-up that was @late. It rises at once to twice that,
 * which leaves time to get from the wake-up to the spin, and otherwise falls slowly.
 */
static void learn_margin(struct ktw *wheel, uint64_t late)
{
	uint64_t margin = wheel->info.margin_ns;

	if (wheel->wakeups < WAKEUPS_REMEMBERED)
		wheel->wakeups++;
	margin -= margin / (wheel->wakeups + 1);
	wheel->info.margin_ns =
		min_u64(max_u64(2 * late, margin), wheel->max_margin);
}

/*
 * Sleeps from @now until a margin before @when, which is 0 without precision waiting. Within
 * that margin it only lets others have the lock, so that the caller's loop spins.
 */
static int sleep_may_unlock(struct ktw *wheel, uint64_t now, uint64_t when)
{
	uint64_t wake_at = when - min_u64(when, wheel->info.margin_ns);
	int err;

	if (wake_at <= now) {
		wheel_unlock_and_relock(wheel);
		if (wheel_read_clock(wheel) > now && when > now)
			wheel->info.spun_ns += wheel_time(wheel) - now;
		return 0;
	}
	/* The sleep may change the backend's alarm, and may never return. */
	wheel->alarm_at = wheel->has_lock ? when : 0;
	err = wheel->backend->sleep_may_unlock(
		wheel, when < KTWHEEL_END_OF_TIME ? wake_at : KTW_NEVER);
	wheel->alarm_at = 0;
	if (unlikely(wheel->max_margin) && !err && wheel_time(wheel) >= wake_at)
		learn_margin(wheel, wheel_read_clock(wheel) - wake_at);
	return err;
}

int wake_wait_may_unlock(struct ktw *wheel, unsigned int max, uint64_t until)
{
	uint64_t now = wheel_read_clock(wheel);
	int err = core_collect(wheel, max, now);

	if (!err && !due_count(wheel) && now < until) {
		err = sleep_may_unlock(wheel, now,
				       min_u64(wheel->plan.wake_at, until));
		/* If it was closed meanwhile, the program may have freed the timers. */
		if (unlikely(wheel->closed))
			return 0;
		if (!err)
			err = core_collect(wheel, max,
					   wheel_last_reading(wheel));
	}
	if (due_count(wheel)) {
		share_pause(wheel);
		due_close(wheel, max);
	}
	return err;
}
