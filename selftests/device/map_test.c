// SPDX-License-Identifier: GPL-2.0-only
/* What can be mapped of a shared wheel, and for how long. */
#include "shared_fixture.h"

TEST_F(shared, only_the_queues_and_the_timers_can_be_mapped)
{
	size_t queues = (sizeof(*QUEUES) + PAGE - 1) / PAGE * PAGE;
	off_t end = KTWHEEL_MAP_TIMERS + info_of(FD).max_capacity * 16ULL;

	EXPECT_EQ(NULL, map_shared(FD, queues + 1, KTWHEEL_MAP_QUEUES));
	EXPECT_EQ(NULL, map_shared(FD, PAGE, KTWHEEL_MAP_TIMERS - PAGE));
	EXPECT_EQ(NULL, map_shared(FD, 2 * PAGE, end - PAGE));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_NE(NULL, map_shared(FD, PAGE, end - PAGE));
}

TEST_F(shared, mapping_can_be_neither_private_nor_enlarged)
{
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, FD, 0));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(MAP_FAILED, mremap((void *)QUEUES, sizeof(*QUEUES), 64 * PAGE,
				     MREMAP_MAYMOVE));
}

TEST_F(wheel, wheel_that_is_not_shared_cannot_be_mapped)
{
	EXPECT_EQ(NULL, map_shared(self->fd, PAGE, KTWHEEL_MAP_QUEUES));
	EXPECT_EQ(ENXIO, errno);
	EXPECT_EQ(NULL, map_shared(self->fd, PAGE, KTWHEEL_MAP_TIMERS));
	EXPECT_EQ(ENXIO, errno);
	EXPECT_EQ(0, CALL(self->fd, SHARE, 0));
}

/* Returns 0 if a child finds the timer idle, or minus the signal that killed it. */
static int touch(volatile struct ktwheel_shared_timer *timer)
{
	pid_t child = fork();

	if (!child)
		_exit(timer->filed_ns != NEVER);
	return reap(child);
}

TEST_F(shared, timer_is_a_bus_error_unless_it_is_reserved)
{
	uint32_t last = info_of(FD).max_capacity - 1;
	volatile struct ktwheel_shared_timer *timers =
		map_shared(FD, (last + 1ULL) * sizeof(*timers),
			   KTWHEEL_MAP_TIMERS);

	ASSERT_NE(NULL, timers);
	EXPECT_EQ(-SIGBUS, touch(&timers[TIMERS]));
	EXPECT_EQ(-SIGBUS, touch(&timers[last]));
	ASSERT_EQ(0, RESERVE(FD, .first_id = last, .count = 1));
	EXPECT_EQ(0, touch(&timers[last]));
	ASSERT_EQ(0, TRIM(FD, 0, UINT32_MAX));
	EXPECT_EQ(-SIGBUS, touch(&timers[last]));
}

TEST_F(shared, mapping_keeps_the_wheel_running_without_a_descriptor)
{
	shared_set(WHEEL, 5, now_ns() + 30 * MS, 0);
	ASSERT_EQ(0, shared_drain(WHEEL));
	close(FD);
	while (!shared_unread(WHEEL))
		sleep_ns(5 * MS);
	EXPECT_EQ(5, shared_take(WHEEL).id);
	EXPECT_EQ(NEVER, TIMER(TIMERS - 1).filed_ns);
}

TEST_HARNESS_MAIN
