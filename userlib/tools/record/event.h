/* SPDX-License-Identifier: MIT */
/* What the kernel's tracepoints and our probes say of timers, in one form for all systems. */
#ifndef RECORD_EVENT_H
#define RECORD_EVENT_H

#include <stdbool.h>
#include <stdint.h>

#include "common/timer_system.h"

#define UNKNOWN_CLOCK (-1)

enum event_kind {
	EVENT_INIT, /* a new timer takes the address */
	EVENT_ARM,
	EVENT_CANCEL,
	EVENT_CASCADE, /* shows the deadline that a ktwheel's timer has now */
	EVENT_EXPIRE, /* a callback may follow later, or never */
	EVENT_EXPIRE_AND_CALL,
	EVENT_CALL,
	EVENT_RETURN,
	/* These come before the tracepoints of the same call, if it has any. */
	EVENT_MOD_TIMER,
	EVENT_MOD_TIMER_IN_VAIN, /* it keeps its deadline, which is @deadline */
	EVENT_DELETE,
	EVENT_DELETE_AND_WAIT, /* may make any number of EVENT_DELETE */
	EVENT_END_OF_WAIT, /* has no timer */
};

/* There is one of these for each function, so they can be compared by address. */
struct callback {
	const char *name;
	bool wanted;
};

/* Where the kernel ran: @interrupt is 0 in a task, and otherwise tells the kind. */
struct context {
	int32_t pid;
	uint16_t cpu;
	uint8_t interrupt;
};

/* @id is an address, or a ktwheel's id. This is hashed, and has no padding. */
struct timer_key {
	uint64_t id;
	uint32_t wheel;
	uint32_t system;
};

/**
 * struct event - one record of a tracepoint
 * @time: on the kernel's CLOCK_MONOTONIC
 * @timer: which timer
 * @callback: its function, or NULL if the tracepoint does not say
 * @deadline: on the timer's own clock
 * @clock_now: at an expiry, what that clock read
 * @clock_offset: at an arm, how far a time namespace has shifted that clock
 * @period: at an arm, the period or 0
 * @slack: at an arm, how much later it may expire
 * @context: where it happened
 * @clock: at an arm or initialisation, the clock's id or %UNKNOWN_CLOCK
 * @kind: what happened
 * @traces_own_cancel: an arm that would have traced a cancel first, had the timer
 *	been pending
 * @may_be_restart: an arm such as the kernel makes when a callback has returned
 *	HRTIMER_RESTART
 */
struct event {
	uint64_t time;
	struct timer_key timer;
	const struct callback *callback;
	uint64_t deadline;
	uint64_t clock_now;
	int64_t clock_offset;
	uint64_t period;
	uint64_t slack;
	struct context context;
	int32_t clock;
	enum event_kind kind;
	bool traces_own_cancel;
	bool may_be_restart;
};

#endif /* RECORD_EVENT_H */
