// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who advances a device's wheel.
 *
 * Every thread that waits for records sleeps until the wheel's next work and
 * then does it. The kernel wakes a real-time task from such a sleep in a hard
 * interrupt, so it runs at its own priority even on PREEMPT_RT, and depends on
 * no other thread. While nobody waits, or somebody polls, the hrtimer drives.
 *
 * There is no hand-over to get wrong: whoever drops the lock first sees to it
 * that each of those will look at the wheel in time.
 */
#include <linux/poll.h>
#include <linux/sched/signal.h>

#include "device.h"

/* A guess at what a pass will cost, for each timer of its budget. */
#define NOMINAL_MOVE_NS 128

/* A thread that is working off a backlog has this long before it gets help. */
#define RELIEF_NS 200000

static void wake_waiters_due_after(struct ktwheel_device *dev, u64 time)
{
	struct ktwheel_waiter *waiter;

	list_for_each_entry(waiter, &dev->waiters, link) {
		if (waiter->wake_at > time) {
			WRITE_ONCE(waiter->wake_at, 0);
			wake_up_process(waiter->task);
		}
	}
}

/*
 * Sees to it that the wheel's next work gets done, though not by the hrtimer
 * before @floor. Returns whether to wake the pollers once the lock is dropped.
 */
static __always_inline bool settle(struct ktwheel_device *dev, u64 floor)
{
	struct ktwheel_engine *engine = &dev->engine;
	const struct ktwheel_stats *stats = &engine->wheel.stats;
	bool news = stats->ready && stats->expiries != dev->announced;
	u64 next = ktwheel_drive_next(dev);

	lockdep_assert_held(&engine->lock);
	dev->announced = stats->expiries;
	if (!list_empty(&dev->waiters)) {
		wake_waiters_due_after(dev, news ? 0 : next);
		/* A poller joins its queue before it takes the lock. */
		if (!waitqueue_active(&dev->pollers)) {
			if (engine->programmed <= next)
				ktwheel_engine_program(engine, KTWHEEL_NEVER);
			return false;
		}
	}
	ktwheel_engine_schedule(engine, max(next, floor));
	/* As above: either this sees the poller, or the poller sees the news. */
	return news && waitqueue_active(&dev->pollers);
}

static void wake_pollers(struct ktwheel_device *dev)
{
	wake_up_interruptible_poll(&dev->pollers, EPOLLIN | EPOLLRDNORM);
}

static __always_inline void unlock(struct ktwheel_device *dev, u64 floor)
	__releases(&dev->engine.lock)
{
	bool wake = settle(dev, floor);

	raw_spin_unlock_irq(&dev->engine.lock);
	if (wake)
		wake_pollers(dev);
}

/* The way to drop the lock after anything that may have changed the wheel. */
void ktwheel_drive_unlock(struct ktwheel_device *dev)
	__releases(&dev->engine.lock)
{
	unlock(dev, 0);
}

/* Makes every sleeper look at the wheel again. */
void ktwheel_drive_wake_all(struct ktwheel_device *dev)
{
	ktwheel_drive_lock(dev);
	wake_waiters_due_after(dev, 0);
	ktwheel_drive_unlock(dev);
	wake_pollers(dev);
}

/* Lets others run between two steps of a long job. Fails if the task is dying. */
int ktwheel_drive_breathe(struct ktwheel_device *dev)
	__must_hold(&dev->engine.lock)
{
	bool backlog = dev->drain.active || dev->engine.wheel.behind;

	unlock(dev, backlog ? ktwheel_engine_now(&dev->engine) + RELIEF_NS : 0);
	cond_resched();
	ktwheel_drive_lock(dev);
	return fatal_signal_pending(current) ? -EINTR : 0;
}

/* Does one budget of whatever work is due, and returns the time. */
u64 ktwheel_drive_pass(struct ktwheel_device *dev)
{
	u64 now = ktwheel_engine_now(&dev->engine);

	if (unlikely(now >= dev->drain.at) && !ktwheel_ring_continue_drain(dev))
		return now;
	/* The drain that it promised may have come due while it ran. */
	if (unlikely(now >= dev->drain.at))
		ktwheel_ring_begin_drain(dev, KTWHEEL_NEVER);
	else
		ktwheel_engine_pass(&dev->engine, now);
	return now;
}

/* After a pass at @time or later: may a timer due by @time still be missing? */
bool ktwheel_drive_behind(const struct ktwheel_device *dev, u64 time)
{
	const struct ktwheel_wheel *wheel = &dev->engine.wheel;

	if (dev->drain.at <= time || (dev->drain.active && wheel->next <= time))
		return true;
	return wheel->behind && wheel->clock <= time;
}

/* Brings the wheel up to the time of the call. */
int ktwheel_drive_catch_up(struct ktwheel_device *dev)
{
	u64 start;

	ktwheel_ring_sync(dev);
	start = ktwheel_drive_pass(dev);
	while (ktwheel_drive_behind(dev, start)) {
		if (ktwheel_drive_breathe(dev))
			return -EINTR;
		start = min(start, ktwheel_drive_pass(dev));
	}
	return 0;
}

static unsigned long context_switches(void)
{
	return READ_ONCE(current->nvcsw) + READ_ONCE(current->nivcsw);
}

/* The CPU time of a wake-up, which on PREEMPT_RT the woken task may preempt. */
static u64 time_wake_pollers(struct ktwheel_device *dev)
{
	unsigned long switches = context_switches();
	u64 ran = READ_ONCE(current->se.sum_exec_runtime);
	u64 start = ktime_get_ns(), elapsed;

	wake_pollers(dev);
	elapsed = ktime_get_ns() - start;
	if (context_switches() == switches)
		return elapsed;
	return min(elapsed, READ_ONCE(current->se.sum_exec_runtime) - ran);
}

/*
 * Runs a pass for the hrtimer, and returns what it cost. That includes telling
 * the pollers, whose number is up to the user.
 */
static u64 serve(struct ktwheel_device *dev, unsigned long flags)
	__must_hold(&dev->engine.lock)
{
	u64 start = ktwheel_drive_pass(dev);
	bool wake = settle(dev, 0);
	u64 cost = ktwheel_engine_now(&dev->engine) - start;

	if (wake) {
		raw_spin_unlock_irqrestore(&dev->engine.lock, flags);
		cost += time_wake_pollers(dev);
		raw_spin_lock_irqsave(&dev->engine.lock, flags);
	}
	return cost;
}

enum hrtimer_restart ktwheel_drive_interrupt(struct hrtimer *timer)
{
	struct ktwheel_engine *engine = ktwheel_engine_of(timer);
	struct ktwheel_device *dev =
		container_of(engine, struct ktwheel_device, engine);
	struct ktwheel_quota *quota = dev->table.quota;
	u64 cost = 0, pause;
	unsigned long flags;

	raw_spin_lock_irqsave(&engine->lock, flags);
	if (!ktwheel_engine_enter(engine))
		goto unlock;

	pause = ktwheel_quota_admit(quota, engine->budget * NOMINAL_MOVE_NS,
				    &dev->standing);
	if (!pause) {
		cost = serve(dev, flags);
		pause = ktwheel_quota_spend(quota, cost, &dev->standing);
	}
	ktwheel_engine_leave(engine, cost, pause);
	/* This only sets the hrtimer: any news has been told. */
	settle(dev, 0);
unlock:
	raw_spin_unlock_irqrestore(&engine->lock, flags);
	return HRTIMER_NORESTART;
}
