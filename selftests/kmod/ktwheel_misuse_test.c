// SPDX-License-Identifier: GPL-2.0-only
/*
 * Misuse of the in-kernel API, for a kernel with debug objects and lockdep. These
 * tests check what becomes of the timers, and api_misuse_test.sh checks the reports.
 */
#include <linux/irq_work.h>
#include <linux/slab.h>

#include "probe.h"

static DEFINE_RAW_SPINLOCK(callback_lock);

static void neighbour_of_a_reinitialised_timer_fires(struct kunit *test)
{
	u64 deadline = ktwheel_now(wheel) + HOUR_NS;
	struct ktwheel_stats stats;

	ktwheel_arm_at(&probes[0].timer, deadline);
	ktwheel_arm_at(&probes[1].timer, deadline);
	ktwheel_timer_init(&probes[0].timer, wheel, 0, fired);
	ktwheel_get_stats(wheel, &stats);
	KUNIT_EXPECT_EQ(test, stats.live, 1);
	step_wall_clock(test, 3600);
	await(test, &probes[1].runs, 1);
	KUNIT_EXPECT_EQ(test, atomic_read(&probes[0].runs), 0);
}

static void neighbour_of_a_freed_timer_fires(struct kunit *test)
{
	struct probe *freed =
		kzalloc(sizeof(*freed), GFP_KERNEL | __GFP_NOFAIL);
	u64 deadline = ktwheel_now(wheel) + HOUR_NS;

	ktwheel_timer_init(&freed->timer, wheel, 0, fired);
	ktwheel_arm_at(&freed->timer, deadline);
	ktwheel_arm_at(&probe->timer, deadline);
	kfree(freed);
	step_wall_clock(test, 3600);
	await(test, &probe->runs, 1);
}

static void timer_without_a_wheel_or_a_callback_is_refused(struct kunit *test)
{
	ktwheel_timer_init(&probe->timer, wheel, 0, NULL);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_at(&probe->timer, 0), -EINVAL);
	ktwheel_timer_init(&probe->timer, ERR_PTR(-ENOMEM), 0, fired);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_at(&probe->timer, 0), -EINVAL);
}

static void destroy_the_wheel(struct probe *self)
{
	ktwheel_arm_at(&self->timer, 0);
	ktwheel_destroy(wheel);
}

static void callback_that_destroys_its_wheel_only_stops_it(struct kunit *test)
{
	probe->action = destroy_the_wheel;
	ktwheel_arm_at(&probe->timer, 0);
	await(test, &probe->runs, 1);
	msleep(50);
	KUNIT_EXPECT_EQ(test, atomic_read(&probe->runs), 1);
}

static void cancel_the_probe(struct irq_work *work)
{
	ktwheel_cancel_sync(&probe->timer);
	atomic_inc(&probes[1].runs);
}

static void be_interrupted(struct probe *self)
{
	static struct irq_work work = IRQ_WORK_INIT_HARD(cancel_the_probe);

	irq_work_queue(&work);
	while (!atomic_read(&probes[1].runs))
		cpu_relax();
	ktwheel_arm_in(&self->timer, HOUR_NS);
}

static void hard_interrupt_does_not_wait_for_a_softirq(struct kunit *test)
{
	probe->action = be_interrupted;
	ktwheel_arm_at(&probe->timer, 0);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_FALSE(test, ktwheel_pending(&probe->timer));
}

static void take_the_lock(struct probe *self)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&callback_lock, flags);
	raw_spin_unlock_irqrestore(&callback_lock, flags);
}

/* Lockdep turns itself off with its first report, so this must come last. */
static void
waiting_cancel_under_the_callbacks_lock_is_reported(struct kunit *test)
{
	probe->action = take_the_lock;
	ktwheel_arm_at(&probe->timer, 0);
	await(test, &probe->runs, 1);
	ktwheel_cancel_sync(&probe->timer);
	KUNIT_EXPECT_TRUE(test, debug_locks);

	raw_spin_lock_irq(&callback_lock);
	ktwheel_cancel_sync(&probe->timer);
	raw_spin_unlock_irq(&callback_lock);
	KUNIT_EXPECT_FALSE(test, debug_locks);
}

/* On this clock a test can bring a distant slot round, however slow the machine is. */
static int probes_init_on_wall_clock(struct kunit *test)
{
	struct ktwheel_config config = { KTWHEEL_SET_CLOCK, CLOCK_REALTIME };

	return probes_init(test) ?: ktwheel_configure(wheel, &config);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(neighbour_of_a_reinitialised_timer_fires),
	KUNIT_CASE(neighbour_of_a_freed_timer_fires),
	KUNIT_CASE(timer_without_a_wheel_or_a_callback_is_refused),
	KUNIT_CASE(callback_that_destroys_its_wheel_only_stops_it),
	KUNIT_CASE(hard_interrupt_does_not_wait_for_a_softirq),
	KUNIT_CASE(waiting_cancel_under_the_callbacks_lock_is_reported),
	{}
};

static struct kunit_suite suite = {
	.name = "ktwheel_misuse",
	.init = probes_init_on_wall_clock,
	.exit = probes_exit,
	.test_cases = cases,
};
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of how ktwheel reports misuse");
MODULE_LICENSE("GPL");
