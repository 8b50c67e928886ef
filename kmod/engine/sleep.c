// SPDX-License-Identifier: GPL-2.0-only
/* A thread that waits for expiries, and drives the wheel meanwhile. */
#include <linux/sched/signal.h>

#include "sleep.h"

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
static void start_hrtimer_ahead(struct ktwheel_drive *drive, u64 when)
{
	u64 after = ktwheel_wheel_next_after(&drive->engine.wheel, when);

	/* With pollers about, the hrtimer is needed for @when itself. */
	if (after > when && !waitqueue_active(&drive->pollers))
		ktwheel_engine_program(&drive->engine, after);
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
static void sleep_as_waiter(struct ktwheel_drive *drive, u64 until, u64 now,
			    bool spin) __must_hold(&drive->engine.lock)
{
	u64 when = min(ktwheel_drive_next(drive), until);
	struct ktwheel_waiter waiter = { .task = current, .wake_at = when };
	const struct ktwheel_clock *clock = drive->engine.clock;

	list_add_tail(&waiter.link, &drive->waiters);
	drive->waiter_count++;
	if (when > now) {
		start_hrtimer_ahead(drive, when);
		ktwheel_drive_unlock(drive);
		if (spin)
			spin_until(&drive->engine, &waiter);
		else
			sleep_until(clock, &waiter, now);
		ktwheel_drive_lock(drive);
	} else {
		ktwheel_drive_relock(drive);
	}
	drive->waiter_count--;
	list_del(&waiter.link);
}

/* Drops the lock until @until, or until somebody else finds a record. */
static void sleep_as_poller(struct ktwheel_drive *drive, u64 until)
	__must_hold(&drive->engine.lock)
{
	const struct ktwheel_clock *clock = drive->engine.clock;
	unsigned int seen = drive->announcements;
	DEFINE_WAIT(wait);
	bool sleep;

	/* The wait queue's lock may sleep, so the wheel's is dropped for it. */
	ktwheel_drive_unlock(drive);
	prepare_to_wait(&drive->pollers, &wait, TASK_INTERRUPTIBLE);
	ktwheel_drive_lock(drive);
	sleep = drive->announcements == seen && drive->engine.clock == clock;
	ktwheel_drive_unlock(drive);
	if (sleep)
		ktwheel_clock_sleep(clock, until);
	finish_wait(&drive->pollers, &wait);
	cond_resched();
	ktwheel_drive_lock(drive);
}

void ktwheel_drive_sleep(struct ktwheel_drive *drive, u64 until, u64 now,
			 bool spin) __must_hold(&drive->engine.lock)
{
	if (unlikely(drive->waiter_count == MAX_WAITERS))
		sleep_as_poller(drive, until);
	else
		sleep_as_waiter(drive, until, now, spin);
}
