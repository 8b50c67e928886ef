/* SPDX-License-Identifier: MIT */
/* The deadlines of a periodic timer. */
#ifndef KTW_PERIOD_H
#define KTW_PERIOD_H

#include "timer.h"

/* Stores a period in a timer, and returns its first deadline. */
static inline uint64_t period_begin(struct timer *timer,
				    const struct ktw_fraction *first,
				    const struct ktw_fraction *period)
{
	uint64_t parts, whole = period->numerator ? period->denominator : 1;

	timer->node.period = period->ns;
	timer->fraction = (struct fraction){ period->numerator, whole };
	timer->surplus = 0;
	if (!first->numerator)
		return first->ns;
	/* Rounding the first time up to the period's parts changes no deadline. */
	parts = (first->numerator * whole - 1) / first->denominator + 1;
	timer->surplus = whole - parts;
	return ktwheel_add_time(first->ns, 1);
}

/* Only for period_next(). */
uint64_t period_next_slowly(struct timer *timer, struct ktw_expiry *expiry,
			    uint64_t now);

/*
 * Given the @expiry of one period, adds to it those that have also ended by @now.
 * Returns the deadline after them, for which the timer must then be armed.
 */
static inline uint64_t period_next(struct timer *timer,
				   struct ktw_expiry *expiry, uint64_t now)
{
	if (unlikely(timer->fraction.numerator ||
		     now - expiry->deadline_ns >= timer->node.period))
		return period_next_slowly(timer, expiry, now);
	return ktwheel_add_time(expiry->deadline_ns, timer->node.period);
}

#endif /* KTW_PERIOD_H */
