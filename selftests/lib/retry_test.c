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

		/* Both mean that nothing more is drawn. */
		policy.random_factor = run;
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

/* Runs a schedule to its end, and compares each callback's time with @expected_ms. */
static void check_schedule(CHECKS, struct ktw *wheel, const struct log *log,
			   const uint64_t *expected_ms, unsigned int count)
{
	unsigned int i;

	while (ktw_wait(wheel, KTW_NEVER) > 0)
		;
	ASSERT_EQ(count - 1, log->resends);
	ASSERT_EQ(1, log->give_ups);
	for (i = 0; i < count; i++)
		EXPECT_EQ(expected_ms[i] * MS, log->at[i]);
}

#define CHECK_SCHEDULE(wheel, log, ...)                            \
	check_schedule(_metadata, wheel, log,                      \
		       (const uint64_t[]){ __VA_ARGS__ },          \
		       sizeof((const uint64_t[]){ __VA_ARGS__ }) / \
			       sizeof(uint64_t))

/* RFC 3261, 17.1.1.2 and 17.1.2.2, with the default T1 and T2. */
static const struct ktw_retry_policy sip_invite = { 500 * MS,
						    .total_ns = 64 * 500 * MS };
static const struct ktw_retry_policy sip_other = { 500 * MS, 4 * SECOND,
						   .total_ns = 64 * 500 * MS };

TEST(sip_invite_follows_timers_a_and_b)
{
	struct ktw *wheel = manual_wheel();
	struct log log;

	start(_metadata, &log, wheel, &sip_invite);
	CHECK_SCHEDULE(wheel, &log, 500, 1500, 3500, 7500, 15500, 31500, 32000);
	EXPECT_EQ(7, log.attempts);
	ktw_close(wheel);
}

TEST(other_sip_requests_follow_timers_e_and_f)
{
	struct ktw *wheel = manual_wheel();
	struct log log;

	start(_metadata, &log, wheel, &sip_other);
	CHECK_SCHEDULE(wheel, &log, 500, 1500, 3500, 7500, 11500, 15500, 19500,
		       23500, 27500, 31500, 32000);
	ktw_close(wheel);
}

TEST(provisional_sip_response_slows_timer_e_and_leaves_timer_f)
{
	struct ktw *wheel = manual_wheel();
	struct log log;

	start(_metadata, &log, wheel, &sip_other);
	ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
	ASSERT_EQ(0, ktw_retry_start_with(&log.retry, 4 * SECOND, 32 * SECOND));
	CHECK_SCHEDULE(wheel, &log, 500, 4500, 8500, 12500, 16500, 20500, 24500,
		       28500, 32000);
	ktw_close(wheel);
}

TEST(peers_with_different_round_trips_share_a_policy)
{
	struct ktw *wheel = manual_wheel();
	struct log near, far, usual;

	start(_metadata, &near, wheel, &sip_other);
	start(_metadata, &far, wheel, &sip_other);
	start(_metadata, &usual, wheel, &sip_invite);
	ASSERT_EQ(0, ktw_retry_start_with(&near.retry, 10 * MS, 640 * MS));
	ASSERT_EQ(0, ktw_retry_start_with(&far.retry, 9 * SECOND, 0));
	/* What one start was given does not outlast it. */
	ASSERT_EQ(0, ktw_retry_start_with(&usual.retry, MS, 2 * MS));
	ASSERT_EQ(0, ktw_retry_start(&usual.retry));
	CHECK_SCHEDULE(wheel, &near, 10, 30, 70, 150, 310, 630, 640);
	CHECK_SCHEDULE(wheel, &far, 4000, 8000, 12000, 16000, 20000, 24000,
		       28000, 32000);
	CHECK_SCHEDULE(wheel, &usual, 500, 1500, 3500, 7500, 15500, 31500,
		       32000);
	ktw_close(wheel);
}

/* RFC 8489, 6.2.1: seven requests, and then 16 times the RTO. */
TEST(stun_fails_after_its_shorter_last_wait)
{
	struct ktw_retry_policy stun = { 500 * MS, .max_attempts = 7,
					 .total_ns = (63 + 16) * 500 * MS };
	struct ktw *wheel = manual_wheel();
	struct log log;

	start(_metadata, &log, wheel, &stun);
	CHECK_SCHEDULE(wheel, &log, 500, 1500, 3500, 7500, 15500, 31500, 39500);
	ktw_close(wheel);
}

/* RFC 7252, 4.2 and 4.8.2. */
TEST(coap_draws_its_first_wait_and_doubles_that)
{
	struct ktw_retry_policy coap = { 2 * SECOND, .random_factor = 1.5,
					 .max_attempts = 1 + 4, .seed = 3 };
	struct ktw *wheel = manual_wheel();
	static struct log logs[1000];
	int fifths[5] = { 0 }, i, n;

	for (i = 0; i < 1000; i++)
		start(_metadata, &logs[i], wheel, &coap);
	while (ktw_wait(wheel, KTW_NEVER) > 0)
		;
	for (i = 0; i < 1000; i++) {
		const uint64_t *at = logs[i].at;

		ASSERT_EQ(4, logs[i].resends);
		ASSERT_EQ(1, logs[i].give_ups);
		ASSERT_GE(at[0], 2 * SECOND);
		ASSERT_LT(at[0], 3 * SECOND);
		for (n = 1; n < 5; n++)
			ASSERT_EQ(at[0] << n, at[n] - at[n - 1]);
		/* MAX_TRANSMIT_SPAN and MAX_TRANSMIT_WAIT. */
		ASSERT_LE(at[3], 45 * SECOND);
		ASSERT_LE(at[4], 93 * SECOND);
		fifths[at[0] / (200 * MS) - 10]++;
	}
	for (i = 0; i < 5; i++)
		EXPECT_TRUE(fifths[i] > 160 && fifths[i] < 240);
	ktw_close(wheel);
}

TEST(stalled_program_gives_up_and_does_not_resend_after_the_total)
{
	struct ktw *wheel = manual_wheel();
	struct log log;

	start(_metadata, &log, wheel, &sip_invite);
	ASSERT_EQ(0, ktw_set_time(wheel, 32 * SECOND));
	CHECK_SCHEDULE(wheel, &log, 500);
	ktw_close(wheel);
}

TEST(total_goes_with_a_retry_to_another_wheel)
{
	struct ktw *wheel = manual_wheel(), *other = manual_wheel();
	struct log log;

	start(_metadata, &log, wheel, &sip_invite);
	ASSERT_EQ(0, ktw_retry_detach(&log.retry));
	ASSERT_EQ(0, ktw_retry_attach(&log.retry, other));
	CHECK_SCHEDULE(other, &log, 500, 1500, 3500, 7500, 15500, 31500, 32000);
	ktw_close(wheel);
	ktw_close(other);
}

TEST(retries_with_slack_share_wake_ups_and_are_never_early)
{
	struct ktw_retry_policy policy = { 100 * MS, .max_attempts = 1 };
	struct ktw *wheel = manual_wheel();
	static struct log logs[50];
	int wakes = 0, ran = 0, i;

	for (i = 0; i < 50; i++) {
		start(_metadata, &logs[i], wheel, &policy);
		ASSERT_EQ(0, ktw_retry_set_slack(&logs[i].retry, 50 * MS));
		ASSERT_EQ(0, ktw_retry_start_with(&logs[i].retry,
						  (100 + i) * MS, 0));
	}
	for (; ran < 50; wakes++) {
		int first = ran;

		ran += ktw_wait(wheel, KTW_NEVER);
		ASSERT_GT(ran, first);
		ASSERT_GE(ktw_now(wheel), (100 + ran - 1) * MS);
		ASSERT_LE(ktw_now(wheel), (100 + first + 50) * MS);
	}
	EXPECT_LE(wakes, 3);
	ktw_close(wheel);
}

static const struct ktw_retry_policy bad[] = {
	{ 0 },
	{ KTW_NEVER },
	{ 2, .max_ns = 1 },
	{ 1, .factor = 0.5 },
	{ 1, .factor = -2 },
	{ 1, .factor = NAN },
	{ 1, .factor = INFINITY, .max_ns = SECOND },
	{ 1, .factor = 1e300, .max_attempts = 3 },
	{ 1, .jitter = 1 },
	{ 1, .jitter = -0.1 },
	{ 1, .jitter = NAN },
	{ 1, .random_factor = 0.5 },
	{ 1, .random_factor = NAN },
	{ 1, .random_factor = INFINITY, .max_ns = SECOND },
	{ 1, .random_factor = 1e300 },
	{ 1, .reserved[0] = 1 },
};

TEST_F(lib, bad_policies_are_refused)
{
	struct ktw_retry retry;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		memset(&retry, i, sizeof(retry));
		EXPECT_EQ(-EINVAL, ktw_retry_init(&retry, self->wheel, &bad[i],
						  note, NULL));
		EXPECT_EQ(-EINVAL, ktw_retry_start(&retry));
		ktw_retry_destroy(&retry);
	}
}

TEST(bad_policy_leaves_a_running_retry_as_it_was)
{
	struct ktw_retry_policy policy = sip_invite;
	struct ktw *wheel = manual_wheel();
	struct log log;
	unsigned int i;

	start(_metadata, &log, wheel, &policy);
	ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
	EXPECT_EQ(-EINVAL,
		  ktw_retry_start_with(&log.retry, KTW_NEVER, KTW_NEVER));
	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		policy = bad[i];
		EXPECT_EQ(-EINVAL, ktw_retry_start(&log.retry));
		EXPECT_EQ(-EINVAL, ktw_retry_start_with(&log.retry, MS, HOUR));
		EXPECT_EQ(-EINVAL, ktw_retry_init(&log.retry, wheel, &bad[i],
						  note, NULL));
	}
	policy = sip_invite;
	CHECK_SCHEDULE(wheel, &log, 500, 1500, 3500, 7500, 15500, 31500, 32000);
	ktw_close(wheel);
}

TEST(policy_that_goes_bad_during_a_wait_gives_up)
{
	struct ktw_retry_policy policy;
	struct log log;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		struct ktw *wheel = manual_wheel();

		policy = sip_invite;
		start(_metadata, &log, wheel, &policy);
		policy = bad[i];
		CHECK_SCHEDULE(wheel, &log, 500);
		ktw_close(wheel);
	}
}

static uint64_t seed = 1;

static double any_factor(void)
{
	static const double factors[] = { 0, 1, 1.5, 2, 1e3, 1e9, 1e18, 1e308 };

	return factors[random_below(&seed, ARRAY_SIZE(factors))];
}

static uint64_t any_time(void)
{
	return random_below(&seed, 3) ? KTW_NEVER >> random_below(&seed, 64) :
					0;
}

TEST(every_policy_that_is_accepted_waits_and_then_gives_up)
{
	int accepted = 0, i;

	for (i = 0; i < 3000; i++) {
		struct ktw_retry_policy policy = {
			.first_ns = any_time(),
			.max_ns = any_time(),
			.factor = any_factor(),
			.jitter = random_below(&seed, 3) * 0.4999999,
			.max_attempts = 1 + random_below(&seed, 60),
			.seed = 1 + i,
			.total_ns = any_time(),
			.random_factor = any_factor(),
		};
		struct ktw *wheel = manual_wheel();
		struct log log = { 0 };
		unsigned int n;

		if (!ktw_retry_init(&log.retry, wheel, &policy, note, &log)) {
			accepted++;
			ASSERT_EQ(0, ktw_retry_start(&log.retry));
			while (ktw_wait(wheel, KTW_NEVER) > 0)
				;
			ASSERT_EQ(1, log.give_ups);
			ASSERT_LT(log.resends, policy.max_attempts);
			ASSERT_LE(ktw_now(wheel), policy.total_ns ?: KTW_NEVER);
			for (n = 0; n <= log.resends; n++)
				ASSERT_GT(log.at[n], n ? log.at[n - 1] : 0);
		}
		ktw_close(wheel);
	}
	EXPECT_GT(accepted, 500);
}

TEST_HARNESS_MAIN
