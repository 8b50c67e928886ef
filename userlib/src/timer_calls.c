// SPDX-License-Identifier: MIT
/*
 * The public calls on a timer. Arming and cancelling have inline code for an ordinary
 * one-shot on a wheel without a lock. Every other case goes to a lock_and_*()
 * function, and from there to arm.c.
 */
#include "arm.h"
#include "backends/kernel.h"
#include "backends/local.h"
#include "memory.h"
#include "threads.h"

/* Gives a new or detached timer an id on @wheel, and puts it there. */
static inline int lock_and_attach(struct timer *timer, struct ktw *wheel)
{
	int err = wheel_lock(wheel);

	if (err)
		return err;
	if (timer->detached && timer->clock != wheel->clock)
		err = -EXDEV;
	while (!err && !ids_take(&wheel->ids, timer))
		err = memory_grow_may_unlock(wheel);
	if (!err) {
		err = timer_attach(timer, wheel);
		if (err)
			timer_detach(timer);
	}
	wheel_unlock(wheel);
	return err;
}

int ktw_timer_init(struct ktw_timer *timer, struct ktw *wheel,
		   unsigned int flags, ktw_callback *callback, void *data)
{
	struct timer *self = timer_of(timer);

	*self = (struct timer){
		.callback = callback,
		.data = data,
		.node = { .due = KTW_NEVER, .deadline = KTW_NEVER },
	};
	if (flags & ~KTW_EXACT || !callback || !wheel)
		return -EINVAL;
	if (flags & KTW_EXACT || wheel_is_manual(wheel))
		timer_set_flags(self, TIMER_EXACT);
	return lock_and_attach(self, wheel);
}

static bool destroy(struct timer *timer)
{
	timer_destroy(timer);
	return true;
}

void ktw_timer_destroy(struct ktw_timer *timer)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel;
	int err = timer_lock(self, &wheel);

	if (!err) {
		if (self->runner) {
			timer_cancel(self);
			threads_act_may_unlock(self, destroy);
		} else {
			timer_destroy(self);
		}
		wheel_unlock(wheel);
	} else if (err == -ECHILD) {
		/* ktw_close_with_timers() must not write to it once it is freed. */
		ids_entry(&wheel->ids, self->node.id)->timer = NULL;
		timer_mark_destroyed(self);
	} else if (self->detached) {
		timer_mark_destroyed(self);
	}
}

static bool detach(struct timer *timer)
{
	timer_detach(timer);
	return true;
}

int ktw_timer_detach(struct ktw_timer *timer)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel;
	int err = timer_lock(self, &wheel);

	if (err)
		return err;
	/* A thread that waits for the callback counts on the timer staying here. */
	if (threads_callback_awaited(self))
		err = -EBUSY;
	else if (!threads_act_may_unlock(self, detach))
		err = -EINVAL;
	wheel_unlock(wheel);
	return err;
}

int ktw_timer_attach(struct ktw_timer *timer, struct ktw *wheel)
{
	struct timer *self = timer_of(timer);

	return self->detached ? lock_and_attach(self, wheel) : -EINVAL;
}

struct ktw *ktw_timer_wheel(const struct ktw_timer *timer)
{
	return timer_of(timer)->wheel;
}

void *ktw_timer_data(const struct ktw_timer *timer)
{
	const struct timer *self = timer_of(timer);

	return self->wheel || self->detached ? self->data : NULL;
}

int ktw_timer_set_slack(struct ktw_timer *timer, uint64_t slack_ns)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel;
	int err = timer_lock(self, &wheel);

	if (err)
		return err;
	timer_set_slack(self, slack_ns);
	wheel_unlock(wheel);
	return 0;
}

static noinline int lock_and_arm(struct timer *timer, uint64_t deadline,
				 uint64_t period)
{
	struct ktw *wheel;
	int err = timer_lock(timer, &wheel);

	if (err)
		return err;
	err = timer_arm(timer, deadline, period);
	wheel_unlock(wheel);
	return err;
}

static __always_inline int arm_on_kernel(struct ktw *wheel, struct timer *timer,
					 uint64_t deadline)
{
	uint64_t old = timer->node.deadline;

	timer->node.deadline = deadline;
	if (deadline >= old) {
		kernel_postpone(wheel, timer, deadline);
		return 0;
	}
	if (unlikely(old == KTW_NEVER))
		wheel->pending++;
	return kernel_bring_forward(wheel, timer, deadline);
}

static __always_inline int arm_locally(struct ktw *wheel, struct timer *timer,
				       uint64_t deadline)
{
	uint64_t due;

	if (unlikely(!timer_pending(timer)))
		wheel->pending++;
	timer->node.deadline = deadline;
	/* The wheel reads the deadline again at the due time that it has. */
	if (deadline >= timer->node.due)
		return 0;
	due = ktwheel_round(deadline, timer->node.grain);
	if (unlikely(!local_is_ahead(wheel, due)))
		return wheel->backend->arm(wheel, timer);
	return local_file(wheel, &timer->node, due);
}

int ktw_arm_at(struct ktw_timer *timer, uint64_t deadline_ns)
{
	struct timer *self = timer_of(timer);

	/* A deadline that is negative as a signed number never comes. */
	if (likely(timer_flags(self) == TIMER_LIVE &&
		   (int64_t)deadline_ns >= 0)) {
		if (self->wheel->access == ACCESS_KERNEL)
			return arm_on_kernel(self->wheel, self, deadline_ns);
		if (likely(self->wheel->access == ACCESS_LOCAL))
			return arm_locally(self->wheel, self, deadline_ns);
	}
	return lock_and_arm(self, deadline_ns, 0);
}

static noinline int lock_and_arm_by(struct timer *timer, uint64_t deadline)
{
	struct ktw *wheel;
	int err = timer_lock(timer, &wheel);

	if (err)
		return err;
	if (min_u64(deadline, KTWHEEL_END_OF_TIME) < timer_deadline(timer))
		err = timer_arm(timer, deadline, 0);
	wheel_unlock(wheel);
	return err;
}

static __always_inline int arm_by_directly(struct timer *timer,
					   uint64_t deadline,
					   enum wheel_access access)
{
	/* A deadline before a pending one is within range, so one test is enough. */
	if (timer_pending(timer)) {
		if (deadline >= timer->node.deadline)
			return 0;
	} else if (unlikely((int64_t)deadline < 0)) {
		return lock_and_arm_by(timer, deadline);
	}
	return access == ACCESS_KERNEL ?
		       arm_on_kernel(timer->wheel, timer, deadline) :
		       arm_locally(timer->wheel, timer, deadline);
}

int ktw_arm_by(struct ktw_timer *timer, uint64_t deadline_ns)
{
	struct timer *self = timer_of(timer);

	if (likely(timer_flags(self) == TIMER_LIVE)) {
		if (self->wheel->access == ACCESS_KERNEL)
			return arm_by_directly(self, deadline_ns,
					       ACCESS_KERNEL);
		if (likely(self->wheel->access == ACCESS_LOCAL))
			return arm_by_directly(self, deadline_ns, ACCESS_LOCAL);
	}
	return lock_and_arm_by(self, deadline_ns);
}

int ktw_arm_in(struct ktw_timer *timer, uint64_t delay_ns)
{
	struct ktw *wheel = timer_of(timer)->wheel;

	if (!wheel)
		return -EINVAL;
	return ktw_arm_at(timer, ktwheel_add_time(ktw_now(wheel), delay_ns));
}

int ktw_arm_every(struct ktw_timer *timer, uint64_t first_deadline_ns,
		  uint64_t period_ns)
{
	if (!period_ns)
		return -EINVAL;
	return lock_and_arm(timer_of(timer), first_deadline_ns, period_ns);
}

int ktw_arm_rate(struct ktw_timer *timer, uint64_t first_deadline_ns,
		 uint32_t count, uint32_t seconds)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel;
	uint64_t span = seconds * KTW_SEC;
	int err = count && span >= count ? timer_lock(self, &wheel) : -EDOM;

	if (err)
		return err;
	err = timer_arm(self, first_deadline_ns, span / count);
	timer_set_fraction(self, (struct fraction){ span % count, count });
	wheel_unlock(wheel);
	return err;
}

static noinline bool lock_and_cancel(struct timer *timer, bool sync)
{
	struct ktw *wheel;
	bool was_pending;

	if (!timer_lock_if_attached(timer, &wheel))
		return false;
	was_pending = timer_cancel(timer);
	/* A callback that is running may arm the timer again. */
	if (sync)
		was_pending |= threads_act_may_unlock(timer, timer_cancel);
	timer_unlock_if_attached(wheel);
	return was_pending;
}

/* The timer stays filed, and is dropped when a pass next meets it. */
static __always_inline bool cancel_by_store(struct ktw *wheel,
					    struct timer *timer)
{
	if (unlikely(!timer_pending(timer)))
		return false;
	timer->node.deadline = KTW_NEVER;
	wheel->pending--;
	return true;
}

bool ktw_cancel(struct ktw_timer *timer)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel;

	if (unlikely(timer_flags(self) != TIMER_LIVE))
		return lock_and_cancel(self, false);
	wheel = self->wheel;
	if (likely(wheel->access == ACCESS_KERNEL)) {
		kernel_postpone(wheel, self, KTW_NEVER);
		return cancel_by_store(wheel, self);
	}
	if (likely(wheel->access == ACCESS_LOCAL))
		return cancel_by_store(wheel, self);
	return lock_and_cancel(self, false);
}

bool ktw_cancel_sync(struct ktw_timer *timer)
{
	return lock_and_cancel(timer_of(timer), true);
}

bool ktw_pending(const struct ktw_timer *timer)
{
	const struct timer *self = timer_of(timer);
	struct ktw *wheel;
	bool pending;

	if (!timer_lock_if_attached(self, &wheel))
		return false;
	pending = timer_pending(self);
	timer_unlock_if_attached(wheel);
	return pending;
}

uint64_t ktw_deadline(const struct ktw_timer *timer)
{
	const struct timer *self = timer_of(timer);
	struct ktw *wheel;
	uint64_t deadline;

	if (!timer_lock_if_attached(self, &wheel))
		return KTW_NEVER;
	deadline = timer_deadline(self);
	timer_unlock_if_attached(wheel);
	return deadline < KTWHEEL_END_OF_TIME ? deadline : KTW_NEVER;
}
