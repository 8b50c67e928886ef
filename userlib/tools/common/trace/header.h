/* SPDX-License-Identifier: MIT */
/* The columns of a trace, and where a file's header is. */
#ifndef TRACE_HEADER_H
#define TRACE_HEADER_H

#include <stddef.h>

/* Those from CAUSE on are optional. */
enum column {
	TIME,
	TIMER,
	OP,
	DEADLINE,
	CAUSE,
	SLACK,
	PARTIAL,
	COLUMNS
};

extern const char *const headings[COLUMNS];

/* The header is looked for in this many bytes at the start of the file. */
#define HEADER_WITHIN 65536

/**
 * struct header_place - how a file begins
 * @separator: what stands between its fields
 * @rows_before: how many ends of rows libcsv reports, with CSV_REPALL_NL, before the header
 */
struct header_place {
	char separator;
	size_t rows_before;
};

/* The column with this heading, or COLUMNS. */
enum column header_column(const char *heading);

/* Finds the first of the rows that have the most of the required headings. */
struct header_place header_find(const char *bytes, size_t length);

#endif /* TRACE_HEADER_H */
