// SPDX-License-Identifier: GPL-2.0-only
/* A thread that waits for records, and drives the wheel meanwhile. */
#include <linux/sched/signal.h>

#include "device.h"

/*
 * Waiters are woken under the lock, so there can be only so many. Further
 * threads wait as pollers do.
 */
#define MAX_WAITERS 16

/*
 * A task takes longer than this to wake, so its sleep can end this much early.
 * One that does wake too soon sleeps again.
 */
#define WAKE_LEAD_NS 1000

/*
 * A waiter that leaves with a record has to start the hrtimer. Doing that before
 * it sleeps keeps the cost out of an exact timer's lateness.
 */
static void prepare_relief(struct ktwheel_device *dev, u64 when)
{
	u64 after = ktwheel_wheel_next_after(&dev->engine.wheel, when);

	/* With pollers about, the hrtimer is needed for @when itself. */
	if (after > when && !waitqueue_active(&dev->pollers))
		ktwheel_engine_program(&dev->engine, after);
}

static void spin_until(const struct ktwheel_engine *engine,
		       const struct ktwheel_waiter *waiter)
{
	while (ktwheel_engine_now(engine) < READ_ONCE(waiter->wake_at) &&
	       !signal_pending(current) && !need_resched())
		cpu_relax();
	cond_resched();
}

static void sleep_until(const struct ktwheel_clock *clock,
			const struct ktwheel_waiter *waiter, u64 now)
{
	u64 when;

	/* Orders the state before the load, against a waker's stores. */
	set_current_state(TASK_INTERRUPTIBLE);
	when = READ_ONCE(waiter->wake_at);
	if (when > now + 2 * WAKE_LEAD_NS && when < KTWHEEL_END_OF_TIME)
		when -= WAKE_LEAD_NS;
	if (when)
		ktwheel_clock_sleep(clock, when);
	__set_current_state(TASK_RUNNING);
}

/* Drops the lock until @until, or until there is something to do sooner. */
static void pause_until(struct ktwheel_device *dev, u64 until, u64 now,
			bool spin) __must_hold(&dev->engine.lock)
{
	u64 when = min(ktwheel_drive_next(dev), until);
	struct ktwheel_waiter waiter = { .task = current, .wake_at = when };
	const struct ktwheel_clock *clock = dev->engine.clock;

	list_add_tail(&waiter.link, &dev->waiters);
	dev->waiter_count++;
	if (when > now) {
		prepare_relief(dev, when);
		ktwheel_drive_unlock(dev);
		if (spin)
			spin_until(&dev->engine, &waiter);
		else
			sleep_until(clock, &waiter, now);
		ktwheel_drive_lock(dev);
	} else {
		ktwheel_drive_breathe(dev);
	}
	dev->waiter_count--;
	list_del(&waiter.link);
}

/* Drops the lock until @until, or until somebody else finds a record. */
static void pause_as_poller(struct ktwheel_device *dev, u64 until)
	__must_hold(&dev->engine.lock)
{
	const struct ktwheel_clock *clock = dev->engine.clock;
	DEFINE_WAIT(wait);
	bool sleep;

	ktwheel_drive_unlock(dev);
	prepare_to_wait(&dev->pollers, &wait, TASK_INTERRUPTIBLE);
	ktwheel_drive_lock(dev);
	sleep = !dev->engine.wheel.stats.ready && dev->engine.clock == clock;
	ktwheel_drive_unlock(dev);
	if (sleep)
		ktwheel_clock_sleep(clock, until);
	finish_wait(&dev->pollers, &wait);
	cond_resched();
	ktwheel_drive_lock(dev);
}

/*
 * Drives the wheel until a record is ready, and stores the time of the last
 * pass in @now. Returns -EAGAIN once @patience has run out and nothing is due.
 */
int ktwheel_wait_ready(struct ktwheel_device *dev,
		       struct ktwheel_patience patience, u64 *now)
{
	u64 start, until;

	ktwheel_ring_sync(dev);
	start = ktwheel_drive_pass(dev);
	until = max(patience.until, start);
	*now = start;

	/* What was queued before the call may yet cancel a ready timer. */
	while (!dev->engine.wheel.stats.ready || dev->drain.at <= start) {
		if (*now < until) {
			if (signal_pending(current))
				return -ERESTARTSYS;
			if (unlikely(dev->waiter_count == MAX_WAITERS))
				pause_as_poller(dev, until);
			else
				pause_until(dev, until, *now, patience.spin);
		} else if (!ktwheel_drive_behind(dev, until)) {
			return -EAGAIN;
		} else if (ktwheel_drive_breathe(dev)) {
			return -EINTR;
		}
		*now = ktwheel_drive_pass(dev);
	}
	return 0;
}
