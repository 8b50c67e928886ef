/* SPDX-License-Identifier: GPL-2.0-only */
/* A subject is one way to keep timers. Workloads use all of them through this. */
#ifndef BENCH_SUBJECT_H
#define BENCH_SUBJECT_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define USEC UINT64_C(1000)
#define MSEC UINT64_C(1000000)
#define SEC UINT64_C(1000000000)
#define NEVER UINT64_MAX

/* The module's default tick, which it rounds down to 65,536 ns. */
#define TICK_SHIFT 16
#define TICK_NS (UINT64_C(1) << TICK_SHIFT)

/* The id of the probe, which is the timer whose lateness is measured. */
#define PROBE 0

/**
 * struct setup - what a workload tells a subject in advance
 * @timers: ids run from 0 to @timers - 1
 * @exact_probe: timer %PROBE should not be rounded to the tick
 * @all_exact: no timer should be rounded to the tick
 * @periodic: timers will be armed with @arm_every, if the subject has it
 * @priority: the SCHED_FIFO priority for any thread that the subject starts, or 0
 * @preempt_rt: the kernel has PREEMPT_RT
 */
struct setup {
	uint32_t timers;
	bool exact_probe;
	bool all_exact;
	bool periodic;
	int priority;
	bool preempt_rt;
};

/*
 * The families of workloads. Each workload belongs to one, and each subject
 * lists those that it can run.
 */
#define FOR_OPS (1U << 0)
#define FOR_GENERAL (1U << 1) /* expire, memory, empty and idle */
#define FOR_PROBE (1U << 2) /* latency and busy, which wait for %PROBE alone */
#define FOR_CASCADE (1U << 3)
#define FOR_PACING (1U << 4) /* needs the setup's @all_exact */
#define FOR_CONTROL (1U << 5) /* needs @all_exact and a @loop */
#define FOR_REPLAY (1U << 6) /* needs a @loop */
#define FOR_LOOPS (1U << 7) /* loops, which calls libktwheel itself */
#define FOR_SEND \
	(1U << 8) /* send and its relatives, which have subjects of their own */

/* What a subject can run if its @wait delivers every timer. */
#define FOR_COSTS (FOR_OPS | FOR_GENERAL)

/* What a subject can run if it has exact timers, a @wait and a @loop. */
#define FOR_LATENESS (FOR_PROBE | FOR_CASCADE | FOR_PACING | FOR_CONTROL)

/**
 * struct subject - a way to keep one-shot timers on CLOCK_MONOTONIC
 * @name: its name in options and results
 * @summary: what it is, for --help
 * @suits: the FOR_ bits of the workloads that it can run
 * @sets_turn_time: its @loop sets turn_time, so a replay need not read the clock
 * @resolution_ns: how coarse its timers are, if it cannot keep to the tick
 * @open: creates an instance, which lasts until the process ends
 * @create: optional; prepares one timer
 * @arm: arms or moves a timer
 * @arm_every: optional; arms a periodic timer, which sets periods_ended before
 *	each call of expired()
 * @cancel: stops a timer, pending or not
 * @hand_over: optional; detaches a pending timer and attaches it again
 * @flush: optional; completes the operations that it has queued
 * @wait: sleeps until it has passed timers to expired(), or until the given
 *	time; may return sooner. Every workload needs either this or @loop.
 * @loop: runs an event loop, which passes timers to expired() and calls @receive
 *	when @socket is readable, until that returns false. Both may arm and
 *	cancel.
 * @syscalls: optional; how many system calls it has made, apart from the wait
 *	of its @loop
 * @interrupts: optional; how many times the module's hrtimer has run for it
 *
 * Those that return an int return a negative errno on failure.
 */
struct subject {
	const char *name;
	const char *summary;
	unsigned int suits;
	bool sets_turn_time;
	uint64_t resolution_ns;
	int (*open)(const struct setup *setup);
	int (*create)(uint32_t id);
	int (*arm)(uint32_t id, uint64_t deadline);
	int (*arm_every)(uint32_t id, uint64_t first, uint64_t period);
	int (*cancel)(uint32_t id);
	int (*hand_over)(uint32_t id, uint64_t deadline);
	int (*flush)(void);
	int (*wait)(uint64_t until);
	int (*loop)(int socket, bool (*receive)(void));
	uint64_t (*syscalls)(void);
	uint64_t (*interrupts)(void);
};

/* Adds a subject to the program. */
#define SUBJECT(variable, ...)                                  \
	static const struct subject variable = { __VA_ARGS__ }; \
	static const struct subject *const variable##_entry     \
		__attribute__((used, section("subjects"))) = &variable

/* The linker defines these at the two ends of the list of subjects. */
extern const struct subject *const __start_subjects[];
extern const struct subject *const __stop_subjects[];

/* Does nothing, to measure the cost of a workload's own loop. */
extern const struct subject *const no_subject;

/* The workload's callback. In a replay it may arm or cancel the same timer. */
extern void (*expired)(uint32_t id);

/* How many periods the current call of expired() stands for. */
extern uint64_t periods_ended;

/* When the current pass of the event loop began. */
extern uint64_t turn_time;

/* alarm.c: a timerfd, to drive timers that are kept in user space. */
int alarm_open(void);
int alarm_sleep(uint64_t next, uint64_t until);
int alarm_fd(void);
int alarm_advance(uint64_t time, bool rang);
int alarm_move(uint64_t time, bool rang);
uint64_t alarm_syscalls(void);

static inline uint64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SEC + time.tv_nsec;
}

static inline uint64_t now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

static inline struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ ns / SEC, ns % SEC };
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t time_between(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

static inline int or_errno(long result)
{
	return result < 0 ? -errno : 0;
}

#endif /* BENCH_SUBJECT_H */
