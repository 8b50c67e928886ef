/* SPDX-License-Identifier: MIT */
/* A run of "ktwheel latency": what was asked for, and what came of it. */
#ifndef RUN_H
#define RUN_H

#include <pthread.h>
#include <sched.h>

#include "probe.h"

/* One measuring thread. */
struct sampler {
	struct run *run;
	pthread_t thread;
	unsigned int number;
	int cpu; /* -1 for any */
	uint64_t elapsed_ns;
	struct probe probes[METHODS]; /* in the order of the run's methods */
};

/* The wake-up that was later than --breaktrace allows. */
struct breach {
	const char *method; /* NULL if there was none */
	unsigned int thread;
	uint64_t late_ns;
	bool tracing_stopped;
};

struct run {
	struct probe_settings settings;
	enum method methods[METHODS];
	unsigned int method_count;
	unsigned int thread_count;
	uint64_t distance_ns; /* what each thread adds to the interval of the one before */
	uint64_t duration_ns; /* 0 for no limit */
	uint64_t loops; /* 0 for no limit */
	uint64_t breaktrace_ns; /* 0 for no limit */
	int priority; /* 0 to inherit, until the threads have started */
	cpu_set_t cpus; /* empty for any */
	bool lock_memory;
	bool quiet;
	bool default_system;
	const char *csv_path;

	struct sampler *samplers;
	struct ktw_info wheel; /* zero if no method has a wheel */
	bool holds_dma_latency;
	bool interrupted;
	uint64_t elapsed_ns;
	struct breach breach;
	/* The sums over all threads. One without a name ends them. */
	struct result totals[METHODS + 1];
};

#endif /* RUN_H */
