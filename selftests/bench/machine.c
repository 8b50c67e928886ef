// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel's counts for the whole of a guest that counts instructions, which
 * has one CPU. Elsewhere they are all 0.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench.h"

static FILE *must_open(const char *path)
{
	FILE *file = fopen(path, "r");

	if (!file)
		fail(path, -errno);
	return file;
}

/* Keeping these counts costs nothing, but reading them takes up to %READING_NS. */
struct machine machine_read(void)
{
	struct machine counts = {};
	char line[256];
	FILE *file;

	if (!run.icount)
		return counts;
	file = must_open("/proc/timer_list");
	while (!counts.idle_ns && fgets(line, sizeof(line), file)) {
		sscanf(line, " .nr_events : %lf", &counts.interrupts);
		sscanf(line, " .idle_sleeptime : %lf", &counts.idle_ns);
	}
	fclose(file);
	if (!counts.interrupts || !counts.idle_ns)
		fail("/proc/timer_list lacks a count", 0);
	return counts;
}

/*
 * Starts to count the calls of one of the kernel's functions. Each call then takes
 * hundreds of instructions more, so the same run cannot measure costs.
 */
int kprobe_open(const char *function)
{
	FILE *file = must_open("/sys/bus/event_source/devices/kprobe/type");
	struct perf_event_attr event = {
		.size = sizeof(event),
		.kprobe_func = (uintptr_t)function,
	};
	int probe;

	if (fscanf(file, "%u", &event.type) != 1)
		fail("cannot read the type of a kprobe", 0);
	fclose(file);
	probe = syscall(SYS_perf_event_open, &event, -1, 0, -1, 0);
	must(or_errno(probe), function);
	return probe;
}

uint64_t kprobe_read(int probe)
{
	uint64_t calls;

	must(or_errno(read(probe, &calls, sizeof(calls))),
	     "cannot read a kprobe");
	return calls;
}
