// SPDX-License-Identifier: GPL-2.0-only
/* Groups: module */
/* Choosing a backend. This needs root and the module. */
#include <sys/mount.h>

#include "lib.h"

static struct ktw_info open_auto(CHECKS)
{
	struct ktw_info info;
	struct ktw *wheel;

	ASSERT_EQ(0, ktw_open(&wheel, NULL));
	info = wheel_info(wheel);
	ktw_close(wheel);
	return info;
}

static void check_fallback(CHECKS, int error)
{
	struct ktw *wheel;

	EXPECT_EQ(KTW_BACKEND_TIMERFD, open_auto(_metadata).backend);
	EXPECT_EQ(error, open_auto(_metadata).fallback_errno);
	EXPECT_EQ(-error, OPEN(&wheel, KTW_BACKEND_KERNEL));
	setenv("KTW_BACKEND", "kernel", 1);
	EXPECT_EQ(-error, ktw_open(&wheel, NULL));
}

static void hide_devices(CHECKS)
{
	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	ASSERT_EQ(0, mount(NULL, "/dev", NULL, MS_PRIVATE, NULL));
	ASSERT_EQ(0, mount("none", "/dev", "tmpfs", 0, "mode=700"));
}

TEST(auto_prefers_the_kernel)
{
	EXPECT_EQ(KTW_BACKEND_KERNEL, open_auto(_metadata).backend);
	EXPECT_EQ(0, open_auto(_metadata).fallback_errno);
}

TEST(auto_falls_back_when_the_device_is_absent)
{
	hide_devices(_metadata);
	check_fallback(_metadata, ENOENT);
}

TEST(auto_falls_back_when_the_device_is_denied)
{
	ASSERT_EQ(0, setresgid(NOBODY, NOBODY, NOBODY));
	ASSERT_EQ(0, setresuid(NOBODY, NOBODY, NOBODY));
	check_fallback(_metadata, EACCES);
}

TEST(environment_chooses_only_for_auto)
{
	struct ktw *wheel;

	setenv("KTW_BACKEND", "TimerFD", 1);
	EXPECT_EQ(KTW_BACKEND_TIMERFD, open_auto(_metadata).backend);
	setenv("KTW_BACKEND", "manual", 1);
	EXPECT_EQ(-EINVAL, ktw_open(&wheel, NULL));
	EXPECT_EQ(0, OPEN(&wheel, KTW_BACKEND_KERNEL));
}

TEST(more_timers_than_the_module_allows_is_an_error_if_it_was_asked_for)
{
	struct ktw *wheel;

	EXPECT_EQ(-E2BIG,
		  OPEN(&wheel, KTW_BACKEND_KERNEL, .max_timers = 1 << 27));
}

TEST(default_backend_takes_kernel_memory_for_timers_only_for_a_descriptor)
{
	static struct probe probes[20000];
	struct ktw *wheel;
	uint64_t empty;
	int i;

	ASSERT_EQ(0, ktw_open(&wheel, NULL));
	empty = wheel_stats(wheel).kernel_bytes;
	ASSERT_GT(empty, 0);
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		ASSERT_EQ(0, probe_init(&probes[i], wheel, 0));
	ASSERT_EQ(0, ktw_arm_in(&probes[0].timer, HOUR));
	ktw_clear(wheel);
	ktw_timer_destroy(&probes[0].timer);
	ASSERT_EQ(0, ktw_trim(wheel));
	EXPECT_EQ(empty, wheel_stats(wheel).kernel_bytes);

	ASSERT_GE(ktw_fd(wheel), 0);
	EXPECT_GT(wheel_stats(wheel).kernel_bytes, empty + 64 * 20000);
	ASSERT_EQ(0, ktw_arm_in(&probes[19998].timer, 50 * MS));
	while (!probes[19998].runs) {
		ASSERT_TRUE(readable(ktw_fd(wheel), 60000));
		ASSERT_GE(ktw_dispatch(wheel, 0), 0);
	}
}

TEST(timers_beyond_the_first_mapping_work)
{
	struct probe *probes = calloc(70000, sizeof(*probes));
	struct ktw *wheel;
	int i;

	ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_KERNEL));
	for (i = 0; i < 70000; i++)
		ASSERT_EQ(0, probe_init(&probes[i], wheel, 0));
	ASSERT_EQ(0, ktw_arm_in(&probes[69999].timer, MS));
	ASSERT_EQ(0, ktw_arm_in(&probes[69999].timer, 20 * MS));
	ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
	EXPECT_EQ(1, probes[69999].runs);
}

/*
 * Opens a wheel with one timer, and makes a wait fail before it reaches the kernel. That
 * leaves what a thread would that is cancelled just before the system call.
 */
static void arm_and_fail_a_wait(CHECKS, struct probe *probe, uint64_t delay)
{
	int other = open("/dev/null", O_RDONLY), fd = dup(other), saved, ret;
	struct ktw *wheel;

	/* The wheel gets this descriptor. */
	close(fd);
	ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_KERNEL));
	ASSERT_EQ(0, probe_init(probe, wheel, KTW_EXACT));
	saved = dup(fd);
	ASSERT_EQ(fd, dup2(other, fd));
	/* If the machine stalls for the whole delay, the wait runs the timer instead. */
	do {
		ASSERT_EQ(0, ktw_arm_in(&probe->timer, delay));
		ret = ktw_wait(wheel, KTW_NEVER);
	} while (ret == 1);
	ASSERT_EQ(-ENOTTY, ret);
	ASSERT_EQ(fd, dup2(saved, fd));
}

TEST(next_covers_a_timer_whose_wait_never_reached_the_kernel)
{
	struct probe probe;

	arm_and_fail_a_wait(_metadata, &probe, HOUR);
	EXPECT_LE(ktw_next(probe.wheel), ktw_deadline(&probe.timer));
}

TEST(dispatch_runs_a_timer_whose_wait_never_reached_the_kernel)
{
	struct probe probe;
	uint64_t calls;

	arm_and_fail_a_wait(_metadata, &probe, 20 * MS);
	sleep_ns(20 * MS);
	EXPECT_EQ(1, ktw_dispatch(probe.wheel, 0));
	/* That has settled the matter, so the next dispatch needs no system call. */
	calls = wheel_stats(probe.wheel).syscalls;
	EXPECT_EQ(0, ktw_dispatch(probe.wheel, 0));
	EXPECT_EQ(calls, wheel_stats(probe.wheel).syscalls);
}

TEST_HARNESS_MAIN
