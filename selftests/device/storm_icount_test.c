// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a bystander keeps of its CPU while one user's wheels do their worst from
 * interrupts. This needs "selftests/vm/run --icount", and prints the share.
 */
#include <sys/epoll.h>
#include <sys/resource.h>

#include "device.h"
#include "shared.h"

#define WINDOW (200 * MS)

/* The limit is half, less the share of a burst and of unmeasured overhead. */
#define LEAST_PERCENT 40

/* What the process does with its wheels, once their timers are armed. */
enum use {
	PLAIN,
	/* The others are shared wheels. This takes the first one's expiries. */
	TAKE,
	NEGLECT,
	POSTPONE,
	CANCEL,
	/* A tail that is far ahead gives every pass a full arm queue to take. */
	GARBAGE,
};

/**
 * struct storm - a load of exact timers
 * @use: what is done with them
 * @wheels: how many wheels there are
 * @timers: how many timers each has
 * @budget: the budget of each
 * @step: the time between the deadlines of one wheel
 * @pollers: how many thousand pollers the last wheel has
 */
struct storm {
	enum use use;
	int wheels, timers;
	uint32_t budget;
	uint64_t step;
	int pollers;
};

static struct shared wheels[4096];
static struct ktwheel_queues no_queues;

/* Counts rounds of work, and empties the expiry queue of @queues after each. */
static uint64_t work_until(uint64_t end, volatile struct ktwheel_queues *queues)
{
	uint64_t rounds;
	int i;

	for (rounds = 0; now_ns() < end; rounds++) {
		for (i = 0; i < 1000; i++)
			asm volatile("");
		queues->expiry_head = queues->expiry_tail;
	}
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

static void arm_wheel(CHECKS, const struct storm *storm, struct shared *wheel,
		      uint64_t first)
{
	struct ktwheel_op op = { .flags = KTWHEEL_ARM_EXACT,
				 .deadline_ns = first };
	int fd = open_wheel(0), id;

	wheel->fd = fd;
	ASSERT_EQ(0, CONFIGURE(fd, .tick_ns = US, .budget = storm->budget,
			       .set = KTWHEEL_SET_TICK | KTWHEEL_SET_BUDGET));
	if (storm->use == PLAIN) {
		ASSERT_EQ(0, arm_many(fd, 0, storm->timers, op, storm->step));
		return;
	}
	ASSERT_EQ(0, share(wheel, fd, storm->timers));
	for (id = 0; id < storm->timers; id++)
		shared_set(wheel, id, first + id * storm->step, 0);
	ASSERT_EQ(0, shared_drain(wheel));
}

static void make_stores(const struct storm *storm, const struct shared *wheel)
{
	int i;

	for (i = 0; i < storm->timers && storm->use == POSTPONE; i++)
		wheel->timers[i].deadline_ns += HOUR;
	for (i = 0; i < storm->timers && storm->use == CANCEL; i++)
		wheel->timers[i].deadline_ns = KTWHEEL_NEVER;
	if (storm->use == GARBAGE)
		wheel->queues->arm_tail += 1U << 30;
}

static void check_storm(CHECKS, const struct storm *storm)
{
	uint64_t calm = work_until(now_ns() + WINDOW / 10, &no_queues) * 10;
	uint64_t start = now_ns() + 3 * SECOND, percent, interrupts = 0;
	volatile struct ktwheel_queues *taken = &no_queues;
	int i;

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 5000, 5000 }));
	ASSERT_EQ(0, setresuid(NOBODY, 0, 0));
	for (i = 0; i < storm->wheels; i++)
		arm_wheel(_metadata, storm, &wheels[i],
			  start + i * (storm->step / storm->wheels));
	add_pollers(_metadata, wheels[i - 1].fd, storm->pollers);
	if (storm->use == TAKE)
		taken = wheels[0].queues;

	/* After earlier stores, a cascade would do the work before the window. */
	ASSERT_LT(now_ns(), start - 30 * MS);
	sleep_ns(start - 30 * MS - now_ns());
	for (i = 0; i < storm->wheels; i++)
		make_stores(storm, &wheels[i]);
	ASSERT_LT(now_ns(), start);
	sleep_ns(start - now_ns());
	percent = 100 * work_until(start + WINDOW, taken) / calm;

	for (i = 0; i < storm->wheels; i++)
		interrupts += stats_of(wheels[i].fd).interrupts;
	TH_LOG("the bystander kept %d%% through %d interrupts", (int)percent,
	       (int)interrupts);
	EXPECT_GE(percent, LEAST_PERCENT);
	/* Or it was no storm. */
	EXPECT_LT(percent, 90);
}

#define STORM(...) check_storm(_metadata, &(struct storm){ __VA_ARGS__ })

TEST(one_wheel_of_dense_exact_timers_leaves_room)
{
	STORM(PLAIN, 1, 1000000, KTWHEEL_BUDGET_MAX, 201);
}

TEST(short_passes_of_one_wheel_leave_room)
{
	STORM(PLAIN, 1, 200000, KTWHEEL_BUDGET_MIN, 1001);
}

TEST(most_wheels_with_staggered_timers_leave_room)
{
	STORM(PLAIN, 4096, 64, KTWHEEL_BUDGET_MIN, 3 * MS);
}

TEST(many_wheels_with_the_longest_passes_leave_room)
{
	STORM(PLAIN, 256, 8192, KTWHEEL_BUDGET_MAX, 1);
}

TEST(wheel_with_20000_pollers_leaves_room)
{
	STORM(PLAIN, 1, 10000, KTWHEEL_BUDGET_MIN, 20001, 20);
}

TEST(shared_wheel_whose_expiries_are_taken_leaves_room)
{
	STORM(TAKE, 1, 200000, KTWHEEL_BUDGET_MIN, 1001);
}

TEST(shared_wheel_of_postponed_timers_leaves_room)
{
	STORM(POSTPONE, 1, 1000000, KTWHEEL_BUDGET_MAX, 201);
}

TEST(shared_wheel_of_cancelled_timers_leaves_room)
{
	STORM(CANCEL, 1, 1000000, KTWHEEL_BUDGET_MIN, 201);
}

TEST(shared_wheel_with_an_endless_arm_queue_leaves_room)
{
	STORM(GARBAGE, 1, 10000, KTWHEEL_BUDGET_MAX, 20001);
}

TEST(most_shared_wheels_with_staggered_timers_leave_room)
{
	STORM(NEGLECT, 4096, 64, KTWHEEL_BUDGET_MIN, 3 * MS);
}

TEST(shared_wheel_with_20000_pollers_leaves_room)
{
	STORM(TAKE, 1, 10000, KTWHEEL_BUDGET_MIN, 20001, 20);
}

TEST_HARNESS_MAIN
