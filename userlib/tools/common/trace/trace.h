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

/* The operations are in order of time, and all ids are below @timers. */
struct trace {
	struct trace_op *ops;
	size_t count;
	uint32_t timers;
};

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
