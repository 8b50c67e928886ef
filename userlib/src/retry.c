// SPDX-License-Identifier: MIT
#include "arm.h"
#include "backoff.h"
#include "retry.h"

/* The contents of a struct ktw_retry. The wheel's lock guards them. */
struct retry {
	struct ktw_timer timer;
	const struct ktw_retry_policy *policy;
	ktw_retry_callback *callback;
	struct attempts attempts;
	bool running; /* started, and not acknowledged, cleared or given up */
};

_Static_assert(sizeof(struct retry) <= sizeof(struct ktw_retry),
	       "struct ktw_retry is part of the ABI");

static struct retry *retry_of(const struct ktw_retry *retry)
{
	return (struct retry *)retry;
}

/* Without a lock, the public call is the faster. */
static inline int arm(struct retry *retry, uint64_t end)
{
	struct timer *timer = timer_of(&retry->timer);

	return unlikely(timer->wheel->has_lock) ?
		       timer_arm(timer, end) :
		       ktw_arm_at(&retry->timer, end);
}

/* Begins the wait after another transmission. Returns false if there is to be none. */
static bool wait_again(struct retry *retry)
{
	uint64_t now = wheel_now(timer_of(&retry->timer)->wheel), end;

	if (!attempts_next(&retry->attempts, retry->policy, now, &end))
		return false;
	arm(retry, end);
	return true;
}

static void wait_ended(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		       void *data)
{
	struct retry *retry = (struct retry *)timer;
	bool overtaken, again;
	struct ktw *wheel;

	if (timer_lock(timer_of(timer), &wheel))
		return;
	/* Another thread may have acknowledged or restarted it just now. */
	overtaken = !retry->running || timer_pending(timer_of(timer));
	again = !overtaken && wait_again(retry);
	retry->running &= overtaken || again;
	wheel_unlock(wheel);
	if (!overtaken)
		retry->callback((struct ktw_retry *)retry,
				again ? KTW_RETRY_RESEND : KTW_RETRY_GIVE_UP,
				expiry, data);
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

	if (!policy || !backoff_policy_valid(policy) || !callback) {
		timer_refuse(timer_of(&self->timer), wheel);
		return -EINVAL;
	}
	*self = (struct retry){ .policy = policy, .callback = callback };
	err = ktw_timer_init(&self->timer, wheel, 0, wait_ended, data);
	if (err)
		return err;
	backoff_seed(&self->attempts.backoff, policy, timer_of(&self->timer),
		     ktw_now(wheel));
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

int ktw_retry_set_slack(struct ktw_retry *retry, uint64_t slack_ns)
{
	return ktw_timer_set_slack(&retry_of(retry)->timer, slack_ns);
}

static __always_inline int start(struct retry *retry, struct ktw *wheel,
				 uint64_t first, uint64_t give_up_at)
{
	uint64_t end;

	if (!attempts_begin(&retry->attempts, retry->policy, wheel_now(wheel),
			    first, give_up_at, &end))
		return -EINVAL;
	retry->running = true;
	return arm(retry, end);
}

static __always_inline int lock_and_start(struct retry *retry, uint64_t first,
					  uint64_t give_up_at)
{
	struct ktw *wheel;
	int err = timer_lock(timer_of(&retry->timer), &wheel);

	if (err)
		return err;
	err = start(retry, wheel, first, give_up_at);
	wheel_unlock(wheel);
	return err;
}

int ktw_retry_start_with(struct ktw_retry *retry, uint64_t first_ns,
			 uint64_t deadline_ns)
{
	return lock_and_start(retry_of(retry), first_ns, deadline_ns);
}

int ktw_retry_start(struct ktw_retry *retry)
{
	return lock_and_start(retry_of(retry), 0, 0);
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
	self->attempts.count = 0;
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
	attempts = self->attempts.count;
	timer_unlock_if_attached(wheel);
	return attempts;
}
