// SPDX-License-Identifier: GPL-2.0-only
/* Time namespaces. */
#include "device.h"
#include "shared.h"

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

static int check_alarm(clockid_t clock)
{
	uint64_t when = clock_ns(clock) + 20 * MS;
	int fd = open_wheel(0);

	if (set_clock(fd, clock) || CALL(fd, SHARE, 0) || set_alarm(fd, when))
		return 11;
	if (!readable(fd, 60000) || clock_ns(clock) < when)
		return 12;
	/* These two are beyond either end of the host's clock, with some offsets. */
	if (set_alarm(fd, INT64_MAX - 1) || readable(fd, 10))
		return 13;
	return set_alarm(fd, 1) || !readable(fd, 60000) ? 14 : 0;
}

static int check_both_clocks(void)
{
	return check_clock(CLOCK_MONOTONIC)	    ?:
		       check_clock(CLOCK_BOOTTIME)  ?:
		       check_alarm(CLOCK_MONOTONIC) ?:
						      check_alarm(CLOCK_BOOTTIME);
}

static void run_with_offsets(CHECKS, int (*check)(void), long long monotonic,
			     long long boottime)
{
	char offsets[100];
	pid_t child;

	ASSERT_EQ(0, unshare(CLONE_NEWTIME));
	snprintf(offsets, sizeof(offsets), "monotonic %lld 7\nboottime %lld 9",
		 monotonic, boottime);
	ASSERT_EQ(0, write_text("/proc/self/timens_offsets", offsets));
	child = fork();
	if (!child)
		_exit(check());
	EXPECT_EQ(0, reap(child));
}

TEST(namespace_ahead_of_the_host_keeps_time)
{
	run_with_offsets(_metadata, check_both_clocks, 86400, 4000000000);
}

TEST(namespace_behind_the_host_keeps_time)
{
	run_with_offsets(_metadata, check_both_clocks,
			 -(long long)(now_ns() / SECOND), -1);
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

static void *wait_an_hour(void *fd)
{
	struct ktwheel_record record;
	struct ktwheel_wait wait = {
		.records = (uintptr_t)&record,
		.max_records = 1,
		.until_ns = now_ns() + HOUR,
	};

	return (void *)(long)CALL((long)fd, WAIT, &wait);
}

static int change_clock_under_a_wait(void)
{
	long fd = open_wheel(0);
	pthread_t waiter;
	void *records;

	if (pthread_create(&waiter, NULL, wait_an_hour, (void *)fd))
		return 1;
	sleep_ns(100 * MS);
	if (set_clock(fd, CLOCK_BOOTTIME))
		return 2;
	pthread_join(waiter, &records);
	return records ? 3 : 0;
}

TEST(wait_ends_if_its_time_has_passed_on_the_new_clock)
{
	run_with_offsets(_metadata, change_clock_under_a_wait, 0, 86400);
}

TEST_HARNESS_MAIN
