/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The event loop of the replays and the controller. It is inlined into each
 * subject, so that a subject pays only for the parts that it uses.
 */
#ifndef BENCH_EPOLL_LOOP_H
#define BENCH_EPOLL_LOOP_H

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../subject.h"

#define __inlined __attribute__((always_inline))

/* Why a turn of the loop began. Neither bit is set after a time-out. */
#define WOKEN_BY_SOCKET 1U
#define WOKEN_BY_TIMERS 2U

/**
 * struct loop_timers - how a subject's timers join the loop
 * @fd: a descriptor to watch
 * @events: what to watch it for, or 0 if there is none
 * @wake_at: optional; returns when the next wait must end, or %NEVER
 * @timeout: optional; instead returns how long it may last, or -1 for no limit
 * @before_packets: optional; called on every turn, before the packets, with the
 *	WOKEN_BY bits. Returns a negative errno on failure.
 * @after_wait: optional; the same, but after the packets
 */
struct loop_timers {
	int fd;
	uint32_t events;
	uint64_t (*wake_at)(void);
	int64_t (*timeout)(void);
	int (*before_packets)(unsigned int woken);
	int (*after_wait)(unsigned int woken);
};

static inline int loop_watch(int epoll, int fd, uint32_t events, uint32_t bit)
{
	struct epoll_event event = { .events = events, .data.u32 = bit };

	return or_errno(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
}

static inline __inlined int64_t timeout_until(uint64_t time)
{
	return time == NEVER ? -1 : (int64_t)time_between(now_ns(), time);
}

/* Returns the WOKEN_BY bits, or a negative errno. A time-out of -1 is none. */
static inline __inlined int loop_wait(int epoll, int64_t timeout_ns)
{
	struct epoll_event events[2];
	int count, woken = 0;

	if (timeout_ns < 0) {
		count = epoll_wait(epoll, events, 2, -1);
	} else {
		/* Not every C library has a function for this call. */
		int64_t timeout[2] = { timeout_ns / SEC, timeout_ns % SEC };

		count = syscall(SYS_epoll_pwait2, epoll, events, 2, timeout,
				NULL, 0);
	}
	if (count < 0)
		return errno == EINTR ? 0 : -errno;
	while (count--)
		woken |= events[count].data.u32;
	return woken;
}

/* The @loop of &struct subject, for the given timers. */
static inline __inlined int epoll_loop(int socket, bool (*receive)(void),
				       const struct loop_timers timers)
{
	int epoll = epoll_create1(0), err, woken;

	if (epoll < 0)
		return -errno;
	err = loop_watch(epoll, socket, EPOLLIN, WOKEN_BY_SOCKET);
	if (!err && timers.events)
		err = loop_watch(epoll, timers.fd, timers.events,
				 WOKEN_BY_TIMERS);
	while (err >= 0) {
		uint64_t until = timers.wake_at ? timers.wake_at() : NEVER;

		woken = loop_wait(epoll, timers.timeout ? timers.timeout() :
							  timeout_until(until));
		if (woken < 0)
			err = woken;
		else if (timers.before_packets)
			err = timers.before_packets(woken);
		if (err < 0 || (woken & WOKEN_BY_SOCKET && !receive()))
			break;
		if (timers.after_wait)
			err = timers.after_wait(woken);
	}
	close(epoll);
	return err < 0 ? err : 0;
}

/* A loop on alarm.c's timerfd. Edge triggering saves epoll a second poll of it. */
static inline __inlined int alarm_loop(int socket, bool (*receive)(void),
				       int (*after_wait)(unsigned int))
{
	const struct loop_timers timers = {
		.fd = alarm_fd(),
		.events = EPOLLIN | EPOLLET,
		.after_wait = after_wait,
	};

	return epoll_loop(socket, receive, timers);
}

/* A loop that has time-outs instead of a descriptor for its timers. */
static inline __inlined int timeout_loop(int socket, bool (*receive)(void),
					 uint64_t (*wake_at)(void),
					 int (*after_wait)(unsigned int))
{
	const struct loop_timers timers = {
		.wake_at = wake_at,
		.after_wait = after_wait,
	};

	return epoll_loop(socket, receive, timers);
}

/* The time, for an @after_wait. A turn with packets has read the clock already. */
static inline uint64_t loop_now(unsigned int woken)
{
	return woken & WOKEN_BY_SOCKET ? turn_time : now_ns();
}

#endif /* BENCH_EPOLL_LOOP_H */
