// SPDX-License-Identifier: MIT
/*
 * A period is a whole number of nanoseconds plus a fraction. Each deadline is its exact
 * time rounded up to a nanosecond. The timer remembers by how much, as its surplus, so
 * rounding errors do not add up.
 *
 * A cycle is as many periods as the fraction's denominator, and lasts a whole number of
 * nanoseconds. Counting whole cycles first keeps the parts of a nanosecond within 64 bits.
 */
#include "period.h"

/*
 * Returns the time from the timer's deadline to the one @periods later, and stores the
 * surplus of that one. @periods must not be more than a cycle.
 */
static uint64_t span(const struct timer *timer, uint64_t periods,
		     uint32_t *surplus)
{
	const struct fraction *fraction = &timer->fraction;
	uint64_t parts = periods * fraction->numerator;
	uint64_t whole;

	if (__builtin_mul_overflow(periods, timer->node.period, &whole))
		whole = KTW_NEVER;
	if (parts <= timer->surplus) {
		*surplus = timer->surplus - parts;
		return whole;
	}
	parts -= timer->surplus;
	*surplus =
		fraction->denominator - 1 - (parts - 1) % fraction->denominator;
	return ktwheel_add_time(whole, (parts - 1) / fraction->denominator + 1);
}

/* Adds to @expiry the periods that end within @elapsed after its deadline. */
static void add_missed(struct timer *timer, struct ktw_expiry *expiry,
		       uint64_t elapsed)
{
	uint64_t low = 0, high = timer->fraction.denominator, cycle, cycles;
	uint32_t surplus;

	cycle = span(timer, high, &surplus);
	cycles = elapsed / cycle;
	while (high - low > 1) {
		uint64_t middle = (low + high) / 2;

		if (span(timer, middle, &surplus) <= elapsed % cycle)
			low = middle;
		else
			high = middle;
	}
	expiry->deadline_ns +=
		cycles * cycle + span(timer, low, &timer->surplus);
	expiry->count += cycles * timer->fraction.denominator + low;
}

uint64_t period_next_slowly(struct timer *timer, struct ktw_expiry *expiry,
			    uint64_t now)
{
	uint32_t surplus;

	if (now - expiry->deadline_ns >= span(timer, 1, &surplus)) {
		add_missed(timer, expiry, now - expiry->deadline_ns);
		expiry->fired_ns = now;
	}
	return ktwheel_add_time(expiry->deadline_ns,
				span(timer, 1, &timer->surplus));
}
