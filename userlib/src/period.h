/* SPDX-License-Identifier: MIT */
/* The deadlines of a periodic timer. */
#ifndef KTW_PERIOD_H
#define KTW_PERIOD_H

#include "timer.h"

/*
 * Given the @expiry of one period, adds to it those that have also ended by @now.
 * Returns the deadline after them, for which the timer must then be armed.
 */
uint64_t period_next(struct timer *timer, struct ktw_expiry *expiry,
		     uint64_t now);

/*
 * Undoes period_next() for the periods that are counted in @expiry, which must be the
 * timer's latest. Returns the deadline of the first of them, and stores its surplus.
 */
uint64_t period_first_of(const struct timer *timer,
			 const struct ktw_expiry *expiry, uint32_t *surplus);

#endif /* KTW_PERIOD_H */
