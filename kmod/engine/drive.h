/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * To drive a wheel is to make its passes on time. For a process's wheel that can be
 * done by the hrtimer, by threads that wait for expiries, or by a thread that the
 * process has lent for the purpose. A struct ktwheel_drive is an engine together
 * with all of these. Its owner is the device.
 */
#ifndef _KTWHEEL_DRIVE_H
#define _KTWHEEL_DRIVE_H

#include <linux/poll.h>
#include <linux/sched.h>
#include <linux/wait.h>

#include "engine.h"
#include "ration.h"

struct ktwheel_drive;

/* Does one budget of whatever work is due at @now, with the lock held. */
typedef void ktwheel_pass_fn(struct ktwheel_drive *drive, u64 now);

/**
 * struct ktwheel_alarm - the state of the wake-up that alarm.h sets
 * @at: when it is to ring, or %KTWHEEL_NEVER
 * @ringing: it has rung since it was last set; also read without the lock
 * @used: @timer has been set up, so the wheel's clock must stay as it is
 * @timer: rings it, unless there is a driver
 */
struct ktwheel_alarm {
	u64 at;
	bool ringing;
	bool used;
	struct hrtimer timer;
};

static inline void ktwheel_alarm_ring(struct ktwheel_alarm *alarm)
{
	alarm->at = KTWHEEL_NEVER;
	WRITE_ONCE(alarm->ringing, true);
}

/**
 * struct ktwheel_descriptors - what is known of the descriptors for a wheel
 * @file: the open file that they refer to; constant
 * @table: a descriptor table that has one, or NULL. It is only ever compared.
 * @other_tables: threads with other tables may be sleeping too
 * @closes: how many have been closed
 */
struct ktwheel_descriptors {
	const struct file *file;
	fl_owner_t table;
	bool other_tables;
	u64 closes;
};

/**
 * struct ktwheel_drive - an engine, and all who make its passes or wait for them
 * @pollers: the wait queue of poll(), which is woken after the lock is dropped.
 *	The other fields are under @engine.lock.
 * @pass: the owner's function for making a pass
 * @drain_at: when the owner began to drain the operations that the process has queued,
 *	if that needs more passes; otherwise %KTWHEEL_NEVER
 * @urgent_at: the last time at which the process has asked to be woken
 * @delivered: since sleepers were last woken, the owner has delivered expiries
 *	without putting them on the ready queue
 * @dismissed: the driver has been asked to return
 * @announced: the wheel's count of expiries when sleepers were last woken
 * @waiters: the threads in ktwheel_drive_sleep(), by priority and then by turn
 * @to_wake: waiters that ktwheel_drive_wake_all() has moved here from @waiters
 * @turns: how many turns have been given out
 * @driver: the thread in ktwheel_drive_as_driver(), or NULL
 * @next_at_driver_sleep: ktwheel_drive_next() when the driver went to sleep
 * @descriptors: lets a sleeper find out that it has no descriptor left
 * @alarm: the wake-up that the process has set
 * @claim: the wheel's use of its user's ration of interrupt time
 * @engine: the wheel, with its lock and hrtimer
 */
struct ktwheel_drive {
	wait_queue_head_t pollers;
	ktwheel_pass_fn *pass;
	u64 drain_at;
	u64 urgent_at;
	bool delivered;
	bool dismissed;
	u64 announced;
	struct list_head waiters;
	struct list_head to_wake;
	u64 turns;
	struct ktwheel_waiter *driver;
	u64 next_at_driver_sleep;
	struct ktwheel_descriptors descriptors;
	struct ktwheel_alarm alarm;
	struct ktwheel_claim claim;
	struct ktwheel_engine engine;
};

/*
 * This many waiters drive the wheel, so that it depends on no one of them. The
 * number is small because each is woken with interrupts off.
 */
#define KTWHEEL_DRIVING_WAITERS 3

/**
 * struct ktwheel_waiter - a thread that sleeps until the wheel needs it
 * @link: in one of the lists of waiters, unless it is the driver
 * @task: the thread
 * @priority: its priority in the scheduler, where lower numbers come first
 * @turn: its place among waiters of the same priority
 * @wake_at: when its sleep ends, or 0 once it has been woken
 */
struct ktwheel_waiter {
	struct list_head link;
	struct task_struct *task;
	int priority;
	u64 turn;
	u64 wake_at;
};

static inline void ktwheel_waiter_wake(struct ktwheel_waiter *waiter)
{
	WRITE_ONCE(waiter->wake_at, 0);
	wake_up_process(waiter->task);
}

/* The calls from here to ktwheel_drive_lock() are made without the lock. */

/* @file is being opened by the calling thread. */
void ktwheel_drive_init(struct ktwheel_drive *drive, const struct file *file,
			ktwheel_pass_fn *pass,
			struct ktwheel_ration __percpu *rations);

/* After this, no hrtimer uses the wheel. */
void ktwheel_drive_stop(struct ktwheel_drive *drive);

static inline struct ktwheel_engine *
ktwheel_drive_engine(struct ktwheel_drive *drive)
{
	return &drive->engine;
}

static inline struct ktwheel_drive *
ktwheel_drive_of_engine(struct ktwheel_engine *engine)
{
	return container_of(engine, struct ktwheel_drive, engine);
}

/* Joins the pollers. The caller must take the lock before it sleeps. */
static inline void ktwheel_drive_poll_wait(struct ktwheel_drive *drive,
					   struct file *file, poll_table *table)
{
	poll_wait(file, &drive->pollers, table);
}

static inline void ktwheel_drive_wake_pollers(struct ktwheel_drive *drive)
{
	wake_up_interruptible_poll(&drive->pollers, EPOLLIN | EPOLLRDNORM);
}

static inline bool ktwheel_drive_ringing(const struct ktwheel_drive *drive)
{
	return READ_ONCE(drive->alarm.ringing);
}

/* When the next pass is needed. The answer is only sure under the lock. */
static inline u64 ktwheel_drive_next(const struct ktwheel_drive *drive)
{
	return min(drive->engine.wheel.next, drive->drain_at);
}

/* Whether a pass or the alarm is due. */
static inline bool ktwheel_drive_seems_due(const struct ktwheel_drive *drive)
{
	/* If a race makes this wrong, the holder of the lock arranges the pass. */
	u64 next = data_race(min(ktwheel_drive_next(drive), drive->alarm.at));

	return ktwheel_engine_now(&drive->engine) >= next;
}

/*
 * Takes the engine's lock. Code that changes nothing about when passes are needed
 * may use ktwheel_engine_lock() and ktwheel_engine_unlock() instead.
 */
static inline void ktwheel_drive_lock(struct ktwheel_drive *drive)
	__acquires(&drive->engine.lock)
{
	ktwheel_engine_lock(&drive->engine);
}

/* All the calls below need the lock. */

/* Arranges the next pass, drops the lock, and wakes sleepers for new expiries. */
void ktwheel_drive_unlock(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock);

/*
 * Drops the lock and takes it again, so that others can run between two steps of
 * a long job. Returns -EINTR if the task is being killed.
 */
int ktwheel_drive_relock(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock);

/* Wakes those of the driving waiters that would sleep beyond @time. */
void ktwheel_drive_wake_waiters(struct ktwheel_drive *drive, u64 time);

/*
 * Has every sleeper work out again when it must wake. This wakes only the first few.
 * Each waiter that wakes calls ktwheel_drive_wake_more() for the rest.
 */
void ktwheel_drive_wake_all(struct ktwheel_drive *drive);
void ktwheel_drive_wake_more(struct ktwheel_drive *drive);

/* As ktwheel_engine_configure(). */
int ktwheel_drive_configure(struct ktwheel_drive *drive,
			    const struct ktwheel_config *config);

/*
 * The budget for a pass at @now. It is short around the time at which the process is to
 * be woken, so that a cascade does not delay the timers that the process keeps itself.
 */
static inline int ktwheel_drive_budget(const struct ktwheel_drive *drive,
				       u64 now)
{
	return ktwheel_budget_within(drive->engine.budget,
				     max(now, drive->urgent_at) -
					     min(now, drive->urgent_at));
}

/* After a pass at @time or later, whether a timer due by @time may yet expire. */
bool ktwheel_drive_behind(const struct ktwheel_drive *drive, u64 time);

static inline void ktwheel_drive_set_pass(struct ktwheel_drive *drive,
					  ktwheel_pass_fn *pass)
{
	drive->pass = pass;
}

/* Does one budget of whatever work is due at @now, a fresh reading of the clock. */
static inline void ktwheel_drive_pass_at(struct ktwheel_drive *drive, u64 now)
{
	drive->pass(drive, now);
	/* The caller may be the driver, or may be keeping the alarm's hrtimer from running. */
	if (unlikely(now >= drive->alarm.at)) {
		ktwheel_alarm_ring(&drive->alarm);
		drive->delivered = true;
	}
}

/* The same, but it reads the clock itself and returns the time. */
static inline u64 ktwheel_drive_pass(struct ktwheel_drive *drive)
{
	u64 now = ktwheel_engine_read_clock(&drive->engine);

	ktwheel_drive_pass_at(drive, now);
	return now;
}

/* Has the sleepers woken, for expiries that did not go through the ready queue. */
static inline void ktwheel_drive_note_delivery(struct ktwheel_drive *drive,
					       bool delivered)
{
	drive->delivered |= delivered;
}

/* Notes that a drain has begun at @now. Passes follow one another until it ends. */
static inline void ktwheel_drive_begin_drain(struct ktwheel_drive *drive,
					     u64 now)
{
	lockdep_assert_held(&drive->engine.lock);
	drive->drain_at = min(drive->drain_at, now);
}

static inline void ktwheel_drive_end_drain(struct ktwheel_drive *drive)
{
	drive->drain_at = KTWHEEL_NEVER;
}

static inline bool ktwheel_drive_draining(const struct ktwheel_drive *drive)
{
	return drive->drain_at != KTWHEEL_NEVER;
}

#endif /* _KTWHEEL_DRIVE_H */
