// SPDX-License-Identifier: MIT
/*
 * The backend for tests, whose clock the program moves. Every timer is exact and
 * is filed at once, so the wheel always knows what is due. The descriptor is an
 * eventfd.
 */
#include <sys/eventfd.h>

#include "../due.h"
#include "../system.h"
#include "local.h"

/**
 * struct manual - the state of the backend
 * @local: the wheel; its alarm is not used
 * @changed: signalled for the timer thread when it has something to do
 * @woken: it has been told to return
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

/* The clock may be set to a time that never comes for the timers. */
static uint64_t manual_time(const struct ktw *wheel)
{
	return min_u64(wheel_time(wheel), KTWHEEL_END_OF_TIME - 1);
}

/* Brings the wheel up to the clock. Returns whether any timer is due. */
static bool catch_up(struct ktw *wheel)
{
	struct ktwheel_wheel *timers = &local_of(wheel)->timers;
	uint64_t now = manual_time(wheel);

	while (now >= timers->next)
		ktwheel_wheel_advance(timers, now, (int)wheel->info.budget,
				      ktwheel_wheel_visit_plain);
	return timers->stats.ready || due_count(wheel);
}

static int manual_settle(struct ktw *wheel, bool unfinished)
{
	struct manual *self = manual_of(wheel);
	bool due = catch_up(wheel);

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

static int settle_unless_dispatching(struct ktw *wheel)
{
	return wheel->dispatching ? 0 : manual_settle(wheel, false);
}

static int manual_file(struct ktw *wheel, struct timer *timer)
{
	local_file_at(wheel, timer, manual_time(wheel));
	return settle_unless_dispatching(wheel);
}

static void manual_cancel(struct ktw *wheel, struct timer *timer)
{
	local_forget(wheel, timer);
	settle_unless_dispatching(wheel);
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

/* This ignores @max, so that the order holds from one dispatch to the next. */
static int manual_collect(struct ktw *wheel, unsigned int max, uint64_t until,
			  bool spin)
{
	struct manual *self = manual_of(wheel);

	while (!catch_up(wheel) && manual_time(wheel) < until && !self->woken) {
		uint64_t when = min_u64(self->local.timers.next, until);

		if (wheel->threads)
			pthread_cond_wait(&self->changed, &wheel->lock);
		else if (when < KTWHEEL_END_OF_TIME)
			wheel_set_time(wheel, when);
		else
			return -EDEADLK;
	}
	self->woken = false;
	local_collect_ready(wheel, UINT32_MAX);
	return 0;
}

static uint64_t manual_next(struct ktw *wheel)
{
	if (catch_up(wheel))
		return wheel_time(wheel);
	return ktwheel_wheel_next_expiry(&local_of(wheel)->timers);
}

static int manual_open(struct ktw *wheel, const struct ktw_options *options)
{
	local_open(wheel, options);
	pthread_cond_init(&manual_of(wheel)->changed, NULL);
	wheel->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return wheel->fd < 0 ? -errno : 0;
}

static void manual_close(struct ktw *wheel)
{
}

const struct backend manual_backend = {
	.size = sizeof(struct manual),
	.access = ACCESS_LOCAL,
	.open = manual_open,
	.close = manual_close,
	.file = manual_file,
	.cancel = manual_cancel,
	.forget = local_forget,
	.cleared = manual_cleared,
	.collect = manual_collect,
	.settle = manual_settle,
	.wake = manual_wake,
	.next = manual_next,
	.stats = local_stats,
};

int ktw_set_time(struct ktw *wheel, uint64_t now_ns)
{
	int err = wheel_lock(wheel);

	if (err)
		return err;
	if (wheel->backend != &manual_backend) {
		err = -EOPNOTSUPP;
	} else if (now_ns < wheel_time(wheel)) {
		err = -EINVAL;
	} else {
		wheel_set_time(wheel, now_ns);
		err = manual_settle(wheel, false);
	}
	wheel_unlock(wheel);
	return err;
}
