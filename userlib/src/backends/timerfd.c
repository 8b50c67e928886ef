// SPDX-License-Identifier: MIT
/* The backend that needs no module: a wheel in the process, on a real clock. */
#include "../due.h"
#include "local.h"
#include "relay.h"
#include "sleep.h"

/* How soon a caller of ktw_next() is asked back for an unfinished cascade. */
#define CASCADE_PAUSE_NS (50 * KTW_USEC)

/**
 * struct timerfd - the state of the backend
 * @local: the wheel. Its alarm is the work that the descriptor is set for, or
 *	that the timer thread sleeps until. It is 0 if there is neither.
 * @wake_at: when the program is to wake for that work, by the descriptor or as
 *	ktw_next() has said
 * @slack: for ktw_wait()
 * @sleeper: for the timer thread
 * @relay: with a driver thread, what stands in for the timerfd
 * @threaded: @sleeper is in use, and the wheel has no descriptor
 * @relayed: @relay is in use
 * @woken: the timer thread has been told to stop spinning
 */
struct timerfd {
	struct local local;
	uint64_t wake_at;
	struct slack_memo slack;
	struct sleeper sleeper;
	struct relay relay;
	bool threaded;
	bool relayed;
	bool woken;
};

static struct timerfd *timerfd_of(struct ktw *wheel)
{
	return (struct timerfd *)wheel->state;
}

static bool has_due(struct ktw *wheel)
{
	return due_count(wheel) || local_of(wheel)->timers.stats.ready;
}

static void timerfd_wake(struct ktw *wheel)
{
	struct timerfd *self = timerfd_of(wheel);

	self->woken = true;
	if (self->local.alarm) {
		self->local.alarm = 0;
		wheel->syscalls++;
		sleeper_wake(&self->sleeper);
	}
}

/* Whether all that is due was armed overdue, and can share the next wake-up. */
static bool can_wait_until(struct ktw *wheel, uint64_t next)
{
	const struct ktwheel_wheel *timers = &local_of(wheel)->timers;
	const struct ktwheel_link *link = timers->ready.next;
	unsigned int left = 8;

	if (due_count(wheel) ||
	    next - ktwheel_node_of(timers->ready.next)->due >
		    min_u64(wheel->info.tick_ns, MAX_OVERDUE_WAIT_NS))
		return false;
	for (; link != &timers->ready; link = link->next)
		if (!left-- ||
		    ((const struct ktwheel_node *)link)->flags & TIMER_EXACT)
			return false;
	return true;
}

static noinline int set_descriptor(struct ktw *wheel, uint64_t when)
{
	struct timerfd *self = timerfd_of(wheel);

	self->wake_at = when;
	if (self->relayed)
		return relay_set(&self->relay, wheel, when);
	wheel->syscalls++;
	return sleep_set_timerfd(wheel->fd, wheel->clock, when);
}

/* Makes sure of a wake-up, and with @exactly that it is not needlessly early. */
static __always_inline int set_alarm(struct ktw *wheel, bool unfinished,
				     bool exactly)
{
	struct timerfd *self = timerfd_of(wheel);
	const struct ktwheel_wheel *timers = &self->local.timers;
	uint64_t when = local_next_work(wheel, wheel_patient(wheel));

	if (unlikely(has_due(wheel)) &&
	    (unfinished || !can_wait_until(wheel, when)))
		when = 1;
	if (unlikely(self->threaded)) {
		if (when < self->local.alarm)
			timerfd_wake(wheel);
		return 0;
	}
	self->local.alarm = min_u64(when, timers->next);
	if (when < self->wake_at)
		return set_descriptor(wheel, when);
	/*
	 * Setting it again for a time that has passed gives a new edge. On a clock
	 * that can be set back, there is no telling whether it has rung.
	 */
	if (exactly && (when != self->wake_at || when <= timers->clock ||
			unfinished || wheel->flags & (KTW_TAI | KTW_REALTIME)))
		return set_descriptor(wheel, when);
	return 0;
}

static int timerfd_settle(struct ktw *wheel, bool unfinished)
{
	return set_alarm(wheel, unfinished, true);
}

/* More armings may follow, so the descriptor is only ever set earlier. */
static int timerfd_filed(struct ktw *wheel)
{
	return set_alarm(wheel, false, false);
}

static int timerfd_file(struct ktw *wheel, struct timer *timer)
{
	struct ktwheel_node *node = &timer->node;
	struct local *local = local_of(wheel);
	unsigned int flags = timer_flags(timer);
	uint64_t due;

	/* An exact timer that is near would wake the program at its old time. */
	if (node->deadline >= node->due && !(flags & TIMER_NEW_GRAIN) &&
	    node->state != KTWHEEL_NODE_HEAP)
		return 0;
	timer_set_flags(timer, flags & ~TIMER_NEW_GRAIN);
	due = ktwheel_round(node->deadline, node->grain);
	if (!(flags & TIMER_SLACK) && local_is_ahead(wheel, due))
		return local_file(wheel, node, due);
	local_file_at(wheel, timer, wheel_arming_time(wheel));
	if (wheel->dispatching || !local->alarm || node->due > local->alarm)
		return local_filed(wheel);
	return timerfd_filed(wheel);
}

static void timerfd_cancel(struct ktw *wheel, struct timer *timer)
{
	if (timer->node.state == KTWHEEL_NODE_HEAP)
		local_forget(wheel, timer);
}

static void timerfd_cleared(struct ktw *wheel)
{
	if (wheel->watched)
		timerfd_settle(wheel, false);
}

static int sleep_on_thread(struct ktw *wheel, uint64_t when)
{
	struct timerfd *self = timerfd_of(wheel);
	int calls;

	self->local.alarm = when;
	wheel_unlock(wheel);
	calls = sleeper_sleep(&self->sleeper, wheel->clock, when);
	wheel_lock(wheel);
	self->local.alarm = 0;
	if (calls < 0)
		return calls;
	wheel->syscalls += calls;
	return 0;
}

static noinline int collect_waiting(struct ktw *wheel, unsigned int max,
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
		when = min_u64(local_next_work(wheel, false), until);
		/* If the clock has been set back, the wait may be far too long to spin. */
		if ((spin && now >= start) || when <= now)
			wheel_relock(wheel);
		else if (self->threaded)
			err = sleep_on_thread(wheel, when);
		else
			err = sleep_alone(wheel, &self->slack, when);
		if (err)
			return err;
	}
}

static int timerfd_collect(struct ktw *wheel, unsigned int max, uint64_t until,
			   bool spin)
{
	uint64_t now;

	if (until)
		return collect_waiting(wheel, max, until, spin);
	now = wheel_read_clock(wheel);
	if (local_is_quiet(wheel, now)) {
		ktwheel_wheel_skip_to(&local_of(wheel)->timers, now);
		return 0;
	}
	local_collect(wheel, max, now);
	if (due_count(wheel))
		wheel_note_dispatch(wheel, now < timerfd_of(wheel)->wake_at);
	return 0;
}

static uint64_t timerfd_next(struct ktw *wheel)
{
	const struct ktwheel_wheel *timers = &local_of(wheel)->timers;
	uint64_t next = local_next_work(wheel, wheel_patient(wheel));

	if (unlikely(timers->stats.ready))
		next = timers->clock;
	/* Cascades happen only in a dispatch, so the caller must wake for them. */
	else if (unlikely(next <= timers->clock && !timers->behind))
		next = min_u64(ktwheel_wheel_next_expiry(timers),
			       timers->clock + CASCADE_PAUSE_NS);
	if (!wheel->watched)
		timerfd_of(wheel)->wake_at = next;
	return next;
}

static int timerfd_open(struct ktw *wheel, const struct ktw_options *options)
{
	struct timerfd *self = timerfd_of(wheel);

	wheel_read_clock(wheel);
	local_open(wheel, options);
	self->local.filed = timerfd_filed;
	self->threaded = options->flags & KTW_THREAD;
	if (self->threaded)
		return sleeper_open(&self->sleeper, wheel->clock);
	self->relayed = options->flags & KTW_DRIVER_THREAD;
	if (self->relayed)
		return relay_open(&self->relay, wheel);
	wheel->fd = sleep_create_timerfd(wheel->clock);
	return wheel->fd < 0 ? wheel->fd : 0;
}

static void timerfd_close(struct ktw *wheel)
{
	if (timerfd_of(wheel)->threaded)
		sleeper_close(&timerfd_of(wheel)->sleeper);
	if (timerfd_of(wheel)->relayed)
		relay_close(&timerfd_of(wheel)->relay);
}

static void timerfd_drive(struct ktw *wheel)
{
	relay_run(&timerfd_of(wheel)->relay, wheel);
}

static void timerfd_dismiss(struct ktw *wheel)
{
	relay_stop(&timerfd_of(wheel)->relay);
}

const struct backend timerfd_backend = {
	.size = sizeof(struct timerfd),
	.access = ACCESS_LOCAL,
	.open = timerfd_open,
	.close = timerfd_close,
	.file = timerfd_file,
	.cancel = timerfd_cancel,
	.forget = local_forget,
	.cleared = timerfd_cleared,
	.collect = timerfd_collect,
	.settle = timerfd_settle,
	.wake = timerfd_wake,
	.drive = timerfd_drive,
	.dismiss = timerfd_dismiss,
	.next = timerfd_next,
	.stats = local_stats,
};
