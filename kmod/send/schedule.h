/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* When a datagram is sent. The library uses this file too, so that both keep the same rules. */
#ifndef _KTWHEEL_SEND_SCHEDULE_H
#define _KTWHEEL_SEND_SCHEDULE_H

#include <linux/ktwheel.h>

/* No time from this one upwards ever comes. */
#define SCHEDULE_END 0x7fffffffffffffffULL

/* A datagram that goes on after an error reports at most one in this time. */
#define SCHEDULE_QUIET_NS 100000000

/* If the socket's buffer is full, a datagram is tried again this often, and for this long. */
#define SCHEDULE_RETRY_NS 1000000
#define SCHEDULE_PATIENCE_NS 50000000

/**
 * struct schedule_period - the time between deadlines
 * @shortest: the least, or 0 for a datagram that is sent once
 * @longest: the most, which is %SCHEDULE_END at the most
 */
struct schedule_period {
	__u64 shortest;
	__u64 longest;
};

static inline bool schedule_has_jitter(const struct schedule_period *period)
{
	return period->shortest != period->longest;
}

/* How many whole periods have passed since @deadline, which is not after @now. */
static inline __u64 schedule_missed(const struct schedule_period *period,
				    __u64 deadline, __u64 now)
{
	__u64 mean = (period->shortest + period->longest) / 2;

	return !mean || now - deadline < mean ? 0 : (now - deadline) / mean;
}

/*
 * The deadline that follows a sending at @now, or KTWHEEL_NEVER if there is none. A fixed period
 * keeps its phase. One with jitter has no phase, and keeps its shortest distance instead.
 */
static inline __u64 schedule_next(const struct schedule_period *period,
				  __u64 deadline, __u64 now, __u64 random)
{
	__u64 next;

	if (!period->shortest)
		return KTWHEEL_NEVER;
	if (schedule_has_jitter(period)) {
		next = deadline +
		       random % (period->longest - period->shortest + 1);
		next = next > now ? next : now;
		next = next < SCHEDULE_END ? next : SCHEDULE_END;
	} else {
		next = deadline + schedule_missed(period, deadline, now) *
					  period->shortest;
	}
	next += period->shortest;
	return next < SCHEDULE_END ? next : SCHEDULE_END;
}

/* Whether a datagram that has found no room in the socket's buffer at @now is tried again. */
static inline bool schedule_may_retry(const struct schedule_period *period,
				      __u64 deadline, __u64 now)
{
	__u64 late = now + SCHEDULE_RETRY_NS - deadline;

	return late < SCHEDULE_PATIENCE_NS &&
	       (!period->shortest || late < period->shortest);
}

#endif /* _KTWHEEL_SEND_SCHEDULE_H */
