/* SPDX-License-Identifier: MIT */
/*
 * The lengths of the waits that a struct ktw_retry_policy describes. This is inline code
 * because a protocol starts a retry for each packet.
 */
#ifndef KTW_BACKOFF_H
#define KTW_BACKOFF_H

#include <float.h>

#include "wheel.h"

/**
 * struct backoff - how far a schedule has got
 * @wait: the length of the present wait, before jitter
 * @random: the state of the generator for jitter
 */
struct backoff {
	double wait;
	uint64_t random;
};

/* This is quicker than a comparison, which has to allow for a NaN. */
static inline bool backoff_is_zero(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return !(bits << 1);
}

/* Each comparison is false for a NaN, so that one is refused. */
static inline bool backoff_factor_valid(double factor)
{
	return likely(backoff_is_zero(factor)) ||
	       (factor >= 1 && factor <= DBL_MAX);
}

static inline uint64_t backoff_cap(const struct ktw_retry_policy *policy)
{
	return min_u64(policy->max_ns - 1, KTWHEEL_END_OF_TIME - 1) + 1;
}

static inline double backoff_capped(const struct ktw_retry_policy *policy,
				    double wait)
{
	double cap = (double)(int64_t)backoff_cap(policy);

	return wait < cap ? wait : cap;
}

/* Later waits are not checked, because doubling alone makes any of them endless at last. */
static inline bool
backoff_first_waits_end(const struct ktw_retry_policy *policy)
{
	double longest = (double)policy->first_ns * (1 + policy->jitter);

	if (!backoff_is_zero(policy->random_factor))
		longest *= policy->random_factor;
	if (policy->max_attempts != 1)
		longest *= backoff_is_zero(policy->factor) ? 2 : policy->factor;
	return likely(longest < (double)KTWHEEL_END_OF_TIME) ||
	       backoff_cap(policy) < KTWHEEL_END_OF_TIME ||
	       (policy->total_ns && policy->total_ns < KTWHEEL_END_OF_TIME);
}

static __always_inline bool
backoff_policy_valid(const struct ktw_retry_policy *policy)
{
	return policy->first_ns &&
	       (!policy->max_ns || policy->max_ns >= policy->first_ns) &&
	       backoff_factor_valid(policy->factor) &&
	       backoff_factor_valid(policy->random_factor) &&
	       policy->jitter >= 0 && policy->jitter < 1 &&
	       !policy->reserved[0] && backoff_first_waits_end(policy);
}

/*
 * The generator is SplitMix64, which gives unrelated sequences even for consecutive seeds, as
 * those of neighbouring timers are.
 */
static inline uint64_t random_bits(uint64_t *state)
{
	uint64_t x = *state += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	return (x ^ x >> 27) * 0x94d049bb133111eb;
}

/* Returns a number from 0 up to 1. */
static inline double backoff_random(struct backoff *backoff)
{
	return (double)(random_bits(&backoff->random) >> 11) * 0x1p-53;
}

/* Seeds the jitter of a timer that is on a wheel. */
static inline void backoff_seed(struct backoff *backoff,
				const struct ktw_retry_policy *policy,
				const struct timer *timer, uint64_t now)
{
	backoff->random = policy->seed ?
				  (uint64_t)policy->seed << 32 |
					  ids_id_of(&timer->wheel->ids, timer) :
				  now ^ (uintptr_t)timer << 16;
}

/* Draws a length evenly from the part of a range that is below the cap. */
static inline uint64_t backoff_draw(struct backoff *backoff,
				    const struct ktw_retry_policy *policy,
				    double low, double high)
{
	double range = backoff_capped(policy, high) - low;

	return (uint64_t)(low + range * backoff_random(backoff)) ?: 1;
}

static inline uint64_t backoff_add_jitter(struct backoff *backoff,
					  const struct ktw_retry_policy *policy)
{
	return backoff_draw(backoff, policy,
			    backoff->wait * (1 - policy->jitter),
			    backoff->wait * (1 + policy->jitter));
}

/*
 * These two begin a wait of a valid policy, and return its length, which is at least 1.
 * The first takes @first in place of the policy's.
 */
static inline uint64_t backoff_first(struct backoff *backoff,
				     const struct ktw_retry_policy *policy,
				     uint64_t first)
{
	first = min_u64(first, backoff_cap(policy));
	backoff->wait = (double)(int64_t)first;
	/* In whole nanoseconds, so that each later wait is an exact multiple. */
	if (!backoff_is_zero(policy->random_factor) &&
	    policy->random_factor > 1) {
		first = backoff_draw(backoff, policy, backoff->wait,
				     backoff->wait * policy->random_factor);
		backoff->wait = (double)first;
	}
	return policy->jitter > 0 ? backoff_add_jitter(backoff, policy) : first;
}

static inline uint64_t backoff_next(struct backoff *backoff,
				    const struct ktw_retry_policy *policy)
{
	backoff->wait =
		backoff_capped(policy, backoff->wait * (policy->factor ?: 2));
	return policy->jitter > 0 ? backoff_add_jitter(backoff, policy) :
				    (uint64_t)backoff->wait;
}

/**
 * struct attempts - the transmissions of one message
 * @backoff: the waits between them
 * @give_up_at: the end of the total time, or %KTW_NEVER
 * @count: how many there have been
 */
struct attempts {
	struct backoff backoff;
	uint64_t give_up_at;
	uint32_t count;
};

/*
 * Begins the wait after a first transmission at @now, and stores its @end. @first and @give_up_at
 * replace the policy's unless they are 0. Returns false, and changes nothing, if the policy is bad.
 */
static __always_inline bool
attempts_begin(struct attempts *attempts, const struct ktw_retry_policy *policy,
	       uint64_t now, uint64_t first, uint64_t give_up_at, uint64_t *end)
{
	struct backoff backoff = attempts->backoff;

	if (!backoff_policy_valid(policy))
		return false;
	if (!give_up_at)
		give_up_at = policy->total_ns ?
				     ktwheel_add_time(now, policy->total_ns) :
				     KTW_NEVER;
	*end = ktwheel_add_time(now, backoff_first(&backoff, policy,
						   first ?: policy->first_ns));
	*end = min_u64(*end, give_up_at);
	if (*end >= KTWHEEL_END_OF_TIME)
		return false;
	attempts->backoff = backoff;
	attempts->give_up_at = give_up_at;
	attempts->count = 1;
	return true;
}

/* The same for another transmission. Returns false if there is to be none. */
static inline bool attempts_next(struct attempts *attempts,
				 const struct ktw_retry_policy *policy,
				 uint64_t now, uint64_t *end)
{
	if (!backoff_policy_valid(policy) || now >= attempts->give_up_at ||
	    (policy->max_attempts && attempts->count >= policy->max_attempts))
		return false;
	*end = ktwheel_add_time(now, backoff_next(&attempts->backoff, policy));
	*end = min_u64(min_u64(*end, attempts->give_up_at),
		       KTWHEEL_END_OF_TIME);
	/* A program that has limited the attempts counts on hearing of their end. */
	if (*end == KTWHEEL_END_OF_TIME && policy->max_attempts)
		return false;
	attempts->count += attempts->count < UINT32_MAX;
	return true;
}

#endif /* KTW_BACKOFF_H */
