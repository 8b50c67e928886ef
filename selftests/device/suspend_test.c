// SPDX-License-Identifier: GPL-2.0-only
/* Groups: restart */
/* Suspend to RAM. */
#include <ktwheel.h>

#include "device.h"

static void *wait_for_record(void *fd)
{
	struct ktwheel_record record;

	return (void *)(long)wait_for((long)fd, &record, 1, KTWHEEL_NEVER);
}

static int open_on(clockid_t clock, uint64_t delay)
{
	int fd = open_wheel(0);

	if (set_clock(fd, clock) || arm_in(fd, 0, delay))
		return -1;
	return fd;
}

static void do_nothing(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		       void *data)
{
}

/* Two for each backend, the second of them on CLOCK_BOOTTIME. */
static struct ktw *wheels[4];

static void arm_through_the_library(CHECKS, uint64_t delay)
{
	static struct ktw_timer timers[4];
	int i;

	for (i = 0; i < 4; i++) {
		struct ktw_options options = {
			.backend = i < 2 ? KTW_BACKEND_KERNEL :
					   KTW_BACKEND_TIMERFD,
			.flags = i % 2 ? KTW_BOOTTIME : 0,
		};

		ASSERT_EQ(0, ktw_open(&wheels[i], &options));
		ASSERT_EQ(0, ktw_timer_init(&timers[i], wheels[i], 0,
					    do_nothing, NULL));
		ASSERT_EQ(0, ktw_arm_in(&timers[i], delay));
		ASSERT_GE(ktw_fd(wheels[i]), 0);
	}
}

TEST(boottime_counts_a_suspend_and_monotonic_does_not)
{
	uint64_t deadline = now_ns() + 5 * SECOND;
	int polled = open_on(CLOCK_BOOTTIME, 5 * SECOND);
	long awaited = open_on(CLOCK_BOOTTIME, 5 * SECOND);
	int monotonic = open_on(CLOCK_MONOTONIC, 5 * SECOND);
	uint64_t asleep = clock_ns(CLOCK_BOOTTIME) - now_ns();
	pthread_t waiter;
	void *count;
	int i;

	ASSERT_TRUE(polled >= 0 && awaited >= 0 && monotonic >= 0);
	ASSERT_EQ(0, pthread_create(&waiter, NULL, wait_for_record,
				    (void *)awaited));
	arm_through_the_library(_metadata, 5 * SECOND);
	sleep_ns(200 * MS);
	ASSERT_EQ(0, write_text("/sys/class/rtc/rtc0/wakealarm", "+8"));
	ASSERT_EQ(0, write_text("/sys/power/state", "mem"));
	ASSERT_GT(clock_ns(CLOCK_BOOTTIME) - now_ns() - asleep, 2 * SECOND);

	/* Both fire without the monotonic clock having to get there. */
	while (!stats_of(polled).ready)
		sleep_ns(MS);
	pthread_join(waiter, &count);
	EXPECT_EQ(1, (long)count);
	for (i = 0; i < 4; i++) {
		EXPECT_EQ(i % 2, readable(ktw_fd(wheels[i]), i % 2 ? -1 : 0));
		EXPECT_EQ(i % 2, ktw_dispatch(wheels[i], 0));
	}
	EXPECT_LT(now_ns(), deadline);
	EXPECT_TRUE(nothing_due(monotonic));

	EXPECT_EQ(0, read_one(monotonic).id);
	EXPECT_GE(now_ns(), deadline);
	EXPECT_EQ(1, ktw_wait(wheels[0], KTW_NEVER));
	EXPECT_EQ(1, ktw_wait(wheels[2], KTW_NEVER));
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
