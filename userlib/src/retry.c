// SPDX-License-Identifier: MIT
#include "arm.h"
#include "retry.h"

/* The contents of a struct ktw_retry. The wheel's lock guards them. */
struct retry {
	struct ktw_timer timer;
	const struct ktw_retry_policy *policy;
	ktw_retry_callback *callback;
	double wait; /* the length of the present wait, before jitter */
	uint64_t random; /* the state of next_random() */
	uint32_t attempts;
	bool running; /* started, and not acknowledged, cleared or given up */
};

_Static_assert(sizeof(struct retry) <= sizeof(struct ktw_retry),
	       "struct ktw_retry is part of the ABI");

static struct retry *retry_of(const struct ktw_retry *retry)
{
	return (struct retry *)retry;
}

/* Each comparison is false for a NaN, so that one is refused. */
static bool policy_valid(const struct ktw_retry_policy *policy)
{
	return policy && policy->first_ns &&
	       (!policy->max_ns || policy->max_ns >= policy->first_ns) &&
	       (policy->factor == 0 || policy->factor >= 1) &&
	       policy->jitter >= 0 && policy->jitter < 1 &&
	       all_zero(policy->reserved, sizeof(policy->reserved));
}

/*
 * Returns a number from 0 up to 1. The generator is SplitMix64, which gives unrelated
 * sequences even for consecutive seeds, as those of neighbouring timers are.
 */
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
 * Begins a wait. Jitter draws its length evenly from the part of its range that is
 * below the cap.
 */
static int begin_wait(struct retry *retry, double wait)
{
	struct timer *timer = timer_of(&retry->timer);
	double jitter = retry->policy->jitter, length;

	retry->wait = capped(retry, wait);
	length = retry->wait * (1 - jitter);
	if (jitter > 0)
		length += (capped(retry, retry->wait * (1 + jitter)) - length) *
			  next_random(retry);
	return timer_arm(timer,
			 ktwheel_add_time(ktw_now(timer->wheel),
					  (uint64_t)length),
			 0);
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

int ktw_retry_detach(struct ktw_retry *retry)
{
	return ktw_timer_detach(&retry_of(retry)->timer);
}

int ktw_retry_attach(struct ktw_retry *retry, struct ktw *wheel)
{
	return ktw_timer_attach(&retry_of(retry)->timer, wheel);
}

int ktw_retry_start(struct ktw_retry *retry)
{
	struct retry *self = retry_of(retry);
	struct ktw *wheel;
	int err = timer_lock(timer_of(&self->timer), &wheel);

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
	struct ktw *wheel;
	bool was_running;

	if (!timer_lock_if_attached(timer, &wheel))
		return false;
	/*
	 * If another thread is about to call wait_ended(), there is nothing to cancel.
	 * That function then finds that the retry is no longer running.
	 */
	timer_cancel(timer);
	was_running = self->running;
	self->running = false;
	self->attempts = 0;
	timer_unlock_if_attached(wheel);
	return was_running;
}

unsigned int ktw_retry_attempts(const struct ktw_retry *retry)
{
	const struct retry *self = retry_of(retry);
	const struct timer *timer = timer_of(&self->timer);
	unsigned int attempts;
	struct ktw *wheel;

	if (!timer_lock_if_attached(timer, &wheel))
		return 0;
	attempts = self->attempts;
	timer_unlock_if_attached(wheel);
	return attempts;
}
