// SPDX-License-Identifier: GPL-2.0-only
/*
 * Two subjects that keep no timers: no_subject, which shows what a workload's own
 * loop costs, and a plain clock_nanosleep().
 */
#include "epoll-loop.h"

static uint64_t probe_deadline;

static int none_open(const struct setup *setup)
{
	return 0;
}

static int none_arm(uint32_t id, uint64_t deadline)
{
	return 0;
}

static int none_cancel(uint32_t id)
{
	return 0;
}

static int none_loop(int socket, bool (*receive)(void))
{
	return epoll_loop(socket, receive, (struct loop_timers){});
}

static int nanosleep_arm(uint32_t id, uint64_t deadline)
{
	if (id == PROBE)
		probe_deadline = deadline;
	return 0;
}

static int nanosleep_wait(uint64_t until)
{
	struct timespec time = to_timespec(probe_deadline);
	int err = clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);

	if (!err)
		expired(PROBE);
	return -err;
}

static const struct subject none = {
	.arm = none_arm,
	.cancel = none_cancel,
	.loop = none_loop,
};
const struct subject *const no_subject = &none;

SUBJECT(sleeper, .name = "clock_nanosleep", .suits = FOR_PROBE,
	.summary = "one absolute sleep, and no other timers", .open = none_open,
	.arm = nanosleep_arm, .cancel = none_cancel, .wait = nanosleep_wait);
