// SPDX-License-Identifier: MIT
/* The public calls on a timer, with the inline paths for ordinary one-shots. */
#include "arm.h"
#include "backends/kernel.h"
#include "backends/local.h"
#include "memory.h"
#include "retry.h"
#include "threads.h"

int ktw_timer_init(struct ktw_timer *timer, struct ktw *wheel,
		   unsigned int flags, ktw_callback *callback, void *data)
{
	struct timer *self = timer_of(timer);
	int err;

	*self = (struct timer){
		.callback = callback,
		.data = data,
		.node = { .due = KTW_NEVER, .deadline = KTW_NEVER },
	};
	if (flags & ~KTW_EXACT || !callback)
		return -EINVAL;
	err = wheel_lock(wheel);
	if (err)
		return err;

	while (!err && !ids_take(&wheel->ids, self))
		err = memory_grow(wheel);
	if (!err) {
		bool exact = flags || wheel->info.backend == KTW_BACKEND_MANUAL;

		self->wheel = wheel;
		timer_set_flags(self, timer_flags(self) | TIMER_LIVE |
					      (exact ? TIMER_EXACT : 0));
		self->node.grain = ktwheel_grain(wheel->tick_shift, exact, 0);
		wheel->info.timers++;
	}
	wheel_unlock(wheel);
	return err;
}

void ktw_timer_destroy(struct ktw_timer *timer)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel = self->wheel;

	if (wheel_lock(wheel))
		return;
	if (wheel->threads)
		threads_cancel_and_wait(self, true);
	else
		timer_release(self);
	wheel_unlock(wheel);
}

int ktw_timer_set_slack(struct ktw_timer *timer, uint64_t slack_ns)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel = self->wheel;
	int err = wheel_lock(wheel);

	if (err)
		return err;
	self->next_grain = ktwheel_grain(wheel->tick_shift,
					 timer_flags(self) & TIMER_EXACT,
					 slack_ns);
	if (self->next_grain != self->node.grain)
		timer_set_flags(self, timer_flags(self) | TIMER_NEW_SLACK);
	wheel_unlock(wheel);
	return 0;
}

static noinline int lock_and_arm(struct timer *timer, uint64_t deadline,
				 uint64_t period)
{
	struct ktw *wheel = timer->wheel;
	int err = wheel_lock(wheel);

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
	if (deadline >= timer->node.due)
		return 0;
	due = ktwheel_round(deadline, timer->node.grain);
	if (unlikely(!local_is_ahead(wheel, due)))
		return wheel->backend->file(wheel, timer);
	return local_file(wheel, &timer->node, due);
}

int ktw_arm_at(struct ktw_timer *timer, uint64_t deadline_ns)
{
	struct timer *self = timer_of(timer);

	if (likely(timer_flags(self) == TIMER_LIVE &&
		   (int64_t)deadline_ns >= 0)) {
		if (self->wheel->access == ACCESS_KERNEL)
			return arm_on_kernel(self->wheel, self, deadline_ns);
		if (likely(self->wheel->access == ACCESS_LOCAL))
			return arm_locally(self->wheel, self, deadline_ns);
	}
	return lock_and_arm(self, deadline_ns, 0);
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
	struct ktw *wheel = self->wheel;
	uint64_t span = seconds * KTW_SEC;
	int err = count && span >= count ? wheel_lock(wheel) : -EDOM;

	if (err)
		return err;
	err = timer_arm(self, first_deadline_ns, span / count);
	timer_set_fraction(self, (struct fraction){ span % count, count });
	wheel_unlock(wheel);
	return err;
}

static noinline bool lock_and_cancel(struct timer *timer, bool sync)
{
	struct ktw *wheel = timer->wheel;
	bool was_pending;

	if (wheel_lock(wheel))
		return false;
	if (sync && wheel->threads)
		was_pending = threads_cancel_and_wait(timer, false);
	else
		was_pending = timer_cancel(timer);
	wheel_unlock(wheel);
	return was_pending;
}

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
	bool pending;

	if (wheel_lock(self->wheel))
		return false;
	pending = timer_pending(self);
	wheel_unlock(self->wheel);
	return pending;
}

void ktw_clear(struct ktw *wheel)
{
	uint32_t id;

	if (wheel_lock(wheel))
		return;
	for (id = 0; id < wheel->ids.used; id++) {
		struct timer *timer = ids_entry(&wheel->ids, id)->timer;

		if (timer) {
			timer_cancel(timer);
			wheel->backend->forget(wheel, timer);
			retry_cleared(timer);
		}
	}
	wheel->backend->cleared(wheel);
	wheel_unlock(wheel);
}
