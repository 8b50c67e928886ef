// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the library spares a program: system calls, wake-ups and work in the
 * wheel. This needs "selftests/vm/run --icount".
 */
#include "lib.h"

#define TICK 65536
#define MANY 200

static struct probe many[MANY];

static void spin_until(uint64_t time)
{
	while (now_ns() < time)
		;
}

/* The start of a tick that is a little way ahead. */
static uint64_t coming_tick(void)
{
	return (now_ns() / TICK + 20) * TICK;
}

TEST_F(lib, swing_between_near_and_far_never_reaches_the_wheel)
{
	uint64_t near = now_ns() + 50 * MS;
	struct ktw_stats before;
	int i;

	ASSERT_GE(ktw_fd(self->wheel), 0);
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, near));
	before = wheel_stats(self->wheel);
	for (i = 1; i <= 100; i++) {
		ASSERT_EQ(0, ktw_arm_at(&self->a.timer, near + HOUR));
		ASSERT_EQ(0,
			  ktw_arm_at(&self->a.timer, near + (101 - i) * TICK));
	}
	ASSERT_EQ(0, ktw_flush(self->wheel));
	EXPECT_EQ(before.arms, wheel_stats(self->wheel).arms);
	EXPECT_EQ(before.syscalls, wheel_stats(self->wheel).syscalls);
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_LE(self->a.ran_at - (near + TICK), TICK + 50 * US);
}

static void count_event(struct ktw_retry *retry, enum ktw_retry_event event,
			const struct ktw_expiry *expiry, void *deadline)
{
	*(uint64_t *)deadline = expiry->deadline_ns;
	ktw_retry_ack(retry);
}

TEST_F(lib, restart_of_a_retry_with_jitter_seldom_reaches_the_wheel)
{
	static const struct ktw_retry_policy policy = { 20 * MS,
							.jitter = 0.1 };
	static uint64_t deadlines[MANY];
	static struct ktw_retry retries[MANY];
	uint64_t arms = 0, start = 0;
	int round, i, late_half = 0, ran;

	for (i = 0; i < MANY; i++)
		ASSERT_EQ(0, ktw_retry_init(&retries[i], self->wheel, &policy,
					    count_event, &deadlines[i]));
	for (round = 0; round < 200; round++) {
		ASSERT_EQ(0, ktw_wait(self->wheel, now_ns() + 300 * US));
		start = now_ns();
		for (i = 0; i < MANY; i++)
			ASSERT_EQ(0, ktw_retry_start(&retries[i]));
		ASSERT_EQ(0, ktw_flush(self->wheel));
		arms = round > 1 ? arms : wheel_stats(self->wheel).arms;
	}
	/* Only one that draws a time before its filed one does, soon after a cascade. */
	EXPECT_LT(wheel_stats(self->wheel).arms - arms, 200 * MANY / 10);

	/* The jitter is applied all the same. */
	for (ran = 0; ran < MANY; ran += i) {
		i = ktw_wait(self->wheel, KTW_NEVER);
		ASSERT_GT(i, 0);
	}
	for (i = 0; i < MANY; i++) {
		ASSERT_GE(deadlines[i], start + 18 * MS);
		ASSERT_LE(deadlines[i], start + 22 * MS + 200 * US);
		late_half += deadlines[i] > start + 20 * MS;
	}
	EXPECT_GT(late_half, MANY / 3);
	EXPECT_LT(late_half, 2 * MANY / 3);
	EXPECT_EQ(MANY, wheel_stats(self->wheel).expiries);
}

static void again_in_a_millisecond(struct probe *probe)
{
	ktw_arm_at(&probe->timer, probe->last.deadline_ns + MS);
}

TEST_F(lib, busy_wheel_makes_one_call_for_each_wake_up)
{
	uint64_t first, calls;
	struct ktw *wheel;
	int fd, wakeups, i;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_NO_DRIVER_THREAD));
	fd = ktw_fd(wheel);
	first = coming_tick();
	for (i = 0; i < 20; i++) {
		ASSERT_EQ(0, probe_init(&many[i], wheel, 0));
		many[i].action = again_in_a_millisecond;
		ASSERT_EQ(0, ktw_arm_at(&many[i].timer, first + i * 50 * US));
	}
	calls = wheel_stats(wheel).syscalls;
	for (wakeups = 0; many[19].runs < 50; wakeups++) {
		ASSERT_TRUE(readable(fd, -1));
		ASSERT_GT(ktw_dispatch(wheel, 0), 0);
	}
	EXPECT_EQ(wakeups, wheel_stats(wheel).syscalls - calls);
	ktw_close(wheel);
}

TEST_F(lib, dispatch_between_deadline_and_tick_saves_the_wake_up)
{
	int fd = ktw_fd(self->wheel), known;

	/* First it is armed just beforehand, and then it waits behind another. */
	for (known = 0; known < 2; known++) {
		uint64_t tick = coming_tick();

		if (known)
			ASSERT_EQ(0,
				  ktw_arm_at(&self->b.timer, tick - 3 * TICK));
		ASSERT_EQ(0, ktw_arm_at(&self->a.timer, tick + 10 * US));
		spin_until(tick - TICK);
		ASSERT_EQ(known, ktw_dispatch(self->wheel, 0));
		ASSERT_EQ(0, ktw_dispatch(self->wheel, 0));
		spin_until(tick + 10 * US);
		ASSERT_EQ(1, ktw_dispatch(self->wheel, 0));
		EXPECT_LT(self->a.ran_at, tick + TICK);
		EXPECT_FALSE(readable(fd, 2));
	}
}

TEST_F(lib, tick_whose_timers_were_all_moved_causes_no_wake_up)
{
	uint64_t tick = coming_tick(), passes;
	int fd = ktw_fd(self->wheel), i;

	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, tick));
	for (i = 0; i < 10; i++) {
		ASSERT_EQ(0, probe_init(&many[i], self->wheel, 0));
		ASSERT_EQ(0, ktw_arm_at(&many[i].timer, tick + (i + 2) * TICK));
	}
	ASSERT_EQ(0, ktw_flush(self->wheel));
	for (i = 0; i < 10; i++)
		ASSERT_EQ(0, ktw_arm_at(&many[i].timer,
					i % 2 ? tick + HOUR : KTW_NEVER));
	ASSERT_TRUE(readable(fd, -1));
	ASSERT_EQ(1, ktw_dispatch(self->wheel, 0));
	passes = wheel_stats(self->wheel).passes;
	EXPECT_FALSE(readable(fd, 10));
	EXPECT_EQ(passes, wheel_stats(self->wheel).passes);
}

TEST_F(lib, loop_with_time_outs_and_few_timers_makes_no_call)
{
	uint64_t calls = wheel_stats(self->wheel).syscalls;

	ASSERT_EQ(0, ktw_arm_every(&self->a.timer, now_ns() + MS, MS));
	ASSERT_EQ(0, ktw_arm_every(&self->b.timer, now_ns() + MS, 3 * MS));
	while (self->a.runs < 100) {
		spin_until(ktw_next(self->wheel));
		ASSERT_GE(ktw_dispatch(self->wheel, 0), 0);
		ASSERT_EQ(1, self->a.last.count);
	}
	EXPECT_EQ(calls, wheel_stats(self->wheel).syscalls);
	EXPECT_EQ(0, wheel_stats(self->wheel).interrupts);
}

TEST_F(lib, wheel_is_idle_again_after_a_busy_spell)
{
	int fd = ktw_fd(self->wheel), i;
	uint64_t interrupts;

	for (i = 0; i < MANY; i++) {
		ASSERT_EQ(0, probe_init(&many[i], self->wheel, 0));
		ASSERT_EQ(0, ktw_arm_in(&many[i].timer, (MANY - i) * 100 * US));
	}
	while (ktw_next(self->wheel) != KTW_NEVER)
		ASSERT_GT(ktw_wait(self->wheel, KTW_NEVER), 0);
	interrupts = wheel_stats(self->wheel).interrupts;
	EXPECT_FALSE(readable(fd, 1000));
	EXPECT_EQ(interrupts, wheel_stats(self->wheel).interrupts);
}

TEST_F(lib, slack_survives_a_stay_on_a_wheel_whose_tick_is_longer)
{
	const uint64_t slack = 1 << 23;
	struct ktw_timer *timer = &self->a.timer;
	struct ktw *coarse;
	int round;

	ASSERT_EQ(0, OPEN(&coarse, variant->backend, .tick_ns = SECOND));
	ASSERT_EQ(0, ktw_timer_detach(timer));
	ASSERT_EQ(0, ktw_timer_attach(timer, coarse));
	ASSERT_EQ(0, ktw_timer_set_slack(timer, slack));
	/* First it is armed on the coarse wheel, and then after it has left. */
	for (round = 0; round < 2; round++) {
		uint64_t due = (now_ns() / slack + 3) * slack;

		ASSERT_EQ(0, ktw_arm_at(timer, due - slack + 1));
		if (!round) {
			ASSERT_EQ(0, ktw_timer_detach(timer));
			ASSERT_EQ(0, ktw_timer_attach(timer, self->wheel));
		}
		ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
		EXPECT_GE(self->a.ran_at, due - TICK);
		EXPECT_LE(self->a.ran_at, due + MS);
	}
	ktw_close(coarse);
}

TEST_HARNESS_MAIN
