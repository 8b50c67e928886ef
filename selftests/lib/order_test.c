// SPDX-License-Identifier: GPL-2.0-only
/* The order of callbacks, what a bounded dispatch leaves, and rates. */
#include <sys/epoll.h>

#include "lib.h"

#define MANY 1000

static struct probe many[MANY];
static int order[MANY], ran;

static void note_order(struct probe *probe)
{
	order[ran++] = probe - many;
}

static void init_many(CHECKS, struct ktw *wheel, int count, unsigned int flags)
{
	int i;

	for (i = 0; i < count; i++) {
		ASSERT_EQ(0, probe_init(&many[i], wheel, flags));
		many[i].action = note_order;
	}
}

TEST_F(lib, overdue_exact_timers_run_in_order_of_deadline)
{
	uint64_t start = ktw_now(self->wheel);
	int count, watched, i;

	init_many(_metadata, self->wheel, MANY, KTW_EXACT);
	elapse(self->wheel, 5 * MS);
	for (watched = 0; watched < 2; watched++) {
		for (count = 3; count <= MANY; count += MANY - 3) {
			for (i = 0, ran = 0; i < count; i++)
				ASSERT_EQ(0,
					  ktw_arm_at(&many[i].timer,
						     start + (count - i) * US));
			ASSERT_EQ(count, ktw_dispatch(self->wheel, 0));
			for (i = 0; i < count; i++)
				ASSERT_EQ(count - 1 - i, order[i]);
		}
		ASSERT_GE(ktw_fd(self->wheel), 0);
	}
}

TEST_F(lib, exact_timers_with_one_deadline_run_in_order_of_arming)
{
	uint64_t deadline;
	int overdue, i;

	init_many(_metadata, self->wheel, MANY, KTW_EXACT);
	for (overdue = 0; overdue < 2; overdue++) {
		deadline = overdue ? 0 : ktw_now(self->wheel) + 30 * MS;
		/* Arming again for the same time counts, though it is only a store. */
		for (i = 0, ran = 0; i < MANY; i++)
			ASSERT_EQ(0, ktw_arm_at(&many[i].timer, deadline));
		for (i = 0; i < MANY; i++)
			ASSERT_EQ(0, ktw_arm_at(&many[i * 7 % MANY].timer,
						deadline));
		elapse(self->wheel, 30 * MS);
		ASSERT_EQ(MANY, ktw_dispatch(self->wheel, 0));
		for (i = 0; i < MANY; i++)
			ASSERT_EQ(i * 7 % MANY, order[i]);
	}
}

TEST(manual_backend_orders_all_timers_even_one_at_a_time)
{
	struct ktw *wheel;
	int i;

	ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_MANUAL));
	init_many(_metadata, wheel, MANY, 0);
	ASSERT_EQ(0, ktw_set_time(wheel, 200));
	for (i = MANY - 1; i >= 0; i -= 2) {
		ASSERT_EQ(0, ktw_arm_at(&many[i - 1].timer, i / 2));
		ASSERT_EQ(0, ktw_arm_at(&many[i].timer, i / 2));
	}
	ASSERT_EQ(0, ktw_set_time(wheel, HOUR));
	for (i = 0; i < MANY; i++) {
		ASSERT_EQ(1, ktw_dispatch(wheel, 1));
		ASSERT_EQ(i, order[i]);
	}
	ktw_close(wheel);
}

static void cancel_data(struct probe *probe)
{
	ktw_cancel(probe->data);
}

TEST(bounded_dispatch_keeps_its_order_when_a_callback_cancels_a_due_timer)
{
	static const uint64_t deadlines[] = { 10, 20, 30, 5 };
	struct probe probes[4];
	struct ktw *wheel;
	int i;

	ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_MANUAL));
	ASSERT_EQ(0, ktw_set_time(wheel, 100));
	for (i = 0; i < 4; i++) {
		if (i == 3)
			ASSERT_EQ(1, ktw_dispatch(wheel, 1));
		ASSERT_EQ(0, probe_init(&probes[i], wheel, KTW_EXACT));
		ASSERT_EQ(0, ktw_arm_at(&probes[i].timer, deadlines[i]));
	}
	probes[1].action = cancel_data;
	probes[1].data = &probes[2].timer;
	/* The timer for 5 cannot follow the one for 20 in the same dispatch. */
	EXPECT_EQ(1, ktw_dispatch(wheel, 2));
	EXPECT_EQ(1, probes[1].runs);
	EXPECT_EQ(1, ktw_dispatch(wheel, 2));
	EXPECT_EQ(1, probes[3].runs);
	ktw_close(wheel);
}

TEST_F(lib, what_a_bounded_dispatch_leaves_gives_a_new_edge)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0), overdue, i;

	init_many(_metadata, self->wheel, MANY, 0);
	ASSERT_EQ(0,
		  epoll_ctl(epoll, EPOLL_CTL_ADD, ktw_fd(self->wheel), &event));
	for (overdue = 0; overdue < 2; overdue++) {
		for (i = 0, ran = 0; i < MANY; i++)
			ASSERT_EQ(0, ktw_arm_in(&many[i].timer,
						overdue ? 0 : 5 * MS));
		elapse(self->wheel, 10 * MS);
		while (ran < MANY) {
			ASSERT_EQ(1, epoll_wait(epoll, &event, 1, 60000));
			ASSERT_LE(ktw_dispatch(self->wheel, 64), 64);
		}
	}
}

/* They are far enough away for the module to hold them, and fill its expiry queue. */
TEST_F(lib, bounded_dispatches_get_an_edge_for_a_backlog_of_far_timers)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	uint64_t tick = wheel_info(self->wheel).tick_ns, first;
	int epoll = epoll_create1(0), i;

	init_many(_metadata, self->wheel, MANY, 0);
	ASSERT_EQ(0,
		  epoll_ctl(epoll, EPOLL_CTL_ADD, ktw_fd(self->wheel), &event));
	first = ktw_now(self->wheel) + 200 * MS;
	for (i = 0; i < MANY; i++)
		ASSERT_EQ(0, ktw_arm_at(&many[i].timer, first + i * tick));
	elapse(self->wheel, 400 * MS);
	for (ran = 0; ran < MANY;) {
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, 60000));
		ASSERT_LE(ktw_dispatch(self->wheel, 1), 1);
	}
}

TEST(descriptor_of_a_manual_wheel_is_quiet_at_the_end_of_time)
{
	struct ktw *wheel;

	ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_MANUAL));
	ASSERT_GE(ktw_fd(wheel), 0);
	ASSERT_EQ(0, ktw_set_time(wheel, KTW_NEVER));
	EXPECT_EQ(0, ktw_dispatch(wheel, 0));
	EXPECT_FALSE(readable(ktw_fd(wheel), 0));
	ktw_close(wheel);
}

TEST_F(lib, slack_does_not_delay_a_timer_that_is_moved_to_now)
{
	int filed;

	ASSERT_EQ(0, ktw_timer_set_slack(&self->a.timer, 1000 * HOUR));
	for (filed = 0; filed < 2; filed++) {
		ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 2 * MS));
		if (filed)
			ASSERT_EQ(0, ktw_flush(self->wheel));
		elapse(self->wheel, 3 * MS);
		ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 0));
		EXPECT_EQ(0, ktw_timeout_ns(self->wheel));
		EXPECT_EQ(1, ktw_dispatch(self->wheel, 0));
	}
}

TEST_F(lib, slack_does_not_delay_an_overdue_timer_behind_another)
{
	struct ktw *wheel;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, .tick_ns = 200 * MS));
	init_many(_metadata, wheel, 2, 0);
	ASSERT_EQ(0, ktw_timer_set_slack(&many[1].timer, 1000 * HOUR));
	ASSERT_EQ(0, ktw_arm_in(&many[0].timer, MS));
	elapse(wheel, 200 * MS);
	ASSERT_EQ(0, ktw_arm_in(&many[1].timer, 0));
	EXPECT_EQ(2, ktw_dispatch(wheel, 0));
	ktw_close(wheel);
}

TEST_F(lib, time_out_in_nanoseconds_reaches_an_exact_deadline)
{
	uint64_t deadline = ktw_now(self->wheel) + HOUR + 1, before;
	int64_t timeout;

	EXPECT_EQ(-1, ktw_timeout_ns(self->wheel));
	init_many(_metadata, self->wheel, 1, KTW_EXACT);
	ASSERT_EQ(0, ktw_arm_at(&many->timer, deadline));
	before = ktw_now(self->wheel);
	timeout = ktw_timeout_ns(self->wheel);
	EXPECT_LE(before + timeout, deadline);
	EXPECT_GE(ktw_now(self->wheel) + timeout, deadline);
}

static const struct {
	uint32_t count, seconds;
} rates[] = {
	{ 44100, 1 },
	{ 30000, 1001 },
	{ 3, 1 },
	{ 1000, 1 },
	{ 999999999, 1 },
	{ UINT32_MAX, 7 },
	{ UINT32_MAX - 4, UINT32_MAX },
};

/* The time of the n-th period of a rate, rounded up. */
static uint64_t exact_time(unsigned int rate, uint64_t n)
{
	unsigned __int128 span =
		(unsigned __int128)n * rates[rate].seconds * SECOND;

	return (span + rates[rate].count - 1) / rates[rate].count;
}

TEST(rate_never_drifts_and_counts_missed_periods)
{
	uint64_t seed = 1, periods, first = 12345;
	unsigned int rate, i;
	struct ktw *wheel;

	for (rate = 0; rate < ARRAY_SIZE(rates); rate++) {
		ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_MANUAL));
		ASSERT_EQ(0, probe_init(many, wheel, 0));
		ASSERT_EQ(0,
			  ktw_arm_rate(&many->timer, first, rates[rate].count,
				       rates[rate].seconds));
		for (i = 0, periods = 0; i < 20000; i++) {
			/* Now and then it falls behind, by up to a day. */
			if (i % 10 == 9)
				elapse(wheel,
				       random_below(&seed,
						    1ULL << random_below(&seed,
									 47)));
			ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
			periods += many->last.count;
			ASSERT_EQ(first + exact_time(rate, periods - 1),
				  many->last.deadline_ns);
			ASSERT_EQ(first + exact_time(rate, periods),
				  ktw_next(wheel));
		}
		ktw_close(wheel);
	}
}

TEST_F(lib, rate_runs_on_every_backend_and_a_bad_one_changes_nothing)
{
	uint64_t first = ktw_now(self->wheel), periods = 0;

	ASSERT_EQ(0, ktw_arm_rate(&self->a.timer, first, 44100, 1));
	EXPECT_EQ(-EDOM, ktw_arm_rate(&self->a.timer, 0, 0, 1));
	EXPECT_EQ(-EDOM, ktw_arm_rate(&self->a.timer, 0, 1, 0));
	EXPECT_EQ(-EDOM, ktw_arm_rate(&self->a.timer, 0, 1000000001, 1));
	while (periods < 441) {
		ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
		periods += self->a.last.count;
		ASSERT_EQ(first + exact_time(0, periods - 1),
			  self->a.last.deadline_ns);
	}
}

TEST_HARNESS_MAIN
