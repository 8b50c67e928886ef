// SPDX-License-Identifier: GPL-2.0-only
/*
 * Real-time threads wait for a callback that a busy task of lower priority has
 * preempted, at the start of a long run. They wait on the last CPU, and all else
 * happens on the first. These tests need instruction counting.
 */
#include <linux/kthread.h>
#include <linux/sched.h>
#include <linux/sched/task.h>
#include <uapi/linux/sched/types.h>

#include "probe.h"

/* The awaited callback has this much left to do, and each of the others takes longer. */
#define CALLBACK_NS (200 * NSEC_PER_USEC)
#define FOLLOWER_NS (40 * NSEC_PER_MSEC)
#define FOLLOWERS 2
#define BUSY_NS (200 * NSEC_PER_MSEC)
#define MAX_WAITERS 3

/**
 * struct waiter - a thread that stops the first probe or the wheel
 * @stop: how it does that
 * @task: the thread
 * @go: makes it begin
 * @waited_ns: how long it took
 * @inside: whether the callback was still running then
 */
struct waiter {
	void (*stop)(void);
	struct task_struct *task;
	struct completion go;
	u64 waited_ns;
	bool inside;
};

static struct waiter waiters[MAX_WAITERS];
static int waiter_count;
static atomic_t returned;
static struct completion preempt;

/* cpu_relax() would be very slow to emulate. */
static void spin_for(u64 ns)
{
	u64 end = ktime_get_ns() + ns;

	while (ktime_get_ns() < end)
		barrier();
}

static int wait_for_callback(void *data)
{
	struct waiter *waiter = data;
	u64 start;

	wait_for_completion(&waiter->go);
	start = ktime_get_ns();
	waiter->stop();
	waiter->waited_ns = ktime_get_ns() - start;
	waiter->inside = atomic_read(&probe->inside);
	atomic_inc(&returned);
	return 0;
}

static int keep_busy(void *unused)
{
	u64 end;
	int i;

	wait_for_completion(&preempt);
	for (i = 0; i < waiter_count; i++)
		complete(&waiters[i].go);
	end = ktime_get_ns() + BUSY_NS;
	while (atomic_read(&returned) < waiter_count && ktime_get_ns() < end)
		barrier();
	return 0;
}

/* Without PREEMPT_RT the busy task runs only after the softirq, and nobody waits. */
static void be_preempted(struct probe *self)
{
	complete(&preempt);
	spin_for(CALLBACK_NS);
}

static void run_slowly(struct probe *self)
{
	spin_for(FOLLOWER_NS);
}

static struct task_struct *start_fifo(int (*function)(void *), void *data,
				      int cpu, int priority)
{
	struct sched_attr attr = { .sched_policy = SCHED_FIFO,
				   .sched_priority = priority };
	struct task_struct *task = kthread_create(function, data, "ktwheel");

	if (WARN_ON(IS_ERR(task)))
		return NULL;
	get_task_struct(task);
	kthread_bind(task, cpu);
	WARN_ON(sched_setattr_nocheck(task, &attr));
	wake_up_process(task);
	return task;
}

static void join(struct task_struct *task)
{
	kthread_stop(task);
	put_task_struct(task);
}

static void arm_all(void *unused)
{
	u64 deadline = round_up(ktwheel_now(wheel) + NSEC_PER_MSEC, 1 << 20);
	int i;

	for (i = 0; i <= FOLLOWERS; i++) {
		probes[i].action = i ? run_slowly : be_preempted;
		ktwheel_arm_at(&probes[i].timer, deadline);
	}
}

/* Each of @stops, up to a NULL, is called by a thread of a higher priority than the last. */
static void check_waits(struct kunit *test, void (*const stops[])(void))
{
	/* Emulated CPUs take turns, and a turn can last for a tick of the scheduler. */
	u64 most = num_online_cpus() > 1 ? FOLLOWER_NS / 2 : 2 * CALLBACK_NS;
	struct task_struct *busy;
	int i;

	atomic_set(&returned, 0);
	init_completion(&preempt);
	for (i = 0; stops[i]; i++) {
		waiters[i].stop = stops[i];
		init_completion(&waiters[i].go);
		waiters[i].task = start_fifo(wait_for_callback, &waiters[i],
					     cpumask_last(cpu_online_mask),
					     80 + i);
	}
	waiter_count = i;
	busy = start_fifo(keep_busy, NULL, 0, 50);
	smp_call_function_single(0, arm_all, NULL, true);
	await(test, &returned, waiter_count);
	join(busy);
	for (i = 0; i < waiter_count; i++) {
		join(waiters[i].task);
		kunit_info(test, "%llu ns of waiting\n", waiters[i].waited_ns);
		KUNIT_EXPECT_FALSE(test, waiters[i].inside);
		KUNIT_EXPECT_LE(test, waiters[i].waited_ns, most);
	}
}

#define CHECK_WAITS(test, ...) \
	check_waits(test, (void (*const[])(void)){ __VA_ARGS__, NULL })

static void cancel_sync(void)
{
	ktwheel_cancel_sync(&probe->timer);
}

static void shut_down(void)
{
	ktwheel_shutdown(&probe->timer);
}

static void destroy(void)
{
	ktwheel_destroy(wheel);
	wheel = NULL;
}

static void cancel_sync_waits_only_for_the_callback(struct kunit *test)
{
	CHECK_WAITS(test, cancel_sync);
	await(test, &probes[FOLLOWERS].runs, 1);
	/* With two CPUs, the wheel may have another callback lock by now. */
	CHECK_WAITS(test, cancel_sync);
}

static void shutdown_waits_only_for_the_callback(struct kunit *test)
{
	CHECK_WAITS(test, shut_down);
}

static void several_threads_wait_only_for_the_callback(struct kunit *test)
{
	CHECK_WAITS(test, cancel_sync, shut_down, cancel_sync);
}

static void destroy_waits_only_for_the_callback(struct kunit *test)
{
	CHECK_WAITS(test, destroy);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(cancel_sync_waits_only_for_the_callback),
	KUNIT_CASE(shutdown_waits_only_for_the_callback),
	KUNIT_CASE(several_threads_wait_only_for_the_callback),
	KUNIT_CASE(destroy_waits_only_for_the_callback),
	{}
};

static struct kunit_suite suite = {
	.name = "ktwheel_priority",
	.init = probes_init,
	.exit = probes_exit,
	.test_cases = cases,
};
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of how long a thread waits for a ktwheel callback");
MODULE_LICENSE("GPL");
