// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counting CPU, and stopping a subject that takes too much.
 *
 * Under instruction counting the clock is the meter, so it sees interrupts and
 * kernel threads too. It also jumps over idle time, so a workload that sleeps
 * has a soaker take all the time that is left, and that is subtracted.
 * Elsewhere the meter is the CPU time of the thread. That of the process moves
 * only with the scheduler tick while the watchdog is set.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include "bench.h"

#define SOAKER_STACK 65536
#define CALIBRATIONS 5
#define CALIBRATION_NS (400 * MSEC)

/* A stage that measures an average has seen enough after this much CPU. */
#define ENOUGH_NS (150 * MSEC)

static volatile uint64_t soaked_loops;
static double loop_ns;
static double stage_start;
static bool mappings_printed;

/* An emulator passes these at next to no cost, while its clock counts them. */
static inline __attribute__((always_inline)) void nops(void)
{
	asm volatile(".rept 480; nop; .endr");
}

void burn(void)
{
	nops();
}

/* Aligned, because a loop across two pages is slow to emulate. */
static __attribute__((aligned(4096))) int soak(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		nops();
		soaked_loops++;
	}
	return 0;
}

void set_priority(int priority)
{
	struct sched_param param = { .sched_priority = priority };

	must(-pthread_setschedparam(pthread_self(), SCHED_FIFO, &param),
	     "cannot use SCHED_FIFO");
}

static int compare(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

/* Also sorts them. */
double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare);
	return values[count / 2];
}

static double price_loop(void)
{
	struct timespec pause = to_timespec(CALIBRATION_NS);
	uint64_t start = now_ns(), loops = soaked_loops;

	nanosleep(&pause, NULL);
	return (double)(now_ns() - start) / (soaked_loops - loops);
}

/* To be called first by a workload that sleeps while it measures. */
void meter_count_sleeps(void)
{
	char *stack;
	int i;

	if (!run.icount)
		return;
	/* Not a thread: sharing descriptors would slow system calls down. */
	stack = allocate(1, SOAKER_STACK);
	must(or_errno(clone(soak, stack + SOAKER_STACK, CLONE_VM, NULL)),
	     "cannot start the soaker");
	set_priority(1);

	/* The kernel's occasional housekeeping only ever raises the price. */
	for (i = 0; i < CALIBRATIONS; i++) {
		double price = price_loop();

		if (!i || price < loop_ns)
			loop_ns = price;
	}
}

double meter_read(void)
{
	if (!run.icount)
		return read_clock(CLOCK_THREAD_CPUTIME_ID);
	return now_ns() - soaked_loops * loop_ns;
}

/* What selftests/vm/count.c looks for. */
void profile_begin(void)
{
#ifdef __x86_64__
	asm volatile("nopl 0x6b747770(%rax)");
#endif
}

/* Tells selftests/bench/profile where the program and its libraries are. */
static void print_mappings(void)
{
	FILE *file = fopen("/proc/self/maps", "r");
	char line[512];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file))
		dprintf(1, "map %s", line);
	fclose(file);
}

void profile_pause(void)
{
	profile_begin();
}

/* Names the last measurement. Printing is slow, so a replay does this later. */
void profile_name(const char *name, uint64_t operations)
{
	if (!getenv("BENCH_PROFILE"))
		return;
	dprintf(1, "stage %s %s %llu\n", run.subject->name, name,
		(unsigned long long)operations);
	if (!mappings_printed)
		atexit(print_mappings);
	mappings_printed = true;
}

void profile_end(const char *name, uint64_t operations)
{
	profile_pause();
	profile_name(name, operations);
}

/* SIGPROF ends a stage that is too slow even to report its progress. */
void stage_begin(void)
{
	struct itimerval watchdog = {
		.it_value.tv_sec = 2 * run.limit_ns / SEC,
	};

	setitimer(ITIMER_PROF, &watchdog, NULL);
	stage_start = meter_read();
}

/* Stops the run as soon as it is clear that the stage will exceed the limit. */
void stage_progress(uint64_t done, uint64_t total)
{
	double used = meter_read() - stage_start;

	if (used > run.limit_ns / 20 && used / done * total > run.limit_ns)
		stop("too-slow");
}

bool stage_has_enough(void)
{
	return meter_read() - stage_start > ENOUGH_NS;
}
