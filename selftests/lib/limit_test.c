// SPDX-License-Identifier: GPL-2.0-only
/* Groups: machine */
/* The module's limits fail no call on the default backend. They are put back afterwards. */
#include "modes.h"

#define PARAMETER(name) "/sys/module/ktwheel/parameters/" name
#define MANY 40000

FIXTURE(limit)
{
	char saved[16];
};

FIXTURE_VARIANT(limit)
{
	const char *parameter, *value;
};

FIXTURE_VARIANT_ADD(limit, timers){ PARAMETER("max_timers"), "20000" };
FIXTURE_VARIANT_ADD(limit, memory){ PARAMETER("max_user_mib"), "2" };
FIXTURE_VARIANT_ADD(limit, wheels){ PARAMETER("max_user_wheels"), "1" };

FIXTURE_SETUP(limit)
{
	ASSERT_EQ(1,
		  sscanf(read_text(variant->parameter), "%15s", self->saved));
	ASSERT_EQ(0, write_text(variant->parameter, variant->value));
}

FIXTURE_TEARDOWN_PARENT(limit)
{
	write_text(variant->parameter, self->saved);
}

TEST_F(limit, timers_beyond_it_fire_and_so_do_those_that_the_module_held)
{
	struct ktw_timer *timers = calloc(MANY, sizeof(*timers));
	struct ktw *first, *wheel;
	sem_t fired;
	int i;

	sem_init(&fired, 0, 0);
	ASSERT_EQ(0, OPEN(&first, KTW_BACKEND_KERNEL));
	ASSERT_EQ(0, OPEN(&wheel, .flags = KTW_THREAD));
	for (i = 0; i < MANY; i++) {
		ASSERT_EQ(0, ktw_timer_init(&timers[i], wheel, 0, post_data,
					    &fired));
		ASSERT_EQ(0, ktw_arm_in(&timers[i], i % 100 ? HOUR : SECOND));
	}
	for (i = 0; i < MANY / 100; i++)
		sem_wait(&fired);
	EXPECT_EQ(MANY - MANY / 100, wheel_info(wheel).pending);
	for (i = 0; i < MANY - 1; i++)
		ktw_timer_destroy(&timers[i]);
	EXPECT_EQ(0, ktw_trim(wheel));
	EXPECT_TRUE(ktw_pending(&timers[MANY - 1]));
	EXPECT_TRUE(new_timer_fires(wheel));
}

TEST(options_beyond_the_modules_limits_open)
{
	struct ktw *wheel;

	/* Opening the device takes the owner's id, and a long pass a capability. */
	ASSERT_EQ(0, drop_capabilities());
	EXPECT_EQ(-EPERM, OPEN(&wheel, KTW_BACKEND_KERNEL, .budget = 512));
	ASSERT_EQ(0, OPEN(&wheel, .budget = 512, .max_timers = 1 << 27));
	EXPECT_EQ(KTW_BACKEND_KERNEL, wheel_info(wheel).backend);
	EXPECT_EQ(512, wheel_info(wheel).budget);
	EXPECT_EQ(1 << 27, wheel_info(wheel).max_timers);
	EXPECT_EQ(0, ktw_set_budget(wheel, 4096));
	EXPECT_GE(ktw_fd(wheel), 0);
	EXPECT_TRUE(new_timer_fires(wheel));
}

TEST(wait_works_after_closefrom_as_it_does_without_the_module)
{
	struct ktw *wheel;

	ASSERT_EQ(0, ktw_open(&wheel, NULL));
	ASSERT_EQ(KTW_BACKEND_KERNEL, wheel_info(wheel).backend);
	closefrom(3);
	/* A wait whose timer is already due does not sleep, and so cannot notice. */
	while (wheel_info(wheel).backend == KTW_BACKEND_KERNEL)
		ASSERT_TRUE(new_timer_fires(wheel));
	EXPECT_EQ(KTW_BACKEND_TIMERFD, wheel_info(wheel).backend);
	EXPECT_EQ(EBADF, wheel_info(wheel).fallback_errno);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
