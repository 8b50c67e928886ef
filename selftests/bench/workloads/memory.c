// SPDX-License-Identifier: GPL-2.0-only
/*
 * Memory, as the whole machine's loss of free pages. What the process did not
 * gain as anonymous memory is the kernel's, pages that it shares included.
 */
#include <stdio.h>
#include <unistd.h>

#include "../bench.h"

#define INSTANCES 500

struct usage {
	double free;
	double user;
};

/* The sum of the numbers that @format finds in the lines of a file. */
static double sum_lines(const char *path, const char *format)
{
	FILE *file = fopen(path, "r");
	double sum = 0, value;
	char line[256];

	if (!file)
		stop("unavailable");
	while (fgets(line, sizeof(line), file))
		if (sscanf(line, format, &value) == 1)
			sum += value;
	fclose(file);
	return sum;
}

static struct usage read_usage(void)
{
	struct usage usage;

	/* Let the kernel finish deferred freeing and add up its per-CPU counters. */
	sleep(3);
	usage.user =
		sum_lines("/proc/self/smaps_rollup", "Anonymous: %lf") * 1024;
	usage.free = (sum_lines("/proc/zoneinfo", " pages free %lf") +
		      sum_lines("/proc/zoneinfo", " count: %lf")) *
		     getpagesize();
	return usage;
}

static void report_growth(struct usage before, uint32_t count)
{
	struct usage after = read_usage();
	double user = after.user - before.user;

	report("kernel", (before.free - after.free - user) / count, "bytes");
	report("user", user / count, "bytes");
}

void run_memory(void)
{
	struct usage before = read_usage();

	open_timers((struct setup){ .timers = run.timers });
	arm_spread(0, run.timers, now_ns() + 60 * SEC, 60 * SEC);
	report_growth(before, run.timers);
}

void run_empty(void)
{
	struct usage before = read_usage();
	int i;

	for (i = 0; i < INSTANCES; i++)
		open_timers((struct setup){});
	report_growth(before, INSTANCES);
}
