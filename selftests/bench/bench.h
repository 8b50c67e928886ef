/* SPDX-License-Identifier: GPL-2.0-only */
/* What workloads are written with. Each run has a process of its own. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "subject.h"

/**
 * struct run - one workload on one subject at one size
 * @subject: the subject
 * @label: the workload's name in the results
 * @timers: the size, which is the number of timers
 * @samples: wake-ups to measure for lateness
 * @rate: deadlines a second when pacing or sending
 * @priority: the SCHED_FIFO priority at which to measure lateness, or 0
 * @limit_ns: the CPU time that one stage may take; see stage_begin()
 * @trace: the file to replay, or NULL
 * @from_ns: the time in the trace from which to measure
 * @length_ns: how long to measure for, or 0 to reach the trace's end
 * @kprobes: a replay counts how often the clock is set, and measures nothing else
 * @loop: the name of the loop that the workload "loops" runs
 * @load: the name of its load
 * @preempt_rt: the kernel has PREEMPT_RT
 * @icount: the clock counts instructions
 */
struct run {
	const struct subject *subject;
	char label[64];
	uint32_t timers;
	uint32_t samples;
	uint32_t rate;
	int priority;
	uint64_t limit_ns;
	const char *trace;
	uint64_t from_ns;
	uint64_t length_ns;
	bool kprobes;
	const char *loop;
	const char *load;
	bool preempt_rt;
	bool icount;
};

extern struct run run;

/* workloads/ */
void prepare_dense(void);
void prepare_loops(void);
void prepare_replay(void);
void run_busy(void);
void run_cascade(void);
void run_control(void);
void run_control_busy(void);
void run_empty(void);
void run_expire(void);
void run_idle(void);
void run_latency(void);
void run_loops(void);
void run_memory(void);
void run_ops(void);
void run_pacing(void);
void run_replay(void);
void run_send(void);
void run_send_busy(void);
void run_send_exact(void);

/* report.c */
void report_init(void);
void report(const char *metric, double value, const char *unit);
void report_cost(const char *metric, double value);
void report_time(const char *metric, double ns);
double median(double *values, size_t count);
void report_lateness(double *late_ns, size_t count);
void report_stop(const char *reason);
_Noreturn void stop(const char *reason);
_Noreturn void fail(const char *what, int err);

static inline void must(int result, const char *what)
{
	if (__builtin_expect(result < 0, 0))
		fail(what, result);
}

/* busy.c */
void busy_task_prepare(void);
void busy_task_start(void);

/* machine.c */
#define READING_NS (500 * USEC)

/* The CPU's timer interrupts and idle time so far. */
struct machine {
	double interrupts;
	double idle_ns;
};

struct machine machine_read(void);
int kprobe_open(const char *function);
uint64_t kprobe_read(int probe);

/* meter.c */
void meter_count_sleeps(void);
void meter_count_all_threads(void);
double meter_read(void);
void burn(void);
void set_priority(int priority);
void profile_begin(void);
void profile_end(const char *name, uint64_t operations);
void profile_pause(void);
void profile_name(const char *name, uint64_t operations);
void stage_begin(void);
void stage_progress(uint64_t done, uint64_t total);
bool stage_has_enough(void);

/* timers.c */

/* How much time a workload should allow for each operation that it plans. */
#define OP_ALLOWANCE_NS USEC

/* An arm, or a cancel if @deadline is 0. */
struct op {
	uint64_t deadline;
	uint32_t id;
};

void *allocate(size_t count, size_t size);
uint64_t random_between(uint64_t low, uint64_t high);
uint32_t *shuffled_ids(uint32_t count);
void open_instance(struct setup setup);
void open_timers(struct setup setup);
void apply(const struct subject *subject, const struct op *ops, uint32_t count);
void apply_all(const struct op *ops, uint32_t count);
void arm_spread(uint32_t first, uint32_t count, uint64_t from, uint64_t span);
void wait_until(uint64_t time);

#endif /* BENCH_BENCH_H */
