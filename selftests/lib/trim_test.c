// SPDX-License-Identifier: GPL-2.0-only
/* Groups: host module */
/* The sanitizers would keep freed memory. */
/* Giving memory back after a spike. */
#include <stdatomic.h>

#include "lib.h"

#define SPIKE 200000

static atomic_uint callbacks;

static void count(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		  void *data)
{
	callbacks++;
}

static long resident_bytes(void)
{
	return atol(strstr(read_text("/proc/self/smaps_rollup"), "Rss:") + 4) *
	       1024;
}

TEST_F(lib, trim_gives_back_a_spike_and_keeps_the_timer_that_came_last)
{
	struct ktw_timer *timers = malloc(SPIKE * sizeof(*timers));
	struct ktw *wheel;
	long before;
	int i;

	memset(timers, 1, SPIKE * sizeof(*timers));
	ASSERT_EQ(0, OPEN(&wheel, variant->backend,
			  KTW_THREAD | KTW_DRIVER_THREAD, .workers = 1));
	before = resident_bytes();
	for (i = 0; i < SPIKE; i++) {
		ASSERT_EQ(0, ktw_timer_init(&timers[i], wheel, 0, count, NULL));
		if (i % 16 == 15)
			ASSERT_EQ(0, ktw_arm_in(&timers[i], HOUR + i * MS));
	}
	for (i = 0; i < SPIKE - 1; i++)
		ktw_timer_destroy(&timers[i]);
	/* Nothing is freed unasked. */
	EXPECT_GT(resident_bytes() - before + wheel_stats(wheel).kernel_bytes,
		  3 << 20);

	ASSERT_EQ(0, ktw_trim(wheel));
	EXPECT_LT(resident_bytes() - before +
			  (long)wheel_stats(wheel).kernel_bytes,
		  1 << 20);
	EXPECT_LT(wheel_stats(wheel).kernel_bytes,
		  (112 << 10) + 4 * getpagesize());
	EXPECT_EQ(1, wheel_stats(wheel).live);
	EXPECT_TRUE(ktw_pending(&timers[SPIKE - 1]));

	/* It can grow again. */
	for (i = 0; i < 10000; i++)
		ASSERT_EQ(0, ktw_timer_init(&timers[i], wheel, 0, count, NULL));
	ASSERT_EQ(0, ktw_arm_in(&timers[9999], MS) ||
			     ktw_arm_in(&timers[SPIKE - 1], MS));
	while (callbacks < 2)
		elapse(wheel, MS);
	ktw_close(wheel);
	free(timers);
}

#define MANY 3000

static struct probe many[MANY];

TEST_F(lib, timers_in_any_state_fire_once_after_a_trim)
{
	int watched, i;

	for (watched = 0; watched < 2; watched++) {
		for (i = 0; i < MANY; i++) {
			ASSERT_EQ(0, probe_init(&many[i], self->wheel, i % 2));
			ASSERT_EQ(0,
				  ktw_arm_in(&many[i].timer, i % 5 * 10 * MS));
		}
		elapse(self->wheel, 15 * MS);
		ASSERT_EQ(1, ktw_dispatch(self->wheel, 1));
		for (i = 0; i < MANY; i++)
			if (i % 3)
				ktw_timer_destroy(&many[i].timer);
		ASSERT_EQ(0, ktw_trim(self->wheel));

		while (ktw_next(self->wheel) != KTW_NEVER)
			ASSERT_GT(ktw_wait(self->wheel,
					   ktw_now(self->wheel) + 60 * SECOND),
				  0);
		for (i = 0; i < MANY; i += 3) {
			ASSERT_EQ(1, many[i].runs);
			ktw_timer_destroy(&many[i].timer);
		}
		ASSERT_GE(ktw_fd(self->wheel), 0);
	}
}

static atomic_bool stopping;

static void *trim_again_and_again(void *wheel)
{
	while (!stopping && !ktw_trim(wheel))
		sleep_ns(200 * US);
	return stopping ? NULL : wheel;
}

TEST_F(lib, trim_is_safe_beside_other_threads_and_a_driver)
{
	static struct ktw_timer timers[MANY];
	unsigned int owed = 0, round, i;
	struct ktw *wheel;
	pthread_t trimmer;
	void *failed;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend,
			  KTW_THREAD | KTW_DRIVER_THREAD, .workers = 2));
	ASSERT_EQ(0,
		  pthread_create(&trimmer, NULL, trim_again_and_again, wheel));
	for (round = 0; round < 4; round++) {
		for (i = 0; i < MANY; i++) {
			ASSERT_EQ(0, ktw_timer_init(&timers[i], wheel, i % 2,
						    count, NULL));
			ASSERT_EQ(0, ktw_arm_in(&timers[i], i % 7 * 5 * MS));
		}
		for (i = 0, owed += MANY; i < MANY - 100; i++) {
			owed -= ktw_cancel_sync(&timers[i]);
			ktw_timer_destroy(&timers[i]);
		}
		while (callbacks < owed)
			elapse(wheel, MS);
		for (; i < MANY; i++)
			ktw_timer_destroy(&timers[i]);
		ASSERT_EQ(owed, callbacks);
	}
	stopping = true;
	pthread_join(trimmer, &failed);
	EXPECT_EQ(NULL, failed);
	ktw_close(wheel);
}

#define LONG_QUEUE 10000

static void destroy_and_trim(struct ktw_timer *timer,
			     const struct ktw_expiry *expiry, void *wheel)
{
	ktw_timer_destroy(timer);
	if (++callbacks % 1000 == 0 && ktw_trim(wheel))
		abort();
}

TEST_F(lib, callbacks_may_trim_during_a_long_dispatch)
{
	static struct ktw_timer timers[LONG_QUEUE];
	int i;

	callbacks = 0;
	for (i = 0; i < LONG_QUEUE; i++) {
		ASSERT_EQ(0, ktw_timer_init(&timers[i], self->wheel, 0,
					    destroy_and_trim, self->wheel));
		ASSERT_EQ(0, ktw_arm_at(&timers[i], 0));
	}
	EXPECT_EQ(LONG_QUEUE, ktw_dispatch(self->wheel, 0));
}

TEST_HARNESS_MAIN
