// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan */
/* Periods and phases that are not whole nanoseconds, against exact arithmetic. */
#include "lib.h"

/* The time of the period @n after the first, rounded up. */
static uint64_t exact_deadline(const struct ktw_fraction *first,
			       const struct ktw_fraction *period, uint64_t n)
{
	unsigned __int128 whole =
		(unsigned __int128)first->denominator * period->denominator;
	unsigned __int128 parts =
		(unsigned __int128)first->numerator * period->denominator +
		(unsigned __int128)n * period->numerator * first->denominator;

	return first->ns + n * period->ns + (parts + whole - 1) / whole;
}

static struct ktw_fraction any_fraction(uint64_t *seed)
{
	uint32_t denominator = UINT32_MAX >> random_below(seed, 32);

	return (struct ktw_fraction){
		random_below(seed, 1ULL << random_below(seed, 48)),
		random_below(seed, denominator), denominator
	};
}

TEST(every_deadline_is_its_exact_time_rounded_up)
{
	uint64_t seed = 1;
	int run, step;

	for (run = 0; run < 2000; run++) {
		struct ktw_fraction first = any_fraction(&seed);
		struct ktw_fraction period = any_fraction(&seed);
		uint64_t counted = 0;
		struct probe probe;
		struct ktw *wheel;

		if (!period.ns && !period.numerator)
			continue;
		ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_MANUAL));
		ASSERT_EQ(0, probe_init(&probe, wheel, 0));
		ASSERT_EQ(0, ktw_arm_fraction(&probe.timer, &first, &period));
		for (step = 0; step < 20; step++) {
			uint64_t now = exact_deadline(&first, &period, counted);

			ASSERT_EQ(now, ktw_deadline(&probe.timer));
			if (step % 2)
				now += random_below(&seed,
						    1000 * (period.ns + 1));
			ASSERT_EQ(0, ktw_set_time(wheel, now));
			ASSERT_EQ(1, ktw_dispatch(wheel, 0));
			counted += probe.last.count;
			ASSERT_EQ(exact_deadline(&first, &period, counted - 1),
				  probe.last.deadline_ns);
			ASSERT_GT(exact_deadline(&first, &period, counted),
				  now);
		}
		ktw_close(wheel);
	}
}

TEST_F(lib, bad_fraction_leaves_the_timer_as_it_was)
{
	static const struct ktw_fraction good = { MS }, zero = { 0, 0, 3 },
					 improper = { MS, 3, 3 },
					 undefined = { MS, 1, 0 };
	uint64_t deadline = ktw_now(self->wheel) + HOUR;
	struct ktw_timer *timer = &self->a.timer;

	ASSERT_EQ(0, ktw_arm_at(timer, deadline));
	EXPECT_EQ(-EINVAL, ktw_arm_fraction(timer, &good, &zero));
	EXPECT_EQ(-EINVAL, ktw_arm_fraction(timer, &good, &improper));
	EXPECT_EQ(-EINVAL, ktw_arm_fraction(timer, &undefined, &good));
	EXPECT_EQ(-EINVAL, ktw_arm_fraction(timer, NULL, &good));
	EXPECT_EQ(deadline, ktw_deadline(timer));
}

TEST_HARNESS_MAIN
