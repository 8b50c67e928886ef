// SPDX-License-Identifier: GPL-2.0-only
/* The sleep of a waiter and of a driver. */
#include <linux/fdtable.h>
#include <linux/sched/signal.h>

#include "alarm.h"
#include "sleep.h"

/* Only this many waiters are kept in order, which bounds the time to add one. */
#define SORTED_WAITERS 16

/*
 * A task takes longer than this to wake, so its sleep can end this much early.
 * One that does wake too soon sleeps again.
 */
#define WAKE_LEAD_NS 1000

/*
 * When a waiter returns with an expiry, the hrtimer has to take over. Setting it now,
 * for the pass after the one at @when, keeps that cost out of an exact timer's
 * lateness.
 */
static void start_hrtimer_ahead(struct ktwheel_drive *drive, u64 when)
{
	u64 after = ktwheel_wheel_next_after(&drive->engine.wheel, when);

	/* If there are pollers, the hrtimer is needed for @when itself. */
	if (after > when && !waitqueue_active(&drive->pollers))
		ktwheel_engine_program(&drive->engine, after);
}

/* Spins until the waiter's time, or until the clock is set back before @start. */
static void spin_until(const struct ktwheel_engine *engine,
		       const struct ktwheel_waiter *waiter, u64 start)
{
	u64 now = start;

	while (now >= start && now < READ_ONCE(waiter->wake_at) &&
	       !signal_pending(current) && !need_resched()) {
		cpu_relax();
		now = ktwheel_engine_now(engine);
	}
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

static bool goes_before(const struct ktwheel_waiter *a,
			const struct ktwheel_waiter *b)
{
	return a->priority != b->priority ? a->priority < b->priority :
					    a->turn < b->turn;
}

/* Returns whether the waiter is among the first, which drive the wheel. */
static bool join_waiters(struct ktwheel_drive *drive,
			 struct ktwheel_waiter *waiter)
{
	struct ktwheel_waiter *other;
	unsigned int place = 0;

	list_for_each_entry(other, &drive->waiters, link) {
		if (goes_before(waiter, other)) {
			list_add_tail(&waiter->link, &other->link);
			return place < KTWHEEL_DRIVING_WAITERS;
		}
		if (++place == SORTED_WAITERS)
			break;
	}
	list_add_tail(&waiter->link, &drive->waiters);
	return place < KTWHEEL_DRIVING_WAITERS;
}

void ktwheel_drive_note_close(struct ktwheel_drive *drive, fl_owner_t table)
{
	struct ktwheel_descriptors *known = &drive->descriptors;

	/* Each sleeper that this wakes will arrange the next pass. */
	ktwheel_engine_lock(&drive->engine);
	known->closes++;
	if (table == known->table || known->other_tables) {
		known->table = NULL;
		known->other_tables = false;
		ktwheel_drive_wake_all(drive);
	}
	ktwheel_engine_unlock(&drive->engine);
}

/* If this is true, any close in the caller's table from now on will wake it. */
static bool known_to_have_descriptor(const struct ktwheel_drive *drive)
{
	return likely(drive->descriptors.table == current->files);
}

static int is_file(const void *wanted, struct file *file, unsigned int fd)
{
	return file == wanted;
}

/*
 * Drops the lock to search the caller's table, and returns -EBADF if that has no
 * descriptor for the wheel. A close during the search leaves the answer unknown.
 */
static noinline int find_descriptor(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock)
{
	struct ktwheel_descriptors *known = &drive->descriptors;
	u64 closes = known->closes;
	bool found;

	ktwheel_drive_unlock(drive);
	found = iterate_fd(current->files, 0, is_file, known->file);
	cond_resched();
	ktwheel_drive_lock(drive);
	if (!found)
		return -EBADF;
	if (known->closes == closes && known->table != current->files) {
		known->other_tables |= !!known->table;
		known->table = current->files;
	}
	return 0;
}

int ktwheel_drive_sleep(struct ktwheel_drive *drive,
			struct ktwheel_timeout *timeout, u64 now)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock)
{
	const struct ktwheel_clock *clock = drive->engine.clock;
	struct ktwheel_waiter waiter = {
		.task = current,
		.priority = READ_ONCE(current->prio),
		.turn = timeout->turn ?: ++drive->turns,
		.wake_at = timeout->until,
	};

	timeout->turn = waiter.turn;
	if (!known_to_have_descriptor(drive) && timeout->ends_at_close)
		return find_descriptor(drive);
	if (timeout->until < KTWHEEL_END_OF_TIME)
		drive->urgent_at = timeout->until;
	if (join_waiters(drive, &waiter) && !drive->driver) {
		waiter.wake_at = min(ktwheel_drive_next(drive), timeout->until);
		if (waiter.wake_at > now && waiter.wake_at < timeout->until)
			start_hrtimer_ahead(drive, waiter.wake_at);
	}
	if (waiter.wake_at > now) {
		ktwheel_drive_unlock(drive);
		if (timeout->spin)
			spin_until(&drive->engine, &waiter, now);
		else
			sleep_until(clock, &waiter, now);
		ktwheel_drive_lock(drive);
	} else {
		ktwheel_drive_relock(drive);
	}
	list_del(&waiter.link);
	if (unlikely(!list_empty(&drive->to_wake)))
		ktwheel_drive_wake_more(drive);
	return 0;
}

/*
 * When the driver should next wake. Even if it has work left, it sleeps for a moment.
 * Otherwise a poller of the same real-time priority could not run until the work is
 * done.
 */
static u64 next_driver_pass(struct ktwheel_drive *drive, u64 now)
{
	const struct ktwheel_wheel *wheel = &drive->engine.wheel;
	u64 next = ktwheel_drive_next(drive), soon;

	if (next > now)
		return next;
	soon = ktwheel_engine_read_clock(&drive->engine) + KTWHEEL_MIN_GAP_NS;
	if (wheel->behind || ktwheel_drive_draining(drive))
		return soon;
	return min(soon, ktwheel_wheel_next_expiry(wheel));
}

static void set_driver(struct ktwheel_drive *drive,
		       struct ktwheel_waiter *driver)
{
	drive->driver = driver;
	drive->engine.cascader = driver ? driver->task : NULL;
	/* The alarm passes from its hrtimer to the driver, or back. */
	if (drive->alarm.at != KTWHEEL_NEVER)
		ktwheel_alarm_set(drive, drive->alarm.at);
}

int ktwheel_drive_as_driver(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock)
{
	struct ktwheel_waiter driver = { .task = current };
	int err = 0;

	if (drive->driver)
		return -EBUSY;
	set_driver(drive, &driver);
	while (!err && !drive->dismissed && !signal_pending(current)) {
		const struct ktwheel_clock *clock = drive->engine.clock;
		u64 now = ktwheel_drive_pass(drive);

		if (!known_to_have_descriptor(drive)) {
			err = find_descriptor(drive);
			continue;
		}
		driver.wake_at =
			min(next_driver_pass(drive, now), drive->alarm.at);
		/* Work that the driver has chosen to put off must not wake it. */
		drive->next_at_driver_sleep = ktwheel_drive_next(drive);
		ktwheel_drive_unlock(drive);
		sleep_until(clock, &driver, now);
		ktwheel_drive_lock(drive);
	}
	err = drive->dismissed ? 0 : err ?: -ERESTARTSYS;
	drive->dismissed = false;
	set_driver(drive, NULL);
	return err;
}

void ktwheel_drive_dismiss(struct ktwheel_drive *drive)
{
	lockdep_assert_held(&drive->engine.lock);
	drive->dismissed = true;
	if (drive->driver)
		ktwheel_waiter_wake(drive->driver);
}
