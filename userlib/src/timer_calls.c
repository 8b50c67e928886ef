// SPDX-License-Identifier: MIT
/*
 * The public calls on a timer. Arming and cancelling have inline code for an ordinary
 * one-shot on a wheel without a lock. Every other case goes to a lock_and_*()
 * function, and from there to arm.c.
 */
#include "arm.h"
#include "backends/shared.h"
#include "memory.h"
#include "runner.h"
#include "storage.h"

/* Gives a new or detached timer an id on @wheel, and puts it there. */
static inline int lock_and_attach(struct timer *timer, struct ktw *wheel)
{
	int err = wheel_lock(wheel);

	if (err)
		return err;
	if (timer_detached(timer) && timer->clock != wheel->clock)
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

	if (flags & ~KTW_EXACT || !callback || !wheel) {
		timer_refuse(self, wheel);
		return -EINVAL;
	}
	*self = (struct timer){
		.callback = callback,
		.data = data,
		.node = { .due = KTW_NEVER, .deadline = KTW_NEVER },
	};
	if (flags & KTW_EXACT || wheel_is_manual(wheel))
		timer_set_flags(self, TIMER_EXACT);
	return lock_and_attach(self, wheel);
}

/* Destroys a timer that is on no wheel of this process, unless that has been done. */
static noinline void destroy_elsewhere(struct timer *timer)
{
	uint32_t number = timer_number(timer);
	unsigned int runner = timer->runner;
	struct ktw *wheel;

	if (timer_detached(timer))
		timer_mark_destroyed(timer);
	if (!timer_wheel(timer))
		return;
	timer_set_flags(timer, 0);
	wheel = __atomic_exchange_n(&timer->wheel, NULL, __ATOMIC_ACQ_REL);
	if (!wheel)
		return;
	runner_wait_after_close(wheel, number, runner);
	storage_forget_timer(wheel);
}

void ktw_timer_destroy(struct ktw_timer *timer)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel;

	if (timer_lock(self, &wheel)) {
		destroy_elsewhere(self);
		return;
	}
	if (self->runner)
		runner_destroy_may_unlock(self);
	else
		timer_destroy(self);
	wheel_unlock(wheel);
}

int ktw_timer_detach(struct ktw_timer *timer)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel;
	int err = timer_lock(self, &wheel);

	if (err)
		return err;
	/* A thread that waits for the callback counts on the timer staying here. */
	err = runner_is_awaited(self) ?
		      -EBUSY :
		      runner_act_may_unlock(self, RUNNER_DETACH);
	wheel_unlock(wheel);
	return err > 0 ? 0 : err ?: -EINVAL;
}

int ktw_timer_attach(struct ktw_timer *timer, struct ktw *wheel)
{
	struct timer *self = timer_of(timer);

	return timer_detached(self) ? lock_and_attach(self, wheel) : -EINVAL;
}

struct ktw *ktw_timer_wheel(const struct ktw_timer *timer)
{
	struct ktw *wheel = timer_wheel(timer_of(timer));

	return wheel && timer_is_on(timer_of(timer), wheel) ? wheel : NULL;
}

void *ktw_timer_data(const struct ktw_timer *timer)
{
	const struct timer *self = timer_of(timer);

	return ktw_timer_wheel(timer) || timer_detached(self) ? self->data :
								NULL;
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

static noinline int lock_and_arm(struct timer *timer, uint64_t deadline)
{
	struct ktw *wheel;
	int err = timer_lock(timer, &wheel);

	if (err)
		return err;
	err = timer_arm(timer, deadline);
	wheel_unlock(wheel);
	return err;
}

/* Arms a timer that has TIMER_EASY. */
static __always_inline int arm_easy(struct ktw *wheel, struct timer *timer,
				    uint64_t deadline)
{
	timer->node.deadline = deadline;
	/* The core reads the deadline again at the due time that it has. */
	if (likely(deadline >= timer->node.due))
		return 0;
	return timer_file_quickly(timer, deadline, wheel);
}

/* Arms any other ordinary one-shot that the module does not hold. */
static __always_inline int arm_in_core(struct ktw *wheel, struct timer *timer,
				       uint64_t deadline)
{
	uint64_t old = timer->node.deadline;

	if (likely(old == KTW_NEVER)) {
		wheel->pending++;
	} else if (old <= wheel->plan.first) {
		timer->node.deadline = deadline;
		return timer_file_first(timer);
	}
	timer_set_flags(timer, TIMER_EASY);
	return arm_easy(wheel, timer, deadline);
}

static __always_inline int arm_in_module(struct ktw *wheel, struct timer *timer,
					 uint64_t deadline)
{
	uint64_t old = timer->node.deadline;

	if (unlikely(old == KTW_NEVER))
		wheel->pending++;
	timer->node.deadline = deadline;
	return shared_change(timer, old) ? 0 : timer_file_again(timer);
}

/*
 * @wheel must have been loaded before this call. A timer that leaves its wheel loses its
 * flags first, so that pointer is not NULL if it has any.
 */
static __always_inline bool has_inline_code(const struct timer *timer,
					    const struct ktw *wheel,
					    unsigned int flags)
{
	/* Loading the flags again for each test lets the compiler compare them in memory. */
	asm volatile("" ::: "memory");
	return likely(timer_flags_are(timer, flags)) &&
	       likely(flags || wheel) && likely(timer_is_direct(timer, wheel));
}

int ktw_arm_at(struct ktw_timer *timer, uint64_t deadline_ns)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel = timer_wheel(self);

	/* A deadline that is negative as a signed number never comes. */
	if (unlikely((int64_t)deadline_ns < 0))
		return lock_and_arm(self, deadline_ns);
	if (likely(has_inline_code(self, wheel, TIMER_EASY)))
		return arm_easy(wheel, self, deadline_ns);
	if (has_inline_code(self, wheel, TIMER_SHARED))
		return arm_in_module(wheel, self, deadline_ns);
	if (has_inline_code(self, wheel, 0))
		return arm_in_core(wheel, self, deadline_ns);
	return lock_and_arm(self, deadline_ns);
}

static noinline int lock_and_arm_by(struct timer *timer, uint64_t deadline)
{
	struct ktw *wheel;
	int err = timer_lock(timer, &wheel);

	if (err)
		return err;
	if (min_u64(deadline, KTWHEEL_END_OF_TIME) < timer->node.deadline)
		err = timer_arm(timer, deadline);
	wheel_unlock(wheel);
	return err;
}

int ktw_arm_by(struct ktw_timer *timer, uint64_t deadline_ns)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel = timer_wheel(self);

	if (unlikely((int64_t)deadline_ns < 0))
		return lock_and_arm_by(self, deadline_ns);
	if (likely(has_inline_code(self, wheel, TIMER_EASY)))
		return deadline_ns < self->node.deadline ?
			       arm_easy(wheel, self, deadline_ns) :
			       0;
	if (has_inline_code(self, wheel, TIMER_SHARED))
		return deadline_ns < self->node.deadline ?
			       arm_in_module(wheel, self, deadline_ns) :
			       0;
	if (has_inline_code(self, wheel, 0))
		return deadline_ns < self->node.deadline ?
			       arm_in_core(wheel, self, deadline_ns) :
			       0;
	return lock_and_arm_by(self, deadline_ns);
}

static noinline int lock_and_arm_in(struct timer *timer, uint64_t delay)
{
	struct ktw *wheel;
	int err = timer_lock(timer, &wheel);

	if (err)
		return err;
	err = timer_arm(timer, ktwheel_add_time(wheel_now(wheel), delay));
	wheel_unlock(wheel);
	return err;
}

int ktw_arm_in(struct ktw_timer *timer, uint64_t delay_ns)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel = timer_wheel(self);

	if (unlikely(!wheel || !timer_is_direct(self, wheel)))
		return lock_and_arm_in(self, delay_ns);
	return ktw_arm_at(timer, ktwheel_add_time(wheel_now(wheel), delay_ns));
}

static __always_inline int
lock_and_arm_periodic(struct timer *timer, const struct ktw_fraction *first,
		      const struct ktw_fraction *period)
{
	struct ktw *wheel;
	int err = timer_lock(timer, &wheel);

	if (err)
		return err;
	err = timer_arm_periodic(timer, first, period);
	wheel_unlock(wheel);
	return err;
}

int ktw_arm_every(struct ktw_timer *timer, uint64_t first_deadline_ns,
		  uint64_t period_ns)
{
	const struct ktw_fraction first = { .ns = first_deadline_ns };
	const struct ktw_fraction period = { .ns = period_ns };

	if (!period_ns)
		return -EINVAL;
	return lock_and_arm_periodic(timer_of(timer), &first, &period);
}

int ktw_arm_rate(struct ktw_timer *timer, uint64_t first_deadline_ns,
		 uint32_t count, uint32_t seconds)
{
	const struct ktw_fraction first = { .ns = first_deadline_ns };
	uint64_t span = seconds * KTW_SEC;

	if (!count || span < count)
		return -EDOM;
	return lock_and_arm_periodic(timer_of(timer), &first,
				     &(struct ktw_fraction){ span / count,
							     span % count,
							     count });
}

static bool fraction_valid(const struct ktw_fraction *time)
{
	return time &&
	       (!time->numerator || time->numerator < time->denominator);
}

int ktw_arm_fraction(struct ktw_timer *timer, const struct ktw_fraction *first,
		     const struct ktw_fraction *period)
{
	if (!fraction_valid(first) || !fraction_valid(period) ||
	    !(period->ns || period->numerator))
		return -EINVAL;
	return lock_and_arm_periodic(timer_of(timer), first, period);
}

static noinline bool lock_and_cancel(struct timer *timer)
{
	struct ktw *wheel;
	bool was_pending;

	if (!timer_lock_if_attached(timer, &wheel))
		return false;
	was_pending = timer_cancel(timer);
	timer_unlock_if_attached(wheel);
	return was_pending;
}

bool ktw_cancel(struct ktw_timer *timer)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel = timer_wheel(self);

	if (likely(has_inline_code(self, wheel, TIMER_EASY))) {
		timer_set_flags(self, 0);
	} else if (has_inline_code(self, wheel, TIMER_SHARED)) {
		STORE(shared_words(self)->deadline_ns, KTW_NEVER, RELAXED);
		if (unlikely(!timer_pending(self)))
			return false;
	} else if (!has_inline_code(self, wheel, 0) ||
		   self->node.deadline <= wheel->plan.first) {
		return lock_and_cancel(self);
	} else if (!timer_pending(self)) {
		return false;
	}
	/* The timer stays filed, and is dropped when a pass next meets it. */
	self->node.deadline = KTW_NEVER;
	wheel->pending--;
	return true;
}

bool ktw_cancel_sync(struct ktw_timer *timer)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel;
	bool was_pending;

	if (!timer_lock_if_attached(self, &wheel)) {
		wheel = timer_wheel(self);
		if (wheel)
			runner_wait_after_close(wheel, timer_number(self),
						self->runner);
		return false;
	}
	was_pending = timer_cancel(self);
	/* A callback that is running may arm the timer again. */
	if (self->runner) {
		int again = runner_act_may_unlock(self, RUNNER_CANCEL);

		was_pending |= again < 0 ?
				       runner_act_at_once(self, RUNNER_CANCEL) :
				       again;
	}
	timer_unlock_if_attached(wheel);
	return was_pending;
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
	deadline = self->node.deadline;
	timer_unlock_if_attached(wheel);
	return deadline < KTWHEEL_END_OF_TIME ? deadline : KTW_NEVER;
}
