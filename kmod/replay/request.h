/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What "ktwheel replay" asks of the module ktwheel_replay. This goes through
 * debugfs and is no ABI: the command and the module come from the same release.
 */
#ifndef _KTWHEEL_REPLAY_REQUEST_H
#define _KTWHEEL_REPLAY_REQUEST_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define KTWHEEL_REPLAY_FILE "/sys/kernel/debug/ktwheel_replay"

#define KTWHEEL_REPLAY_MAX_EVENTS 50000000
#define KTWHEEL_REPLAY_NOT_EXPIRED (-0x7fffffffffffffffLL - 1)

enum ktwheel_replay_system {
	/* No timers: what the replay itself and the rest of the machine cost. */
	KTWHEEL_REPLAY_NOTHING,
	KTWHEEL_REPLAY_KTWHEEL,
	KTWHEEL_REPLAY_TIMER_LIST,
	KTWHEEL_REPLAY_HRTIMER,
};

#define KTWHEEL_REPLAY_CANCEL 1
/* The timer's callback makes it, unless a later event for the timer is first. */
#define KTWHEEL_REPLAY_IN_CALLBACK 2

/**
 * struct ktwheel_replay_event - one row of a trace
 * @time_ns: when it happens, counted from the start of the replay
 * @deadline_ns: for an arm, on the same scale
 * @lateness_ns: filled in: how long after @deadline_ns the callback began, or
 *	%KTWHEEL_REPLAY_NOT_EXPIRED
 * @timer: which timer, from 0
 * @flags: %KTWHEEL_REPLAY_CANCEL, %KTWHEEL_REPLAY_IN_CALLBACK
 */
struct ktwheel_replay_event {
	__u64 time_ns;
	__u64 deadline_ns;
	__s64 lateness_ns;
	__u32 timer;
	__u32 flags;
};

/**
 * struct ktwheel_replay_request - one replay on one timer system
 * @events: the address of the events, which are in order of time
 * @event_count: how many there are
 * @timer_count: every event's timer is below this
 * @system: an &enum ktwheel_replay_system
 * @hard: nonzero to run ktwheel's or hrtimer's callbacks in hard interrupts,
 *	and not in a softirq
 * @tick_ns: ktwheel's tick. An hrtimer gets this much slack, so that both have
 *	the same bound on lateness; pass a power of two.
 * @duration_ns: the replay lasts at least this long, and then until no timer
 *	is pending. Filled in with how long it did last.
 * @calls_ns: filled in: the time spent making events, outside callbacks
 * @interrupted_ns: filled in: the time that anything else took from the
 *	calling thread, which waits for each event by spinning
 * @moves: filled in: timers that ktwheel moved in cascades
 * @slots: filled in: ktwheel's slots on each level
 * @padding: zero
 */
struct ktwheel_replay_request {
	__u64 events;
	__u32 event_count;
	__u32 timer_count;
	__u32 system;
	__u32 hard;
	__u64 tick_ns;
	__u64 duration_ns;
	__u64 calls_ns;
	__u64 interrupted_ns;
	__u64 moves;
	__u32 slots;
	__u32 padding;
};

/*
 * Runs a replay on the caller's CPU. It fails with EINVAL for a bad request or a
 * thread that may run on more than one CPU, and with EINTR for a signal. It fails
 * with EXDEV if a callback ran on another CPU, as happens on a nohz_full one.
 */
#define KTWHEEL_REPLAY_RUN _IOWR(0xb9, 0xf0, struct ktwheel_replay_request)

#endif /* _KTWHEEL_REPLAY_REQUEST_H */
