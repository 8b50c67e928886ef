// SPDX-License-Identifier: MIT
/*
 * Arming and cancelling, and the process's half of the protocol of mapped
 * words. The words need no ordering beyond that of a single atomic variable;
 * docs/mapped.md says why.
 */
#include "internal.h"

static void set_word(const struct timer *timer, uint64_t value)
{
	__atomic_store_n(timer->word, value, __ATOMIC_RELAXED);
}

int timer_attach(struct timer *timer)
{
	struct ktw *wheel = timer->wheel;
	int err = slot_take(wheel, timer);

	if (err)
		return err;
	timer->gate = wheel->gate;
	err = wheel->backend->attach(wheel, timer);
	if (!err && wheel->threads)
		err = threads_attach(timer);
	if (err)
		slot_release(wheel, timer->id);
	return err;
}

int ktw_timer_init(struct ktw_timer *timer, struct ktw *wheel,
		   unsigned int flags, ktw_callback *callback, void *data)
{
	struct timer *self = timer_of(timer);
	int err;

	*self = (struct timer){
		.exact = flags & KTW_EXACT,
		.callback = callback,
		.data = data,
	};
	if (flags & ~KTW_EXACT || !callback)
		return -EINVAL;
	err = wheel_lock(wheel);
	if (err)
		return err;

	self->wheel = wheel;
	err = wheel->info.timers < wheel->info.max_timers ? timer_attach(self) :
							    -ENOSPC;
	if (err)
		self->wheel = NULL;
	else
		wheel->info.timers++;
	wheel_unlock(wheel);
	return err;
}

/* Cancels a timer, and leaves the backend no reason to look at it again. */
static void timer_withdraw(struct timer *timer)
{
	timer_cancel(timer);
	timer_set_state(timer, TIMER_IDLE);
	timer->wheel->backend->withdraw(timer->wheel, timer);
}

void ktw_timer_destroy(struct ktw_timer *timer)
{
	struct timer *self = timer_of(timer);
	struct ktw *wheel = self->wheel;
	bool was_pending;

	if (wheel_lock(wheel))
		return;
	if (!wheel->threads || threads_await_callback(self, &was_pending)) {
		timer_withdraw(self);
		if (wheel->threads)
			threads_detach(self);
		slot_release(wheel, self->id);
		wheel->info.timers--;
		self->wheel = NULL;
	}
	wheel_unlock(wheel);
}

int ktw_timer_set_slack(struct ktw_timer *timer, uint64_t slack_ns)
{
	struct timer *self = timer_of(timer);
	int err = wheel_lock(self->wheel);

	if (err)
		return err;
	/* The backend learns of it only if the next arming is not a store. */
	if (self->slack != slack_ns && self->state == TIMER_POSTPONABLE)
		timer_set_state(self, TIMER_FILED);
	if (self->slack != slack_ns && self->state == TIMER_CANCELLED)
		timer_set_state(self, TIMER_IDLE);
	self->slack = slack_ns;
	wheel_unlock(self->wheel);
	return 0;
}

/*
 * A one-shot can be armed through its word alone only on this condition: the
 * backend may have read any deadline stored so far.
 */
static inline bool not_earlier(const struct timer *timer, uint64_t deadline)
{
	/* As a signed number, a deadline beyond the end of time fails too. */
	return likely((int64_t)deadline >= (int64_t)timer->deadline);
}

static inline bool try_postpone(struct timer *timer, uint64_t deadline)
{
	if (!not_earlier(timer, deadline))
		return false;
	timer->deadline = deadline;
	set_word(timer, deadline);
	return true;
}

static inline bool try_revive(struct timer *timer, uint64_t deadline)
{
	struct gate *gate = timer->gate;

	if (!not_earlier(timer, deadline))
		return false;
	if (unlikely(__atomic_exchange_n(timer->word, deadline,
					 __ATOMIC_RELAXED) ==
		     KTWHEEL_WORD_DROPPED)) {
		timer_set_state(timer, TIMER_IDLE);
		return false;
	}
	timer->deadline = deadline;
	gate->pending++;
	timer_set_state(timer, TIMER_POSTPONABLE);
	return true;
}

/* Hands a pending timer to the backend, which makes older records stale. */
int timer_file(struct timer *timer)
{
	struct ktw *wheel = timer->wheel;
	bool lazy = wheel->info.backend != KTW_BACKEND_MANUAL &&
		    !timer->node.period;

	timer->cookie = ++wheel->last_cookie;
	if (wheel->dispatching && timer->deadline <= wheel->due_by) {
		wheel->backend->withdraw(wheel, timer);
		timer_set_state(timer, TIMER_DEFERRED);
		slot_defer(wheel, timer->id);
		return 0;
	}
	timer_set_state(timer, lazy ? TIMER_POSTPONABLE : TIMER_FILED);
	set_word(timer, timer->deadline);
	return wheel->backend->file(wheel, timer);
}

int timer_arm(struct timer *timer, uint64_t deadline, uint64_t period)
{
	struct ktw *wheel = timer->wheel;

	deadline = min_u64(deadline, KTWHEEL_END_OF_TIME);
	if (!period &&
	    ((timer->state == TIMER_POSTPONABLE &&
	      try_postpone(timer, deadline)) ||
	     (timer->state == TIMER_CANCELLED && try_revive(timer, deadline))))
		return 0;
	if (wheel->threads) {
		threads_retract(timer);
		/* The backend would wake the thread with no margin to spin in. */
		if (timer->exact && deadline < wheel->awaited)
			threads_wake(wheel);
	}
	if (!timer_pending(timer))
		timer->gate->pending++;
	timer->deadline = deadline;
	timer->node.period = period;
	return timer_file(timer);
}

static __attribute__((noinline)) int
lock_and_arm(struct timer *timer, uint64_t deadline, uint64_t period)
{
	struct ktw *wheel = timer->wheel;
	int err = wheel_lock(wheel);

	if (err)
		return err;
	err = timer_arm(timer, deadline, period);
	wheel_unlock(wheel);
	return err;
}

static inline enum timer_state peek_state(const struct timer *timer)
{
	return __atomic_load_n(&timer->state, __ATOMIC_RELAXED);
}

/* Whether an initialised timer can be touched with no more ado. */
static inline bool gate_open(const struct timer *timer)
{
	return likely(timer->gate->state == GATE_OPEN);
}

int ktw_arm_at(struct ktw_timer *timer, uint64_t deadline_ns)
{
	struct timer *self = timer_of(timer);
	enum timer_state state = peek_state(self);

	if (state == TIMER_POSTPONABLE && gate_open(self) &&
	    try_postpone(self, deadline_ns))
		return 0;
	if (likely(state == TIMER_CANCELLED) && gate_open(self) &&
	    try_revive(self, deadline_ns))
		return 0;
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

static inline void cancel_by_store(struct timer *timer)
{
	timer->gate->pending--;
	timer_set_state(timer, TIMER_CANCELLED);
	set_word(timer, KTWHEEL_WORD_CANCELLED);
}

bool timer_cancel(struct timer *timer)
{
	struct ktw *wheel = timer->wheel;

	if (!timer_pending(timer))
		return false;
	if (timer->state == TIMER_POSTPONABLE) {
		cancel_by_store(timer);
		return true;
	}
	if (wheel->threads)
		threads_retract(timer);
	wheel->gate->pending--;
	timer_set_state(timer, TIMER_IDLE);
	wheel->backend->withdraw(wheel, timer);
	return true;
}

static __attribute__((noinline)) bool lock_and_cancel(struct timer *timer,
						      bool sync)
{
	struct ktw *wheel = timer->wheel;
	bool was_pending;

	if (wheel_lock(wheel))
		return false;
	if (sync && wheel->threads)
		threads_await_callback(timer, &was_pending);
	else
		was_pending = timer_cancel(timer);
	wheel_unlock(wheel);
	return was_pending;
}

bool ktw_cancel(struct ktw_timer *timer)
{
	struct timer *self = timer_of(timer);

	if (unlikely(peek_state(self) != TIMER_POSTPONABLE) || !gate_open(self))
		return lock_and_cancel(self, false);
	cancel_by_store(self);
	return true;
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
	for (id = 0; id < wheel->slots_used; id++) {
		struct timer *timer = wheel->slots[id].timer;

		if (timer && timer->callback) {
			timer_withdraw(timer);
			retry_cleared(timer);
		}
	}
	wheel->backend->cleared(wheel);
	if (wheel->threads)
		threads_cleared(wheel);
	wheel_unlock(wheel);
}
