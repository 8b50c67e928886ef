/* SPDX-License-Identifier: GPL-2.0-only */
/* The one interface behind which every kind of timer is measured. */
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

/* The wait of a retry is up to this much longer or shorter, at random. */
#define JITTER_PERCENT 10

/* The timer that measures lateness. */
#define PROBE 0

/**
 * struct setup - what a workload tells a subject in advance
 * @timers: ids run from 0 to @timers - 1
 * @tick_shift: a wheel's tick is 2 to this power, in nanoseconds
 * @common_ns: the time-out that most armings will have, or 0
 * @exact_probe: timer %PROBE should not be rounded to the tick
 * @all_exact: no timer should be rounded to the tick
 * @periodic: timers will be armed with @arm_every, if the subject has it
 * @priority: the SCHED_FIFO priority for any thread that the subject starts, or 0
 * @retry_ns: the wait that a subject's @restart begins, or 0 if it is not used
 * @memory: where a subject that has @timer_bytes must put its timers, or NULL
 */
struct setup {
	uint32_t timers;
	unsigned int tick_shift;
	uint64_t common_ns;
	bool exact_probe;
	bool all_exact;
	bool periodic;
	int priority;
	uint64_t retry_ns;
	void *memory;
};

/* How often an arm has reached libktwheel's wheel, and its hrtimer has run. */
struct wheel_counts {
	uint64_t arms;
	uint64_t interrupts;
};

/**
 * struct subject - a way to keep one-shot timers on CLOCK_MONOTONIC
 * @name: its name in options and results
 * @heavy: each operation is a system call, or costs as much
 * @probe_only: it can wait for %PROBE alone
 * @lateness_only: it suits only the workloads that measure lateness. If it has a
 *	@loop, that runs the controller and not a replay.
 * @can_pace: it honours the setup's @all_exact
 * @per_thread: each thread that calls @open gets an instance of its own
 * @resolution_ns: how coarse its timers are, if it cannot keep to the tick
 * @timer_bytes: the size of a timer, if a workload may choose where they are
 * @open: creates an instance, which lasts until the process ends
 * @create: optional; prepares one timer
 * @turn: optional; calls @work as its event loop would, the clock being cached
 * @arm: arms or moves a timer; only called within a turn
 * @arm_every: optional; arms a periodic timer, which sets periods_ended before
 *	each call of expired()
 * @restart: optional; arms a timer for the setup's @retry_ns, with jitter.
 *	A subject that has this suits only the workloads of retries.
 * @cancel: stops a timer, pending or not; only called within a turn
 * @flush: optional; completes the operations that it has queued
 * @wait: sleeps until it has passed timers to expired(), or until the given
 *	time; may return sooner. Every workload needs either this or @loop.
 * @loop: runs an event loop, which passes timers to expired() and calls @receive
 *	when @socket is readable, until that returns false. Both may arm and
 *	cancel. A replay and the controller need this.
 * @syscalls: optional; how many system calls it has made, apart from the wait
 *	of its @loop
 * @counts: optional; reads libktwheel's counters
 *
 * Those that return an int return a negative errno on failure.
 */
struct subject {
	const char *name;
	bool heavy;
	bool probe_only;
	bool lateness_only;
	bool can_pace;
	bool per_thread;
	uint64_t resolution_ns;
	size_t timer_bytes;
	int (*open)(const struct setup *setup);
	int (*create)(uint32_t id);
	void (*turn)(void (*work)(void));
	int (*arm)(uint32_t id, uint64_t deadline);
	int (*arm_every)(uint32_t id, uint64_t first, uint64_t period);
	int (*restart)(uint32_t id);
	int (*cancel)(uint32_t id);
	int (*flush)(void);
	int (*wait)(uint64_t until);
	int (*loop)(int socket, bool (*receive)(void));
	uint64_t (*syscalls)(void);
	struct wheel_counts (*counts)(void);
};

/* Adds a subject to the program. */
#define SUBJECT(variable, ...)                                  \
	static const struct subject variable = { __VA_ARGS__ }; \
	static const struct subject *const variable##_entry     \
		__attribute__((used, section("subjects"))) = &variable

/* The linker defines these. */
extern const struct subject *const __start_subjects[];
extern const struct subject *const __stop_subjects[];

/* Does nothing, to measure the cost of a workload's own loop. */
extern const struct subject *const no_subject;

/* The workload's callback. In a replay it may arm or cancel the same timer. */
extern void (*expired)(uint32_t id);

/* How many periods the current call of expired() stands for. */
extern uint64_t periods_ended;

/* The time at which the current turn began. */
extern uint64_t turn_time;

/* One timerfd, for the subjects that keep their timers in user space. */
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
