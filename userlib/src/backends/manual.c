// SPDX-License-Identifier: MIT
/*
 * The backend for tests, whose clock the program moves. Every timer is exact and
 * is filed at once, so the core always knows what is due. The descriptor is an
 * eventfd.
 */
#include "../due.h"
#include "../system.h"
#include "local.h"

/**
 * struct manual - the state of the backend
 * @local: the core. The other fields of that structure are not used.
 * @changed: signalled for the timer thread when it has something to do
 * @woken: the timer thread has been told to return from its wait
 * @readable: the eventfd's count is not 0
 */
struct manual {
	struct local local;
	pthread_cond_t changed;
	bool woken;
	bool readable;
};

static struct manual *manual_of(struct ktw *wheel)
{
	return (struct manual *)wheel->state;
}

/* The program may set any time, but a deadline from INT64_MAX on must never come. */
static uint64_t manual_time(const struct ktw *wheel)
{
	return min_u64(wheel_time(wheel), KTWHEEL_END_OF_TIME - 1);
}

/* Makes passes up to the present time. Returns whether any timer is due. */
static bool advance_to_clock(struct ktw *wheel)
{
	struct ktwheel_wheel *core = &local_of(wheel)->core;
	uint64_t now = manual_time(wheel);

	while (now >= core->next)
		ktwheel_wheel_advance(core, now, (int)wheel->info.budget,
				      ktwheel_wheel_visit_plain);
	return core->stats.ready || due_count(wheel);
}

static int manual_update_wakeup(struct ktw *wheel, bool unfinished)
{
	struct manual *self = manual_of(wheel);
	bool due = advance_to_clock(wheel);

	if (wheel->threads) {
		if (due)
			pthread_cond_signal(&self->changed);
		return 0;
	}
	if (!wheel->watched || (due == self->readable && !(due && unfinished)))
		return 0;
	self->readable = due;
	wheel->syscalls++;
	return due ? system_post_event(wheel->fd) :
		     system_clear_event(wheel->fd);
}

static int update_unless_dispatching(struct ktw *wheel)
{
	return wheel->dispatching ? 0 : manual_update_wakeup(wheel, false);
}

static int manual_arm(struct ktw *wheel, struct timer *timer)
{
	local_file_at(wheel, timer, manual_time(wheel));
	return update_unless_dispatching(wheel);
}

static void manual_cancel(struct ktw *wheel, struct timer *timer)
{
	local_remove(wheel, timer);
	update_unless_dispatching(wheel);
}

/* Cancelling has done all that is needed. */
static void manual_cleared(struct ktw *wheel)
{
}

static void manual_wake(struct ktw *wheel)
{
	manual_of(wheel)->woken = true;
	pthread_cond_signal(&manual_of(wheel)->changed);
}

/* This takes all due timers despite @max, so that they stay in order across dispatches. */
static int manual_collect(struct ktw *wheel, unsigned int max)
{
	advance_to_clock(wheel);
	local_collect_ready(wheel, UINT32_MAX);
	return 0;
}

/* The timer thread waits for the program to move the clock. ktw_wait() moves it. */
static int manual_wait_may_unlock(struct ktw *wheel, unsigned int max,
				  uint64_t until, bool spin)
{
	struct manual *self = manual_of(wheel);

	while (!advance_to_clock(wheel) && manual_time(wheel) < until &&
	       !self->woken) {
		uint64_t when = min_u64(self->local.core.next, until);

		if (wheel->threads)
			pthread_cond_wait(&self->changed, &wheel->lock);
		else if (when < KTWHEEL_END_OF_TIME)
			wheel_set_time(wheel, when);
		else
			return -EDEADLK;
	}
	self->woken = false;
	return manual_collect(wheel, max);
}

static uint64_t manual_next(struct ktw *wheel)
{
	if (advance_to_clock(wheel))
		return wheel_time(wheel);
	return ktwheel_wheel_next_expiry(&local_of(wheel)->core);
}

static int manual_open(struct ktw *wheel, const struct ktw_options *options)
{
	local_open(wheel, options);
	pthread_cond_init(&manual_of(wheel)->changed, NULL);
	wheel->fd = system_create_event();
	return wheel->fd < 0 ? wheel->fd : 0;
}

static void manual_close(struct ktw *wheel)
{
}

const struct backend manual_backend = {
	.size = sizeof(struct manual),
	.access = ACCESS_LOCAL,
	.open = manual_open,
	.close = manual_close,
	.arm = manual_arm,
	.cancel = manual_cancel,
	.remove = local_remove,
	.cleared = manual_cleared,
	.collect = manual_collect,
	.wait_may_unlock = manual_wait_may_unlock,
	.update_wakeup = manual_update_wakeup,
	.wake = manual_wake,
	.next = manual_next,
	.stats = local_stats,
};

int ktw_set_time(struct ktw *wheel, uint64_t now_ns)
{
	int err = wheel_lock(wheel);

	if (err)
		return err;
	if (!wheel_is_manual(wheel)) {
		err = -EOPNOTSUPP;
	} else if (now_ns < wheel_time(wheel)) {
		err = -EINVAL;
	} else {
		wheel_set_time(wheel, now_ns);
		err = manual_update_wakeup(wheel, false);
	}
	wheel_unlock(wheel);
	return err;
}
