// SPDX-License-Identifier: GPL-2.0-only
/* libev: a 4-ary heap in an array, in which ev_timer_again() moves in place. */
#include <ev.h>

#include "../subject.h"

/* This is longer than any run. */
#define LIMIT_NS (100000 * SEC)

static struct ev_loop *loop;
static ev_timer *timers, limit, end_of_wait;
static uint64_t limit_at;
static bool (*receive_packets)(void);

static void on_expiry(struct ev_loop *unused, ev_timer *timer, int events)
{
	if (timer != &limit && timer != &end_of_wait)
		expired(timer - timers);
}

static int libev_create(uint32_t id)
{
	ev_init(&timers[id], on_expiry);
	return 0;
}

/* The extra microsecond covers rounding, and avoids 0, which would stop the timer. */
static void start(ev_timer *timer, uint64_t delay)
{
	timer->repeat = (int64_t)(delay + USEC) * 1e-9;
	ev_timer_again(loop, timer);
	timer->repeat = 0;
}

static int libev_cancel(uint32_t id)
{
	ev_timer_stop(loop, &timers[id]);
	return 0;
}

/*
 * On epoll libev sleeps for whole milliseconds, and on select() for
 * microseconds. Sleeping for at least a tick lets timers share a wake-up.
 */
static int libev_open(const struct setup *setup)
{
	timers = calloc(setup->timers, sizeof(*timers));
	loop = ev_loop_new(EVBACKEND_SELECT);
	if (!timers || !loop)
		return -ENOMEM;
	ev_init(&limit, on_expiry);
	ev_init(&end_of_wait, on_expiry);
	ev_set_timeout_collect_interval(loop, TICK_NS * 1e-9);
	limit_at = now_ns() + LIMIT_NS;
	ev_now_update(loop);
	start(&limit, LIMIT_NS);
	return 0;
}

/* libev shows its cached monotonic time only as the time left to a timer. */
static int libev_arm(uint32_t id, uint64_t deadline)
{
	int64_t left = ev_timer_remaining(loop, &limit) * 1e9;

	start(&timers[id], time_between(limit_at - left, deadline));
	return 0;
}

static int libev_wait(uint64_t until)
{
	ev_now_update(loop);
	start(&end_of_wait, min_u64(time_between(now_ns(), until), LIMIT_NS));
	ev_run(loop, EVRUN_ONCE);
	return 0;
}

static void on_readable(struct ev_loop *unused, ev_io *watcher, int events)
{
	if (!receive_packets())
		ev_break(loop, EVBREAK_ALL);
}

static int libev_loop(int socket, bool (*receive)(void))
{
	ev_io watcher;

	receive_packets = receive;
	ev_io_init(&watcher, on_readable, socket, EV_READ);
	/* Packets come before timers, as in the other loops. */
	ev_set_priority(&watcher, 1);
	ev_io_start(loop, &watcher);
	ev_run(loop, 0);
	ev_io_stop(loop, &watcher);
	return 0;
}

SUBJECT(libev, .name = "libev-loop", .suits = FOR_REPLAY | FOR_GENERAL,
	.summary = "libev's own loop, on select()", .open = libev_open,
	.create = libev_create, .arm = libev_arm, .cancel = libev_cancel,
	.wait = libev_wait, .loop = libev_loop);
