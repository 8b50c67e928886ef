/* SPDX-License-Identifier: GPL-2.0-only */
/* An engine that serves a process, with the threads that wait for it. */
#ifndef _KTWHEEL_DRIVE_H
#define _KTWHEEL_DRIVE_H

#include <linux/sched.h>
#include <linux/wait.h>

#include "engine.h"
#include "ration.h"

struct ktwheel_drive;

/* Does one budget of whatever work is due at @now, with the lock held. */
typedef void ktwheel_pass_fn(struct ktwheel_drive *drive, u64 now);

/**
 * struct ktwheel_drive - what sees to it that a wheel gets its passes
 * @pollers: the wait queue of poll(), woken after the lock is dropped. The rest is
 *	under @engine.lock.
 * @pass: the owner's
 * @drain_at: the owner has operations to apply at this time, and the wheel must
 *	not move past it before they are. Or %KTWHEEL_NEVER.
 * @defer_until: the wheel's next work can wait until this time, or 0
 * @draining: it has begun to apply them, and needs more passes
 * @paused: it can deliver no more until the process calls, so no pass is arranged
 * @posted: it has delivered expiries past the ready queue since sleepers were
 *	last told
 * @dismissed: the driver is to leave
 * @announced: the count of expiries when sleepers were last told of them
 * @waiters: threads in ktwheel_drive_sleep(), by priority and then by turn
 * @turns: how many turns have been given out
 * @driver: the thread in ktwheel_drive_as_driver(), or NULL
 * @driver_knows: the next pass that was needed when it went to sleep
 * @claim: on the user's share of interrupt time
 * @engine: the wheel
 */
struct ktwheel_drive {
	wait_queue_head_t pollers;
	ktwheel_pass_fn *pass;
	u64 drain_at;
	u64 defer_until;
	bool draining;
	bool paused;
	bool posted;
	bool dismissed;
	u64 announced;
	struct list_head waiters;
	u64 turns;
	struct ktwheel_waiter *driver;
	u64 driver_knows;
	struct ktwheel_claim claim;
	struct ktwheel_engine engine;
};

/*
 * This many waiters drive the wheel, so that it depends on no one of them. All
 * of them would, but each is woken with interrupts off.
 */
#define KTWHEEL_DRIVING_WAITERS 3

/**
 * struct ktwheel_waiter - a thread that sleeps until the wheel needs it
 * @link: in the list of waiters, unless it is the driver
 * @task: the thread
 * @priority: the scheduler's, in which lower numbers come first
 * @turn: its place among those of the same priority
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

void ktwheel_drive_init(struct ktwheel_drive *drive, ktwheel_pass_fn *pass,
			struct ktwheel_ration __percpu *rations);

/* Afterwards no hrtimer reaches the wheel. Call without the lock. */
void ktwheel_drive_stop(struct ktwheel_drive *drive);

/* Makes every sleeper look at the wheel again. Call without the lock. */
void ktwheel_drive_wake_all(struct ktwheel_drive *drive);

static inline void ktwheel_drive_lock(struct ktwheel_drive *drive)
	__acquires(&drive->engine.lock)
{
	raw_spin_lock_irq(&drive->engine.lock);
}

/* Drops the lock, having seen to it that the wheel's next work gets done. */
void ktwheel_drive_unlock(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock);

/* The same, but stops the hrtimer until the next call, unless somebody polls. */
void ktwheel_drive_unlock_and_rest(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock);

/* When the next pass is needed. */
static inline u64 ktwheel_drive_next(const struct ktwheel_drive *drive)
{
	return min(max(drive->engine.wheel.next, drive->defer_until),
		   drive->drain_at);
}

/* Whether a pass is due, for a caller without the lock. */
static inline bool ktwheel_drive_seems_due(const struct ktwheel_drive *drive)
{
	/* If a race makes this wrong, the lock's holder sees to the pass. */
	u64 next = data_race(ktwheel_drive_next(drive));

	return ktwheel_engine_now(&drive->engine) >= next;
}

/* All the calls below need the lock. */

/*
 * Drops the lock and takes it again, so that others can run between two steps of
 * a long job. Returns -EINTR if the task is being killed.
 */
int ktwheel_drive_relock(struct ktwheel_drive *drive)
	__must_hold(&drive->engine.lock);

/* Does one budget of whatever work is due, and returns the time. */
static inline u64 ktwheel_drive_pass(struct ktwheel_drive *drive)
{
	u64 now = ktwheel_engine_read(&drive->engine);

	drive->pass(drive, now);
	return now;
}

/* After a pass at @time or later: may a timer due by @time still be missing? */
bool ktwheel_drive_behind(const struct ktwheel_drive *drive, u64 time);

#endif /* _KTWHEEL_DRIVE_H */
