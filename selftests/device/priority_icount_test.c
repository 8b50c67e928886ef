// SPDX-License-Identifier: GPL-2.0-only
/*
 * A real-time thread closes a wheel whose interrupt has just woken it, beside a busy
 * task of lower priority. On PREEMPT_RT, that task has preempted the interrupt.
 */
#include <semaphore.h>

#include "device.h"

#define BUSY_NS (50 * MS)
#define LOADED_WHEELS 200
#define LOADED_TIMERS 4000

static sem_t go;
static volatile bool closed;

static void *keep_busy(void *unused)
{
	uint64_t end;

	set_fifo(50);
	while (!sem_wait(&go))
		for (end = now_ns() + BUSY_NS; !closed && now_ns() < end;)
			;
	return NULL;
}

static void check_closes(CHECKS)
{
	uint64_t worst = 0, start;
	pthread_t busy;
	int i;

	ASSERT_EQ(0, sem_init(&go, 0, 0));
	ASSERT_EQ(0, pthread_create(&busy, NULL, keep_busy, NULL));
	ASSERT_EQ(0, set_fifo(80));
	for (i = 0; i < 20; i++) {
		int fd = open_wheel(0);

		ASSERT_EQ(0, arm_in(fd, 0, 2 * MS));
		ASSERT_TRUE(readable(fd, -1));
		closed = false;
		sem_post(&go);
		start = now_ns();
		close(fd);
		start = now_ns() - start;
		worst = start > worst ? start : worst;
		closed = true;
	}
	TH_LOG("the slowest close took %d us", (int)(worst / US));
	EXPECT_LT(worst, MS);
}

TEST(close_waits_only_for_the_wheels_interrupt)
{
	check_closes(_metadata);
}

/* The user's ration is used up, so another hrtimer makes the wheel's pass. */
TEST(close_waits_only_for_a_pass_that_was_queued)
{
	struct ktwheel_op op = { .flags = KTWHEEL_ARM_EXACT,
				 .deadline_ns = now_ns() + SECOND };
	int i;

	for (i = 0; i < LOADED_WHEELS; i++)
		ASSERT_EQ(0, arm_many(open_wheel(0), 0, LOADED_TIMERS, op,
				      50 * US));
	ASSERT_LT(now_ns(), op.deadline_ns);
	sleep_ns(op.deadline_ns + 20 * MS - now_ns());
	check_closes(_metadata);
}

TEST_HARNESS_MAIN
