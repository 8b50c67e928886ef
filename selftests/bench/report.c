// SPDX-License-Identifier: GPL-2.0-only
/*
 * Results, one measurement a line, in the columns clock, kernel, workload,
 * subject, timers, metric, value and unit.
 */
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "bench.h"

static const char *clock_name;
static char kernel[32];

static bool booted_with(const char *word)
{
	FILE *file = fopen("/proc/cmdline", "r");
	char line[4096];
	bool found;

	if (!file)
		return false;
	found = fgets(line, sizeof(line), file) && strstr(line, word);
	fclose(file);
	return found;
}

void report_init(void)
{
	unsigned int major = 0, minor = 0;
	struct utsname system;

	run.icount = booted_with("ktwheel_icount");
	if (run.icount)
		clock_name = "icount";
	else
		clock_name = getenv("KTWHEEL_GUEST") ? "guest" : "native";

	uname(&system);
	run.preempt_rt = strstr(system.version, "PREEMPT_RT");
	sscanf(system.release, "%u.%u", &major, &minor);
	snprintf(kernel, sizeof(kernel), "%u.%u%s", major, minor,
		 run.preempt_rt ? "-rt" : "");
}

static void print_row(const char *metric, const char *value, const char *unit)
{
	printf("%s\t%s\t%s\t%s\t%u\t%s\t%s\t%s\n", clock_name, kernel,
	       run.label, run.subject->name, run.timers, metric, value, unit);
	fflush(stdout);
}

void report(const char *metric, double value, const char *unit)
{
	char text[32];

	snprintf(text, sizeof(text), "%.2f", value);
	print_row(metric, text, unit);
}

/* Reports a difference between two results of meter_read(). */
void report_cost(const char *metric, double value)
{
	report(metric, value, run.icount ? "instructions" : "ns");
}

void report_time(const char *metric, double ns)
{
	report(metric, ns / USEC, run.icount ? "guest-us" : "us");
}

static int compare(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

/* Sorts the values too. */
double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare);
	return values[count / 2];
}

/* Reports the median, the p99 and the worst of the samples, which it sorts. */
void report_lateness(double *late_ns, size_t count)
{
	report_time("median", median(late_ns, count));
	report_time("p99", late_ns[count * 99 / 100]);
	report_time("worst", late_ns[count - 1]);
}

void report_stop(const char *reason)
{
	print_row("stopped", reason, "-");
}

/* Ends a run that cannot be made here, which is a result and not an error. */
void stop(const char *reason)
{
	report_stop(reason);
	exit(0);
}

void fail(const char *what, int err)
{
	fprintf(stderr, "bench: %s on %s: %s%s%s\n", run.label,
		run.subject->name, what, err ? ": " : "",
		err ? strerror(-err) : "");
	exit(1);
}
