// SPDX-License-Identifier: GPL-2.0-only
/* The in-kernel API, on either kind of wheel. */
#include <linux/poison.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "probe.h"

#define RACES 300

static void one_shot_fires_once(struct kunit *test)
{
	u64 deadline = ktwheel_now(wheel) + NSEC_PER_MSEC;

	KUNIT_EXPECT_EQ(test, ktwheel_arm_in(&probe->timer, HOUR_NS), 0);
	KUNIT_EXPECT_TRUE(test, ktwheel_pending(&probe->timer));
	KUNIT_EXPECT_EQ(test, ktwheel_arm_at(&probe->timer, deadline), 1);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_TRUE(test, probe->last.deadline_ns == deadline &&
					probe->last.count == 1);
	KUNIT_EXPECT_TRUE(test, !probe->pending_inside &&
					!ktwheel_cancel(&probe->timer));
}

static void periodic_timer_keeps_its_phase(struct kunit *test)
{
	const u64 period = NSEC_PER_MSEC;

	KUNIT_EXPECT_EQ(test, ktwheel_arm_every(&probe->timer, 0, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_every(&probe->timer, 7, period), 0);
	await(test, &probe->runs, 5);
	KUNIT_EXPECT_TRUE(test, ktwheel_cancel_sync(&probe->timer));
	KUNIT_EXPECT_TRUE(test, probe->pending_inside &&
					probe->last.deadline_ns % period == 7);
}

static void slack_rounds_the_deadline_up(struct kunit *test)
{
	const u64 slack = 1 << 24;

	ktwheel_timer_set_slack(&probe->timer, slack);
	ktwheel_arm_at(&probe->timer,
		       round_up(ktwheel_now(wheel), slack) + 20 * slack + 1);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_GE(test, probe->last.fired_ns,
			probe->last.deadline_ns + slack - 1);
}

static void arm_and_cancel(void *info)
{
	EXPECT_IN_INTERRUPT(ktwheel_arm_in(&probe->timer, HOUR_NS) == 0);
	EXPECT_IN_INTERRUPT(ktwheel_cancel(&probe->timer));
	EXPECT_IN_INTERRUPT(ktwheel_arm_at(&probe->timer, 0) == 0);
}

static void arming_works_with_interrupts_off(struct kunit *test)
{
	int cpu, runs = 0;

	/* That is a hard interrupt on every CPU but this one. */
	for_each_online_cpu(cpu) {
		smp_call_function_single(cpu, arm_and_cancel, NULL, true);
		await(test, &probe->runs, ++runs);
	}
}

static void free_self(struct ktwheel_timer *timer,
		      const struct ktwheel_expiry *expiry)
{
	ktwheel_cancel(timer);
	memset(timer, POISON_FREE, sizeof(*timer));
	/* On PREEMPT_RT a hard interrupt may not call kfree(). */
	if (!hardirq)
		kfree(timer);
	atomic_inc(&probe->runs);
}

static void callback_may_free_its_timer(struct kunit *test)
{
	static struct ktwheel_timer *timers[500];
	int i;

	for (i = 0; i < ARRAY_SIZE(timers); i++) {
		timers[i] =
			kmalloc(sizeof(**timers), GFP_KERNEL | __GFP_NOFAIL);
		ktwheel_timer_init(timers[i], wheel,
				   i % 3 ? 0 : KTWHEEL_ARM_EXACT, free_self);
		if (i % 2)
			ktwheel_arm_in(timers[i], i * NSEC_PER_USEC);
		else
			ktwheel_arm_every(timers[i], 0, 1);
	}
	await(test, &probe->runs, i);
	while (i--) {
		if (hardirq)
			kfree(timers[i]);
		timers[i] = NULL;
	}
}

/* Debug objects must find nothing to report here. */
static void timers_may_be_on_a_stack_and_outlive_their_wheel(struct kunit *test)
{
	struct probe *kept = kzalloc(sizeof(*kept), GFP_KERNEL | __GFP_NOFAIL);
	struct probe on_stack = {};

	ktwheel_timer_init(&on_stack.timer, wheel, 0, fired);
	ktwheel_arm_at(&on_stack.timer, 0);
	await(test, &on_stack.runs, 1);
	KUNIT_EXPECT_FALSE(test, ktwheel_cancel_sync(&on_stack.timer));

	ktwheel_timer_init(&kept->timer, wheel, 0, fired);
	ktwheel_arm_at(&kept->timer, KTWHEEL_NEVER);
	KUNIT_EXPECT_TRUE(test, ktwheel_pending(&kept->timer));
	ktwheel_destroy(wheel);
	wheel = NULL;
	kfree(kept);
}

/* Lockdep must find nothing to report here. */
static void
one_line_may_initialise_timers_for_both_kinds_of_wheel(struct kunit *test)
{
	int i;

	for (i = 0; i < 2; i++) {
		struct ktwheel *other =
			ktwheel_create_flags(NULL,
					     i ? KTWHEEL_CREATE_HARDIRQ : 0);

		KUNIT_EXPECT_FALSE(test, IS_ERR(other));
		if (IS_ERR(other))
			return;
		ktwheel_timer_init(&probe->timer, other, 0, count_run);
		ktwheel_arm_at(&probe->timer, 0);
		await(test, &probe->runs, i + 1);
		ktwheel_destroy(other);
	}
}

static struct probe *cancelled, *moved;

/* The order within a tick is not specified, so whichever of the first four runs first does this. */
static void cancel_one_and_move_another(struct probe *self)
{
	if (cancelled)
		return;
	cancelled = &probes[(self - probes + 1) % 4];
	moved = &probes[(self - probes + 2) % 4];
	EXPECT_IN_INTERRUPT(ktwheel_cancel(&cancelled->timer));
	EXPECT_IN_INTERRUPT(ktwheel_arm_in(&moved->timer, HOUR_NS) == 1);
}

static void callback_may_change_timers_that_are_due_with_it(struct kunit *test)
{
	u64 deadline;
	int runs = 0, i;

	cancelled = NULL;
	local_irq_disable();
	deadline = round_up(ktwheel_now(wheel) + 5 * NSEC_PER_MSEC, 1 << 20);
	for (i = 0; i < 4; i++) {
		probes[i].action = cancel_one_and_move_another;
		ktwheel_arm_at(&probes[i].timer, deadline);
	}
	ktwheel_arm_every(&probes[4].timer, deadline, HOUR_NS);
	ktwheel_arm_at(&probes[5].timer, deadline + (1 << 20));
	local_irq_enable();
	await(test, &probes[5].runs, 1);
	for (i = 0; i < 5; i++)
		runs += atomic_read(&probes[i].runs);
	KUNIT_EXPECT_EQ(test, runs, 3);
	if (runs != 3)
		return;
	KUNIT_EXPECT_TRUE(test, !atomic_read(&cancelled->runs) &&
					!atomic_read(&moved->runs));
	KUNIT_EXPECT_TRUE(test, ktwheel_pending(&moved->timer) &&
					ktwheel_pending(&probes[4].timer));
}

static void dawdle(struct probe *self)
{
	udelay(50);
}

static void dawdle_and_rearm(struct probe *self)
{
	udelay(200);
	ktwheel_arm_at(&self->timer, 0);
}

/* Gets the hrtimer going on another CPU, if there is one. */
static void arm_soon(void *delay)
{
	ktwheel_arm_in(&probe->timer, (unsigned long)delay);
}

static void arm_elsewhere(unsigned long delay)
{
	int cpu = cpumask_any_but(cpu_online_mask, raw_smp_processor_id());

	if (smp_call_function_single(cpu, arm_soon, (void *)delay, true))
		arm_soon((void *)delay);
}

static void cancel_either_prevents_a_callback_or_says_not(struct kunit *test)
{
	int i, cancelled = 0;

	probe->action = dawdle;
	for (i = 0; i < RACES; i++) {
		arm_elsewhere(i % 2 ? i * NSEC_PER_USEC : HOUR_NS);
		udelay(100);
		cancelled += ktwheel_cancel(&probe->timer);
	}
	KUNIT_EXPECT_FALSE(test, ktwheel_cancel_sync(&probe->timer));
	KUNIT_EXPECT_EQ(test, cancelled + atomic_read(&probe->runs), RACES);
}

static void stop_while_running(struct kunit *test,
			       bool (*stop)(struct ktwheel_timer *timer))
{
	int i;

	probe->action = dawdle_and_rearm;
	for (i = 0; i < RACES / 5; i++) {
		int runs = atomic_read(&probe->runs);

		ktwheel_timer_init(&probe->timer, wheel, 0, fired);
		arm_elsewhere(0);
		while (!atomic_read(&probe->inside) &&
		       atomic_read(&probe->runs) == runs)
			cond_resched();
		stop(&probe->timer);
		KUNIT_EXPECT_FALSE(test, atomic_read(&probe->inside));
		KUNIT_EXPECT_FALSE(test, ktwheel_pending(&probe->timer));
	}
}

static void waiting_cancel_outlasts_a_callback_that_rearms(struct kunit *test)
{
	stop_while_running(test, ktwheel_cancel_sync);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_in(&probe->timer, HOUR_NS), 0);
}

static void shutdown_forbids_rearming(struct kunit *test)
{
	stop_while_running(test, ktwheel_shutdown);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_at(&probe->timer, 0), -ESHUTDOWN);
	KUNIT_EXPECT_FALSE(test, ktwheel_pending(&probe->timer));
}

static void destroy_waits_for_callbacks(struct kunit *test)
{
	int runs;

	probe->action = dawdle_and_rearm;
	arm_elsewhere(0);
	await(test, &probe->runs, 3);
	ktwheel_destroy(wheel);
	KUNIT_EXPECT_FALSE(test, atomic_read(&probe->inside));
	runs = atomic_read(&probe->runs);
	msleep(20);
	KUNIT_EXPECT_EQ(test, atomic_read(&probe->runs), runs);
	wheel = NULL;
}

static void timer_that_was_never_initialised_is_idle(struct kunit *test)
{
	struct ktwheel_timer zeroed = {};

	KUNIT_EXPECT_FALSE(test, ktwheel_cancel(&zeroed));
	KUNIT_EXPECT_FALSE(test, ktwheel_cancel_sync(&zeroed));
	KUNIT_EXPECT_FALSE(test, ktwheel_shutdown(&zeroed));
	KUNIT_EXPECT_EQ(test, ktwheel_arm_at(&zeroed, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_in(&zeroed, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_every(&zeroed, 0, 1), -EINVAL);
	KUNIT_EXPECT_FALSE(test, ktwheel_pending(&zeroed));
	/* The same path of a driver also destroys a wheel that it failed to create. */
	ktwheel_destroy(ktwheel_create_flags(NULL, 1U << 31));
}

static void callbacks_run_under_the_budget(struct kunit *test)
{
	struct ktwheel_config config = { KTWHEEL_SET_BUDGET, .budget = 16 };
	u64 deadline = ktwheel_now(wheel) + 50 * NSEC_PER_MSEC;
	struct ktwheel_stats stats;
	int i;

	KUNIT_EXPECT_FALSE(test, ktwheel_configure(wheel, &config));
	local_irq_disable();
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		ktwheel_arm_at(&probes[i].timer, i % 2 ? deadline : 0);
	local_irq_enable();
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		await(test, &probes[i].runs, 1);
	ktwheel_get_stats(wheel, &stats);
	KUNIT_EXPECT_TRUE(test,
			  stats.expiries == ARRAY_SIZE(probes) && !stats.live);
	KUNIT_EXPECT_GE(test, stats.interrupts, ARRAY_SIZE(probes) / 16 + 1);
}

static void configuration_is_checked(struct kunit *test)
{
	struct ktwheel_config config = { KTWHEEL_SET_CLOCK,
					 CLOCK_MONOTONIC_RAW };
	struct ktwheel_config capacity = { KTWHEEL_SET_CAPACITY,
					   .capacity = 1 };

	KUNIT_EXPECT_TRUE(test, ktwheel_create(&config) == ERR_PTR(-EINVAL));
	KUNIT_EXPECT_TRUE(test, ktwheel_create_flags(NULL, 1U << 31) ==
					ERR_PTR(-EINVAL));
	KUNIT_EXPECT_EQ(test, ktwheel_configure(wheel, &capacity), -EINVAL);
	config.clock_id = CLOCK_BOOTTIME;
	KUNIT_EXPECT_FALSE(test, ktwheel_configure(wheel, &config));
	ktwheel_arm_in(&probes[1].timer, HOUR_NS);
	KUNIT_EXPECT_EQ(test, ktwheel_configure(wheel, &config), -EBUSY);
	ktwheel_arm_in(&probe->timer, NSEC_PER_MSEC);
	await(test, &probe->runs, 1);
}

static void wheel_on_tai_follows_steps(struct kunit *test)
{
	struct ktwheel_config config = { KTWHEEL_SET_CLOCK, CLOCK_TAI };

	KUNIT_EXPECT_FALSE(test, ktwheel_configure(wheel, &config));
	KUNIT_EXPECT_TRUE(test, ktime_get_clocktai_ns() - ktwheel_now(wheel) +
						10 * NSEC_PER_SEC <
					20 * NSEC_PER_SEC);
	ktwheel_arm_in(&probes[1].timer, HOUR_NS / 2);
	step_wall_clock(test, -3600);
	ktwheel_arm_in(&probes[2].timer, HOUR_NS / 2);
	ktwheel_arm_in(&probe->timer, NSEC_PER_MSEC);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_TRUE(test, ktwheel_pending(&probes[2].timer));
	step_wall_clock(test, 3600);
	await(test, &probes[2].runs, 1);
	KUNIT_EXPECT_TRUE(test, ktwheel_pending(&probes[1].timer));
}

static struct kunit *stepping_test;

static void step_back(struct work_struct *work)
{
	step_wall_clock(stepping_test, -3600);
}

static DECLARE_WORK(step_work, step_back);

/* Has another CPU set the clock back, waits up to a second for that, and arms again. */
static void rearm_after_a_step(struct probe *self)
{
	self->action = NULL;
	schedule_work_on(cpumask_any_but(cpu_online_mask, smp_processor_id()),
			 &step_work);
	while (ktwheel_now(wheel) - self->started_ns < NSEC_PER_SEC)
		cpu_relax();
	ktwheel_arm_in(&self->timer, 200 * NSEC_PER_MSEC);
}

static void step_back_during_a_run_does_not_repeat_it(struct kunit *test)
{
	struct ktwheel_config config = { KTWHEEL_SET_CLOCK, CLOCK_REALTIME };
	struct ktwheel_stats stats;

	KUNIT_EXPECT_GE(test, num_online_cpus(), 2);
	if (num_online_cpus() < 2)
		return;
	KUNIT_EXPECT_FALSE(test, ktwheel_configure(wheel, &config));
	stepping_test = test;
	probe->action = rearm_after_a_step;
	ktwheel_arm_at(&probe->timer, 0);
	await(test, &probe->runs, 2);
	flush_work(&step_work);
	ktwheel_get_stats(wheel, &stats);
	KUNIT_EXPECT_LE(test, stats.interrupts, 10);
	step_wall_clock(test, 3600);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(one_shot_fires_once),
	KUNIT_CASE(periodic_timer_keeps_its_phase),
	KUNIT_CASE(slack_rounds_the_deadline_up),
	KUNIT_CASE(arming_works_with_interrupts_off),
	KUNIT_CASE(callback_may_free_its_timer),
	KUNIT_CASE(timers_may_be_on_a_stack_and_outlive_their_wheel),
	KUNIT_CASE(one_line_may_initialise_timers_for_both_kinds_of_wheel),
	KUNIT_CASE(callback_may_change_timers_that_are_due_with_it),
	KUNIT_CASE(cancel_either_prevents_a_callback_or_says_not),
	KUNIT_CASE(waiting_cancel_outlasts_a_callback_that_rearms),
	KUNIT_CASE(shutdown_forbids_rearming),
	KUNIT_CASE(destroy_waits_for_callbacks),
	KUNIT_CASE(timer_that_was_never_initialised_is_idle),
	KUNIT_CASE(callbacks_run_under_the_budget),
	KUNIT_CASE(configuration_is_checked),
	KUNIT_CASE(wheel_on_tai_follows_steps),
	KUNIT_CASE(step_back_during_a_run_does_not_repeat_it),
	{}
};

static struct kunit_suite suite = {
	.name = "ktwheel",
	.init = probes_init,
	.exit = probes_exit,
	.test_cases = cases,
};
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of the ktwheel API");
MODULE_LICENSE("GPL");
