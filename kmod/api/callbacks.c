// SPDX-License-Identifier: GPL-2.0-only
#include <linux/completion.h>
#include <linux/export.h>
#include <linux/lockdep.h>

#include "callbacks.h"
#include "debug.h"
#include "wheel/visit.h"

/*
 * A wheel may use the CPU for about this much more than half of the time. Beyond it,
 * each run of the hrtimer is followed by a pause of its own length, up to the engine's
 * limit of a millisecond. So one slow callback delays no later timer, but endless work
 * cannot keep tasks from running.
 */
#define BURST_NS 1000000

/* The most excess that is remembered. It must still be over the burst after a pause. */
#define MAX_EXCESS_NS 3000000

/*
 * A run begins no further pass to cascade ahead of time once it has lasted this long.
 * The limit is lower in a hard interrupt, which cannot let other interrupts in.
 */
#define SOFTIRQ_CASCADE_NS 60000
#define HARDIRQ_CASCADE_NS 10000

/*
 * One call of ktwheel_timer_init() may serve both kinds of wheel. Lockdep would object
 * to one class in both contexts, so each has a subclass.
 */
#define acquire_map(map, hardirq) \
	lock_acquire_exclusive(map, hardirq, 0, NULL, _THIS_IP_)

/* A thread in ktwheel_cancel_sync() of the timer whose callback is running. */
struct canceller {
	struct hlist_node link;
	struct completion finished;
	bool was_pending;
};

/* Needs the lock. Returns whether the timer was pending. */
static __always_inline bool cancel_locked(struct ktwheel_timer *timer)
{
	if (!ktwheel_handle_cancel(timer->wheel, timer))
		return false;
	ktwheel_debug_untrack(timer);
	return true;
}

/*
 * The callback may have armed its timer again. That is cancelled here, under the same
 * hold of the lock, so that it cannot run again before the cancellers have woken.
 */
static noinline void wake_cancellers(struct ktwheel *handle)
{
	bool rearmed = cancel_locked(handle->running);
	struct canceller *canceller;
	struct hlist_node *next;

	hlist_for_each_entry_safe(canceller, next, &handle->cancellers, link) {
		canceller->was_pending |= rearmed;
		rearmed = false;
		hlist_del(&canceller->link);
		complete(&canceller->finished);
	}
}

/*
 * In a hard interrupt, interrupts stay off throughout. The functions that take @hardirq
 * are compiled once for each value, because they run for every timer.
 */
static __always_inline void lock(struct ktwheel *handle, bool hardirq)
	__acquires(&handle->engine.lock)
{
	if (hardirq)
		ktwheel_engine_lock_in_hardirq(&handle->engine);
	else
		ktwheel_engine_lock(&handle->engine);
}

static __always_inline void unlock(struct ktwheel *handle, bool hardirq)
	__releases(&handle->engine.lock)
{
	if (hardirq)
		ktwheel_engine_unlock_in_hardirq(&handle->engine);
	else
		ktwheel_engine_unlock(&handle->engine);
}

static noinline void call_traced(struct ktwheel *handle,
				 struct ktwheel_timer *timer,
				 const struct ktwheel_expiry *expiry,
				 ktwheel_callback *callback)
{
	const struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);
	u32 id = READ_ONCE(timer->node.id);

	trace_ktwheel_callback_entry(&wheel->identity, id, callback);
	callback(timer, expiry);
	trace_ktwheel_callback_exit(&wheel->identity, id, callback);
}

/* The node must not be touched after this, because the callback may free it. */
static __always_inline void
call_unlocked(struct ktwheel *handle, struct ktwheel_node *node,
	      const struct ktwheel_expiry *expiry, bool hardirq)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	struct ktwheel_timer *timer =
		container_of(node, struct ktwheel_timer, node);
	ktwheel_callback *callback = timer->callback;
#ifdef CONFIG_LOCKDEP
	struct lockdep_map map;

	lockdep_copy_map(&map, &timer->lockdep_map);
#endif
	if (node->state == KTWHEEL_NODE_IDLE)
		ktwheel_debug_untrack(timer);
	handle->running = timer;
	unlock(handle, hardirq);

	acquire_map(&map, hardirq);
	if (trace_ktwheel_callback_entry_enabled() ||
	    trace_ktwheel_callback_exit_enabled())
		call_traced(handle, timer, expiry, callback);
	else
		callback(timer, expiry);
	lock_map_release(&map);

	lock(handle, hardirq);
	if (unlikely(!hlist_empty(&handle->cancellers)))
		wake_cancellers(handle);
}

/* Runs the one-shots of the next slot, if it is due. Returns what is left of @budget. */
static __always_inline int run_next_slot(struct ktwheel *handle, u64 now,
					 int budget, bool hardirq)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);
	struct ktwheel_link *slot = ktwheel_wheel_reach_slot(wheel, now);
	struct ktwheel_expiry expiry = { .fired_ns = now, .count = 1 };

	if (!slot)
		return budget;
	do {
		struct ktwheel_node *node;

		if (!ktwheel_wheel_take_one_shot(wheel, slot, &node, now))
			break;
		expiry.deadline_ns = node->deadline;
		call_unlocked(handle, node, &expiry, hardirq);
	} while (--budget);
	handle->running = NULL;
	return budget;
}

/*
 * Runs up to @budget timers from the ready queue. It takes no more than are there now,
 * so a callback that keeps making its own timer due does not prolong the run.
 */
static __always_inline void run_ready(struct ktwheel *handle, u64 now,
				      int budget, bool hardirq)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);
	clockid_t clock = wheel->identity.clock_id;

	budget = min_t(u64, budget, wheel->stats.ready);
	/* If a callback changes the clock, @now means nothing on the new one. */
	while (budget-- && wheel->identity.clock_id == clock) {
		struct ktwheel_node *node =
			ktwheel_wheel_first_ready(wheel, now);
		struct ktwheel_expiry expiry;

		if (!node)
			break;
		expiry = ktwheel_node_expiry(node, now);
		ktwheel_wheel_deliver(wheel, expiry.deadline_ns);
		call_unlocked(handle, node, &expiry, hardirq);
	}
	handle->running = NULL;
}

/*
 * Goes on with a cascade in the run that began at @start, until its time is up or a timer
 * is about to be due. That saves an interrupt for each pass.
 */
static noinline void continue_cascade(struct ktwheel *handle, u64 start,
				      bool hardirq)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);
	struct ktwheel_engine *engine = &handle->engine;
	u64 limit = start + (hardirq ? HARDIRQ_CASCADE_NS : SOFTIRQ_CASCADE_NS);
	u64 expiry = ktwheel_wheel_next_expiry(wheel), monotonic, now;

	do {
		unlock(handle, hardirq);
		lock(handle, hardirq);
		monotonic = ktime_get_ns();
		now = ktwheel_engine_update_time(engine, monotonic);
		if (monotonic >= limit || wheel->stats.ready ||
		    expiry <= now + KTWHEEL_MIN_GAP_NS)
			return;
		ktwheel_engine_pass(engine, now, ktwheel_engine_budget(engine),
				    ktwheel_wheel_visit_plain);
	} while (wheel->next <= now);
}

/* Accounts for a run, and returns whether the wheel was over its share before it. */
static bool over_share(struct ktwheel *handle, u64 start, u64 end)
{
	u64 before = max(handle->busy_until, start);

	handle->busy_until =
		min(before + 2 * (end - start), end + MAX_EXCESS_NS);
	return before - start > BURST_NS;
}

static __always_inline void run(struct ktwheel *handle, bool hardirq)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);
	struct ktwheel_engine *engine = &handle->engine;
	int budget = ktwheel_engine_budget(engine);
	u64 start = ktime_get_ns(), end, now;

	now = ktwheel_engine_update_time(engine, start);
	budget = run_next_slot(handle, now, budget, hardirq);

	/* While the lock was dropped, the clock may have been changed or set back. */
	end = ktime_get_ns();
	now = ktwheel_engine_update_time(engine, end);
	ktwheel_engine_pass(engine, now, max(budget, KTWHEEL_BUDGET_MIN),
			    ktwheel_wheel_visit_plain);
	if (wheel->stats.ready || wheel->next <= now) {
		run_ready(handle, now, budget, hardirq);
		if (wheel->next <= now)
			continue_cascade(handle, start, hardirq);
		end = ktime_get_ns();
		now = ktwheel_engine_update_time(engine, end);
	}
	ktwheel_engine_end_run(engine, now,
			       over_share(handle, start, end) ? end - start : 0,
			       0);
}

static __always_inline enum hrtimer_restart
lock_and_run(struct hrtimer *hrtimer, bool hardirq)
{
	struct ktwheel_engine *engine = ktwheel_engine_of_hrtimer(hrtimer);
	struct ktwheel *handle = container_of(engine, struct ktwheel, engine);
	enum hrtimer_restart restart = HRTIMER_NORESTART;

	lock(handle, hardirq);
	if (ktwheel_engine_begin_run(engine, hrtimer)) {
		run(handle, hardirq);
		restart = ktwheel_engine_restart(engine, hrtimer,
						 ktwheel_handle_next(handle));
	}
	unlock(handle, hardirq);
	return restart;
}

enum hrtimer_restart ktwheel_callbacks_softirq(struct hrtimer *hrtimer)
{
	return lock_and_run(hrtimer, false);
}

enum hrtimer_restart ktwheel_callbacks_hardirq(struct hrtimer *hrtimer)
{
	return lock_and_run(hrtimer, true);
}

/*
 * Tells lockdep that the caller may wait for the callback, even if it does not this
 * time. Interrupts are off so that the map counts as safe in the callback's context.
 */
static void may_wait_for_callback(struct ktwheel_timer *timer)
{
#ifdef CONFIG_LOCKDEP
	unsigned long flags;

	local_irq_save(flags);
	acquire_map(&timer->lockdep_map, timer->wheel->hardirq);
	lock_map_release(&timer->lockdep_map);
	local_irq_restore(flags);
#endif
	might_sleep();
}

/*
 * Cancels a timer, and sleeps until its callback is not running. With @shut_down it
 * first forbids arming. Call without the lock. Returns whether it was pending.
 *
 * This must sleep and not spin: on PREEMPT_RT the caller may preempt the callback.
 */
static bool cancel_and_wait(struct ktwheel_timer *timer, bool shut_down)
{
	struct ktwheel *handle = timer->wheel;
	struct canceller canceller;
	bool running;

	may_wait_for_callback(timer);
	init_completion(&canceller.finished);

	ktwheel_engine_lock(&handle->engine);
	timer->shut_down |= shut_down;
	canceller.was_pending = cancel_locked(timer);
	running = handle->running == timer;
	if (running)
		hlist_add_head(&canceller.link, &handle->cancellers);
	ktwheel_engine_unlock(&handle->engine);

	if (running)
		wait_for_completion(&canceller.finished);
	return canceller.was_pending;
}

bool ktwheel_cancel(struct ktwheel_timer *timer)
{
	struct ktwheel_engine *engine = &timer->wheel->engine;
	unsigned long flags = ktwheel_engine_lock_irqsave(engine);
	bool was_pending = cancel_locked(timer);

	ktwheel_engine_unlock_irqrestore(engine, flags);
	return was_pending;
}
EXPORT_SYMBOL_GPL(ktwheel_cancel);

bool ktwheel_cancel_sync(struct ktwheel_timer *timer)
{
	return cancel_and_wait(timer, false);
}
EXPORT_SYMBOL_GPL(ktwheel_cancel_sync);

bool ktwheel_shutdown(struct ktwheel_timer *timer)
{
	return cancel_and_wait(timer, true);
}
EXPORT_SYMBOL_GPL(ktwheel_shutdown);
