/* SPDX-License-Identifier: MIT */
/* The command line of "ktwheel record". */
#ifndef RECORD_OPTIONS_H
#define RECORD_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Shell patterns for the names of functions, and whether each has matched one. */
struct patterns {
	struct pattern {
		const char *text;
		bool matched;
	} * pattern;
	size_t count, capacity;
};

/**
 * struct record_options - what to record
 * @path: where the trace goes, or "-"
 * @systems: a bit for each timer system
 * @wheel: the only ktwheel to record, or -1 for all
 * @callbacks: the only functions to record; all, if there are none
 * @excluded: functions to leave out
 * @duration_ns: how long, or 0 for no limit
 * @buffer_kib: the size of each CPU's buffer
 * @command: what to run meanwhile, or NULL
 */
struct record_options {
	const char *path;
	unsigned int systems;
	int64_t wheel;
	struct patterns callbacks, excluded;
	uint64_t duration_ns;
	uint64_t buffer_kib;
	char **command;
};

void record_parse_options(struct record_options *options, int argc,
			  char **argv);

#endif /* RECORD_OPTIONS_H */
