// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdio.h>

#include "columns.h"

static unsigned int column_count(const struct run *run)
{
	return run->method_count * run->thread_count;
}

static const struct probe *probe_of(const struct run *run, unsigned int column)
{
	return &run->samplers[column % run->thread_count]
			.probes[column / run->thread_count];
}

static uint64_t total(const struct probe *probe)
{
	return probe->result.lateness.count;
}

static uint64_t least(const struct probe *probe)
{
	return total(probe) ? probe->result.lateness.min / KTW_USEC : 0;
}

static uint64_t mean(const struct probe *probe)
{
	return probe->result.lateness.sum / (total(probe) ?: 1) / KTW_USEC;
}

static uint64_t most(const struct probe *probe)
{
	return probe->result.lateness.max / KTW_USEC;
}

static uint64_t overflows(const struct probe *probe)
{
	return probe->by_microsecond[probe->settings->microseconds];
}

static uint64_t overruns(const struct probe *probe)
{
	return probe->result.overruns;
}

static void print_summary(const struct run *run, const char *heading,
			  uint64_t (*figure)(const struct probe *probe))
{
	printf("# %s:", heading);
	for (unsigned int column = 0; column < column_count(run); column++)
		printf(" %05" PRIu64, figure(probe_of(run, column)));
	putchar('\n');
}

void columns_print(const struct run *run)
{
	unsigned int column;

	printf("# Columns:");
	for (column = 0; column < column_count(run); column++)
		printf(" %s/%u", probe_of(run, column)->result.name,
		       column % run->thread_count);
	puts("\n# Histogram");
	for (uint32_t late = 0; late < run->settings.microseconds; late++) {
		printf("%06" PRIu32, late);
		for (column = 0; column < column_count(run); column++)
			printf("%c%06" PRIu64, column ? '\t' : ' ',
			       probe_of(run, column)->by_microsecond[late]);
		putchar('\n');
	}
	print_summary(run, "Total", total);
	print_summary(run, "Min Latencies", least);
	print_summary(run, "Avg Latencies", mean);
	print_summary(run, "Max Latencies", most);
	print_summary(run, "Histogram Overflows", overflows);
	print_summary(run, "Overruns", overruns);
}
