// SPDX-License-Identifier: GPL-2.0-only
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

/* Lets go all who wait for the callback that has just returned. */
static void end_waits(struct ktwheel *handle)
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

/*
 * Returns whether callbacks may run. If they may not for lack of memory, the next run
 * tries again, and needs none once the waiters have gone.
 *
 * A callback lock may sleep, so this and the next drop the wheel's lock meanwhile.
 */
static bool take_callback_lock(struct ktwheel *handle)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	unlock(handle, false);
	handle->holds_callback_lock =
		ktwheel_callback_lock_renew(&handle->callback_lock);
	if (handle->holds_callback_lock) {
		spin_lock(&handle->callback_lock->lock);
		/* Sparse cannot follow a lock that is held only if a field says so. */
		__release(&handle->callback_lock->lock);
	}
	lock(handle, false);
	return handle->holds_callback_lock &&
	       !ktwheel_engine_halted(&handle->engine);
}

static void drop_callback_lock(struct ktwheel *handle)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	if (!handle->holds_callback_lock)
		return;
	unlock(handle, false);
	__acquire(&handle->callback_lock->lock);
	spin_unlock(&handle->callback_lock->lock);
	lock(handle, false);
}

/* Follows a callback that was waited for. Returns whether further ones may run. */
static noinline bool end_awaited_callback(struct ktwheel *handle)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	WRITE_ONCE(handle->running, NULL);
	handle->awaited = false;
	end_waits(handle);
	if (!ktwheel_callbacks_preemptible(handle->hardirq))
		return !ktwheel_engine_halted(&handle->engine);
	drop_callback_lock(handle);
	return take_callback_lock(handle);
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

/*
 * Returns whether further callbacks may run. The node must not be touched after this,
 * because the callback may free it.
 */
static __always_inline bool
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
	WRITE_ONCE(handle->running, timer);
	unlock(handle, hardirq);

	acquire_map(&map, hardirq);
	if (trace_ktwheel_callback_entry_enabled() ||
	    trace_ktwheel_callback_exit_enabled())
		call_traced(handle, timer, expiry, callback);
	else
		callback(timer, expiry);
	lock_map_release(&map);

	lock(handle, hardirq);
	return likely(!handle->awaited) || end_awaited_callback(handle);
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
		if (!call_unlocked(handle, node, &expiry, hardirq))
			return 0;
	} while (--budget);
	WRITE_ONCE(handle->running, NULL);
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
		if (!call_unlocked(handle, node, &expiry, hardirq))
			break;
	}
	WRITE_ONCE(handle->running, NULL);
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
	bool may_call = true;
	u64 start, end, now;

	if (ktwheel_callbacks_preemptible(hardirq))
		may_call = take_callback_lock(handle);
	start = ktime_get_ns();
	WRITE_ONCE(handle->runner, current);
	now = ktwheel_engine_update_time(engine, start);
	budget = may_call ? run_next_slot(handle, now, budget, hardirq) : 0;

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
	if (ktwheel_callbacks_preemptible(hardirq)) {
		drop_callback_lock(handle);
		now = ktwheel_engine_read_clock(engine);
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

int ktwheel_callbacks_intercept_arm(struct ktwheel_timer *timer)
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
		return false;
	ktwheel_debug_untrack(timer);
	return true;
}

/* With interrupts off, the map counts as safe in the callback's context. */
static void tell_lockdep_of_wait(struct ktwheel_timer *timer, bool hardirq)
{
#ifdef CONFIG_LOCKDEP
	unsigned long flags;

	local_irq_save(flags);
	acquire_map(&timer->lockdep_map, hardirq);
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

	if (unlikely(!handle))
		return false;
	flags = ktwheel_engine_lock_irqsave(&handle->engine);
	was_pending = cancel_locked(handle, timer);
	ktwheel_engine_unlock_irqrestore(&handle->engine, flags);
	return was_pending;
}
EXPORT_SYMBOL_GPL(ktwheel_cancel);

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
