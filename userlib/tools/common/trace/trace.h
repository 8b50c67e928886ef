/* SPDX-License-Identifier: MIT */
/* Traces of timer operations; docs/traces.md has the format. */
#ifndef TRACE_TRACE_H
#define TRACE_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* No row is later than this, and a deadline that is later never comes. */
#define TRACE_MAX_TIME (UINT64_MAX / 4)
#define TRACE_MAX_OPS 1000000000

/**
 * struct trace_op - one row of a trace
 * @time: when the program made the operation
 * @deadline: the new deadline, if it is an arm
 * @id: the timer
 * @cancel: it is a cancel, not an arm
 * @in_callback: the timer had expired, and its own callback made the operation
 * @at_end: no program made it; it only ends the trace
 */
struct trace_op {
	uint64_t time;
	uint64_t deadline;
	uint32_t id;
	bool cancel;
	bool in_callback;
	bool at_end;
};

/* What the recorder says that a trace lacks. These are bits. */
enum {
	TRACE_NO_PROBES = 1,
	TRACE_LOST_EVENTS = 2,
};

/**
 * struct trace - the rows of a file
 * @ops: in order of time
 * @slacks: for each, how long after its deadline the timer may fire; NULL if none has slack
 * @count: how many there are
 * @timers: all ids are below this
 * @partial: %TRACE_NO_PROBES, %TRACE_LOST_EVENTS
 */
struct trace {
	struct trace_op *ops;
	uint64_t *slacks;
	size_t count;
	uint32_t timers;
	unsigned int partial;
};

/* The slack of one of the trace's rows, which is at most %TRACE_MAX_TIME. */
static inline uint64_t trace_slack(const struct trace *trace,
				   const struct trace_op *op)
{
	return trace->slacks ? trace->slacks[op - trace->ops] : 0;
}

/* Until when an arm lets its timer wait. */
static inline uint64_t trace_latest(const struct trace *trace,
				    const struct trace_op *op)
{
	return op->deadline > TRACE_MAX_TIME ?
		       op->deadline :
		       op->deadline + trace_slack(trace, op);
}

/**
 * struct trace_fault - why a file is not a trace
 * @line: where, or 0 if it could not be read
 * @cause: what is wrong. It may quote any bytes of the file.
 */
struct trace_fault {
	uint64_t line;
	char cause[256];
};

/*
 * Reads @file to its end, or returns false and fills in @fault. Now and then it
 * calls @progress, unless that is NULL, with the number of bytes read so far.
 */
bool trace_read(FILE *file, struct trace *trace, struct trace_fault *fault,
		void (*progress)(uint64_t bytes));

#endif /* TRACE_TRACE_H */
