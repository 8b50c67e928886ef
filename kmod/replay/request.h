/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What "ktwheel replay" asks of the module ktwheel_replay. This is
 * no ABI: the command and the module come from the same release.
 */
#ifndef _KTWHEEL_REPLAY_REQUEST_H
#define _KTWHEEL_REPLAY_REQUEST_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define KTWHEEL_REPLAY_FILE "/dev/ktwheel_replay"

#define KTWHEEL_REPLAY_MAX_EVENTS 50000000
#define KTWHEEL_REPLAY_MAX_TICK_NS 1000000000
#define KTWHEEL_REPLAY_MAX_SYSTEMS 16
#define KTWHEEL_REPLAY_NAME_SIZE 32
#define KTWHEEL_REPLAY_NOT_EXPIRED (-0x7fffffffffffffffLL - 1)

/* An entry with no name ends the list, unless that is full. */
struct ktwheel_replay_list {
	struct ktwheel_replay_entry {
		char name[KTWHEEL_REPLAY_NAME_SIZE];
		__u64 own_tick_ns;
	} systems[KTWHEEL_REPLAY_MAX_SYSTEMS];
};

#define KTWHEEL_REPLAY_CANCEL 1
/* The timer's callback makes it, unless a later event for the timer is first. */
#define KTWHEEL_REPLAY_IN_CALLBACK 2

/**
 * struct ktwheel_replay_event - one row of a trace
 * @time_ns: when it happens, counted from the start of the replay
 * @deadline_ns: for an arm, on the same scale
 * @slack_ns: how much later the timer may expire
 * @lateness_ns: filled in: how long after @deadline_ns the callback began, or
 *	%KTWHEEL_REPLAY_NOT_EXPIRED
 * @timer: which timer, from 0
 * @flags: %KTWHEEL_REPLAY_CANCEL, %KTWHEEL_REPLAY_IN_CALLBACK
 */
struct ktwheel_replay_event {
	__u64 time_ns;
	__u64 deadline_ns;
	__u64 slack_ns;
	__s64 lateness_ns;
	__u32 timer;
	__u32 flags;
};

/**
 * struct ktwheel_replay_request - one replay on one timer system
 * @events: the address of the events, which are in order of time
 * @event_count: how many there are
 * @timer_count: every event's timer is below this
 * @system: the timer system. With no name there are no timers, which shows what the
 *	replay itself and the rest of the machine cost.
 * @tick_ns: as in &struct ktwheel_replay_run
 * @duration_ns: the replay lasts at least this long, and then until no timer
 *	is pending. Filled in with how long it did last.
 * @calls_ns: filled in: the time spent making events, outside callbacks
 * @interrupted_ns: filled in: the time that anything else took from the
 *	calling thread, which waits for each event by spinning
 * @moves: filled in, as in &struct ktwheel_replay_run
 * @slots: likewise
 * @hard: nonzero to ask for expiries in hard interrupts
 * @lost: filled in: timers that were still pending long after their deadlines
 * @stray: filled in: expiries of timers that were not pending
 */
struct ktwheel_replay_request {
	__u64 events;
	__u32 event_count;
	__u32 timer_count;
	char system[KTWHEEL_REPLAY_NAME_SIZE];
	__u64 tick_ns;
	__u64 duration_ns;
	__u64 calls_ns;
	__u64 interrupted_ns;
	__u64 moves;
	__u32 slots;
	__u32 hard;
	__u32 lost;
	__u32 stray;
};

/*
 * Runs a replay on the caller's CPU. It fails with EINVAL for a bad request or a
 * thread that may run on more than one CPU, and with EINTR for a signal. It fails
 * with EXDEV if it or a callback ran on another CPU, and with ENODEV if the system is not
 * registered or goes away.
 */
#define KTWHEEL_REPLAY_RUN _IOWR(0xb9, 0xf0, struct ktwheel_replay_request)
#define KTWHEEL_REPLAY_LIST _IOR(0xb9, 0xf1, struct ktwheel_replay_list)

#endif /* _KTWHEEL_REPLAY_REQUEST_H */
