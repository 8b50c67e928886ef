// SPDX-License-Identifier: GPL-2.0-only
/*
 * The alarm has an hrtimer of its own, so that ringing it makes no pass. It rings once
 * for each system call, as a timerfd does, and so needs neither the ration nor the gap
 * between runs. If the wheel has a driver, that rings it instead.
 */
#include "alarm.h"
#include "compat.h"

static enum hrtimer_restart ring(struct hrtimer *timer)
{
	struct ktwheel_drive *drive =
		container_of(timer, struct ktwheel_drive, alarm.timer);
	unsigned long flags = ktwheel_engine_lock_irqsave(&drive->engine);
	/* Another CPU may have changed the alarm since the hrtimer fired. */
	bool rings = !hrtimer_is_queued(timer) && !drive->driver &&
		     drive->alarm.at != KTWHEEL_NEVER;

	drive->engine.wheel.stats.interrupts++;
	if (rings) {
		ktwheel_alarm_ring(&drive->alarm);
		ktwheel_drive_wake_waiters(drive, 0);
	}
	ktwheel_engine_unlock_irqrestore(&drive->engine, flags);
	if (rings)
		ktwheel_drive_wake_pollers(drive);
	return HRTIMER_NORESTART;
}

void ktwheel_alarm_set(struct ktwheel_drive *drive, u64 when)
{
	struct ktwheel_engine *engine = &drive->engine;
	struct ktwheel_alarm *alarm = &drive->alarm;

	lockdep_assert_held(&engine->lock);
	if (unlikely(!alarm->used))
		hrtimer_setup(&alarm->timer, ring, engine->clock->id,
			      HRTIMER_MODE_ABS);
	alarm->used = true;
	alarm->at = when < KTWHEEL_END_OF_TIME ? when : KTWHEEL_NEVER;
	drive->urgent_at = when;
	WRITE_ONCE(alarm->ringing, false);
	if (!when) {
		ktwheel_alarm_ring(alarm);
		drive->delivered = true;
	}

	if (alarm->at != KTWHEEL_NEVER && !drive->driver) {
		hrtimer_start(&alarm->timer,
			      ktwheel_clock_host_time(engine->clock, when),
			      HRTIMER_MODE_ABS);
		return;
	}
	/* While its function is running it cannot be cancelled, but may be queued again. */
	if (hrtimer_try_to_cancel(&alarm->timer) < 0)
		hrtimer_start(&alarm->timer, KTIME_MAX, HRTIMER_MODE_ABS);
	if (drive->driver && alarm->at < drive->driver->wake_at)
		ktwheel_waiter_wake(drive->driver);
}
