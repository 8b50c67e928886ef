/* SPDX-License-Identifier: MIT */
/* Turns what the kernel traces into what the users of its timers asked for. */
#ifndef RECORD_CONVERT_H
#define RECORD_CONVERT_H

#include "common/trace/names.h"
#include "clocks.h"
#include "rows.h"

/**
 * struct converter - a recording so far; all zero but @clocks is a new one
 * @clocks: the offsets of the clocks
 * @rows: the trace
 * @timers: how many timers it has
 * @expiries: how many of its arms the kernel expired
 * @keys: numbers the addresses and ids that have been seen
 * @watched: what is at each of them, by that number
 * @watched_capacity: how many fit
 * @previous: the last event on each CPU
 * @previous_capacity: how many fit
 * @waits: the cancels that have not returned
 * @wait_count: how many
 * @wait_capacity: how many fit
 */
struct converter {
	struct clocks clocks;
	struct rows rows;
	uint32_t timers;
	uint64_t expiries;
	struct names keys;
	struct watched *watched;
	size_t watched_capacity;
	struct event *previous;
	size_t previous_capacity;
	struct wait *waits;
	size_t wait_count, wait_capacity;
};

/* Takes the events of all CPUs in order of time. */
void convert_event(struct converter *converter, const struct event *event);

/* Ends the trace by cancelling the timers that are still pending. */
void convert_end(struct converter *converter, uint64_t time);

#endif /* RECORD_CONVERT_H */
