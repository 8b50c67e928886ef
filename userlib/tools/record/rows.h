/* SPDX-License-Identifier: MIT */
/* The trace that is being recorded. Later events may still correct its rows. */
#ifndef RECORD_ROWS_H
#define RECORD_ROWS_H

#include <stdio.h>

#include "event.h"

enum row_op {
	ROW_NONE, /* is not written */
	ROW_ARM,
	ROW_CANCEL,
};

enum row_cause {
	CAUSE_NONE,
	CAUSE_EXPIRY,
	CAUSE_END,
};

/* Times are on the kernel's CLOCK_MONOTONIC, and timers count from 1. */
struct row {
	uint64_t time;
	union {
		uint64_t deadline;
		size_t earlier; /* for an unused row, another in the same list */
	};
	uint64_t slack;
	const struct callback *callback;
	uint32_t timer;
	uint8_t op;
	uint8_t cause;
	uint8_t system;
};

/* Row 0 is never used, so that 0 can stand for no row. All zero is empty. */
struct rows {
	struct row *row;
	size_t last, capacity;
};

/* What was written, without the cancels that end it in @operations. */
struct written {
	uint64_t operations;
	uint64_t duration_ns;
};

/* Returns the row's number. Its time is raised to that of the row before. */
size_t rows_add(struct rows *rows, struct row row);

/*
 * Writes the trace as CSV, with times that count from its first row. That says why the
 * trace is @partial, unless this is empty.
 */
struct written rows_write(const struct rows *rows, const char *partial,
			  FILE *out);

#endif /* RECORD_ROWS_H */
