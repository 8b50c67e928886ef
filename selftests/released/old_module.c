// SPDX-License-Identifier: GPL-2.0-only
/* The library on the module of the last release, which lacks the alarm. */
#include "lib/lib.h"

TEST(auto_falls_back_and_says_that_the_module_is_too_old)
{
	struct probe probe;
	struct ktw *wheel;

	ASSERT_EQ(0, access("/dev/ktwheel", R_OK | W_OK));
	ASSERT_EQ(0, ktw_open(&wheel, NULL));
	EXPECT_EQ(KTW_BACKEND_TIMERFD, wheel_info(wheel).backend);
	EXPECT_EQ(EPROTO, wheel_info(wheel).fallback_errno);

	ASSERT_EQ(0, probe_init(&probe, wheel, 0));
	ASSERT_EQ(0, ktw_arm_in(&probe.timer, MS));
	EXPECT_EQ(1, ktw_wait(wheel, KTW_NEVER));
	EXPECT_EQ(1, probe.runs);
}

TEST(insisting_on_the_kernel_backend_fails)
{
	struct ktw *wheel;

	EXPECT_EQ(-EPROTO, OPEN(&wheel, KTW_BACKEND_KERNEL));
}

TEST_HARNESS_MAIN
