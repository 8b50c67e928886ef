/* SPDX-License-Identifier: MIT */
/* A run of "ktwheel latency", and the reports on it. */
#ifndef LATENCY_H
#define LATENCY_H

#include <stdio.h>

#include "probe.h"

#define MAX_PROBES 4

struct run {
	uint64_t interval_ns;
	uint64_t duration_ns; /* 0 for no limit */
	uint64_t loops; /* 0 for no limit */
	uint64_t spin_ns;
	uint32_t background;
	enum ktw_backend backend;
	int priority; /* 0 to inherit */
	int cpu; /* -1 for any */
	bool lock_memory;
	bool quiet;
	const char *csv_path;

	bool interrupted;
	uint64_t elapsed_ns;
	unsigned int count;
	/* The first has a wheel. One without a name ends them. */
	struct probe probes[MAX_PROBES + 1];
};

void report_progress(const struct run *run);
void report_text(const struct run *run);
void report_json(const struct run *run);
void report_csv(const struct run *run, FILE *out);

#endif /* LATENCY_H */
