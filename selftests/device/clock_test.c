// SPDX-License-Identifier: GPL-2.0-only
/* Time namespaces. */
#include "device.h"

static int check_clock(clockid_t clock)
{
	uint64_t deadline = clock_ns(clock) + 20 * MS;
	struct ktwheel_record record;
	int fd = open_wheel(0);

	if (set_clock(fd, clock) || arm_at(fd, 0, deadline) ||
	    arm_at(fd, 1, deadline + 20 * MS) ||
	    arm_at(fd, 2, INT64_MAX - SECOND))
		return 1;
	/* One is found by a waiting thread, the other by the hrtimer. */
	record = read_one(fd);
	if (record.id || record.fired_ns < deadline ||
	    record.fired_ns > clock_ns(clock))
		return 2;
	if (!readable(fd, -1) || clock_ns(clock) < deadline + 20 * MS)
		return 3;
	if (read_one(fd).id != 1 || readable(fd, 10))
		return 4;
	/* A wrong offset would make the hrtimer spin until the deadline. */
	return stats_of(fd).interrupts > 4 ? 5 : 0;
}

static void check_offsets(CHECKS, long long monotonic, long long boottime)
{
	char offsets[100];
	pid_t child;

	ASSERT_EQ(0, unshare(CLONE_NEWTIME));
	snprintf(offsets, sizeof(offsets), "monotonic %lld 7\nboottime %lld 9",
		 monotonic, boottime);
	ASSERT_EQ(0, write_text("/proc/self/timens_offsets", offsets));
	child = fork();
	if (!child)
		_exit(check_clock(CLOCK_MONOTONIC) ?:
						     check_clock(CLOCK_BOOTTIME));
	EXPECT_EQ(0, reap(child));
}

TEST(namespace_ahead_of_the_host_keeps_time)
{
	check_offsets(_metadata, 86400, 4000000000);
}

TEST(namespace_behind_the_host_keeps_time)
{
	check_offsets(_metadata, -(long long)(now_ns() / SECOND), -1);
}

static void *read_record(void *fd)
{
	return (void *)(long)read_one((long)fd).id;
}

TEST_F(wheel, blocked_reader_follows_a_change_of_clock)
{
	pthread_t reader;
	void *id;

	ASSERT_EQ(0, pthread_create(&reader, NULL, read_record,
				    (void *)(long)self->fd));
	sleep_ns(10 * MS);
	ASSERT_EQ(0, CONFIGURE(self->fd, .set = KTWHEEL_SET_CLOCK,
			       .clock_id = CLOCK_BOOTTIME));
	ASSERT_EQ(0, arm_in(self->fd, 2, MS));
	pthread_join(reader, &id);
	EXPECT_EQ(2, (long)id);
}

TEST_HARNESS_MAIN
