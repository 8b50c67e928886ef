// SPDX-License-Identifier: GPL-2.0-only
/* A module's timer that is postponed without the wheel's lock, on either kind of wheel. */
#include "probe.h"

#define RACES 500

static void
postponed_timers_fire_once_at_their_last_deadlines(struct kunit *test)
{
	u64 first = ktwheel_now(wheel) + NSEC_PER_SEC;
	struct ktwheel_stats stats;
	int round, i;

	for (round = 0; round < 3; round++)
		for (i = 0; i < ARRAY_SIZE(probes); i++)
			KUNIT_EXPECT_EQ(
				test,
				ktwheel_arm_at(&probes[i].timer,
					       first + round * i *
							       NSEC_PER_MSEC),
				!!round);
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		await(test, &probes[i].runs, 1);
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		KUNIT_EXPECT_EQ(test, probes[i].last.deadline_ns,
				first + 2 * i * NSEC_PER_MSEC);
	ktwheel_get_stats(wheel, &stats);
	KUNIT_EXPECT_EQ(test, stats.arms, 3 * ARRAY_SIZE(probes));
	KUNIT_EXPECT_EQ(test, stats.expiries, ARRAY_SIZE(probes));
}

static void postponed_timer_can_be_brought_forward(struct kunit *test)
{
	u64 deadline = ktwheel_now(wheel) + NSEC_PER_SEC;

	ktwheel_arm_at(&probe->timer, deadline - 1);
	ktwheel_arm_in(&probe->timer, HOUR_NS);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_at(&probe->timer, deadline), 1);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_EQ(test, probe->last.deadline_ns, deadline);
}

static void only_a_pending_timer_is_postponed(struct kunit *test)
{
	ktwheel_arm_in(&probe->timer, 20 * NSEC_PER_MSEC);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_in(&probe->timer, HOUR_NS), 0);
	KUNIT_EXPECT_TRUE(test, ktwheel_cancel(&probe->timer));
	KUNIT_EXPECT_EQ(test, ktwheel_arm_in(&probe->timer, HOUR_NS), 0);
	KUNIT_EXPECT_TRUE(test, ktwheel_shutdown(&probe->timer));
	KUNIT_EXPECT_EQ(test, ktwheel_arm_in(&probe->timer, HOUR_NS),
			-ESHUTDOWN);
}

static void postponing_ends_a_period(struct kunit *test)
{
	u64 first = ktwheel_now(wheel) + 200 * NSEC_PER_MSEC;

	ktwheel_arm_at(&probe->timer, first);
	ktwheel_arm_every(&probe->timer, first, HOUR_NS);
	ktwheel_arm_at(&probe->timer, first + 1);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_FALSE(test, ktwheel_cancel_sync(&probe->timer));
}

static void postponing_applies_a_new_slack(struct kunit *test)
{
	const u64 slack = 1 << 26;
	u64 first = round_up(ktwheel_now(wheel), slack) + 5 * slack + 1;

	ktwheel_arm_at(&probe->timer, first);
	ktwheel_timer_set_slack(&probe->timer, slack);
	ktwheel_arm_at(&probe->timer, first + 1);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_GE(test, probe->last.fired_ns, first + slack - 1);
}

static void deadline_that_has_passed_does_not_wait_for_slack(struct kunit *test)
{
	u64 first = ktwheel_now(wheel) + NSEC_PER_MSEC;

	ktwheel_timer_set_slack(&probe->timer, 100 * HOUR_NS);
	ktwheel_arm_at(&probe->timer, first);
	msleep(20);
	ktwheel_arm_at(&probe->timer, first + 1);
	await(test, &probe->runs, 1);
}

/*
 * A timer that is alone in its slot stays there until it is due. Under instruction counting,
 * its interrupt comes at each step of the arming in turn.
 */
static void postponing_either_prevents_an_expiry_or_says_not(struct kunit *test)
{
	const struct ktwheel_config fine = { .set = KTWHEEL_SET_TICK,
					     .tick_ns = KTWHEEL_TICK_MIN_NS };
	int expiries = 0, i;

	KUNIT_EXPECT_EQ(test, ktwheel_configure(wheel, &fine), 0);
	ktwheel_timer_init(&probe->timer, wheel, KTWHEEL_ARM_EXACT, fired);
	for (i = 0; i < RACES; i++) {
		u64 first = ktwheel_now(wheel) + 100 * NSEC_PER_USEC + i;

		ktwheel_arm_at(&probe->timer, first);
		while (ktime_get_ns() < first - i / 2)
			barrier();
		expiries += !ktwheel_arm_at(&probe->timer, first + HOUR_NS);
		usleep_range(50, 100);
		await(test, &probe->runs, expiries);
		if (!ktwheel_cancel_sync(&probe->timer) ||
		    atomic_read(&probe->runs) != expiries)
			break;
	}
	KUNIT_EXPECT_EQ(test, i, RACES);
}

/* The callback keeps the wheel from running until both of the other timers are overdue. */
static void postpone_to_the_past(struct probe *self)
{
	u64 start = self->started_ns;

	ktwheel_arm_at(&probes[1].timer, start + 500 * NSEC_PER_USEC);
	ktwheel_arm_at(&probes[2].timer, start + 900 * NSEC_PER_USEC);
	while (ktwheel_now(wheel) < start + NSEC_PER_MSEC)
		cpu_relax();
	ktwheel_arm_at(&probes[1].timer, start + 700 * NSEC_PER_USEC);
}

static void
timer_postponed_to_the_past_runs_behind_those_already_due(struct kunit *test)
{
	const struct ktwheel_config fine = { .set = KTWHEEL_SET_TICK,
					     .tick_ns = KTWHEEL_TICK_MIN_NS };

	KUNIT_EXPECT_EQ(test, ktwheel_configure(wheel, &fine), 0);
	probe->action = postpone_to_the_past;
	ktwheel_arm_in(&probe->timer, 0);
	await(test, &probes[1].runs, 1);
	KUNIT_EXPECT_EQ(test, atomic_read(&probes[2].runs), 1);
	KUNIT_EXPECT_LE(test, probes[2].started_ns, probes[1].started_ns);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(postponed_timers_fire_once_at_their_last_deadlines),
	KUNIT_CASE(postponed_timer_can_be_brought_forward),
	KUNIT_CASE(only_a_pending_timer_is_postponed),
	KUNIT_CASE(postponing_ends_a_period),
	KUNIT_CASE(postponing_applies_a_new_slack),
	KUNIT_CASE(deadline_that_has_passed_does_not_wait_for_slack),
	KUNIT_CASE(postponing_either_prevents_an_expiry_or_says_not),
	KUNIT_CASE(timer_postponed_to_the_past_runs_behind_those_already_due),
	{}
};

static struct kunit_suite suite = {
	.name = "ktwheel_postpone",
	.init = probes_init,
	.exit = probes_exit,
	.test_cases = cases,
};
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of postponing ktwheel's timers");
MODULE_LICENSE("GPL");
