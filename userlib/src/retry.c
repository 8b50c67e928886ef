// SPDX-License-Identifier: MIT
#include "arm.h"
#include "retry.h"

/* What a struct ktw_retry holds; on a threaded wheel, under its lock. */
struct retry {
	struct ktw_timer timer;
	const struct ktw_retry_policy *policy;
	ktw_retry_callback *callback;
	double wait; /* the present one, before jitter */
	uint64_t random;
	uint32_t attempts;
	bool running; /* started, and not acknowledged, cleared or given up */
};

_Static_assert(sizeof(struct retry) <= sizeof(struct ktw_retry),
	       "struct ktw_retry is part of the ABI");

static struct retry *retry_of(const struct ktw_retry *retry)
{
	return (struct retry *)retry;
}

/* Written so that a NaN fails. */
static bool policy_valid(const struct ktw_retry_policy *policy)
{
	return policy && policy->first_ns &&
	       (!policy->max_ns || policy->max_ns >= policy->first_ns) &&
	       (policy->factor == 0 || policy->factor >= 1) &&
	       policy->jitter >= 0 && policy->jitter < 1 &&
	       all_zero(policy->reserved, sizeof(policy->reserved));
}

/* From 0 to 1, by SplitMix64: neighbouring seeds must not stay in step. */
static double next_random(struct retry *retry)
{
	uint64_t x = retry->random += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return (double)(x >> 11) * 0x1p-53;
}

static double capped(const struct retry *retry, double wait)
{
	double cap = (double)min_u64(retry->policy->max_ns ?: KTW_NEVER,
				     KTWHEEL_END_OF_TIME);

	return wait < cap ? wait : cap;
}

/*
 * Begins a wait, which jitter spreads evenly over its range below the cap.
 *
 * A first wait is armed for the shortest of that range and then extended. So
 * however the jitter falls, a restart only ever postpones the timer.
 */
static int begin_wait(struct retry *retry, double wait)
{
	struct timer *timer = timer_of(&retry->timer);
	double jitter = retry->policy->jitter, shortest;
	uint64_t deadline, extension = 0;
	int err;

	retry->wait = capped(retry, wait);
	shortest = retry->wait * (1 - jitter);
	deadline = ktwheel_add_time(ktw_now(timer->wheel), (uint64_t)shortest);
	if (jitter > 0)
		extension =
			(uint64_t)((capped(retry, retry->wait * (1 + jitter)) -
				    shortest) *
				   next_random(retry));
	/* A later wait is seldom restarted, and an exact timer keeps its order. */
	if (!extension || retry->attempts > 1 ||
	    timer_flags(timer) & TIMER_EXACT)
		return timer_arm(timer, ktwheel_add_time(deadline, extension),
				 0);
	err = timer_arm(timer, deadline, 0);
	timer_extend(timer, extension);
	return err;
}

static void wait_ended(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		       void *data)
{
	struct retry *retry = (struct retry *)timer;
	const struct ktw_retry_policy *policy = retry->policy;
	enum ktw_retry_event event = KTW_RETRY_GIVE_UP;
	struct ktw *wheel = timer_of(timer)->wheel;
	bool overtaken;

	wheel_lock(wheel);
	/* Another thread may have acknowledged or restarted it just now. */
	overtaken = !retry->running || timer_pending(timer_of(timer));
	if (!overtaken &&
	    (!policy->max_attempts || retry->attempts < policy->max_attempts)) {
		event = KTW_RETRY_RESEND;
		retry->attempts += retry->attempts < UINT32_MAX;
		begin_wait(retry, retry->wait * (policy->factor ?: 2));
	} else if (!overtaken) {
		retry->running = false;
	}
	wheel_unlock(wheel);
	if (!overtaken)
		retry->callback((struct ktw_retry *)retry, event, expiry, data);
}

void retry_cleared(struct timer *timer)
{
	if (timer->callback == wait_ended)
		((struct retry *)timer)->running = false;
}

int ktw_retry_init(struct ktw_retry *retry, struct ktw *wheel,
		   const struct ktw_retry_policy *policy,
		   ktw_retry_callback *callback, void *data)
{
	struct retry *self = retry_of(retry);
	int err;

	*self = (struct retry){ .policy = policy, .callback = callback };
	if (!policy_valid(policy) || !callback)
		return -EINVAL;
	err = ktw_timer_init(&self->timer, wheel, 0, wait_ended, data);
	if (err)
		return err;
	self->random = policy->seed ? (uint64_t)policy->seed << 32 |
					      timer_of(&self->timer)->node.id :
				      ktw_now(wheel) ^ (uintptr_t)self << 16;
	return 0;
}

void ktw_retry_destroy(struct ktw_retry *retry)
{
	ktw_timer_destroy(&retry_of(retry)->timer);
}

int ktw_retry_start(struct ktw_retry *retry)
{
	struct retry *self = retry_of(retry);
	struct ktw *wheel = timer_of(&self->timer)->wheel;
	int err = wheel_lock(wheel);

	if (err)
		return err;
	self->attempts = 1;
	self->running = true;
	err = begin_wait(self, (double)self->policy->first_ns);
	wheel_unlock(wheel);
	return err;
}

bool ktw_retry_ack(struct ktw_retry *retry)
{
	struct retry *self = retry_of(retry);
	struct timer *timer = timer_of(&self->timer);
	bool was_running;

	if (wheel_lock(timer->wheel))
		return false;
	/* Between two waits it is not pending, and wait_ended() will notice. */
	timer_cancel(timer);
	was_running = self->running;
	self->running = false;
	self->attempts = 0;
	wheel_unlock(timer->wheel);
	return was_running;
}

unsigned int ktw_retry_attempts(const struct ktw_retry *retry)
{
	const struct retry *self = retry_of(retry);
	struct ktw *wheel = timer_of(&self->timer)->wheel;
	unsigned int attempts;

	if (wheel_lock(wheel))
		return 0;
	attempts = self->attempts;
	wheel_unlock(wheel);
	return attempts;
}
