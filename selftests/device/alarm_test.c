// SPDX-License-Identifier: GPL-2.0-only
/* Groups: module 32-bit */
/* The alarm of a shared wheel. alarm_icount_test.c checks how promptly it rings. */
#include <sys/epoll.h>

#include "shared_fixture.h"

/* Only there to end a hang. */
#define PATIENCE_MS 60000

static int watch_edges(CHECKS, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0);

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	return epoll;
}

static bool edge(int epoll, int timeout_ms)
{
	return epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, timeout_ms) ==
	       1;
}

TEST_F(wheel, only_a_shared_wheel_has_an_alarm)
{
	EXPECT_TRUE(info_of(self->fd).features & KTWHEEL_FEATURE_ALARM);
	EXPECT_EQ(-ENXIO, set_alarm(self->fd, 0));
	EXPECT_FALSE(readable(self->fd, 0));
	/* The refused call has not fixed the clock. */
	EXPECT_EQ(0, set_clock(self->fd, CLOCK_BOOTTIME));
}

TEST_F(shared, alarm_makes_the_wheel_readable_until_it_is_set_again)
{
	uint64_t when = now_ns() + 20 * MS;

	ASSERT_EQ(0, set_alarm(FD, when));
	ASSERT_TRUE(readable(FD, PATIENCE_MS));
	EXPECT_GE(now_ns(), when);
	EXPECT_EQ(0, shared_collect(WHEEL, NEVER));
	EXPECT_EQ(0, shared_drain(WHEEL));
	EXPECT_TRUE(readable(FD, 0));
	EXPECT_EQ(0, shared_unread(WHEEL));

	ASSERT_EQ(0, set_alarm(FD, now_ns() + HOUR));
	EXPECT_FALSE(readable(FD, 0));
}

TEST_F(shared, alarm_ends_a_collect_that_sleeps_or_spins)
{
	struct ktwheel_collect collect = { .until_ns = NEVER };
	int spin;

	for (spin = 0; spin < 2; spin++) {
		uint64_t when = now_ns() + 20 * MS;

		collect.flags = spin ? KTWHEEL_WAIT_SPIN : 0;
		ASSERT_EQ(0, set_alarm(FD, when));
		ASSERT_EQ(0, CALL(FD, COLLECT, &collect));
		EXPECT_GE(collect.now_ns, when);
	}
}

static void *collect(void *wheel)
{
	return (void *)(long)shared_collect(wheel, NEVER);
}

TEST_F(shared, alarm_ends_the_collect_of_every_thread)
{
	pthread_t threads[8];
	struct timespec limit;
	int i;

	for (i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, collect, WHEEL));
	ASSERT_EQ(0, set_alarm(FD, now_ns() + 200 * MS));
	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += 20;
	for (i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_timedjoin_np(threads[i], NULL, &limit));
}

TEST_F(shared, new_time_replaces_the_old_in_either_direction)
{
	uint64_t when = now_ns() + 100 * MS;

	ASSERT_EQ(0, set_alarm(FD, when - 80 * MS));
	ASSERT_EQ(0, set_alarm(FD, when));
	ASSERT_TRUE(readable(FD, PATIENCE_MS));
	EXPECT_GE(now_ns(), when);

	ASSERT_EQ(0, set_alarm(FD, now_ns() + HOUR));
	ASSERT_EQ(0, set_alarm(FD, now_ns() + MS));
	EXPECT_TRUE(readable(FD, PATIENCE_MS));
}

TEST_F(shared, zero_rings_before_the_call_returns_and_needs_no_interrupt)
{
	int epoll = watch_edges(_metadata, FD);

	ASSERT_EQ(0, set_alarm(FD, 0));
	EXPECT_TRUE(edge(epoll, 0));
	EXPECT_EQ(0, stats_of(FD).interrupts);
}

TEST_F(shared, time_that_has_passed_rings)
{
	int epoll = watch_edges(_metadata, FD);

	ASSERT_EQ(0, set_alarm(FD, 1));
	EXPECT_TRUE(edge(epoll, PATIENCE_MS));
	ASSERT_EQ(0, set_alarm(FD, now_ns()));
	EXPECT_TRUE(edge(epoll, PATIENCE_MS));
}

TEST_F(shared, time_that_never_comes_stops_the_alarm_before_or_after_it_rings)
{
	uint64_t times[] = { NEVER, INT64_MAX, 1ULL << 63, INT64_MAX - 1 };
	int i;

	for (i = 0; i < 2 * ARRAY_SIZE(times); i++) {
		ASSERT_EQ(0, set_alarm(FD, i % 2 ? now_ns() + 10 * MS : 0));
		ASSERT_EQ(0, set_alarm(FD, times[i / 2]));
		EXPECT_FALSE(readable(FD, 30));
	}
}

TEST_F(shared, each_call_gives_one_edge)
{
	int epoll = watch_edges(_metadata, FD), i;

	for (i = 0; i < 6; i++) {
		ASSERT_EQ(0, set_alarm(FD, i % 3 ? 0 : now_ns() + 5 * MS));
		ASSERT_TRUE(edge(epoll, PATIENCE_MS));
		ASSERT_EQ(0, shared_collect(WHEEL, 0));
		EXPECT_FALSE(edge(epoll, 20));
	}
}

TEST_F(shared, alarm_gives_an_edge_beside_an_unread_expiry_and_leaves_it)
{
	int epoll = watch_edges(_metadata, FD);

	shared_set(WHEEL, 4, 0, 0);
	ASSERT_EQ(0, shared_drain(WHEEL));
	ASSERT_TRUE(edge(epoll, 0));
	ASSERT_EQ(0, set_alarm(FD, now_ns() + 5 * MS));
	EXPECT_TRUE(edge(epoll, PATIENCE_MS));
	ASSERT_EQ(0, set_alarm(FD, NEVER));
	EXPECT_TRUE(readable(FD, 0));
	EXPECT_EQ(4, shared_take(WHEEL).id);
	EXPECT_FALSE(readable(FD, 0));
}

TEST_F(shared, alarm_counts_as_an_interrupt_and_not_as_a_timer)
{
	struct ktwheel_stats stats;

	ASSERT_EQ(0, set_alarm(FD, now_ns() + 5 * MS));
	while (!stats_of(FD).interrupts)
		sleep_ns(MS);
	sleep_ns(20 * MS);
	stats = stats_of(FD);
	EXPECT_EQ(1, stats.interrupts);
	EXPECT_EQ(0, stats.passes | stats.arms | stats.expiries | stats.live);
}

TEST_F(shared, bad_pointer_leaves_the_alarm_as_it_was)
{
	ASSERT_EQ(0, set_alarm(FD, 0));
	EXPECT_EQ(-EFAULT, CALL(FD, ALARM, NULL));
	EXPECT_EQ(-EFAULT, CALL(FD, ALARM, before_a_hole(4)));
	EXPECT_TRUE(readable(FD, 0));
}

TEST_F(shared, clock_is_fixed_once_the_alarm_has_been_used)
{
	uint64_t when = clock_ns(CLOCK_TAI) + 5 * MS;

	ASSERT_EQ(0, set_clock(FD, CLOCK_TAI));
	ASSERT_EQ(0, set_alarm(FD, when));
	EXPECT_EQ(-EBUSY, set_clock(FD, CLOCK_MONOTONIC));
	EXPECT_EQ(0, CONFIGURE(FD, KTWHEEL_SET_TICK, .tick_ns = MS));
	ASSERT_TRUE(readable(FD, PATIENCE_MS));
	EXPECT_GE(clock_ns(CLOCK_TAI), when);
	ASSERT_EQ(0, set_alarm(FD, NEVER));
	EXPECT_EQ(-EBUSY, set_clock(FD, CLOCK_MONOTONIC));
}

/* An hrtimer that outlived its wheel would make the kernel warn or crash. */
TEST_F(wheel, wheel_can_be_closed_whenever_its_alarm_is_due)
{
	uint32_t wheels = info_of(self->fd).user_wheels;
	int i;

	for (i = 0; i < 300; i++) {
		int fd = open_wheel(0);

		ASSERT_EQ(0, CALL(fd, SHARE, 0));
		ASSERT_EQ(0, set_alarm(fd, now_ns() + i * i * US / 2));
		close(fd);
	}
	sleep_ns(100 * MS);
	EXPECT_EQ(wheels, info_of(self->fd).user_wheels);
}

TEST_F(shared, alarm_is_shared_with_a_child_and_outlives_it)
{
	pid_t child = fork();

	if (!child)
		_exit(set_alarm(FD, now_ns() + 50 * MS));
	ASSERT_EQ(0, reap(child));
	EXPECT_TRUE(readable(FD, PATIENCE_MS));
}

TEST_HARNESS_MAIN
