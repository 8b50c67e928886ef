/* SPDX-License-Identifier: MIT */
/* The lengths of the waits that a struct ktw_retry_policy describes. */
#ifndef KTW_BACKOFF_H
#define KTW_BACKOFF_H

#include "timer.h"

/**
 * struct backoff - how far a schedule has got
 * @wait: the length of the present wait, before jitter
 * @random: the state of the generator for jitter
 */
struct backoff {
	double wait;
	uint64_t random;
};

bool backoff_policy_valid(const struct ktw_retry_policy *policy);

/*
 * These begin the first wait and the next one of a valid policy, and return its length.
 * That is at least 1, and at most the end of time.
 */
uint64_t backoff_first(struct backoff *backoff,
		       const struct ktw_retry_policy *policy);
uint64_t backoff_next(struct backoff *backoff,
		      const struct ktw_retry_policy *policy);

#endif /* KTW_BACKOFF_H */
