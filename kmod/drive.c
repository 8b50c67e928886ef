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

/* What a wheel books, per timer of its budget, to queue for a pass. */
#define NOMINAL_MOVE_NS 128

/* A thread that is working off a backlog has this long before it gets help. */
#define RELIEF_NS 200000

/*
 * A task takes longer than this to wake, so its sleep can end this much early.
 * One that does wake too soon sleeps again.
 */
#define WAKE_LEAD_NS 1000

struct waiter {
	struct list_head link;
	struct task_struct *task;
	u64 wake_at; /* 0 once woken */
};

static u64 next_work(const struct ktwheel_device *dev)
{
	return min(dev->engine.wheel.next, dev->drain.at);
}

static void wake_waiters_due_after(struct ktwheel_device *dev, u64 time)
{
	struct waiter *waiter;

	list_for_each_entry(waiter, &dev->waiters, link) {
		if (waiter->wake_at > time) {
			WRITE_ONCE(waiter->wake_at, 0);
			wake_up_process(waiter->task);
		}
	}
}

void ktwheel_drive_wake_waiters(struct ktwheel_device *dev)
{
	wake_waiters_due_after(dev, 0);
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
	u64 next = next_work(dev);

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
	ktwheel_engine_pass(&dev->engine, now);
	return now;
}

/* After a pass at @time or later: may a timer due by @time still be missing? */
bool ktwheel_drive_behind(const struct ktwheel_device *dev, u64 time)
{
	const struct ktwheel_wheel *wheel = &dev->engine.wheel;

	return dev->drain.at <= time || (wheel->behind && wheel->clock <= time);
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

/*
 * A waiter that leaves with a record has to start the hrtimer. Doing that before
 * it sleeps keeps the cost out of an exact timer's lateness.
 */
static void prepare_relief(struct ktwheel_device *dev, u64 when)
{
	u64 after = ktwheel_wheel_next_after(&dev->engine.wheel, when);

	if (after > when && !waitqueue_active(&dev->pollers))
		ktwheel_engine_program(&dev->engine, after);
}

static void spin_until(const struct ktwheel_engine *engine,
		       const struct waiter *waiter)
{
	while (ktwheel_engine_now(engine) < READ_ONCE(waiter->wake_at) &&
	       !signal_pending(current) && !need_resched())
		cpu_relax();
	cond_resched();
}

static void sleep_until(const struct ktwheel_clock *clock,
			const struct waiter *waiter, u64 now)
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

/* Drops the lock until @when, or until there is something to do sooner. */
static void pause_until(struct ktwheel_device *dev, u64 when, u64 now,
			bool spin) __must_hold(&dev->engine.lock)
{
	struct waiter waiter = { .task = current, .wake_at = when };
	const struct ktwheel_clock *clock = dev->engine.clock;

	list_add_tail(&waiter.link, &dev->waiters);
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
	list_del(&waiter.link);
}

/*
 * Drives the wheel until a record is ready, and stores the time of the last
 * pass in @now. Returns -EAGAIN once @patience has run out and nothing is due.
 */
int ktwheel_drive_wait(struct ktwheel_device *dev,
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
			pause_until(dev, min(next_work(dev), until), *now,
				    patience.spin);
		} else if (!ktwheel_drive_behind(dev, until)) {
			return -EAGAIN;
		} else if (ktwheel_drive_breathe(dev)) {
			return -EINTR;
		}
		*now = ktwheel_drive_pass(dev);
	}
	return 0;
}

static void drive_from_interrupt(struct ktwheel_device *dev)
{
	struct ktwheel_engine *engine = &dev->engine;
	struct ktwheel_quota *quota = dev->table.quota;
	u64 start, end, pause;

	if (dev->waited_turn || !ktwheel_quota_overdrawn(quota)) {
		start = ktwheel_drive_pass(dev);
		end = ktwheel_engine_now(engine);
		pause = ktwheel_quota_spend(quota, end - start);
	} else {
		start = ktwheel_engine_now(engine);
		end = start;
		pause = ktwheel_quota_spend(quota,
					    engine->budget * NOMINAL_MOVE_NS);
	}
	dev->waited_turn = pause && next_work(dev) <= end + pause;
	ktwheel_engine_leave(engine, start, end, pause);
}

enum hrtimer_restart ktwheel_drive_interrupt(struct hrtimer *timer)
{
	struct ktwheel_engine *engine = ktwheel_engine_of(timer);
	struct ktwheel_device *dev =
		container_of(engine, struct ktwheel_device, engine);
	unsigned long flags;
	bool wake = false;

	raw_spin_lock_irqsave(&engine->lock, flags);
	if (ktwheel_engine_enter(engine)) {
		drive_from_interrupt(dev);
		wake = settle(dev, 0);
	}
	raw_spin_unlock_irqrestore(&engine->lock, flags);
	if (wake)
		wake_pollers(dev);
	return HRTIMER_NORESTART;
}
