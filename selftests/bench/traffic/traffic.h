/* SPDX-License-Identifier: GPL-2.0-only */
/* Recorded timer traffic: reading it, planning its replay and judging that. */
#ifndef BENCH_TRAFFIC_H
#define BENCH_TRAFFIC_H

#include "../../../userlib/tools/common/trace/trace.h"
#include "../bench.h"

/**
 * struct window - the part of a trace to replay
 * @from: the time in the trace at which measuring begins
 * @length: how long it lasts
 * @layers: how many such stretches, consecutive in the trace, are played at
 *	once. Each has timers of its own.
 * @batch: packets are held back until the next multiple of this time
 */
struct window {
	uint64_t from;
	uint64_t length;
	unsigned int layers;
	uint64_t batch;
};

/**
 * struct step - an operation to replay, and what became of it
 * @time: when its packet arrives, unless a callback makes it
 * @deadline: the new deadline, or 0 for a cancel
 * @done_at: when it was made, or 0 if a packet came before its callback did
 * @fired_at: when the timer that it armed expired, or 0
 * @follow_up: what the callback does then, or NULL
 * @id: the timer
 */
struct step {
	uint64_t time;
	uint64_t deadline;
	uint64_t done_at;
	uint64_t fired_at;
	struct step *follow_up;
	uint32_t id;
};

/**
 * struct schedule - one replay of a window
 * @steps: all of them; those of any one timer are in order
 * @count: how many there are
 * @packets: the steps that no callback makes, in order of time. The last is a
 *	marker whose time is %NEVER.
 * @timers: ids run from 0 to @timers - 1
 * @begin: when the warm-up ends and measuring begins
 * @end: when measuring ends
 * @operations: how many the trace has between those two times
 */
struct schedule {
	struct step *steps;
	size_t count;
	struct step **packets;
	uint32_t timers;
	uint64_t begin;
	uint64_t end;
	uint64_t operations;
};

/* trace.c */
struct trace trace_load(const char *path);

/* schedule.c */
struct schedule schedule_make(const struct trace *trace,
			      const struct window *window);
void schedule_start_at(struct schedule *schedule, uint64_t start);

/* expiries.c */
void expiries_check_and_report(const struct schedule *schedule);

#endif /* BENCH_TRAFFIC_H */
