// SPDX-License-Identifier: GPL-2.0-only
/* How late in-kernel callbacks are. These tests need instruction counting, on one CPU. */
#include <linux/hrtimer.h>
#include <linux/sched.h>
#include <linux/sort.h>
#include <linux/tracepoint.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "probe.h"

#define SLOW_NS (500 * NSEC_PER_USEC)
#define SAMPLES 200
#define CROWD 20000

static u64 lateness[SAMPLES];
static u64 slow_ended_ns;

/* cpu_relax() would be very slow to emulate. */
static void spin_until(u64 time)
{
	while (ktime_get_ns() < time)
		barrier();
}

/*
 * A test that needs many runs of a softirq must not spin meanwhile. Once ksoftirqd has been
 * woken, Linux 6.1 runs no softirq until that thread has had the CPU.
 */
static void sleep_until(ktime_t time)
{
	do {
		set_current_state(TASK_UNINTERRUPTIBLE);
	} while (schedule_hrtimeout(&time, HRTIMER_MODE_ABS));
}

static void make_exact(struct probe *which)
{
	ktwheel_timer_init(&which->timer, wheel, KTWHEEL_ARM_EXACT, fired);
}

static int compare(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) -
	       (*(const u64 *)a < *(const u64 *)b);
}

/* Sorts and logs the first @count samples, and returns the 90th percentile. */
static u64 summarise(struct kunit *test, const char *subject, int count)
{
	sort(lateness, count, sizeof(*lateness), compare, NULL);
	kunit_info(test, "%s: p50 %llu, p99 %llu, worst %llu ns late\n",
		   subject, lateness[count / 2], lateness[count * 99 / 100 - 1],
		   lateness[count - 1]);
	return lateness[count * 9 / 10 - 1];
}

static void run_slowly(struct probe *self)
{
	slow_ended_ns = self->last.deadline_ns + SLOW_NS;
	spin_until(slow_ended_ns);
}

/* The kernel's other work may delay one sample in ten. */
static void follow_slow_callback(struct kunit *test, s64 after_its_end)
{
	int i;

	make_exact(&probes[0]);
	make_exact(&probes[1]);
	probes[0].action = run_slowly;
	for (i = 0; i < 20; i++) {
		u64 first = ktwheel_now(wheel) + 2 * NSEC_PER_MSEC;
		u64 second = first + SLOW_NS + after_its_end;

		ktwheel_arm_at(&probes[0].timer, first);
		ktwheel_arm_at(&probes[1].timer, second);
		usleep_range(4000, 5000);
		await(test, &probes[1].runs, i + 1);
		lateness[i] = probes[1].started_ns - max(second, slow_ended_ns);
	}
	KUNIT_EXPECT_LE(test, summarise(test, "ktwheel", i),
			20 * NSEC_PER_USEC);
}

static void timer_due_after_a_slow_callback_is_on_time(struct kunit *test)
{
	follow_slow_callback(test, 50 * NSEC_PER_USEC);
}

static void
timer_due_during_a_slow_callback_follows_it_at_once(struct kunit *test)
{
	follow_slow_callback(test, -200 * NSEC_PER_USEC);
}

static void run_briefly(struct probe *self)
{
	spin_until(self->started_ns + 8 * NSEC_PER_USEC);
}

/* A hard interrupt leaves its gap first. */
static void timer_due_during_a_short_run_joins_it(struct kunit *test)
{
	int i;

	make_exact(&probes[0]);
	make_exact(&probes[1]);
	probes[0].action = run_briefly;
	for (i = 0; i < 20; i++) {
		u64 first = ktwheel_now(wheel) + NSEC_PER_MSEC;

		ktwheel_arm_at(&probes[0].timer, first);
		ktwheel_arm_at(&probes[1].timer, first + 9 * NSEC_PER_USEC);
		usleep_range(2000, 3000);
		await(test, &probes[1].runs, i + 1);
		lateness[i] = probes[1].started_ns - probes[0].started_ns;
	}
	KUNIT_EXPECT_LE(test, summarise(test, "ktwheel", i),
			(hardirq ? 25 : 14) * NSEC_PER_USEC);
}

static void
timers_that_fall_due_while_softirqs_are_off_run_together(struct kunit *test)
{
	u64 first = ktwheel_now(wheel) + NSEC_PER_MSEC;

	local_bh_disable();
	/* On newer PREEMPT_RT kernels, the thread for softirqs could still preempt this one. */
	preempt_disable();
	ktwheel_arm_at(&probes[0].timer, first);
	ktwheel_arm_at(&probes[1].timer, first + 200 * NSEC_PER_USEC);
	spin_until(first + 400 * NSEC_PER_USEC);
	preempt_enable();
	local_bh_enable();
	await(test, &probes[1].runs, 1);
	if (hardirq)
		KUNIT_EXPECT_LE(test, probes[1].started_ns,
				first + 300 * NSEC_PER_USEC);
	else
		KUNIT_EXPECT_LE(test,
				probes[1].started_ns - probes[0].started_ns,
				5 * NSEC_PER_USEC);
}

static void run_again_and_again(struct probe *self)
{
	spin_until(self->started_ns + NSEC_PER_MSEC);
	ktwheel_arm_at(&self->timer, 0);
}

static void endless_callbacks_leave_half_of_the_cpu(struct kunit *test)
{
	u64 start = ktime_get_ns(), share;

	probe->action = run_again_and_again;
	ktwheel_arm_at(&probe->timer, 0);
	sleep_until(start + 100 * NSEC_PER_MSEC);
	ktwheel_cancel_sync(&probe->timer);
	share = 100 * atomic_read(&probe->runs) * NSEC_PER_MSEC /
		(ktime_get_ns() - start);
	KUNIT_EXPECT_GE(test, share, 40);
	KUNIT_EXPECT_LE(test, share, 55);
}

static enum hrtimer_restart rival_fired(struct hrtimer *timer)
{
	probe->started_ns = ktime_get_ns();
	atomic_inc_return(&probe->runs);
	return HRTIMER_NORESTART;
}

/* The timer falls due while this thread spins at a real-time priority. */
static void sample_beside_busy_task(struct kunit *test, struct hrtimer *rival)
{
	int i;

	atomic_set(&probe->runs, 0);
	sched_set_fifo(current);
	for (i = 0; i < SAMPLES; i++) {
		u64 deadline = ktime_get_ns() + 50 * NSEC_PER_USEC + 101 * i;

		if (rival)
			hrtimer_start(rival, deadline, HRTIMER_MODE_ABS_HARD);
		else
			ktwheel_arm_at(&probe->timer, deadline);
		spin_until(deadline + 200 * NSEC_PER_USEC);
		await(test, &probe->runs, i + 1);
		lateness[i] = probe->started_ns - deadline;
		usleep_range(100, 200);
	}
	sched_set_normal(current, 0);
}

/* On PREEMPT_RT a softirq has to wait for the task, and a hard interrupt does not. */
static void busy_task_delays_only_softirqs_on_preempt_rt(struct kunit *test)
{
	static struct hrtimer rival;
	u64 late;

	hrtimer_setup(&rival, rival_fired, CLOCK_MONOTONIC,
		      HRTIMER_MODE_ABS_HARD);
	sample_beside_busy_task(test, &rival);
	hrtimer_cancel(&rival);
	summarise(test, "hard hrtimer", SAMPLES);

	make_exact(probe);
	sample_beside_busy_task(test, NULL);
	late = summarise(test, "ktwheel", SAMPLES);
	if (hardirq)
		KUNIT_EXPECT_LE(test, late, 3 * NSEC_PER_USEC);
	else if (IS_ENABLED(CONFIG_PREEMPT_RT))
		KUNIT_EXPECT_GE(test, late, 200 * NSEC_PER_USEC);
	else
		KUNIT_EXPECT_LE(test, late, 20 * NSEC_PER_USEC);
}

static u64 watch_worst_ns;

static enum hrtimer_restart watch_fired(struct hrtimer *timer)
{
	u64 late = ktime_get_ns() - hrtimer_get_expires(timer);

	watch_worst_ns = max(watch_worst_ns, late);
	hrtimer_forward_now(timer, 50 * NSEC_PER_USEC);
	return HRTIMER_RESTART;
}

static void large_cascade_lets_other_interrupts_in(struct kunit *test)
{
	struct ktwheel_timer *crowd = vcalloc(CROWD, sizeof(*crowd));
	u64 deadline = ktwheel_now(wheel) + 100 * NSEC_PER_MSEC;
	static struct hrtimer watch;
	struct ktwheel_stats stats;
	int i;

	KUNIT_EXPECT_TRUE(test, !!crowd);
	if (!crowd)
		return;
	for (i = 0; i < CROWD; i++) {
		ktwheel_timer_init(&crowd[i], wheel, 0, count_run);
		ktwheel_arm_at(&crowd[i], deadline);
	}
	watch_worst_ns = 0;
	hrtimer_setup(&watch, watch_fired, CLOCK_MONOTONIC,
		      HRTIMER_MODE_ABS_HARD);
	hrtimer_start(&watch, deadline - 20 * NSEC_PER_MSEC,
		      HRTIMER_MODE_ABS_HARD);
	sleep_until(deadline - NSEC_PER_MSEC);
	hrtimer_cancel(&watch);
	ktwheel_get_stats(wheel, &stats);
	await(test, &probe->runs, CROWD);
	ktwheel_destroy(wheel);
	wheel = NULL;
	vfree(crowd);

	KUNIT_EXPECT_GE(test, stats.moves, CROWD);
	KUNIT_EXPECT_LE(test, stats.interrupts, stats.passes * 2 / 3);
	KUNIT_EXPECT_LE(test, watch_worst_ns, 50 * NSEC_PER_USEC);
}

struct search {
	const char *name;
	struct tracepoint *found;
};

static void match_tracepoint(struct tracepoint *tracepoint, void *data)
{
	struct search *search = data;

	if (!strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

/* Returns the tracepoint, or NULL after failing the test. */
static struct tracepoint *attach(struct kunit *test, const char *name,
				 void *function, void *data)
{
	struct search search = { .name = name };

	for_each_kernel_tracepoint(match_tracepoint, &search);
	if (search.found &&
	    tracepoint_probe_register(search.found, function, data))
		search.found = NULL;
	KUNIT_EXPECT_TRUE(test, !!search.found);
	return search.found;
}

/* The wheel's hrtimers are in the first page of its memory. */
static bool is_the_wheels(const struct hrtimer *timer)
{
	return (unsigned long)timer - (unsigned long)wheel < PAGE_SIZE;
}

static void count_start_in_softirq(void *starts, struct hrtimer *timer)
{
	if (is_the_wheels(timer) && in_serving_softirq() && !in_hardirq())
		atomic_inc(starts);
}

/* The clock is programmed when an interrupt ends, and again if a softirq then starts an hrtimer. */
static void interrupt_sets_the_hrtimer_except_on_preempt_rt(struct kunit *test)
{
	u64 first = ktwheel_now(wheel) + NSEC_PER_MSEC;
	atomic_t starts = ATOMIC_INIT(0);
	struct tracepoint *start;
	int i;

	start = attach(test, "hrtimer_start", count_start_in_softirq, &starts);
	if (!start)
		return;
	for (i = 1; i < ARRAY_SIZE(probes); i++)
		ktwheel_arm_at(&probes[i].timer,
			       first + i * 300 * NSEC_PER_USEC);
	sleep_until(first + 40 * NSEC_PER_MSEC);
	ktwheel_arm_every(&probe->timer, first + 50 * NSEC_PER_MSEC,
			  NSEC_PER_MSEC);
	sleep_until(first + 150 * NSEC_PER_MSEC);
	ktwheel_cancel_sync(&probe->timer);
	tracepoint_probe_unregister(start, count_start_in_softirq, &starts);
	tracepoint_synchronize_unregister();

	KUNIT_EXPECT_GE(test, atomic_read(&probe->runs), 90);
	if (IS_ENABLED(CONFIG_PREEMPT_RT) && !hardirq)
		KUNIT_EXPECT_GE(test, atomic_read(&starts), 180);
	else
		KUNIT_EXPECT_LE(test, atomic_read(&starts), 10);
}

/*
 * Does what another CPU may do after the wheel's hrtimer has fired and before its function
 * has the lock.
 */
static void start_before_the_run(void *done, struct hrtimer *timer)
{
	if (is_the_wheels(timer) && !atomic_xchg(done, 1)) {
		ktwheel_cancel(&probe->timer);
		ktwheel_arm_at(&probe->timer, 0);
	}
}

static void rearm_for_later(struct probe *self)
{
	ktwheel_arm_in(&self->timer, 500 * NSEC_PER_MSEC);
}

/* If the time of a queued hrtimer were changed, those behind it would wait for it. */
static void start_just_before_a_run_delays_no_other_hrtimer(struct kunit *test)
{
	enum hrtimer_mode mode = hardirq ? HRTIMER_MODE_ABS_HARD :
					   HRTIMER_MODE_ABS;
	struct tracepoint *entry;
	atomic_t done = ATOMIC_INIT(0);
	static struct hrtimer rival;
	u64 deadline;

	entry = attach(test, "hrtimer_expire_entry", start_before_the_run,
		       &done);
	if (!entry)
		return;
	hrtimer_setup(&rival, rival_fired, CLOCK_MONOTONIC, mode);
	probe->action = rearm_for_later;
	deadline = ktwheel_now(wheel) + 2 * NSEC_PER_MSEC;
	hrtimer_start(&rival, deadline, mode);
	ktwheel_arm_at(&probe->timer, deadline - NSEC_PER_MSEC);
	await(test, &probe->runs, 2);
	KUNIT_EXPECT_LE(test, probe->started_ns, deadline + NSEC_PER_MSEC);
	KUNIT_EXPECT_TRUE(test, atomic_read(&done));

	hrtimer_cancel(&rival);
	tracepoint_probe_unregister(entry, start_before_the_run, &done);
	tracepoint_synchronize_unregister();
}

static struct kunit_case cases[] = {
	KUNIT_CASE(timer_due_after_a_slow_callback_is_on_time),
	KUNIT_CASE(timer_due_during_a_slow_callback_follows_it_at_once),
	KUNIT_CASE(timer_due_during_a_short_run_joins_it),
	KUNIT_CASE(timers_that_fall_due_while_softirqs_are_off_run_together),
	KUNIT_CASE(endless_callbacks_leave_half_of_the_cpu),
	KUNIT_CASE(busy_task_delays_only_softirqs_on_preempt_rt),
	KUNIT_CASE(large_cascade_lets_other_interrupts_in),
	KUNIT_CASE(interrupt_sets_the_hrtimer_except_on_preempt_rt),
	KUNIT_CASE(start_just_before_a_run_delays_no_other_hrtimer),
	{}
};

static struct kunit_suite suite = {
	.name = "ktwheel_time",
	.init = probes_init,
	.exit = probes_exit,
	.test_cases = cases,
};
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of the lateness of ktwheel's callbacks");
MODULE_LICENSE("GPL");
