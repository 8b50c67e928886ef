// SPDX-License-Identifier: GPL-2.0-only
/* Loads a trace with the reader of "ktwheel replay". */
#include <inttypes.h>
#include <string.h>

#include "traffic.h"

/* Ends the program with a message if the file is not a valid trace. */
struct trace trace_load(const char *path)
{
	FILE *file = fopen(path, "r");
	struct trace_fault fault;
	struct trace trace;

	if (!file) {
		fprintf(stderr, "bench: %s: %s\n", path, strerror(errno));
		exit(2);
	}
	if (!trace_read(file, &trace, &fault, NULL)) {
		fprintf(stderr, "bench: %s:%" PRIu64 ": %s\n", path, fault.line,
			fault.cause);
		exit(2);
	}
	if (!trace.count) {
		fprintf(stderr, "bench: %s has no operations\n", path);
		exit(2);
	}
	fclose(file);
	return trace;
}
