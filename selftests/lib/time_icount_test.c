// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan icount */
/*
 * When callbacks run. The real clocks need "selftests/vm/run --icount", where
 * time is a count of instructions; the manual clock runs anywhere.
 */
#include <linux/ktwheel.h>
#include <semaphore.h>
#include <sys/prctl.h>

#include "lib.h"

#define TICK (100 * US)
#define LATENCY (variant->backend == KTW_BACKEND_MANUAL ? 0 : 50 * US)
#define MANY 1000

static struct probe many[MANY];

TEST_F(lib, level_boundaries_fire_within_a_tick)
{
	/* A real clock takes too long to cross the highest levels. */
	int levels = variant->backend == KTW_BACKEND_MANUAL ? 7 : 3, level, i;
	struct ktw *wheel;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, .tick_ns = 1024));
	ktw_set_time(wheel, (1024ULL << 32) - 3000);
	for (i = 0; i < 5; i++)
		ASSERT_EQ(0, probe_init(&many[i], wheel, 0));
	for (level = 0; level < levels; level++) {
		uint64_t span = 128ULL << 6 * level;
		/* At the top, the last is beyond the wheel's range. */
		uint64_t ticks[] = { span - 1, span, span + 1, 2 * span,
				     3 * span + 5 };

		for (i = 0; i < 5; i++)
			ktw_arm_in(&many[i].timer, ticks[i] * 1024);
		while (ktw_next(wheel) != KTW_NEVER)
			ASSERT_GT(ktw_wait(wheel, KTW_NEVER), 0);
		for (i = 0; i < 5; i++) {
			ASSERT_EQ(level + 1, many[i].runs);
			ASSERT_LE(many[i].ran_at - many[i].last.deadline_ns,
				  1024 + LATENCY);
		}
	}
	ktw_close(wheel);
}

TEST_F(lib, postponed_head_runs_only_at_its_new_time)
{
	uint64_t start = ktw_now(self->wheel);

	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, start + 10 * MS));
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, start + 50 * MS));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_LE(self->a.ran_at - (start + 50 * MS), TICK + LATENCY);
}

TEST_F(lib, timer_brought_back_after_a_postponement_is_on_time)
{
	uint64_t start = ktw_now(self->wheel);

	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, start + 10 * MS));
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, start + 90 * MS));
	ASSERT_EQ(0, ktw_wait(self->wheel, start + 20 * MS));
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, start + 30 * MS));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_LE(self->a.ran_at - (start + 30 * MS), TICK + LATENCY);
}

TEST_F(lib, missed_periods_keep_their_phase)
{
	uint64_t start = ktw_now(self->wheel);

	ASSERT_EQ(0, ktw_arm_every(&self->a.timer, start + 10 * MS, 10 * MS));
	elapse(self->wheel, 105 * MS);
	ASSERT_EQ(1, ktw_dispatch(self->wheel, 0));
	EXPECT_EQ(10, self->a.last.count);
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_EQ(1, self->a.last.count);
	EXPECT_LE(self->a.ran_at - (start + 110 * MS), TICK + LATENCY);
}

TEST_F(lib, exact_timer_ignores_the_tick)
{
	struct ktw *wheel;
	int i;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, .tick_ns = 10 * MS));
	ASSERT_EQ(0, probe_init(many, wheel, KTW_EXACT));
	for (i = 0; i < 50; i++) {
		ASSERT_EQ(0, ktw_arm_in(&many->timer, 1234567));
		ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
		ASSERT_LE(many->ran_at - many->last.deadline_ns, LATENCY);
	}
	ktw_close(wheel);
}

TEST_F(lib, slack_merges_wake_ups)
{
	int i, wakeups;

	for (i = 0; i < 100; i++) {
		ASSERT_EQ(0, probe_init(&many[i], self->wheel, 0));
		ASSERT_EQ(0, ktw_arm_in(&many[i].timer, MS));
		ASSERT_EQ(0, ktw_timer_set_slack(&many[i].timer, 50 * MS));
		ASSERT_EQ(0, ktw_arm_in(&many[i].timer, (10 + i) * MS));
	}
	for (wakeups = 0; ktw_next(self->wheel) != KTW_NEVER; wakeups++)
		ASSERT_GT(ktw_wait(self->wheel, KTW_NEVER), 0);
	EXPECT_LE(wakeups, 4);
	for (i = 0; i < 100; i++)
		EXPECT_LE(many[i].ran_at - many[i].last.deadline_ns, 50 * MS);
}

static void answer(struct probe *probe)
{
	sem_post(probe->data);
}

TEST_F(lib, sleeping_timer_thread_wakes_for_an_earlier_arm)
{
	struct ktw *wheel;
	sem_t answered;
	int i;

	sem_init(&answered, 0, 0);
	ASSERT_EQ(0, OPEN(&wheel, variant->backend, .flags = KTW_THREAD));
	ASSERT_EQ(0, probe_init(&many[0], wheel, 0));
	ASSERT_EQ(0, probe_init(&many[1], wheel, 0));
	many->action = answer;
	many->data = &answered;
	ASSERT_EQ(0, ktw_arm_in(&many[1].timer, HOUR));
	for (i = 0; i < 10000; i++) {
		ASSERT_EQ(0, ktw_arm_in(&many->timer, MS));
		ktw_set_time(wheel, ktw_now(wheel) + MS);
		sem_wait(&answered);
		ASSERT_LE(many->ran_at - many->last.deadline_ns,
			  TICK + LATENCY);
	}
	ktw_close(wheel);
}

static uint64_t last_tick;

static void check_order(struct probe *probe)
{
	uint64_t tick = (probe->last.deadline_ns - 1) >> 16;

	if (tick < last_tick)
		abort();
	last_tick = tick;
}

TEST_F(lib, unflushed_arms_keep_their_order_through_a_long_absence)
{
	uint64_t start = ktw_now(self->wheel), seed = 1;
	int i;

	for (i = 0; i < MANY; i++) {
		ASSERT_EQ(0, probe_init(&many[i], self->wheel, 0));
		many[i].action = check_order;
		ktw_arm_at(&many[i].timer,
			   start + 20 * MS + random_below(&seed, 100 * MS));
	}
	elapse(self->wheel, 200 * MS);
	EXPECT_EQ(MANY, ktw_dispatch(self->wheel, 0));
}

TEST_F(lib, sleeping_until_next_misses_nothing)
{
	uint64_t seed = 1;
	int i;

	for (i = 0; i < MANY; i++) {
		ASSERT_EQ(0, probe_init(&many[i], self->wheel, 0));
		ktw_arm_in(&many[i].timer,
			   10 * MS + random_below(&seed, SECOND));
	}
	prctl(PR_SET_TIMERSLACK, 1);
	while (ktw_next(self->wheel) != KTW_NEVER) {
		uint64_t now = ktw_now(self->wheel);

		if (ktw_dispatch(self->wheel, 0))
			continue;
		ASSERT_GT(ktw_next(self->wheel), now);
		now = ktw_next(self->wheel) - ktw_now(self->wheel);
		elapse(self->wheel, (int64_t)now > 0 ? now : 0);
	}
	for (i = 0; i < MANY; i++)
		ASSERT_LE(many[i].ran_at - many[i].last.deadline_ns,
			  TICK + LATENCY);
}

/*
 * A cascade begins whenever a slot of level 1 does, which is every 64 ticks. This waits
 * for the middle of the next slot, when the wheel has no work.
 */
static void wait_until_between_cascades(struct ktw *wheel)
{
	uint64_t width = 64 * wheel_info(wheel).tick_ns;

	elapse(wheel, width - ktw_now(wheel) % width + width / 2);
}

/*
 * If a cascade met a timer between its cancel and its arm, it would drop the timer, and
 * the arm would have to reach the wheel. So the rounds keep clear of the cascades.
 */
TEST_F(lib, timers_kept_from_expiring_cost_no_call_and_no_wake_up)
{
	bool kernel = variant->backend == KTW_BACKEND_KERNEL;
	int fd = kernel ? ktw_fd(self->wheel) : -1, round, i;
	struct ktw_stats before;

	for (i = 0; i < MANY; i++) {
		ASSERT_EQ(0, probe_init(&many[i], self->wheel, 0));
		ASSERT_EQ(0, ktw_arm_in(&many[i].timer, 20 * MS));
	}
	ASSERT_EQ(0, ktw_flush(self->wheel));
	before = wheel_stats(self->wheel);
	/* Arming, too, goes to the kernel in batches. */
	EXPECT_LT(before.syscalls, MANY / 50);

	for (round = 0; round < 100; round++) {
		wait_until_between_cascades(self->wheel);
		ASSERT_FALSE(readable(fd, 0));
		for (i = 0; i < MANY; i++) {
			if (i % 2)
				ASSERT_TRUE(ktw_cancel(&many[i].timer));
			ASSERT_EQ(0, ktw_arm_in(&many[i].timer, 20 * MS));
		}
	}
	for (i = 0; i < MANY; i++)
		ASSERT_TRUE(ktw_cancel(&many[i].timer));
	elapse(self->wheel, 50 * MS);
	EXPECT_FALSE(readable(fd, 0));
	EXPECT_EQ(before.syscalls, wheel_stats(self->wheel).syscalls);
	if (variant->backend != KTW_BACKEND_MANUAL)
		EXPECT_EQ(before.arms, wheel_stats(self->wheel).arms);
}

TEST_F(lib, timer_that_a_wait_has_run_leaves_no_work_behind)
{
	uint64_t calls;

	ASSERT_EQ(0, ktw_arm_in(&self->b.timer, HOUR));
	ASSERT_EQ(0, ktw_flush(self->wheel));
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, MS));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	calls = wheel_stats(self->wheel).syscalls;
	EXPECT_GT(ktw_timeout_ms(self->wheel), 1000);
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, MS));
	EXPECT_EQ(calls, wheel_stats(self->wheel).syscalls);
}

/*
 * The module's expiry queue is full when the last timer expires, so the library learns of
 * that only in the middle of a dispatch. By then the timer has been postponed and is due
 * again, and the module has begun a long cascade.
 */
TEST_F(lib, dispatch_runs_a_timer_that_was_postponed_behind_a_full_queue)
{
	const uint64_t tick = 1 << 20, width = 64 * tick;
	const int first = KTWHEEL_QUEUE_ENTRIES;
	struct probe *last = &many[first];
	uint64_t cascade;
	struct ktw *wheel;
	int i;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, .tick_ns = tick,
			  .budget = 16));
	cascade = (ktw_now(wheel) / width + 3) * width;
	for (i = 0; i < MANY; i++) {
		/* A few a tick, or the module would stop before its queue is full. */
		uint64_t deadline = i <= first ? cascade - (80 - i / 4) * tick :
						 cascade + width + tick;

		ASSERT_EQ(0, probe_init(&many[i], wheel,
					i == first ? KTW_EXACT : 0));
		ASSERT_EQ(0, ktw_arm_at(&many[i].timer, deadline));
	}
	ASSERT_EQ(0, ktw_flush(wheel));
	elapse(wheel, cascade - 5 * tick - ktw_now(wheel));
	ASSERT_EQ(0, ktw_arm_at(&last->timer, cascade + US));
	elapse(wheel, cascade + US - ktw_now(wheel));
	EXPECT_EQ(first + 1, ktw_dispatch(wheel, 0));
	EXPECT_EQ(1, last->runs);
	ktw_close(wheel);
}

TEST_F(lib, precision_waiting_hides_the_wake_up_and_reports_its_cost)
{
	struct ktw_info info;
	struct ktw *wheel;
	int i, on_time = 0;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, .spin_ns = 200 * US));
	ASSERT_EQ(0, probe_init(many, wheel, KTW_EXACT));
	/*
	 * The scheduler's tick interrupts a spin too. With a period that divides
	 * the tick's, one deadline in a few could meet it throughout the test.
	 */
	ASSERT_EQ(0, ktw_arm_every(&many->timer, ktw_now(wheel) + MS, 1234567));
	for (i = 0; i < 200; i++) {
		ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
		on_time += many->last.fired_ns - many->last.deadline_ns < 3000;
	}
	info = wheel_info(wheel);
	EXPECT_GE(on_time, 190);
	EXPECT_LT(info.margin_ns, 50 * US);
	EXPECT_EQ(variant->backend != KTW_BACKEND_MANUAL, info.spun_ns > 0);
	EXPECT_LT(info.spun_ns, 200 * 50 * US);
	EXPECT_LT(wheel_stats(wheel).syscalls, 200 * 3);
	EXPECT_EQ(0, ktw_wait(wheel, many->ran_at + 500 * US));
	EXPECT_GE(ktw_now(wheel), many->ran_at + 500 * US);
	ktw_close(wheel);
}

TEST_F(lib, precision_waiting_serves_arms_from_another_thread)
{
	int i, spins = 0;
	struct ktw *wheel;
	sem_t answered;

	sem_init(&answered, 0, 0);
	ASSERT_EQ(0, OPEN(&wheel, variant->backend, .flags = KTW_THREAD,
			  .spin_ns = 200 * US));
	ASSERT_EQ(0, probe_init(many, wheel, KTW_EXACT));
	many->action = answer;
	many->data = &answered;
	for (i = 0; i < 200; i++) {
		uint64_t spun = wheel_info(wheel).spun_ns;

		/* By now the timer thread sleeps with nothing to wake for. */
		sleep_ns(MS);
		ASSERT_EQ(0, ktw_arm_in(&many->timer, MS));
		ktw_set_time(wheel, ktw_now(wheel) + MS);
		sem_wait(&answered);
		spins += wheel_info(wheel).spun_ns > spun;
	}
	EXPECT_EQ(variant->backend != KTW_BACKEND_MANUAL, spins >= 190);
	EXPECT_EQ(0, wheel_stats(wheel).lateness[KTW_LATENESS_BUCKETS - 1]);
	EXPECT_EQ(0, wheel_info(wheel).pending);
	ktw_close(wheel);
}

TEST_HARNESS_MAIN
