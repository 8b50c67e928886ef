// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who advances a process's wheel.
 *
 * A thread that waits for expiries sleeps until the wheel's next work and then
 * does it. The kernel wakes a real-time task from such a sleep in a hard
 * interrupt, so it runs at its own priority even on PREEMPT_RT, and depends on
 * no other thread. While nobody waits, or somebody polls, the hrtimer drives.
 * If the process has lent a driver thread, that alone drives.
 *
 * There is no hand-over to get wrong: whoever drops the lock first sees to it
 * that each of those will look at the wheel in time.
 */
#include <linux/poll.h>
#include <linux/sched/cputime.h>
#include <linux/sched/signal.h>

#include "drive.h"

/* A thread that is working off a backlog has this long before it gets help. */
#define HELP_AFTER_NS 200000

/* More than it takes to tell one poller. */
#define POLLER_NS 2000

static void wake_waiters_due_after(struct ktwheel_drive *drive, u64 time)
{
	unsigned int left = KTWHEEL_DRIVING_WAITERS;
	struct ktwheel_waiter *waiter;

	list_for_each_entry(waiter, &drive->waiters, link) {
		if (waiter->wake_at > time)
			ktwheel_waiter_wake(waiter);
		if (!--left)
			break;
	}
}

static noinline void arrange_with_driver(struct ktwheel_drive *drive, bool news,
					 u64 next)
{
	struct ktwheel_waiter *driver = drive->driver;

	if (next < driver->wake_at && next != drive->driver_knows)
		ktwheel_waiter_wake(driver);
	if (news)
		wake_waiters_due_after(drive, 0);
	ktwheel_engine_program(&drive->engine, KTWHEEL_NEVER);
}

/* Returns whether there are expiries that sleepers have not been told of. */
static __always_inline bool take_news(struct ktwheel_drive *drive)
{
	const struct ktwheel_stats *stats = &drive->engine.wheel.stats;
	bool news = drive->posted ||
		    (stats->ready && stats->expiries != drive->announced);

	drive->posted = false;
	drive->announced = stats->expiries;
	return news;
}

/*
 * Sees to it that the wheel's next work gets done, though not by the hrtimer
 * before @floor, and wakes the waiters if there is @news.
 */
static __always_inline void arrange_next_pass(struct ktwheel_drive *drive,
					      bool news, u64 floor)
{
	struct ktwheel_engine *engine = &drive->engine;
	u64 next = drive->paused ? KTWHEEL_NEVER : ktwheel_drive_next(drive);

	lockdep_assert_held(&engine->lock);
	/* Waiters that have moved up since the news must hear of what is left. */
	if (unlikely(drive->driver)) {
		arrange_with_driver(drive, news || engine->wheel.stats.ready,
				    next);
		return;
	}
	if (!list_empty(&drive->waiters)) {
		wake_waiters_due_after(
			drive, news || engine->wheel.stats.ready ? 0 : next);
		/* A poller joins its queue before it takes the lock. */
		if (!waitqueue_active(&drive->pollers)) {
			ktwheel_engine_stop_until(engine, next);
			return;
		}
	}
	ktwheel_engine_schedule(engine, max(next, floor));
}

static void wake_pollers(struct ktwheel_drive *drive)
{
	wake_up_interruptible_poll(&drive->pollers, EPOLLIN | EPOLLRDNORM);
}

static __always_inline void unlock(struct ktwheel_drive *drive, u64 floor)
	__releases(&drive->engine.lock)
{
	bool news = take_news(drive);

	arrange_next_pass(drive, news, floor);
	/* Either this sees the poller, or the poller sees the news. */
	news = news && waitqueue_active(&drive->pollers);
	raw_spin_unlock_irq(&drive->engine.lock);
	if (news)
		wake_pollers(drive);
}

void ktwheel_drive_unlock(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock)
{
	unlock(drive, 0);
}

void ktwheel_drive_unlock_and_rest(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock)
{
	/* A poller that this misses takes the lock next, and starts it. */
	unlock(drive, waitqueue_active(&drive->pollers) ? 0 : KTWHEEL_NEVER);
}

void ktwheel_drive_wake_all(struct ktwheel_drive *drive)
{
	LIST_HEAD(sleepers);

	ktwheel_drive_lock(drive);
	if (drive->driver)
		ktwheel_waiter_wake(drive->driver);
	/* One that wakes by itself meanwhile takes itself off this list. */
	list_splice_init(&drive->waiters, &sleepers);
	while (!list_empty(&sleepers)) {
		struct ktwheel_waiter *waiter =
			list_first_entry(&sleepers, struct ktwheel_waiter,
					 link);

		list_del_init(&waiter->link);
		ktwheel_waiter_wake(waiter);
		ktwheel_drive_relock(drive);
	}
	ktwheel_drive_unlock(drive);
}

int ktwheel_drive_relock(struct ktwheel_drive *drive)
	__must_hold(&drive->engine.lock)
{
	struct ktwheel_engine *engine = &drive->engine;
	bool backlog = drive->draining || engine->wheel.behind;

	unlock(drive, backlog ? ktwheel_engine_now(engine) + HELP_AFTER_NS : 0);
	cond_resched();
	ktwheel_drive_lock(drive);
	return fatal_signal_pending(current) ? -EINTR : 0;
}

bool ktwheel_drive_behind(const struct ktwheel_drive *drive, u64 time)
{
	const struct ktwheel_wheel *wheel = &drive->engine.wheel;

	if (drive->drain_at <= time || (drive->draining && wheel->next <= time))
		return true;
	return wheel->behind && wheel->clock <= time;
}

/* The scheduler brings this up to date at a switch of tasks, and at its tick. */
static u64 own_cpu_time(void)
{
	u64 user, system;

	task_cputime_adjusted(current, &user, &system);
	return user + system;
}

static u64 count_pollers(struct ktwheel_drive *drive)
{
	const struct list_head *entry;
	unsigned long flags;
	u64 count = 0;

	spin_lock_irqsave(&drive->pollers.lock, flags);
	list_for_each(entry, &drive->pollers.head)
		count++;
	spin_unlock_irqrestore(&drive->pollers.lock, flags);
	return count;
}

/*
 * Returns for how long other tasks have had the CPU since @start. On PREEMPT_RT a
 * woken task may preempt the softirq thread, and its time is not the wheel's cost.
 */
static u64 wake_pollers_from_hrtimer(struct ktwheel_drive *drive, u64 start)
{
	u64 before, used, elapsed;

	if (!IS_ENABLED(CONFIG_PREEMPT_RT)) {
		wake_pollers(drive);
		return 0;
	}
	before = own_cpu_time();
	wake_pollers(drive);
	elapsed = ktime_get_ns() - start;
	used = own_cpu_time() - before;
	if (!used || used >= elapsed)
		return 0;
	/* If that was the tick, the pollers after it have not been counted. */
	used += (count_pollers(drive) ?: 1) * POLLER_NS - POLLER_NS;
	return elapsed - min(used, elapsed);
}

/*
 * Makes the hrtimer's pass, which began at @start on CLOCK_MONOTONIC, and charges
 * it. That includes telling the pollers, whose number is up to the user.
 */
static __always_inline void serve(struct ktwheel_drive *drive,
				  struct ktwheel_ration *ration, u64 start,
				  unsigned long flags)
	__must_hold(&drive->engine.lock)
{
	struct ktwheel_engine *engine = &drive->engine;
	u64 preempted = 0, floor = 0, end, now, cost, debt;

	drive->pass(drive, ktwheel_engine_observe(engine, start));
	if (take_news(drive)) {
		wake_waiters_due_after(drive, 0);
		/* A poller that this misses takes the lock next. */
		if (waitqueue_active(&drive->pollers)) {
			raw_spin_unlock_irqrestore(&engine->lock, flags);
			preempted = wake_pollers_from_hrtimer(drive, start);
			raw_spin_lock_irqsave(&engine->lock, flags);
		}
	}
	end = ktime_get_ns();
	cost = end - start - preempted;
	debt = ktwheel_ration_charge(ration, start, end, cost);
	now = ktwheel_engine_observe(engine, end);
	ktwheel_engine_leave(engine, now, cost,
			     debt - min_t(u64, debt, KTWHEEL_MAX_DEBT_NS));
	/* A cascade ahead of time runs up no debt that would delay an expiry. */
	if (unlikely(engine->wheel.next <= now))
		floor = min3(now + debt, drive->drain_at,
			     ktwheel_wheel_next_expiry(&engine->wheel));
	arrange_next_pass(drive, false, floor);
}

static enum hrtimer_restart run_interrupt(struct hrtimer *timer)
{
	struct ktwheel_engine *engine = ktwheel_engine_of(timer);
	struct ktwheel_drive *drive =
		container_of(engine, struct ktwheel_drive, engine);
	struct ktwheel_ration *joined = NULL;
	unsigned long flags;

	raw_spin_lock_irqsave(&engine->lock, flags);
	if (ktwheel_engine_enter(engine)) {
		u64 start = ktime_get_ns();
		struct ktwheel_ration *ration;

		ration = ktwheel_ration_admit(&drive->claim, start);
		if (likely(ration))
			serve(drive, ration, start, flags);
		else
			joined = drive->claim.queue;
	}
	raw_spin_unlock_irqrestore(&engine->lock, flags);
	if (unlikely(joined))
		ktwheel_ration_serve(joined);
	return HRTIMER_NORESTART;
}

/* Completes a run of the hrtimer that the ration did not admit at first. */
static void run_in_turn(struct ktwheel_claim *claim)
{
	struct ktwheel_drive *drive =
		container_of(claim, struct ktwheel_drive, claim);
	struct ktwheel_engine *engine = &drive->engine;
	unsigned long flags;
	u64 start, now;

	raw_spin_lock_irqsave(&engine->lock, flags);
	start = ktime_get_ns();
	now = ktwheel_engine_observe(engine, start);
	if (now >= engine->not_before) {
		serve(drive, claim->queue, start, flags);
	} else {
		/* A thread has just made a pass, with interrupts off too. */
		ktwheel_engine_leave(engine, now, 0, 0);
		arrange_next_pass(drive, false, 0);
	}
	raw_spin_unlock_irqrestore(&engine->lock, flags);
}

void ktwheel_drive_init(struct ktwheel_drive *drive, ktwheel_pass_fn *pass,
			struct ktwheel_ration __percpu *rations)
{
	init_waitqueue_head(&drive->pollers);
	INIT_LIST_HEAD(&drive->waiters);
	drive->pass = pass;
	drive->drain_at = KTWHEEL_NEVER;
	drive->claim.rations = rations;
	drive->claim.run = run_in_turn;
	ktwheel_engine_init(&drive->engine, true, run_interrupt);
}

void ktwheel_drive_stop(struct ktwheel_drive *drive)
{
	ktwheel_engine_stop(&drive->engine);
	ktwheel_ration_withdraw(&drive->claim);
}
