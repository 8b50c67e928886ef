// SPDX-License-Identifier: GPL-2.0-only
/*
 * The meter, which counts the CPU that a subject uses, and the watchdog, which
 * stops a subject that uses too much.
 *
 * In a guest that counts instructions the meter is the clock, so it includes
 * interrupts and kernel threads. That clock also jumps over idle time. A workload
 * that sleeps therefore starts the filler, a process of lower priority that runs
 * a loop whenever the CPU would be idle. The meter subtracts the filler's loops,
 * at a calibrated cost that includes the scheduler's tick. Each wake-up is thus
 * charged a switch from the filler and back.
 *
 * Elsewhere the meter is the CPU time of the calling thread, which misses any
 * interrupt that arrives while the thread sleeps.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include "bench.h"

#define FILLER_STACK 65536
#define CALIBRATIONS 5
#define CALIBRATION_NS (400 * MSEC)

/* A stage that measures an average may end after this much CPU. */
#define ENOUGH_NS (150 * MSEC)

static volatile uint64_t filler_loops;
static clockid_t cpu_clock = CLOCK_THREAD_CPUTIME_ID;
static double loop_ns;
static double stage_start;
static bool mappings_printed;

/* These advance a counting guest's clock, but take QEMU almost no time. */
static inline __attribute__((always_inline)) void nops(void)
{
	asm volatile(".rept 480; nop; .endr");
}

void burn(void)
{
	nops();
}

/* Aligned, because a loop across two pages is slow to emulate. */
static __attribute__((aligned(4096))) int fill_idle_time(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		nops();
		filler_loops++;
	}
	return 0;
}

void set_priority(int priority)
{
	struct sched_param param = { .sched_priority = priority };

	must(-pthread_setschedparam(pthread_self(), SCHED_FIFO, &param),
	     "cannot use SCHED_FIFO");
}

static double time_filler_loop(void)
{
	struct timespec pause = to_timespec(CALIBRATION_NS);
	uint64_t start = now_ns(), loops = filler_loops;

	nanosleep(&pause, NULL);
	return (double)(now_ns() - start) / (filler_loops - loops);
}

/* To be called first by a workload that sleeps while it measures. */
void meter_count_sleeps(void)
{
	static char stack[FILLER_STACK] __attribute__((aligned(16)));
	int i;

	if (!run.icount)
		return;
	/* A thread would share our descriptors, which slows system calls down. */
	must(or_errno(clone(fill_idle_time, stack + FILLER_STACK, CLONE_VM,
			    NULL)),
	     "cannot start the filler");
	set_priority(1);

	/* The lowest is the one that the kernel's housekeeping disturbed least. */
	for (i = 0; i < CALIBRATIONS; i++) {
		double ns = time_filler_loop();

		if (!i || ns < loop_ns)
			loop_ns = ns;
	}
}

/*
 * Makes the native meter the CPU time of the whole process. While the watchdog is
 * set, that moves only with the scheduler's tick, so it suits long stages only.
 */
void meter_count_all_threads(void)
{
	cpu_clock = CLOCK_PROCESS_CPUTIME_ID;
}

double meter_read(void)
{
	if (!run.icount)
		return read_clock(cpu_clock);
	return now_ns() - filler_loops * loop_ns;
}

/* The QEMU plugin selftests/vm/count.c starts or stops counting at this no-op. */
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

/*
 * Names the measurement that profile_pause() ended. Printing is slow, so a
 * workload that runs in real time calls this only when it is over.
 */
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

/*
 * A stage is one step of a workload, such as creating or arming all the timers.
 * It may take run.limit_ns of CPU. If it takes twice that without calling
 * stage_progress(), the watchdog ends the run with SIGPROF.
 */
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
