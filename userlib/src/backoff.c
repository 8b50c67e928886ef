// SPDX-License-Identifier: MIT
#include <float.h>

#include "backoff.h"
#include "wheel.h"

#define FOR_EVER ((double)KTWHEEL_END_OF_TIME)

/* Each comparison is false for a NaN, so that one is refused. */
static bool factor_valid(double factor)
{
	return factor == 0 || (factor >= 1 && factor <= DBL_MAX);
}

static double capped(const struct ktw_retry_policy *policy, double wait)
{
	double cap = (double)(int64_t)min_u64(policy->max_ns ?: KTW_NEVER,
					      KTWHEEL_END_OF_TIME);

	return wait < cap ? wait : cap;
}

/* Later waits are not checked, because doubling alone makes any of them endless at last. */
static bool first_waits_end(const struct ktw_retry_policy *policy)
{
	double longest = (double)policy->first_ns *
			 (policy->random_factor ?: 1) * (1 + policy->jitter);

	if (policy->max_attempts != 1)
		longest *= policy->factor ?: 2;
	return capped(policy, longest) < FOR_EVER ||
	       (policy->total_ns && policy->total_ns < KTWHEEL_END_OF_TIME);
}

bool backoff_policy_valid(const struct ktw_retry_policy *policy)
{
	return policy->first_ns &&
	       (!policy->max_ns || policy->max_ns >= policy->first_ns) &&
	       factor_valid(policy->factor) &&
	       factor_valid(policy->random_factor) && policy->jitter >= 0 &&
	       policy->jitter < 1 && !policy->reserved[0] &&
	       first_waits_end(policy);
}

/*
 * Returns a number from 0 up to 1. The generator is SplitMix64, which gives unrelated
 * sequences even for consecutive seeds, as those of neighbouring timers are.
 */
static double next_random(struct backoff *backoff)
{
	uint64_t x = backoff->random += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return (double)(x >> 11) * 0x1p-53;
}

/* Draws a length evenly from the part of a range that is below the cap. */
static double draw(struct backoff *backoff,
		   const struct ktw_retry_policy *policy, double low,
		   double high)
{
	if (high <= low)
		return low;
	return low + (capped(policy, high) - low) * next_random(backoff);
}

static uint64_t add_jitter(struct backoff *backoff,
			   const struct ktw_retry_policy *policy)
{
	double length = draw(backoff, policy,
			     backoff->wait * (1 - policy->jitter),
			     backoff->wait * (1 + policy->jitter));

	return (uint64_t)length ?: 1;
}

uint64_t backoff_first(struct backoff *backoff,
		       const struct ktw_retry_policy *policy)
{
	double first = capped(policy, (double)policy->first_ns);

	/* In whole nanoseconds, so that each later wait is an exact multiple. */
	backoff->wait = (double)(uint64_t)draw(backoff, policy, first,
					       first * policy->random_factor);
	return add_jitter(backoff, policy);
}

uint64_t backoff_next(struct backoff *backoff,
		      const struct ktw_retry_policy *policy)
{
	backoff->wait = capped(policy, backoff->wait * (policy->factor ?: 2));
	return add_jitter(backoff, policy);
}
