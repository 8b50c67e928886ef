// SPDX-License-Identifier: GPL-2.0-only
/* libuv: a binary heap of linked nodes, in milliseconds. */
#include <uv.h>

#include "../subject.h"

static uv_loop_t loop;
static uv_timer_t *timers, limit;
static uint64_t loop_ms;

static int libuv_open(const struct setup *setup)
{
	timers = calloc(setup->timers, sizeof(*timers));
	if (!timers)
		return -ENOMEM;
	return uv_loop_init(&loop) ?: uv_timer_init(&loop, &limit);
}

static int libuv_create(uint32_t id)
{
	timers[id].data = (void *)(uintptr_t)id;
	return uv_timer_init(&loop, &timers[id]);
}

static void update_time(void)
{
	uv_update_time(&loop);
	loop_ms = uv_now(&loop);
}

static void libuv_turn(void (*work)(void))
{
	update_time();
	work();
}

static uint64_t delay_ms(uint64_t deadline)
{
	return time_between(loop_ms, (deadline + MSEC - 1) / MSEC);
}

/* Without uv_stop() the loop would go on to sleep until the next timer. */
static void on_expiry(uv_timer_t *timer)
{
	uv_stop(&loop);
	if (timer != &limit)
		expired((uintptr_t)timer->data);
}

static int libuv_arm(uint32_t id, uint64_t deadline)
{
	return uv_timer_start(&timers[id], on_expiry, delay_ms(deadline), 0);
}

static int libuv_cancel(uint32_t id)
{
	return uv_timer_stop(&timers[id]);
}

static int libuv_wait(uint64_t until)
{
	update_time();
	if (until != NEVER)
		uv_timer_start(&limit, on_expiry, delay_ms(until), 0);
	uv_run(&loop, UV_RUN_ONCE);
	return uv_timer_stop(&limit);
}

static void on_expiry_in_loop(uv_timer_t *timer)
{
	expired((uintptr_t)timer->data);
}

static int arm_in_loop(uint32_t id, uint64_t deadline)
{
	loop_ms = uv_now(&loop);
	return uv_timer_start(&timers[id], on_expiry_in_loop,
			      delay_ms(deadline), 0);
}

static bool (*receive_packets)(void);

static void on_readable(uv_poll_t *watcher, int status, int events)
{
	if (!receive_packets())
		uv_stop(&loop);
}

static int run_loop(int socket, bool (*receive)(void))
{
	static uv_poll_t watcher;
	int err = uv_poll_init(&loop, &watcher, socket) ?:
			  uv_poll_start(&watcher, UV_READABLE, on_readable);

	if (err)
		return err;
	receive_packets = receive;
	uv_run(&loop, UV_RUN_DEFAULT);
	return uv_poll_stop(&watcher);
}

SUBJECT(libuv, .name = "libuv", .suits = FOR_WAITING,
	.summary = "uv_timer_start() on the loop's cached time",
	.open = libuv_open, .create = libuv_create, .turn = libuv_turn,
	.arm = libuv_arm, .cancel = libuv_cancel, .wait = libuv_wait);

/* Both the deadline and the length of the sleep are rounded up. */
SUBJECT(libuv_loop, .name = "libuv-loop", .suits = FOR_REPLAY,
	.summary = "libuv's own loop, which counts milliseconds",
	.resolution_ns = 2 * MSEC, .open = libuv_open, .create = libuv_create,
	.arm = arm_in_loop, .cancel = libuv_cancel, .loop = run_loop);
