// SPDX-License-Identifier: MIT
/*
 * The backend that needs no module. It files timers in the core of local.h, and keeps
 * one timerfd set for the next pass. Passes are made when the program collects.
 */
#include "../due.h"
#include "local.h"
#include "sleep.h"
#include "timerfd_driver.h"

/* While a cascade is unfinished, ktw_next() asks for a dispatch within this time. */
#define CASCADE_PAUSE_NS (50 * KTW_USEC)

/**
 * struct timerfd - the state of the backend
 * @local: the core
 * @wake_at: when the program will next wake. That is the time that the descriptor is
 *	set for or, if nobody watches that, the last result of ktw_next().
 * @slack: what is known of the timer slack of the thread that calls ktw_wait()
 * @sleeper: with %KTW_THREAD, the timer thread's sleep. There is no descriptor then.
 * @driver: with %KTW_DRIVER_THREAD alone, what makes the descriptor readable
 * @woken: the timer thread has been told to return from its wait
 */
struct timerfd {
	struct local local;
	uint64_t wake_at;
	struct thread_slack slack;
	struct sleeper sleeper;
	struct timerfd_driver driver;
	bool woken;
};

static struct timerfd *timerfd_of(struct ktw *wheel)
{
	return (struct timerfd *)wheel->state;
}

static bool uses_sleeper(const struct ktw *wheel)
{
	return wheel->flags & KTW_THREAD;
}

static bool uses_driver(const struct ktw *wheel)
{
	return wheel->flags & KTW_DRIVER_THREAD && !uses_sleeper(wheel);
}

static bool has_due(struct ktw *wheel)
{
	return due_count(wheel) || local_of(wheel)->core.stats.ready;
}

static void timerfd_wake(struct ktw *wheel)
{
	struct timerfd *self = timerfd_of(wheel);

	self->woken = true;
	if (self->local.wakeup_covers) {
		self->local.wakeup_covers = 0;
		wheel->syscalls++;
		sleeper_wake(&self->sleeper);
	}
}

/*
 * Whether the timers that are due can wait for the wake-up at @next. They can if they are
 * few, were armed overdue only just now, and are not exact.
 */
static bool can_wait_until(struct ktw *wheel, uint64_t next)
{
	const struct ktwheel_wheel *core = &local_of(wheel)->core;
	const struct ktwheel_link *link = core->ready.next;
	unsigned int left = 8;

	if (due_count(wheel) || next - ktwheel_node_of(core->ready.next)->due >
					wheel_overdue_wait(wheel))
		return false;
	for (; link != &core->ready; link = link->next)
		if (!left-- ||
		    ((const struct ktwheel_node *)link)->flags & TIMER_EXACT)
			return false;
	return true;
}

static noinline int set_descriptor(struct ktw *wheel, uint64_t when)
{
	struct timerfd *self = timerfd_of(wheel);

	self->wake_at = when;
	if (uses_driver(wheel))
		return timerfd_driver_set(&self->driver, wheel, when);
	wheel->syscalls++;
	return sleep_set_timerfd(wheel->fd, wheel->clock, when);
}

/*
 * Makes sure that the program wakes for the next pass. A wake-up that is already set for
 * an earlier time is left alone, unless @exactly is set.
 */
static __always_inline int set_wakeup(struct ktw *wheel, bool unfinished,
				      bool exactly)
{
	struct timerfd *self = timerfd_of(wheel);
	const struct ktwheel_wheel *core = &self->local.core;
	uint64_t when = local_next_pass(wheel, wheel_prefers_late(wheel));

	if (unlikely(has_due(wheel)) &&
	    (unfinished || !can_wait_until(wheel, when)))
		when = 1; /* long past, so at once */
	if (unlikely(uses_sleeper(wheel))) {
		if (when < self->local.wakeup_covers)
			timerfd_wake(wheel);
		return 0;
	}
	self->local.wakeup_covers = min_u64(when, core->next);
	if (when < self->wake_at)
		return set_descriptor(wheel, when);
	/*
	 * The descriptor must also be set again for an unchanged time if it may have
	 * expired, to give an edge-triggered poller a new event. On a clock that can be
	 * set back, it may have expired although that time is still to come.
	 */
	if (exactly && (when != self->wake_at || when <= core->position ||
			unfinished || wheel->flags & (KTW_TAI | KTW_REALTIME)))
		return set_descriptor(wheel, when);
	return 0;
}

static int timerfd_update_wakeup(struct ktw *wheel, bool unfinished)
{
	return set_wakeup(wheel, unfinished, true);
}

/* More armings may follow, so the descriptor is only ever set earlier. */
static int timerfd_earlier_work(struct ktw *wheel)
{
	return set_wakeup(wheel, false, false);
}

static int timerfd_arm(struct ktw *wheel, struct timer *timer)
{
	struct ktwheel_node *node = &timer->node;
	struct local *local = local_of(wheel);
	unsigned int flags = timer_flags(timer);
	uint64_t due;

	/*
	 * A deadline from the due time on needs no filing. But a timer in the core's heap
	 * would wake the program at its old time, so that is always moved.
	 */
	if (node->deadline >= node->due && !(flags & TIMER_NEW_GRAIN) &&
	    node->state != KTWHEEL_NODE_HEAP)
		return 0;
	timer_set_flags(timer, flags & ~TIMER_NEW_GRAIN);
	due = ktwheel_round(node->deadline, node->grain);
	if (!(flags & TIMER_SLACK) && local_is_ahead(wheel, due))
		return local_file(wheel, node, due);
	local_file_at(wheel, timer, wheel_arming_time(wheel));
	if (wheel->dispatching || !local->wakeup_covers ||
	    node->due > local->wakeup_covers)
		return local_check_wakeup(wheel);
	return timerfd_earlier_work(wheel);
}

/* A timer in a slot stays there, but one in the heap would cause a wake-up. */
static void timerfd_cancel(struct ktw *wheel, struct timer *timer)
{
	if (timer->node.state == KTWHEEL_NODE_HEAP)
		local_remove(wheel, timer);
}

static void timerfd_cleared(struct ktw *wheel)
{
	if (wheel->watched)
		timerfd_update_wakeup(wheel, false);
}

static int sleep_unlocked(struct ktw *wheel, uint64_t when)
{
	struct timerfd *self = timerfd_of(wheel);
	int calls;

	self->local.wakeup_covers = when;
	wheel_unlock(wheel);
	calls = sleeper_sleep(&self->sleeper, wheel->clock, when);
	wheel_lock(wheel);
	self->local.wakeup_covers = 0;
	if (calls < 0)
		return calls;
	wheel->syscalls += calls;
	return 0;
}

static int timerfd_wait_may_unlock(struct ktw *wheel, unsigned int max,
				   uint64_t until, bool spin)
{
	struct timerfd *self = timerfd_of(wheel);
	uint64_t start = wheel_time(wheel);

	for (;;) {
		uint64_t now = wheel_read_clock(wheel), when;
		int err = 0;

		local_collect(wheel, max, now);
		if (now >= until || due_count(wheel) || self->woken) {
			self->woken = false;
			return 0;
		}
		when = min_u64(local_next_pass(wheel, false), until);
		/* Do not spin if the clock has been set back, as that could take long. */
		if ((spin && now >= start) || when <= now)
			wheel_unlock_and_relock(wheel);
		else if (uses_sleeper(wheel))
			err = sleep_unlocked(wheel, when);
		else
			err = sleep_until(wheel, &self->slack, when);
		if (err)
			return err;
	}
}

static int timerfd_collect(struct ktw *wheel, unsigned int max)
{
	uint64_t now = wheel_read_clock(wheel);

	if (local_is_quiet(wheel, now)) {
		ktwheel_wheel_skip_to(&local_of(wheel)->core, now);
		return 0;
	}
	local_collect(wheel, max, now);
	if (due_count(wheel))
		wheel_note_dispatch(wheel, now < timerfd_of(wheel)->wake_at);
	return 0;
}

static uint64_t timerfd_next(struct ktw *wheel)
{
	const struct ktwheel_wheel *core = &local_of(wheel)->core;
	uint64_t next = local_next_pass(wheel, wheel_prefers_late(wheel));

	if (unlikely(core->stats.ready))
		next = core->position;
	/* Cascades happen only in a dispatch, so the caller must wake for them. */
	else if (unlikely(next <= core->position && !core->behind))
		next = min_u64(ktwheel_wheel_next_expiry(core),
			       core->position + CASCADE_PAUSE_NS);
	if (!wheel->watched)
		timerfd_of(wheel)->wake_at = next;
	return next;
}

static int timerfd_open(struct ktw *wheel, const struct ktw_options *options)
{
	struct timerfd *self = timerfd_of(wheel);

	wheel_read_clock(wheel);
	local_open(wheel, options);
	self->local.earlier_work = timerfd_earlier_work;
	if (uses_sleeper(wheel))
		return sleeper_open(&self->sleeper, wheel->clock);
	if (uses_driver(wheel))
		return timerfd_driver_open(&self->driver, wheel);
	wheel->fd = sleep_create_timerfd(wheel->clock);
	return wheel->fd < 0 ? wheel->fd : 0;
}

static void timerfd_close(struct ktw *wheel)
{
	if (uses_sleeper(wheel))
		sleeper_close(&timerfd_of(wheel)->sleeper);
	if (uses_driver(wheel))
		timerfd_driver_close(&timerfd_of(wheel)->driver);
}

static void timerfd_run_driver(struct ktw *wheel)
{
	timerfd_driver_run(&timerfd_of(wheel)->driver, wheel);
}

static void timerfd_stop_driver(struct ktw *wheel)
{
	timerfd_driver_stop(&timerfd_of(wheel)->driver);
}

const struct backend timerfd_backend = {
	.size = sizeof(struct timerfd),
	.access = ACCESS_LOCAL,
	.open = timerfd_open,
	.close = timerfd_close,
	.arm = timerfd_arm,
	.cancel = timerfd_cancel,
	.remove = local_remove,
	.cleared = timerfd_cleared,
	.collect = timerfd_collect,
	.wait_may_unlock = timerfd_wait_may_unlock,
	.update_wakeup = timerfd_update_wakeup,
	.wake = timerfd_wake,
	.run_driver = timerfd_run_driver,
	.stop_driver = timerfd_stop_driver,
	.next = timerfd_next,
	.stats = local_stats,
};
