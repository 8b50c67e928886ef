// SPDX-License-Identifier: GPL-2.0-only
/* The calls that drivers need in place of timer_list's and hrtimer's. These need two CPUs. */
#include <linux/cpu.h>
#include <linux/workqueue.h>

#include "probe.h"

static atomic_t on_cpu[2], may_return;

static void reduce_only_brings_forward(struct kunit *test)
{
	u64 later = ktwheel_now(wheel) + 2 * HOUR_NS, sooner = later - HOUR_NS;
	struct ktwheel_timer *timer = &probe->timer;

	KUNIT_EXPECT_EQ(test, ktwheel_deadline(timer), KTWHEEL_NEVER);
	KUNIT_EXPECT_EQ(test, ktwheel_reduce(timer, sooner), 0);
	KUNIT_EXPECT_EQ(test, ktwheel_reduce(timer, later), 1);
	KUNIT_EXPECT_EQ(test, ktwheel_deadline(timer), sooner);
	/* This one may take no lock, and leave the timer in its slot. */
	KUNIT_EXPECT_EQ(test, ktwheel_arm_in(timer, 3 * HOUR_NS), 1);
	KUNIT_EXPECT_GE(test, ktwheel_deadline(timer), later + HOUR_NS);
	KUNIT_EXPECT_EQ(test, ktwheel_reduce(timer, later), 1);
	KUNIT_EXPECT_EQ(test, ktwheel_deadline(timer), later);
	KUNIT_EXPECT_EQ(test, ktwheel_reduce(timer, 0), 1);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_EQ(test, ktwheel_deadline(timer), KTWHEEL_NEVER);
	ktwheel_shutdown(timer);
	KUNIT_EXPECT_EQ(test, ktwheel_reduce(timer, later), -ESHUTDOWN);
}

static void arm_if_pending_leaves_an_idle_timer(struct kunit *test)
{
	u64 later = ktwheel_now(wheel) + HOUR_NS;
	struct ktwheel_timer *timer = &probe->timer, zero = {};

	KUNIT_EXPECT_EQ(test, ktwheel_arm_if_pending(timer, later), 0);
	KUNIT_EXPECT_FALSE(test, ktwheel_pending(timer));
	ktwheel_arm_at(timer, later);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_if_pending(timer, later + 1), 1);
	KUNIT_EXPECT_EQ(test, ktwheel_deadline(timer), later + 1);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_if_pending(timer, 0), 1);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_if_pending(timer, later), 0);
	KUNIT_EXPECT_FALSE(test, ktwheel_pending(timer));

	KUNIT_EXPECT_EQ(test, ktwheel_arm_if_pending(&zero, later), 0);
	KUNIT_EXPECT_EQ(test, ktwheel_deadline(&zero), KTWHEEL_NEVER);
	KUNIT_EXPECT_EQ(test, ktwheel_try_cancel(&zero), 0);
}

/* Replaces the fixture's wheel with one on the second CPU. */
static void pin(void (*action)(struct probe *probe))
{
	ktwheel_destroy(wheel);
	wheel = ktwheel_create_on(NULL, hardirq ? KTWHEEL_CREATE_HARDIRQ : 0,
				  1);
	ktwheel_timer_init(&probe->timer, wheel, 0, fired);
	probe->action = action;
	atomic_set(&on_cpu[0], 0);
	atomic_set(&on_cpu[1], 0);
}

static void hold(struct probe *self)
{
	while (!atomic_read(&may_return))
		cpu_relax();
}

/* It does not sleep while the other CPU is held, whose timers may be the only ones to wake it. */
static long try_during_the_callback(void *unused)
{
	int result;

	ktwheel_arm_every(&probe->timer, 0, HOUR_NS);
	while (!atomic_read(&probe->inside))
		cpu_relax();
	result = ktwheel_try_cancel(&probe->timer);
	atomic_set(&may_return, 1);
	return result;
}

static void try_cancel_leaves_a_running_timer(struct kunit *test)
{
	int result;

	pin(hold);
	atomic_set(&may_return, 0);
	KUNIT_EXPECT_EQ(test, work_on_cpu(0, try_during_the_callback, NULL),
			-EBUSY);
	while ((result = ktwheel_try_cancel(&probe->timer)) == -EBUSY)
		cond_resched();
	KUNIT_EXPECT_EQ(test, result, 1);
	KUNIT_EXPECT_EQ(test, ktwheel_try_cancel(&probe->timer), 0);
}

static void note_cpu(struct probe *self)
{
	atomic_inc(&on_cpu[!!smp_processor_id()]);
}

static long arm_soon(void *delay)
{
	return ktwheel_arm_in(&probe->timer, (uintptr_t)delay);
}

static void pinned_wheel_runs_on_its_cpu(struct kunit *test)
{
	uintptr_t i;

	pin(note_cpu);
	for (i = 0; i < 100; i++) {
		work_on_cpu(i % 3 == 0, arm_soon, (void *)(i * 5000));
		await(test, &probe->runs, i + 1);
	}
	KUNIT_EXPECT_EQ(test, atomic_read(&on_cpu[1]), 100);
	KUNIT_EXPECT_EQ(test, PTR_ERR(ktwheel_create_on(NULL, 0, nr_cpu_ids)),
			-EINVAL);
}

static long arm_and_destroy(void *unused)
{
	arm_soon(NULL);
	ktwheel_destroy(wheel);
	wheel = NULL;
	return 0;
}

/* The request to the other CPU may still be on its way. */
static void pinned_wheel_may_be_destroyed_at_once(struct kunit *test)
{
	int i;

	for (i = 0; i < 100; i++) {
		pin(note_cpu);
		work_on_cpu(0, arm_and_destroy, NULL);
		KUNIT_EXPECT_EQ(test, atomic_read(&on_cpu[0]), 0);
	}
}

static void pinned_wheel_outlives_its_cpu(struct kunit *test)
{
	int before;

	pin(note_cpu);
	ktwheel_arm_every(&probe->timer, 0, 5 * NSEC_PER_MSEC);
	KUNIT_EXPECT_EQ(test, remove_cpu(1), 0);
	await(test, &on_cpu[0], 3);
	KUNIT_EXPECT_EQ(test, add_cpu(1), 0);
	before = atomic_read(&on_cpu[0]);
	await(test, &on_cpu[1], atomic_read(&on_cpu[1]) + 3);
	/* One run may have begun before the CPU came back. */
	KUNIT_EXPECT_LE(test, atomic_read(&on_cpu[0]), before + 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(reduce_only_brings_forward),
	KUNIT_CASE(arm_if_pending_leaves_an_idle_timer),
	KUNIT_CASE(try_cancel_leaves_a_running_timer),
	KUNIT_CASE(pinned_wheel_runs_on_its_cpu),
	KUNIT_CASE(pinned_wheel_may_be_destroyed_at_once),
	KUNIT_CASE(pinned_wheel_outlives_its_cpu),
	{}
};

static struct kunit_suite suite = {
	.name = "ktwheel_port",
	.init = probes_init,
	.exit = probes_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of ktwheel's calls for ported drivers");
MODULE_LICENSE("GPL");
