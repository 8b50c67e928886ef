// SPDX-License-Identifier: GPL-2.0-only
#include <linux/export.h>

#include "cancel.h"
#include "debug.h"

/**
 * struct canceller - a caller that waits for a running callback
 * @link: in the wheel's list of cancellers
 * @finished: the callback has returned, and the wheel has let go of this structure
 * @was_pending: it has cancelled an arming, at first or during the wait
 * @wait_link: in callback_waits, if the caller could itself be waited for
 * @hardirq: the caller and the callback are both in hard interrupts, not in softirqs
 * @task: the task on which the caller runs
 * @awaited_task: the task on which the callback runs
 *
 * An interrupt is identified by its kind and by the task that it has interrupted.
 */
struct canceller {
	struct hlist_node link;
	bool finished;
	bool was_pending;
	struct list_head wait_link;
	bool hardirq;
	struct task_struct *task;
	struct task_struct *awaited_task;
};

/* The waits of all wheels that could form a circle. The lock nests inside a wheel's. */
static LIST_HEAD(callback_waits);
static DEFINE_RAW_SPINLOCK(callback_waits_lock);

static struct task_struct *awaited_by(const struct task_struct *task,
				      bool hardirq)
{
	const struct canceller *canceller;

	list_for_each_entry(canceller, &callback_waits, wait_link)
		if (canceller->task == task && canceller->hardirq == hardirq)
			return canceller->awaited_task;
	return NULL;
}

/*
 * Returns false if the running callback is waiting for the caller, perhaps through
 * other callbacks. Otherwise it records the wait.
 */
static bool begin_callback_wait(const struct ktwheel *handle,
				struct canceller *canceller)
{
	const struct task_struct *task = handle->runner;

	canceller->hardirq = handle->hardirq;
	canceller->task = current;
	canceller->awaited_task = handle->runner;

	raw_spin_lock(&callback_waits_lock);
	while (task && task != current)
		task = awaited_by(task, handle->hardirq);
	if (!task)
		list_add(&canceller->wait_link, &callback_waits);
	raw_spin_unlock(&callback_waits_lock);
	return !task;
}

static void end_callback_wait(struct canceller *canceller)
{
	if (!canceller->task)
		return;
	raw_spin_lock(&callback_waits_lock);
	list_del(&canceller->wait_link);
	raw_spin_unlock(&callback_waits_lock);
}

/* Joins the cancellers of the running callback, unless the wait might never end. */
static bool begin_wait(struct ktwheel *handle, struct canceller *canceller)
{
	/* No callback waits for a thread, and none in a hard interrupt for a softirq. */
	if (!in_task() && !!in_hardirq() == handle->hardirq &&
	    !begin_callback_wait(handle, canceller))
		return false;
	hlist_add_head(&canceller->link, &handle->cancellers);
	return true;
}

void ktwheel_cancel_end_waits(struct ktwheel *handle)
{
	struct canceller *canceller;
	struct hlist_node *next;

	hlist_for_each_entry_safe(canceller, next, &handle->cancellers, link) {
		hlist_del(&canceller->link);
		end_callback_wait(canceller);
		/* Pairs with unlock_and_wait(). */
		smp_store_release(&canceller->finished, true);
	}
}

int ktwheel_cancel_intercept_arm(struct ktwheel_timer *timer)
{
	struct ktwheel *handle = timer->wheel;
	struct canceller *canceller;
	bool was_pending;

	if (timer->stopped & KTWHEEL_TIMER_SHUT_DOWN)
		return -ESHUTDOWN;
	if (handle->running != timer) {
		timer->stopped = 0;
		return -EAGAIN;
	}
	if (!handle->awaited)
		return -EAGAIN;
	/* Users may count references by the results, so one canceller reports this. */
	canceller = hlist_entry_safe(handle->cancellers.first, struct canceller,
				     link);
	/* With none, a cancel has returned without waiting. It binds only the callback. */
	if (!canceller)
		return ktwheel_handle_in_callback(handle) ? -ECANCELED :
							    -EAGAIN;
	was_pending = canceller->was_pending;
	canceller->was_pending = true;
	return was_pending;
}

/* Needs the lock. Returns whether the timer was pending. */
static __always_inline bool cancel_locked(struct ktwheel *handle,
					  struct ktwheel_timer *timer)
{
	if (!ktwheel_handle_cancel(handle, timer))
		return ktwheel_cancel_found_idle(timer);
	ktwheel_debug_untrack(timer);
	return true;
}

/* With interrupts off, the map counts as safe in the callback's context. */
static void tell_lockdep_of_wait(struct ktwheel_timer *timer, bool hardirq)
{
#ifdef CONFIG_LOCKDEP
	unsigned long flags;

	local_irq_save(flags);
	ktwheel_acquire_map(&timer->lockdep_map, hardirq);
	lock_map_release(&timer->lockdep_map);
	local_irq_restore(flags);
#endif
}

/* Returns whether the caller could wait, and warns if not, even if it need not this time. */
static bool check_context(const struct ktwheel *handle,
			  struct ktwheel_timer *timer)
{
	/* Callbacks may wait for each other, which lockdep would take for a deadlock. */
	if (likely(in_task()))
		tell_lockdep_of_wait(timer, handle->hardirq);
	if (handle->hardirq)
		return true;
	if (WARN_ONCE(in_hardirq(),
		      "ktwheel: a hard interrupt cannot wait for a softirq\n"))
		return false;
	return !WARN_ONCE(IS_ENABLED(CONFIG_PREEMPT_RT) && !preemptible(),
			  "ktwheel: atomic code cannot wait for a softirq\n");
}

/*
 * Drops the lock, and if @can_wait, waits for the callback of @timer, which is running.
 * Returns whether the timer @was_pending or has been armed during the wait.
 */
static noinline bool
unlock_and_wait(struct ktwheel *handle, struct ktwheel_timer *timer,
		unsigned long flags, bool can_wait, bool was_pending)
	__releases(&handle->engine.lock)
{
	struct canceller canceller = { .was_pending = was_pending };
	struct ktwheel_callback_lock *lock = NULL;
	bool waits;

	timer->stopped |= KTWHEEL_TIMER_AWAITED;
	handle->awaited = true;
	waits = can_wait && begin_wait(handle, &canceller);
	if (waits)
		lock = ktwheel_callback_lock_get(handle->callback_lock);
	ktwheel_engine_unlock_irqrestore(&handle->engine, flags);
	if (!waits)
		return was_pending;

	/* From here on, the timer and the wheel may have been freed. */
	ktwheel_callback_lock_await(lock);
	/* A callback that has no such lock cannot be preempted, and is on another CPU. */
	while (!smp_load_acquire(&canceller.finished))
		cpu_relax();
	return canceller.was_pending;
}

/* Cancels a timer, adds @stop to its bits, and waits until its callback is not running. */
static bool cancel_and_wait(struct ktwheel_timer *timer, u8 stop)
{
	struct ktwheel *handle = timer->wheel;
	unsigned long flags;
	bool can_wait, was_pending;

	if (unlikely(!handle))
		return false;
	can_wait = check_context(handle, timer);
	flags = ktwheel_engine_lock_irqsave(&handle->engine);
	timer->stopped |= stop;
	was_pending = cancel_locked(handle, timer);
	if (handle->running == timer && !ktwheel_handle_in_callback(handle))
		return unlock_and_wait(handle, timer, flags, can_wait,
				       was_pending);
	ktwheel_engine_unlock_irqrestore(&handle->engine, flags);
	return was_pending;
}

bool ktwheel_cancel(struct ktwheel_timer *timer)
{
	struct ktwheel *handle = timer->wheel;
	unsigned long flags;
	bool was_pending;

	if (!ktwheel_timer_is_pending(timer))
		return ktwheel_cancel_found_idle(timer);
	flags = ktwheel_engine_lock_irqsave(&handle->engine);
	was_pending = cancel_locked(handle, timer);
	ktwheel_engine_unlock_irqrestore(&handle->engine, flags);
	return was_pending;
}
EXPORT_SYMBOL_GPL(ktwheel_cancel);

int ktwheel_try_cancel(struct ktwheel_timer *timer)
{
	struct ktwheel *handle = timer->wheel;
	unsigned long flags;
	int ret;

	if (unlikely(!handle))
		return 0;
	flags = ktwheel_engine_lock_irqsave(&handle->engine);
	ret = handle->running == timer ? -EBUSY : cancel_locked(handle, timer);
	ktwheel_engine_unlock_irqrestore(&handle->engine, flags);
	return ret;
}
EXPORT_SYMBOL_GPL(ktwheel_try_cancel);

bool ktwheel_cancel_sync(struct ktwheel_timer *timer)
{
	return cancel_and_wait(timer, 0);
}
EXPORT_SYMBOL_GPL(ktwheel_cancel_sync);

bool ktwheel_shutdown(struct ktwheel_timer *timer)
{
	return cancel_and_wait(timer, KTWHEEL_TIMER_SHUT_DOWN);
}
EXPORT_SYMBOL_GPL(ktwheel_shutdown);
