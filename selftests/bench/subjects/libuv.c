// SPDX-License-Identifier: GPL-2.0-only
/* libuv: a binary heap of linked nodes, in milliseconds. */
#include <uv.h>

#include "../subject.h"

static uv_loop_t loop;
static uv_timer_t *timers;
static bool (*receive_packets)(void);

static int libuv_open(const struct setup *setup)
{
	timers = calloc(setup->timers, sizeof(*timers));
	return timers ? uv_loop_init(&loop) : -ENOMEM;
}

static int libuv_create(uint32_t id)
{
	timers[id].data = (void *)(uintptr_t)id;
	return uv_timer_init(&loop, &timers[id]);
}

static void on_expiry(uv_timer_t *timer)
{
	expired((uintptr_t)timer->data);
}

static int libuv_arm(uint32_t id, uint64_t deadline)
{
	uint64_t delay_ms =
		time_between(uv_now(&loop), (deadline + MSEC - 1) / MSEC);

	return uv_timer_start(&timers[id], on_expiry, delay_ms, 0);
}

static int libuv_cancel(uint32_t id)
{
	return uv_timer_stop(&timers[id]);
}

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

/* Both the deadline and the length of the sleep are rounded up. */
SUBJECT(libuv_loop, .name = "libuv-loop", .suits = FOR_REPLAY,
	.summary = "libuv's own loop, which counts milliseconds",
	.resolution_ns = 2 * MSEC, .open = libuv_open, .create = libuv_create,
	.arm = libuv_arm, .cancel = libuv_cancel, .loop = run_loop);
