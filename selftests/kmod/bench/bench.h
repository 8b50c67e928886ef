/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files of ktwheel_bench.ko share. */
#ifndef _KTWHEEL_BENCH_H
#define _KTWHEEL_BENCH_H

#include <ktwheel/kernel.h>
#include <linux/hrtimer.h>
#include <linux/timer.h>

/* Each timed workload runs this often, so that its best time can be taken. */
#define ROUNDS 3

/* A life is from half a second to one and a half. */
#define LIFE_FIRST_NS (500 * NSEC_PER_MSEC)
#define LIFE_SPAN_NS NSEC_PER_SEC

/* How far ahead a packet moves its peer's timer. */
#define KEEPALIVE_S 25

/*
 * An object of 512 bytes with a timer in it. Its own fields have a cache line to
 * themselves, so a callback costs the same whatever the size of the timer.
 */
struct item {
	union {
		struct ktwheel_timer ktwheel;
		struct timer_list list;
		struct hrtimer hrtimer;
	};
	u64 deadline __aligned(256);
	u32 fired;
	u32 id;
};

struct call {
	struct item *item;
	u64 time;
};

/**
 * struct subject - one kind of timer in the kernel
 * @name: its name in the results
 * @init: prepares an item's timer
 * @arm: arms or moves it
 * @cancel: cancels it, and ignores the time
 * @packet: makes WireGuard's calls for a packet that is sent at @now. It postpones
 *	the first item's timer, cancels the second's and asks if the third's is pending.
 * @convert: if set, turns nanoseconds into the unit that @arm takes
 * @hardirq: its callbacks run in a hard interrupt
 */
struct subject {
	const char *name;
	void (*init)(struct item *item);
	void (*arm)(struct item *item, u64 time);
	void (*cancel)(struct item *item, u64 time);
	bool (*packet)(struct item **peer, u64 now);
	u64 (*convert)(u64 ns);
	bool hardirq;
};

/* clock.c */
u64 bench_cpu_ns(void);
u64 bench_pass_time(u64 duration);

/* report.c */
__printf(1, 2) void bench_report(const char *format, ...);
void bench_report_each(const char *metric, u64 total_ns);

/* items.c */
extern unsigned int bench_timers;
extern struct item **bench_items;
extern struct call *bench_calls;
extern u64 bench_worst_late_ns;

int bench_items_create(void);
void bench_items_destroy(void);
void bench_plan(u64 delay, u64 span);
void bench_expect_expiries(void);
void bench_note_expiry(struct item *item, u64 now);
bool bench_waiting(void);
int bench_check_expiries(void);

/* subjects.c */
const struct subject *bench_subject_open(const char *name);
void bench_subject_close(const struct subject *subject);
u64 bench_sweep(const struct subject *subject,
		void (*call)(struct item *item, u64 time));

/* The workloads, in timed.c, counted.c and device.c. */
int bench_timed(const struct subject *subject);
int bench_counted(const struct subject *subject);
int bench_device(const char *name, struct mm_struct *mm);

#endif /* _KTWHEEL_BENCH_H */
