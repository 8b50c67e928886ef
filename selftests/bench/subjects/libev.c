// SPDX-License-Identifier: GPL-2.0-only
/* libev: a 4-ary heap in an array, in which ev_timer_again() moves in place. */
#include <ev.h>

#include "../subject.h"

static struct ev_loop *loop;
static ev_timer *timers, limit;

static void on_expiry(struct ev_loop *unused, ev_timer *timer, int events)
{
	if (timer != &limit)
		expired(timer - timers);
}

static int libev_open(const struct setup *setup)
{
	timers = calloc(setup->timers, sizeof(*timers));
	loop = ev_loop_new(EVBACKEND_EPOLL);
	ev_init(&limit, on_expiry);
	return timers && loop ? 0 : -ENOMEM;
}

static int libev_create(uint32_t id)
{
	ev_init(&timers[id], on_expiry);
	return 0;
}

static void libev_turn(void (*work)(void))
{
	ev_now_update(loop);
	work();
}

/* The extra microsecond covers rounding, and a delay of 0 would be a stop. */
static void start(ev_timer *timer, uint64_t delay)
{
	timer->repeat = (int64_t)(delay + USEC) * 1e-9;
	ev_timer_again(loop, timer);
	timer->repeat = 0;
}

static int libev_arm(uint32_t id, uint64_t deadline)
{
	start(&timers[id], time_between(turn_time, deadline));
	return 0;
}

static int libev_cancel(uint32_t id)
{
	ev_timer_stop(loop, &timers[id]);
	return 0;
}

static int libev_wait(uint64_t until)
{
	if (until != NEVER) {
		uint64_t delay = time_between(now_ns(), until);

		ev_now_update(loop);
		start(&limit, delay);
	}
	ev_run(loop, EVRUN_ONCE);
	ev_timer_stop(loop, &limit);
	return 0;
}

SUBJECT(libev, .name = "libev", .open = libev_open, .create = libev_create,
	.turn = libev_turn, .arm = libev_arm, .cancel = libev_cancel,
	.wait = libev_wait);
