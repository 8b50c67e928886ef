/* SPDX-License-Identifier: MIT */
/* The ways of sleeping that "ktwheel latency" compares. */
#ifndef PROBE_H
#define PROBE_H

#include <stdatomic.h>
#include <time.h>

#include <ktwheel.h>

#include "common/clock.h"
#include "common/histogram.h"

/* The reports list them in this order. */
enum method {
	METHOD_WAIT,
	METHOD_SPIN,
	METHOD_TIMERFD,
	METHOD_NANOSLEEP,
	METHOD_EPOLL,
	METHOD_DRIVER,
	METHODS
};

struct clock_choice {
	const char *name;
	clockid_t id;
	uint32_t wheel_flag;
};

/* What all the probes of a run have in common. */
struct probe_settings {
	const struct clock_choice *clock;
	enum ktw_backend backend;
	uint64_t interval_ns;
	uint64_t spin_ns;
	uint32_t background;
	uint32_t microseconds; /* the rows of -h, or 0 */
};

/* What one method has measured, on one thread or on all. */
struct result {
	const char *name;
	struct histogram lateness;
	uint64_t overruns; /* deadlines that passed during a late wake-up */
	uint64_t cpu_ns;
	uint64_t turns_ns; /* the time over which cpu_ns was used */
	uint64_t spun_ns;
	uint64_t margin_ns;
};

struct probe {
	const struct probe_settings *settings;
	enum method method;
	uint64_t interval_ns;
	uint64_t woke_ns;
	uint64_t *by_microsecond; /* for -h; the last counts all that are later */
	struct result result;
	atomic_ullong worst_ns; /* for another thread to show as progress */

	int fd; /* a timerfd, an epoll instance or -1 */
	struct ktw *wheel;
	struct ktw_timer timer;
	struct ktw_timer *background;
};

const char *method_name(enum method method);

/* Takes a zeroed probe. This and the next two die on failure. */
void probe_open(struct probe *probe, enum method method,
		const struct probe_settings *settings);

/* Gives a driver thread, if there is one, a priority unless 0 and a CPU unless -1. */
void probe_place_driver(struct probe *probe, int priority, int cpu);

/* Creates and arms the background timers, which can take seconds. */
void probe_start(struct probe *probe);

/* Sleeps until a deadline, and records and returns the lateness; 0 after a signal. */
uint64_t probe_sample(struct probe *probe, uint64_t deadline_ns);

/* Completes the result, which stays valid. */
void probe_close(struct probe *probe);

#endif /* PROBE_H */
