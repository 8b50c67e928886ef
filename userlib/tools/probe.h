/* SPDX-License-Identifier: MIT */
/* The ways of sleeping that "ktwheel latency" compares. */
#ifndef PROBE_H
#define PROBE_H

#include <time.h>

#include <ktwheel.h>

#include "histogram.h"

struct probe {
	const char *name;
	/* Sets woke_ns, or returns a negative errno. */
	int (*sleep)(struct probe *probe, uint64_t deadline_ns);
	uint64_t woke_ns;
	uint64_t cpu_ns;
	struct histogram lateness;

	int timerfd;
	struct ktw *wheel;
	struct ktw_timer timer;
	struct ktw_timer *background;
};

uint64_t clock_ns(clockid_t clock);

/* These take a zeroed probe, and die if they cannot set it up. */
void probe_open_wheel(struct probe *probe, const struct ktw_options *options,
		      uint32_t background);
void probe_open_timerfd(struct probe *probe);
void probe_open_nanosleep(struct probe *probe);

/* Arms the background timers of a probe, if it has a wheel. */
void probe_start(struct probe *probe, uint32_t background);

/* Sleeps until a deadline and records the lateness, unless a signal comes. */
void probe_sample(struct probe *probe, uint64_t deadline_ns);

void probe_close(struct probe *probe);

#endif /* PROBE_H */
