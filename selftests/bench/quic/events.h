/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A simulated clock and the events that wait on it. Events run in order of
 * time, and those of the same time in the order in which they were scheduled.
 * The clock does not use ktwheel, so no change to ktwheel can alter a trace.
 */
#ifndef QUIC_EVENTS_H
#define QUIC_EVENTS_H

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stdint.h>

/* The owner sets @run and @data, and zeroes the rest. */
struct event {
	void (*run)(void *data);
	void *data;
	bool pending;
	uint64_t time_ns, sequence;

	RB_ENTRY(event) node;
};

uint64_t events_now(void);

/* Schedules or moves an event. A time that has passed counts as now. */
void events_schedule(struct event *event, uint64_t time_ns);
void events_cancel(struct event *event);

/* Runs the events that come before @end_ns, and leaves the clock there. */
void events_run_until(uint64_t end_ns);

#endif /* QUIC_EVENTS_H */
