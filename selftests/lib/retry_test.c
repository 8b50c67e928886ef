// SPDX-License-Identifier: GPL-2.0-only
/* The retransmission helper. */
#include <math.h>

#include "lib.h"

struct log {
	struct ktw_retry retry;
	unsigned int resends, give_ups, attempts;
	uint64_t at[64];
};

static void note(struct ktw_retry *retry, enum ktw_retry_event event,
		 const struct ktw_expiry *expiry, void *data)
{
	struct log *log = data;

	log->at[(log->resends + log->give_ups) % 64] = expiry->deadline_ns;
	log->attempts = ktw_retry_attempts(retry);
	log->resends += event == KTW_RETRY_RESEND;
	log->give_ups += event == KTW_RETRY_GIVE_UP;
}

static void start(CHECKS, struct log *log, struct ktw *wheel,
		  const struct ktw_retry_policy *policy)
{
	*log = (struct log){ 0 };
	ASSERT_EQ(0, ktw_retry_init(&log->retry, wheel, policy, note, log));
	ASSERT_EQ(0, ktw_retry_start(&log->retry));
}

static struct ktw *manual_wheel(void)
{
	struct ktw *wheel;

	return OPEN(&wheel, KTW_BACKEND_MANUAL) ? NULL : wheel;
}

TEST_F(lib, retry_gives_up_after_its_attempts)
{
	struct ktw_retry_policy policy = { MS, .max_attempts = 4 };
	struct log log;

	start(_metadata, &log, self->wheel, &policy);
	while (ktw_next(self->wheel) != KTW_NEVER)
		ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_EQ(3, log.resends);
	EXPECT_EQ(1, log.give_ups);
	EXPECT_EQ(4, log.attempts);
	EXPECT_GE(log.at[3] - log.at[2], 8 * MS);
	EXPECT_FALSE(ktw_retry_ack(&log.retry));
}

TEST(waits_grow_by_the_factor_up_to_the_cap)
{
	struct ktw_retry_policy policy = { 100 * MS, 300 * MS, .factor = 1.5 };
	static const uint64_t expected_ms[] = { 100, 250, 475, 775, 1075 };
	struct ktw *wheel = manual_wheel();
	struct log log;
	int i;

	start(_metadata, &log, wheel, &policy);
	for (i = 0; i < 5; i++) {
		ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
		EXPECT_EQ(expected_ms[i] * MS, log.at[i]);
	}

	EXPECT_TRUE(ktw_retry_ack(&log.retry));
	EXPECT_EQ(0, ktw_retry_attempts(&log.retry));
	EXPECT_EQ(0, ktw_wait(wheel, HOUR));
	ASSERT_EQ(0, ktw_retry_start(&log.retry));
	EXPECT_EQ(HOUR + 100 * MS, ktw_next(wheel));
	ktw_close(wheel);
}

TEST(endless_back_off_saturates)
{
	struct ktw_retry_policy policy = { SECOND, .factor = 1e6 };
	struct ktw *wheel = manual_wheel();
	struct log log;

	start(_metadata, &log, wheel, &policy);
	while (ktw_wait(wheel, KTW_NEVER) == 1)
		;
	EXPECT_EQ(2, log.resends);
	EXPECT_TRUE(ktw_retry_ack(&log.retry));
	ktw_close(wheel);
}

TEST(jitter_spreads_waits_within_bounds_and_repeats_with_a_seed)
{
	struct ktw_retry_policy policy = { 100 * MS, 110 * MS, .jitter = 0.25,
					   .max_attempts = 1, .seed = 7 };
	static struct log logs[2][200];
	int run, i, low = 0, high = 0;

	for (run = 0; run < 2; run++) {
		struct ktw *wheel = manual_wheel();

		for (i = 0; i < 200; i++)
			start(_metadata, &logs[run][i], wheel, &policy);
		while (ktw_wait(wheel, KTW_NEVER) > 0)
			;
		ktw_close(wheel);
	}
	for (i = 0; i < 200; i++) {
		ASSERT_EQ(logs[0][i].at[0], logs[1][i].at[0]);
		ASSERT_GE(logs[0][i].at[0], 75 * MS);
		ASSERT_LE(logs[0][i].at[0], 110 * MS);
		low += logs[0][i].at[0] < 90 * MS;
		high += logs[0][i].at[0] > 100 * MS;
	}
	EXPECT_GT(low, 40);
	EXPECT_GT(high, 40);
}

TEST(jitter_at_the_cap_spreads_evenly_below_it)
{
	struct ktw_retry_policy policy = { 500 * MS, 500 * MS, .jitter = 0.5,
					   .max_attempts = 1, .seed = 1 };
	struct ktw *wheel = manual_wheel();
	static struct log logs[1000];
	int fifths[5] = { 0 }, i;

	for (i = 0; i < 1000; i++)
		start(_metadata, &logs[i], wheel, &policy);
	while (ktw_wait(wheel, KTW_NEVER) > 0)
		;
	for (i = 0; i < 1000; i++) {
		ASSERT_GE(logs[i].at[0], 250 * MS);
		ASSERT_LT(logs[i].at[0], 500 * MS);
		fifths[logs[i].at[0] / (50 * MS) - 5]++;
	}
	for (i = 0; i < 5; i++)
		EXPECT_TRUE(fifths[i] > 160 && fifths[i] < 240);
	ktw_close(wheel);
}

TEST_F(lib, bad_policies_are_refused)
{
	static const struct ktw_retry_policy bad[] = {
		{ 0 },
		{ 2, .max_ns = 1 },
		{ 1, .factor = 0.5 },
		{ 1, .factor = NAN },
		{ 1, .jitter = 1 },
		{ 1, .jitter = -0.1 },
		{ 1, .reserved[2] = 1 },
	};
	struct ktw_retry retry;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_EQ(-EINVAL, ktw_retry_init(&retry, self->wheel, &bad[i],
						  note, NULL));
		EXPECT_EQ(-EINVAL, ktw_retry_start(&retry));
		ktw_retry_destroy(&retry);
	}
}

TEST_HARNESS_MAIN
