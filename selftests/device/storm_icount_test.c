// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a bystander keeps of its CPU while one user's wheels do their worst from
 * interrupts. This needs "selftests/vm/run --icount", and prints the share.
 */
#include <sys/epoll.h>
#include <sys/resource.h>

#include "device.h"

#define WINDOW (200 * MS)

/* The limit is half, less the share of a burst and of unmeasured overhead. */
#define LEAST_PERCENT 40

static uint64_t work_until(uint64_t end)
{
	uint64_t rounds;
	int i;

	for (rounds = 0; now_ns() < end; rounds++)
		for (i = 0; i < 1000; i++)
			asm volatile("");
	return rounds;
}

/* Makes each wake-up of the wheel's pollers walk that many thousand entries. */
static void add_pollers(CHECKS, int fd, int thousands)
{
	struct epoll_event event = { .events = EPOLLIN };
	int copies[1000], i;

	for (i = 0; i < 1000 && thousands; i++)
		copies[i] = dup(fd);
	while (thousands--) {
		int epoll = epoll_create1(0);

		for (i = 0; i < 1000; i++)
			ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, copies[i],
					       &event));
	}
}

/* @model's deadline counts from the start of the storm. */
static void check_storm(CHECKS, int wheels, int timers, uint32_t budget,
			struct ktwheel_op model, uint64_t step, int pollers)
{
	uint64_t calm = work_until(now_ns() + WINDOW / 10) * 10;
	uint64_t start = now_ns() + 2 * SECOND, percent, interrupts = 0;
	int first = -1, fd = -1, i;

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 5000, 5000 }));
	ASSERT_EQ(0, setresuid(NOBODY, 0, 0));
	model.deadline_ns += start;
	for (i = 0; i < wheels; i++) {
		fd = open_wheel(0);
		first = i ? first : fd;
		ASSERT_EQ(0, CONFIGURE(fd, .tick_ns = US, .budget = budget,
				       .set = KTWHEEL_SET_TICK |
					      KTWHEEL_SET_BUDGET));
		ASSERT_EQ(0, arm_many(fd, 0, timers, model, step));
		model.deadline_ns += step / wheels;
	}
	add_pollers(_metadata, fd, pollers);
	ASSERT_LT(now_ns(), start);
	sleep_ns(start - now_ns());
	percent = 100 * work_until(start + WINDOW) / calm;

	for (; fd >= first; fd--)
		interrupts += stats_of(fd).interrupts;
	TH_LOG("the bystander kept %d%% through %d interrupts", (int)percent,
	       (int)interrupts);
	EXPECT_GE(percent, LEAST_PERCENT);
	/* Or it was no storm. */
	EXPECT_LT(percent, 90);
}

static const struct ktwheel_op exact = { .flags = KTWHEEL_ARM_EXACT };

TEST(one_wheel_of_dense_exact_timers_leaves_room)
{
	check_storm(_metadata, 1, 1000000, KTWHEEL_BUDGET_MAX, exact, 201, 0);
}

TEST(short_passes_of_one_wheel_leave_room)
{
	check_storm(_metadata, 1, 200000, KTWHEEL_BUDGET_MIN, exact, 1001, 0);
}

TEST(most_wheels_with_staggered_timers_leave_room)
{
	check_storm(_metadata, 4096, 64, KTWHEEL_BUDGET_MIN, exact, 3 * MS, 0);
}

TEST(many_wheels_with_the_longest_passes_leave_room)
{
	check_storm(_metadata, 256, 8192, KTWHEEL_BUDGET_MAX, exact, 1, 0);
}

TEST(wheel_with_20000_pollers_leaves_room)
{
	check_storm(_metadata, 1, 10000, KTWHEEL_BUDGET_MIN, exact, 20001, 20);
}

TEST_HARNESS_MAIN
