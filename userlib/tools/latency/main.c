// SPDX-License-Identifier: MIT
/* ktwheel latency: threads wake at an interval, by each method in turn. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/args.h"
#include "common/commands.h"
#include "common/cpus.h"
#include "common/memory.h"
#include "common/text.h"
#include "columns.h"
#include "options.h"
#include "report.h"
#include "sampler.h"
#include "tracing.h"

static FILE *open_csv(const char *path)
{
	FILE *csv;

	if (!path)
		return NULL;
	csv = strcmp(path, "-") ? fopen(path, "we") : stdout;
	if (!csv)
		die("cannot write '%s': %s", path, strerror(errno));
	return csv;
}

/* Refuses background timers that could not fit even in an empty machine. */
static void check_memory(const struct run *run, uint64_t wheels)
{
	uint64_t timers = wheels * run->settings.background;
	uint64_t pages =
		timers * sizeof(struct ktw_timer) / sysconf(_SC_PAGESIZE);

	if (pages > (uint64_t)sysconf(_SC_PHYS_PAGES))
		die("no memory for %" PRIu64 " background timers on %" PRIu64
		    " wheels",
		    timers, wheels);
}

static void open_probes(struct run *run)
{
	unsigned int wheels = 0;

	run->samplers = calloc(run->thread_count, sizeof(*run->samplers));
	if (!run->samplers)
		die("no memory for %u threads", run->thread_count);
	for (unsigned int number = 0; number < run->thread_count; number++) {
		struct sampler *sampler = &run->samplers[number];

		sampler->run = run;
		sampler->number = number;
		sampler->cpu = CPU_COUNT(&run->cpus) ?
				       cpus_nth(&run->cpus, number) :
				       -1;
		for (unsigned int i = 0; i < run->method_count; i++) {
			struct probe *probe = &sampler->probes[i];

			probe_open(probe, run->methods[i], &run->settings);
			probe->interval_ns = run->settings.interval_ns +
					     number * run->distance_ns;
			probe->by_microsecond =
				allocate(run->settings.microseconds + 1,
					 sizeof(uint64_t));
			if (probe->wheel && !wheels++)
				ktw_get_info(probe->wheel, &run->wheel);
		}
	}
	check_memory(run, wheels);
}

static void visit_probes(struct run *run, void (*call)(struct probe *probe))
{
	for (unsigned int number = 0; number < run->thread_count; number++)
		for (unsigned int i = 0; i < run->method_count; i++)
			call(&run->samplers[number].probes[i]);
}

static void lock_memory(const struct run *run, int flags)
{
	if (run->lock_memory && mlockall(flags))
		die("cannot lock memory: %s; run as root or raise 'ulimit -l'",
		    strerror(errno));
}

/* While the file is open, which is until the exit, no CPU enters a deep idle state. */
static bool hold_dma_latency(void)
{
	int fd = open("/dev/cpu_dma_latency", O_WRONLY | O_CLOEXEC);
	int32_t microseconds = 0;

	return fd >= 0 && write(fd, &microseconds, sizeof(microseconds)) > 0;
}

static void free_columns(struct probe *probe)
{
	free(probe->by_microsecond);
}

static void add_result(struct result *total, const struct result *result)
{
	total->name = result->name;
	histogram_merge(&total->lateness, &result->lateness);
	total->overruns += result->overruns;
	total->cpu_ns += result->cpu_ns;
	total->turns_ns += result->turns_ns;
	total->spun_ns += result->spun_ns;
	if (result->margin_ns > total->margin_ns)
		total->margin_ns = result->margin_ns;
}

static void report(struct run *run, FILE *csv)
{
	for (unsigned int number = 0; number < run->thread_count; number++)
		for (unsigned int i = 0; i < run->method_count; i++)
			add_result(&run->totals[i],
				   &run->samplers[number].probes[i].result);
	if (want_json)
		report_json(run);
	else if (run->settings.microseconds)
		columns_print(run);
	else if (csv != stdout)
		report_text(run);
	if (csv)
		report_csv(run, csv);
	if (csv && csv != stdout && (ferror(csv) || fclose(csv)))
		die("cannot write '%s': %s", run->csv_path, strerror(errno));
}

int latency_main(int argc, char **argv)
{
	static struct run run;
	FILE *csv;

	options_parse(&run, argc, argv);
	/* The default slack of 50 us would handicap clock_nanosleep alone. */
	prctl(PR_SET_TIMERSLACK, 1UL);

	/* Whatever can be refused is tried before the slow work of making timers. */
	cpus_check(&run.cpus);
	open_probes(&run);
	samplers_create(&run);
	lock_memory(&run, MCL_CURRENT);
	csv = open_csv(run.csv_path);
	if (run.breaktrace_ns)
		tracing_prepare();

	visit_probes(&run, probe_start);
	lock_memory(&run, MCL_CURRENT | MCL_FUTURE);
	run.holds_dma_latency = !run.default_system && hold_dma_latency();
	samplers_run(&run);
	visit_probes(&run, probe_close);
	report(&run, csv);
	visit_probes(&run, free_columns);
	free(run.samplers);
	return 0;
}
