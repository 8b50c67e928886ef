// SPDX-License-Identifier: GPL-2.0-only
/*
 * A thread that waits for expiries sleeps until the wheel's next pass is needed, and
 * then makes it. The kernel wakes a real-time task from such a sleep in a hard
 * interrupt, so it runs at its own priority even on PREEMPT_RT, and depends on
 * no other thread. While nobody waits, or somebody polls, the hrtimer drives.
 * If the process has lent a driver thread, that alone drives.
 *
 * One rule covers every change between these: before the lock is dropped,
 * arrange_next_pass() makes sure that whoever drives will wake in time.
 */
#include <linux/sched/cputime.h>
#include <linux/sched/signal.h>

#include "drive.h"

/*
 * While a thread makes pass after pass, the hrtimer is kept this far off. It then
 * runs only if that thread is preempted.
 */
#define TAKE_OVER_AFTER_NS 200000

/* A run makes no second pass this soon before an expiry. */
#define NEAR_EXPIRY_NS (4 * KTWHEEL_MIN_GAP_NS)

/* An upper estimate of the time that it takes to wake one poller. */
#define POLLER_NS 2000

static __always_inline void wake_first(struct list_head *waiters, u64 time)
{
	unsigned int left = KTWHEEL_DRIVING_WAITERS;
	struct ktwheel_waiter *waiter;

	list_for_each_entry(waiter, waiters, link) {
		if (waiter->wake_at > time)
			ktwheel_waiter_wake(waiter);
		if (!--left)
			break;
	}
}

void ktwheel_drive_wake_waiters(struct ktwheel_drive *drive, u64 time)
{
	wake_first(&drive->waiters, time);
}

void ktwheel_drive_wake_all(struct ktwheel_drive *drive)
{
	lockdep_assert_held(&drive->engine.lock);
	if (drive->driver)
		ktwheel_waiter_wake(drive->driver);
	ktwheel_drive_wake_waiters(drive, 0);
	list_splice_tail_init(&drive->waiters, &drive->to_wake);
}

void ktwheel_drive_wake_more(struct ktwheel_drive *drive)
{
	wake_first(&drive->to_wake, 0);
}

static noinline void arrange_with_driver(struct ktwheel_drive *drive,
					 bool new_expiries, u64 next)
{
	struct ktwheel_waiter *driver = drive->driver;

	if (next < driver->wake_at && next != drive->next_at_driver_sleep)
		ktwheel_waiter_wake(driver);
	if (new_expiries)
		ktwheel_drive_wake_waiters(drive, 0);
	ktwheel_engine_program(&drive->engine, KTWHEEL_NEVER);
}

/* Returns whether there are expiries for which sleepers have not been woken. */
static __always_inline bool take_new_expiries(struct ktwheel_drive *drive)
{
	const struct ktwheel_stats *stats = &drive->engine.wheel.stats;
	bool new_expiries =
		drive->delivered ||
		(stats->ready && stats->expiries != drive->announced);

	drive->delivered = false;
	drive->announced = stats->expiries;
	return new_expiries;
}

/*
 * Makes sure that somebody makes the next pass, without setting the hrtimer for a
 * time before @earliest, and wakes the waiters if there are @new_expiries.
 */
static __always_inline void arrange_next_pass(struct ktwheel_drive *drive,
					      bool new_expiries, u64 earliest)
{
	struct ktwheel_engine *engine = &drive->engine;
	u64 next = ktwheel_drive_next(drive);

	lockdep_assert_held(&engine->lock);
	/*
	 * Ready timers and the alarm count as new each time: when a waiter has left, another
	 * has become one of the driving ones, and has not been woken for them.
	 */
	new_expiries |= engine->wheel.stats.ready || drive->alarm.ringing;
	if (unlikely(drive->driver)) {
		arrange_with_driver(drive, new_expiries, next);
		return;
	}
	if (!list_empty(&drive->waiters)) {
		const struct ktwheel_waiter *first =
			list_first_entry(&drive->waiters, struct ktwheel_waiter,
					 link);

		ktwheel_drive_wake_waiters(drive, new_expiries ? 0 : next);
		/* A poller joins its queue before it takes the lock. */
		if (!waitqueue_active(&drive->pollers)) {
			/* A waiter that is about to leave would only start it again. */
			ktwheel_engine_stop_until(engine,
						  min(next, first->wake_at));
			return;
		}
	}
	ktwheel_engine_schedule(engine, max(next, earliest));
}

static __always_inline void unlock(struct ktwheel_drive *drive, u64 earliest)
	__releases(&drive->engine.lock)
{
	bool new_expiries = take_new_expiries(drive);

	arrange_next_pass(drive, new_expiries, earliest);
	/* Either this sees the poller, or the poller sees the expiries. */
	new_expiries = new_expiries && waitqueue_active(&drive->pollers);
	raw_spin_unlock_irq(&drive->engine.lock);
	if (new_expiries)
		ktwheel_drive_wake_pollers(drive);
}

void ktwheel_drive_unlock(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock)
{
	unlock(drive, 0);
}

int ktwheel_drive_relock(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock)
{
	struct ktwheel_engine *engine = &drive->engine;
	bool backlog = ktwheel_drive_draining(drive) || engine->wheel.behind;

	unlock(drive,
	       backlog ? ktwheel_engine_now(engine) + TAKE_OVER_AFTER_NS : 0);
	cond_resched();
	ktwheel_drive_lock(drive);
	return fatal_signal_pending(current) ? -EINTR : 0;
}

int ktwheel_drive_configure(struct ktwheel_drive *drive,
			    const struct ktwheel_config *config)
{
	int err;

	if (config->set & KTWHEEL_SET_CLOCK && drive->alarm.used)
		return -EBUSY;
	err = ktwheel_engine_configure(&drive->engine, config);
	/* Sleepers have set their wake-ups on the old clock. */
	if (!err && config->set & KTWHEEL_SET_CLOCK)
		ktwheel_drive_wake_all(drive);
	return err;
}

bool ktwheel_drive_behind(const struct ktwheel_drive *drive, u64 time)
{
	const struct ktwheel_wheel *wheel = &drive->engine.wheel;

	if (drive->drain_at <= time ||
	    (ktwheel_drive_draining(drive) && wheel->next <= time))
		return true;
	return wheel->behind && wheel->position <= time;
}

/* The current task's CPU time, as of its last switch or the last scheduler tick. */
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
 * Wakes the pollers, and returns for how long other tasks have had the CPU since
 * @start. On PREEMPT_RT a woken task may preempt the softirq thread, and its time is
 * not the wheel's cost.
 */
static u64 wake_pollers_from_hrtimer(struct ktwheel_drive *drive, u64 start)
{
	u64 before, used, elapsed;

	if (!IS_ENABLED(CONFIG_PREEMPT_RT)) {
		ktwheel_drive_wake_pollers(drive);
		return 0;
	}
	before = own_cpu_time();
	ktwheel_drive_wake_pollers(drive);
	elapsed = ktime_get_ns() - start;
	used = own_cpu_time() - before;
	if (!used || used >= elapsed)
		return 0;
	/*
	 * The CPU time may have been updated by a tick and not by a switch. It then
	 * lacks the pollers that were woken after that, so add an estimate for them.
	 */
	used += (count_pollers(drive) ?: 1) * POLLER_NS - POLLER_NS;
	return elapsed - min(used, elapsed);
}

/*
 * Makes the pass of a run of the hrtimer that began at @start on CLOCK_MONOTONIC,
 * and charges it to @ration. It drops the lock to wake the pollers. That is charged
 * too, because the user decides how many there are.
 */
static __always_inline void pass_and_charge(struct ktwheel_drive *drive,
					    struct ktwheel_ration *ration,
					    u64 start, unsigned long flags)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock)
{
	struct ktwheel_engine *engine = &drive->engine;
	u64 preempted = 0, earliest = 0, end, now, cost, debt;

	drive->pass(drive, ktwheel_engine_update_time(engine, start));
	if (take_new_expiries(drive)) {
		ktwheel_drive_wake_waiters(drive, 0);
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
	now = ktwheel_engine_update_time(engine, end);
	ktwheel_engine_end_run(engine, now, cost,
			       debt - min_t(u64, debt, KTWHEEL_MAX_DEBT_NS));
	/*
	 * A cascade ahead of time can wait until the debt is paid. Otherwise it could
	 * use up the ration, and delay an expiry.
	 */
	if (unlikely(engine->wheel.next <= now))
		earliest = min3(now + debt, drive->drain_at,
				ktwheel_wheel_next_expiry(&engine->wheel));
	arrange_next_pass(drive, false, earliest);
}

/*
 * On PREEMPT_RT, switching to the softirq thread costs nearly as much as a pass. So a run that
 * leaves a cascade, with no timer due soon, lets interrupts in and makes a second. The two are
 * charged apart, because another task may have the CPU between them.
 */
static void continue_cascade(struct ktwheel_drive *drive,
			     struct ktwheel_ration *ration, unsigned long flags)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock)
{
	struct ktwheel_engine *engine = &drive->engine;
	u64 now = ktwheel_engine_last_reading(engine);

	if (likely(engine->wheel.next > now) ||
	    min(ktwheel_wheel_next_expiry(&engine->wheel), drive->alarm.at) <=
		    now + NEAR_EXPIRY_NS)
		return;
	raw_spin_unlock_irqrestore(&engine->lock, flags);
	raw_spin_lock_irqsave(&engine->lock, flags);
	if (engine->state == KTWHEEL_ENGINE_WAITING)
		pass_and_charge(drive, ration, ktime_get_ns(), flags);
}

static enum hrtimer_restart run_interrupt(struct hrtimer *timer)
{
	struct ktwheel_engine *engine = ktwheel_engine_of_hrtimer(timer);
	struct ktwheel_drive *drive = ktwheel_drive_of_engine(engine);
	struct ktwheel_ration *queued_on = NULL;
	unsigned long flags;

	raw_spin_lock_irqsave(&engine->lock, flags);
	if (ktwheel_engine_begin_run(engine, timer)) {
		u64 start = ktime_get_ns();
		struct ktwheel_ration *ration;

		ration = ktwheel_ration_admit(&drive->claim, start);
		if (likely(ration))
			pass_and_charge(drive, ration, start, flags);
		else
			queued_on = drive->claim.queue;
		if (IS_ENABLED(CONFIG_PREEMPT_RT) && ration)
			continue_cascade(drive, ration, flags);
	}
	raw_spin_unlock_irqrestore(&engine->lock, flags);
	if (unlikely(queued_on))
		ktwheel_ration_serve(queued_on);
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
	now = ktwheel_engine_update_time(engine, start);
	if (now >= engine->not_before) {
		pass_and_charge(drive, claim->queue, start, flags);
	} else {
		/* A thread has just made a pass, and interrupts need a gap after that. */
		ktwheel_engine_end_run(engine, now, 0, 0);
		arrange_next_pass(drive, false, 0);
	}
	raw_spin_unlock_irqrestore(&engine->lock, flags);
}

void ktwheel_drive_init(struct ktwheel_drive *drive, const struct file *file,
			ktwheel_pass_fn *pass,
			struct ktwheel_ration __percpu *rations)
{
	static const struct ktwheel_engine_setup setup = {
		.run = run_interrupt,
		.mode = HRTIMER_MODE_ABS,
		.in_time_namespace = true,
	};

	init_waitqueue_head(&drive->pollers);
	INIT_LIST_HEAD(&drive->waiters);
	INIT_LIST_HEAD(&drive->to_wake);
	drive->descriptors.file = file;
	drive->descriptors.table = current->files;
	drive->pass = pass;
	drive->drain_at = KTWHEEL_NEVER;
	drive->alarm.at = KTWHEEL_NEVER;
	drive->claim.rations = rations;
	drive->claim.run = run_in_turn;
	ktwheel_engine_init(&drive->engine, &setup);
}

void ktwheel_drive_stop(struct ktwheel_drive *drive)
{
	if (drive->alarm.used)
		hrtimer_cancel(&drive->alarm.timer);
	ktwheel_engine_stop(&drive->engine);
	ktwheel_ration_withdraw(&drive->claim);
}
