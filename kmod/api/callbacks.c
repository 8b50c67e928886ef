// SPDX-License-Identifier: GPL-2.0-only
#include "callbacks.h"
#include "cancel.h"
#include "debug.h"
#include "postpone.h"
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
 * A run begins no second pass after its callbacks once it has lasted this long.
 * The limit is lower in a hard interrupt, which cannot let other interrupts in.
 */
#define SOFTIRQ_CASCADE_NS 60000
#define HARDIRQ_CASCADE_NS 10000

/* Nor does it this soon before an expiry, which leaves time for a pass and the gap after a run. */
#define NEAR_EXPIRY_NS (3 * KTWHEEL_MIN_GAP_NS)

/* A run in a softirq that is shorter than this goes on with the timers that have fallen due meanwhile. */
#define SHORT_RUN_NS (2 * KTWHEEL_MIN_GAP_NS)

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
	ktwheel_cancel_end_waits(handle);
	if (!ktwheel_callbacks_preemptible(handle->hardirq))
		return !ktwheel_engine_halted(&handle->engine);
	drop_callback_lock(handle);
	return take_callback_lock(handle);
}

static noinline void call_traced(struct ktwheel *handle,
				 struct ktwheel_timer *timer, u32 id,
				 const struct ktwheel_expiry *expiry,
				 ktwheel_callback *callback)
{
	const struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);

	trace_ktwheel_callback_entry(&wheel->identity, id, callback);
	callback(timer, expiry);
	trace_ktwheel_callback_exit(&wheel->identity, id, callback);
}

/*
 * Delivers the first ready @node, and returns whether further callbacks may run. A one-shot
 * must not be touched once it is idle, because it may then be freed.
 */
static __always_inline bool
call_unlocked(struct ktwheel *handle, struct ktwheel_node *node,
	      const struct ktwheel_expiry *expiry, bool hardirq)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	struct ktwheel_timer *timer =
		container_of(node, struct ktwheel_timer, node);
	ktwheel_callback *callback = timer->callback;
	u32 id = node->id;
#ifdef CONFIG_LOCKDEP
	struct lockdep_map map;

	lockdep_copy_map(&map, &timer->lockdep_map);
#endif
	if (!ktwheel_node_period(node))
		ktwheel_debug_untrack(timer);
	WRITE_ONCE(handle->running, timer);
	ktwheel_wheel_deliver(ktwheel_handle_wheel(handle),
			      expiry->deadline_ns);
	unlock(handle, hardirq);

	ktwheel_acquire_map(&map, hardirq);
	if (trace_ktwheel_callback_entry_enabled() ||
	    trace_ktwheel_callback_exit_enabled())
		call_traced(handle, timer, id, expiry, callback);
	else
		callback(timer, expiry);
	lock_map_release(&map);

	lock(handle, hardirq);
	return likely(!handle->awaited) || end_awaited_callback(handle);
}

static int visit(struct ktwheel_wheel *wheel, unsigned long index, u64 now,
		 int budget)
{
	return ktwheel_wheel_visit(wheel, index, now, budget,
				   ktwheel_postpone_revise,
				   ktwheel_wheel_make_ready);
}

/*
 * Finds the timers that are due, up to about as many as one run calls. Their callbacks come before
 * all but the smallest cascades.
 */
static __always_inline void first_pass(struct ktwheel_engine *engine, u64 now)
{
	s64 room = ktwheel_engine_budget(engine) -
		   ktwheel_engine_wheel(engine)->stats.ready;

	ktwheel_engine_pass_within(engine, now,
				   max_t(s64, room, KTWHEEL_BUDGET_MIN),
				   KTWHEEL_BUDGET_MIN, visit);
}

/*
 * Runs up to a budget of timers from the ready queue. It takes no more than are there now,
 * so a callback that keeps making its own timer due does not prolong the run.
 */
static __always_inline void run_ready(struct ktwheel *handle, u64 now,
				      bool hardirq)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);
	clockid_t clock = wheel->identity.clock_id;
	int budget = min_t(u64, ktwheel_engine_budget(&handle->engine),
			   wheel->stats.ready);

	WRITE_ONCE(handle->runner, current);
	/* If a callback changes the clock, @now means nothing on the new one. */
	while (budget-- && wheel->identity.clock_id == clock) {
		struct ktwheel_node *node =
			ktwheel_wheel_first_ready(wheel, now);
		struct ktwheel_expiry expiry;

		if (!node)
			break;
		expiry = ktwheel_node_expiry(node, now);
		if (!call_unlocked(handle, node, &expiry, hardirq))
			break;
	}
	WRITE_ONCE(handle->running, NULL);
}

/* Whether a pass is needed at @now, although the last left no timer that was due. */
static bool may_go_on(const struct ktwheel_wheel *wheel, u64 now)
{
	return wheel->next <= now && !wheel->behind && !wheel->stats.ready;
}

/*
 * Makes a pass for a cascade in the run that began at @start, and further ones until the run's
 * time is up or a timer is about to be due. That saves an interrupt for each pass.
 */
static noinline void continue_cascade(struct ktwheel *handle, u64 start,
				      bool hardirq)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);
	struct ktwheel_engine *engine = &handle->engine;
	u64 limit = start + (hardirq ? HARDIRQ_CASCADE_NS : SOFTIRQ_CASCADE_NS);
	u64 expiry = ktwheel_wheel_next_expiry(wheel), monotonic;
	u64 now = ktwheel_engine_read_clock(engine);

	do {
		ktwheel_engine_pass(engine, now, ktwheel_engine_budget(engine),
				    visit);
		unlock(handle, hardirq);
		lock(handle, hardirq);
		monotonic = ktime_get_ns();
		now = ktwheel_engine_update_time(engine, monotonic);
	} while (may_go_on(wheel, now) && monotonic < limit &&
		 expiry > now + NEAR_EXPIRY_NS);
}

/* When the run that is ending needs another. A cascade waits for one that is near anyway. */
static __always_inline u64 next_run(struct ktwheel *handle)
{
	const struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);
	u64 now = ktwheel_engine_last_reading(&handle->engine);

	if (unlikely(may_go_on(wheel, now))) {
		u64 expiry = ktwheel_wheel_next_expiry(wheel);

		if (expiry <= now + NEAR_EXPIRY_NS)
			return expiry;
	}
	return ktwheel_handle_next(handle);
}

/* Accounts for a run, and returns whether the wheel was over its share before it. */
static bool over_share(struct ktwheel *handle, u64 start, u64 end)
{
	u64 before = max(handle->busy_until, start);

	handle->busy_until =
		min(before + 2 * (end - start), end + MAX_EXCESS_NS);
	return before - start > BURST_NS;
}

/* Whether a run in a softirq that has called one round of callbacks may call another. */
static bool may_call_again(const struct ktwheel *handle)
{
	return !ktwheel_engine_halted(&handle->engine) &&
	       (!ktwheel_callbacks_preemptible(false) ||
		handle->holds_callback_lock);
}

/*
 * The part of a run that follows its first pass: callbacks if it @may_call them, and more of a
 * cascade. The run has had the CPU for as long as if it had begun at @start on %CLOCK_MONOTONIC.
 */
static __always_inline void finish_run(struct ktwheel *handle, u64 start,
				       u64 now, bool may_call, bool hardirq)
	__releases(&handle->engine.lock) __acquires(&handle->engine.lock)
{
	const struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);
	struct ktwheel_engine *engine = &handle->engine;
	u64 end;

	for (;;) {
		if (may_call)
			run_ready(handle, now, hardirq);
		if (may_go_on(wheel, now))
			continue_cascade(handle, start, hardirq);
		end = ktime_get_ns();
		now = ktwheel_engine_update_time(engine, end);
		/* Those timers would otherwise wait for the gap after this run. */
		if (hardirq || likely(!may_go_on(wheel, now)) ||
		    end - start >= SHORT_RUN_NS || !may_call_again(handle))
			break;
		first_pass(engine, now);
	}
	if (ktwheel_callbacks_preemptible(hardirq)) {
		drop_callback_lock(handle);
		now = ktwheel_engine_read_clock(engine);
	}
	ktwheel_engine_end_run(engine, now,
			       over_share(handle, start, end) ? end - start : 0,
			       0);
}

/* Makes a whole run in the hrtimer's function. */
static __always_inline enum hrtimer_restart run_whole(struct hrtimer *hrtimer,
						      bool hardirq)
{
	struct ktwheel_engine *engine = ktwheel_engine_of_hrtimer(hrtimer);
	struct ktwheel *handle = container_of(engine, struct ktwheel, engine);
	enum hrtimer_restart restart = HRTIMER_NORESTART;

	lock(handle, hardirq);
	if (ktwheel_engine_begin_run(engine, hrtimer)) {
		bool may_call = !ktwheel_callbacks_preemptible(hardirq) ||
				take_callback_lock(handle);
		u64 start = ktime_get_ns();
		u64 now = ktwheel_engine_update_time(engine, start);

		first_pass(engine, now);
		finish_run(handle, start, now, may_call, hardirq);
		restart = ktwheel_engine_restart(engine, hrtimer,
						 next_run(handle));
	}
	unlock(handle, hardirq);
	return restart;
}

static enum hrtimer_restart ktwheel_run_in_hardirq(struct hrtimer *hrtimer)
{
	return run_whole(hrtimer, true);
}

static enum hrtimer_restart ktwheel_run_in_thread(struct hrtimer *hrtimer)
{
	return run_whole(hrtimer, false);
}

/* When the next run will be needed, unless the callbacks of this one change that. */
static u64 likely_next_run(const struct ktwheel_wheel *wheel, u64 now)
{
	const struct ktwheel_node *ready =
		ktwheel_wheel_ready_after(wheel, &wheel->ready);
	u64 next = wheel->next > now ? wheel->next :
				       ktwheel_wheel_next_expiry(wheel);

	if (ready && ktwheel_node_period(ready))
		ktwheel_lower(&next,
			      ktwheel_node_round(
				      ready, ktwheel_add_time(ready->deadline,
							      ready->period)));
	return next;
}

/*
 * A soft hrtimer has the clock device programmed twice for each run: when the interrupt ends, and
 * again when the softirq has set the hrtimer. So the interrupt itself makes the first pass, which
 * tells when the next is needed, and only the rest of the run is left to a softirq.
 */
static enum hrtimer_restart ktwheel_run_first_pass(struct hrtimer *hrtimer)
{
	struct ktwheel_engine *engine = ktwheel_engine_of_hrtimer(hrtimer);
	struct ktwheel *handle = container_of(engine, struct ktwheel, engine);
	enum hrtimer_restart restart = HRTIMER_NORESTART;

	lock(handle, true);
	if (ktwheel_engine_begin_run(engine, hrtimer)) {
		u64 start = ktime_get_ns();
		u64 now = ktwheel_engine_update_time(engine, start);

		first_pass(engine, now);
		handle->first_pass_ns = ktime_get_ns() - start;
		restart = ktwheel_engine_set_ahead(
			engine, hrtimer,
			likely_next_run(ktwheel_handle_wheel(handle), now));
		tasklet_schedule(&handle->tasklet);
	}
	unlock(handle, true);
	return restart;
}

static void ktwheel_run_rest(struct tasklet_struct *tasklet)
{
	struct ktwheel *handle = container_of(tasklet, struct ktwheel, tasklet);
	struct ktwheel_engine *engine = &handle->engine;
	u64 start, now;

	lock(handle, false);
	start = ktime_get_ns();
	now = ktwheel_engine_update_time(engine, start);
	/* A timer that has fallen due while this softirq waited must not wait for another. */
	first_pass(engine, now);
	finish_run(handle, start - handle->first_pass_ns, now,
		   !ktwheel_engine_halted(engine), false);
	ktwheel_engine_program(engine, next_run(handle));
	unlock(handle, false);
}

void ktwheel_callbacks_init(struct ktwheel *handle, int cpu)
{
	struct ktwheel_engine_setup setup = {
		.run = handle->hardirq ? ktwheel_run_in_hardirq :
					 ktwheel_run_first_pass,
		.mode = HRTIMER_MODE_ABS_HARD,
		.callback_offset = offsetof(struct ktwheel_timer, callback) -
				   offsetof(struct ktwheel_timer, node),
	};

	/* On PREEMPT_RT a tasklet would wait behind ordinary tasks, and a soft hrtimer does not. */
	if (ktwheel_callbacks_preemptible(handle->hardirq)) {
		setup.run = ktwheel_run_in_thread;
		setup.mode = HRTIMER_MODE_ABS_SOFT;
	}
	if (cpu >= 0) {
		setup.mode |= HRTIMER_MODE_PINNED;
		setup.cpu = cpu;
	}
	tasklet_setup(&handle->tasklet, ktwheel_run_rest);
	ktwheel_engine_init(&handle->engine, &setup);
}

void ktwheel_callbacks_stop(struct ktwheel *handle)
{
	ktwheel_engine_stop(&handle->engine);
	tasklet_kill(&handle->tasklet);
}
