// SPDX-License-Identifier: GPL-2.0-only
/*
 * A timerfd per timer. Under edge-triggered epoll an expiry needs no read().
 * For lateness there is also the shortest path, a blocking read() of the probe.
 */
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "../subject.h"

#define EVENTS 256

static int epoll, *fds;

static int fds_open(const struct setup *setup)
{
	fds = calloc(setup->timers, sizeof(*fds));
	if (!fds)
		return -ENOMEM;
	epoll = epoll_create1(0);
	return or_errno(epoll);
}

static int plain_create(uint32_t id)
{
	fds[id] = timerfd_create(CLOCK_MONOTONIC, 0);
	return or_errno(fds[id]);
}

static int polled_create(uint32_t id)
{
	struct epoll_event event = { EPOLLIN | EPOLLET, { .u32 = id } };

	return plain_create(id) ?:
		       or_errno(epoll_ctl(epoll, EPOLL_CTL_ADD, fds[id],
					  &event));
}

static int fds_arm(uint32_t id, uint64_t deadline)
{
	struct itimerspec setting = { .it_value = to_timespec(deadline) };

	return or_errno(
		timerfd_settime(fds[id], TFD_TIMER_ABSTIME, &setting, NULL));
}

static int fds_cancel(uint32_t id)
{
	return fds_arm(id, 0);
}

static int polled_wait(uint64_t until)
{
	struct timespec left = to_timespec(time_between(now_ns(), until));
	struct epoll_event events[EVENTS];
	int count, i;

	count = epoll_pwait2(epoll, events, EVENTS,
			     until == NEVER ? NULL : &left, NULL);
	for (i = 0; i < count; i++)
		expired(events[i].data.u32);
	return or_errno(count);
}

static int plain_wait(uint64_t until)
{
	uint64_t ticks;

	if (read(fds[PROBE], &ticks, sizeof(ticks)) < 0)
		return -errno;
	expired(PROBE);
	return 0;
}

SUBJECT(polled, .name = "timerfd-epoll", .suits = FOR_COSTS,
	.summary = "a timerfd per timer, under edge-triggered epoll",
	.open = fds_open, .create = polled_create, .arm = fds_arm,
	.cancel = fds_cancel, .wait = polled_wait);

SUBJECT(plain, .name = "timerfd-read", .suits = FOR_PROBE,
	.summary = "a timerfd per timer, and a blocking read() of one",
	.open = fds_open, .create = plain_create, .arm = fds_arm,
	.cancel = fds_cancel, .wait = plain_wait);
