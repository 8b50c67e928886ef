// SPDX-License-Identifier: MIT
/*
 * Running callbacks on the caller's thread. A dispatch has the backend collect the
 * due timers, runs them, and has the backend arrange the next wake-up.
 *
 * These calls refuse a wheel with KTW_THREAD, except for ktw_next() and the time-outs,
 * so they hold no lock.
 */
#include <limits.h>

#include "arm.h"
#include "due.h"
#include "jobs.h"
#include "open.h"
#include "precision.h"
#include "registry.h"
#include "unwind.h"

/* Returns 0 if the caller may use the descriptor and run the callbacks. */
static int check_direct(const struct ktw *wheel)
{
	if (!wheel)
		return -EINVAL;
	if (wheel->access == ACCESS_FORKED)
		return -ECHILD;
	return wheel->access == ACCESS_LOCKED ? -EBUSY : 0;
}

/* Does all that precedes a callback. Returns false if none is to run yet. */
static noinline bool prepare_callback(struct ktw *wheel, struct timer *timer,
				      struct ktw_expiry *expiry)
{
	uint64_t deadline = timer->node.deadline;

	if (!timer_expire(timer, expiry))
		return false;
	/* If periods were missed, lateness is counted from the first of them. */
	wheel_count_lateness(wheel,
			     wheel_time(wheel) - (expiry->count > 1 ?
							  deadline :
							  expiry->deadline_ns));
	timer_start_callback(wheel, timer);
	return true;
}

/* A faster prepare_callback() for an ordinary one-shot. */
static inline void prepare_plain_callback(struct ktw *wheel,
					  struct timer *timer,
					  struct ktw_expiry *expiry)
{
	struct ktwheel_node *node = &timer->node;
	uint64_t deadline = node->deadline;

	*expiry = (struct ktw_expiry){ deadline, node->due, 1 };
	node->due = KTW_NEVER;
	node->deadline = KTW_NEVER;
	timer_set_flags(timer, TIMER_LIVE);
	wheel->pending--;
	wheel_count_lateness(wheel, wheel_time(wheel) - deadline);
}

/*
 * Runs up to @max due timers, and returns how many. Backends add to the queue
 * only as they collect, so what a callback arms waits for the next dispatch.
 */
static __always_inline int run_batch(struct ktw *wheel, int max, uint8_t access)
{
	int left = max;

	for (;;) {
		struct timer *timer = due_take(wheel);
		struct ktw_expiry expiry;

		if (!timer)
			break;
		if (likely(timer_flags(timer) == (TIMER_LIVE | TIMER_DUE)))
			prepare_plain_callback(wheel, timer, &expiry);
		else if (!prepare_callback(wheel, timer, &expiry))
			continue;
		timer->callback((struct ktw_timer *)timer, &expiry,
				timer->data);
		/* The callback may have closed the wheel, or returned in a child. */
		if (!--left || unlikely(wheel->access != access))
			break;
	}
	return max - left;
}

static __always_inline void end_dispatch(struct ktw *wheel, bool unfinished)
{
	wheel->dispatching = false;
	registry_set_frame(wheel, 0);
	if (unlikely(wheel->closed))
		wheel_free(wheel);
	else if (wheel->watched && wheel->access != ACCESS_FORKED)
		wheel->backend->update_wakeup(wheel, unfinished);
}

/* The timers whose callbacks had not started stay due for the next dispatch. */
static void abandon_dispatch(struct ktw *wheel)
{
	end_dispatch(wheel, true);
}

/*
 * A thread may leave a sleep or a callback by an exception, by cancellation or by
 * pthread_exit(). This arranges for abandon_dispatch() to be called then.
 */
static inline IN_CALLERS_FRAME void prepare_to_abandon(struct ktw *wheel)
{
	unwind_abandons_dispatch();
	if (unlikely(!registry_is_dispatcher(wheel)))
		registry_set_dispatcher(wheel, abandon_dispatch);
	registry_set_frame(wheel, (uintptr_t)__builtin_dwarf_cfa());
}

/*
 * Runs up to @max due timers, and returns how many.
 *
 * Reading the clock for each callback would be too slow, so lateness is counted from
 * the last reading. The clock is read again after 1, 2, 4 and so on callbacks, and then
 * after every 64. So a slow callback still shows in the lateness of those behind it.
 */
static noinline int run_due(struct ktw *wheel, int max)
{
	uint8_t access = wheel->access;
	int ran = 0, batch = 1;

	prepare_to_abandon(wheel);
	for (;;) {
		ran += run_batch(wheel, batch, access);
		if (!due_count(wheel) || ran == max || wheel->access != access)
			return ran;
		batch = (int)min_u64(min_u64(ran, 64), max - ran);
		ktw_now(wheel);
	}
}

static noinline int collect_or_sleep(struct ktw *wheel, uint64_t until)
{
	int err;

	prepare_to_abandon(wheel);
	pthread_testcancel();
	err = until ? wheel_wait_may_unlock(wheel, INT_MAX, until) :
		      wheel->backend->collect(wheel, INT_MAX);
	/* Prevent a tail call, which would hide this function from the unwinder. */
	asm volatile("");
	return err;
}

static inline int begin_dispatch(struct ktw *wheel)
{
	int err = check_direct(wheel);

	if (unlikely(err))
		return err;
	if (unlikely(wheel->dispatching))
		return -EDEADLK;
	wheel->dispatching = true;
	return 0;
}

/*
 * Runs what has been collected, and ends the dispatch. A due timer with an extension
 * may need no callback yet. If all were like that, this collects more, so that a
 * result of 0 always means that nothing was due.
 */
static noinline int run_collected(struct ktw *wheel, int max)
{
	bool unfinished;
	int ran;

	do {
		unfinished = due_count(wheel) >= (uint64_t)max;
		ran = run_due(wheel, max);
		if (unlikely(!ran) && unfinished)
			ran = wheel->backend->collect(wheel, max);
	} while (unlikely(!ran) && unfinished);
	end_dispatch(wheel, unfinished);
	return ran;
}

int ktw_dispatch(struct ktw *wheel, unsigned int max)
{
	int limit = max && max < INT_MAX ? (int)max : INT_MAX;
	int err = begin_dispatch(wheel);

	if (unlikely(err))
		return err;
	err = wheel->backend->collect(wheel, limit);
	if (due_count(wheel))
		return run_collected(wheel, limit);
	/* No callback has run, so none has closed the wheel or forked. */
	wheel->dispatching = false;
	if (wheel->watched)
		wheel->backend->update_wakeup(wheel, false);
	return err;
}

int ktw_wait(struct ktw *wheel, uint64_t until_ns)
{
	int ran = 0, err = begin_dispatch(wheel);

	if (unlikely(err))
		return err;
	do {
		err = collect_or_sleep(wheel, until_ns);
		if (due_count(wheel))
			ran = run_due(wheel, INT_MAX);
	} while (!ran && !err && wheel_time(wheel) < until_ns);
	end_dispatch(wheel, false);
	return ran ?: err;
}

int ktw_fd(struct ktw *wheel)
{
	int err = check_direct(wheel);

	if (!err && !wheel->watched) {
		if (wheel->backend->flush)
			err = wheel->backend->flush(wheel);
		wheel->watched = !err;
		err = err ?: wheel->backend->update_wakeup(wheel, true);
	}
	return err ?: wheel->fd;
}

static inline uint64_t next_dispatch(struct ktw *wheel)
{
	if (unlikely(!wheel->pending))
		return KTW_NEVER;
	return unlikely(due_count(wheel)) ? wheel_time(wheel) :
					    wheel->backend->next(wheel);
}

static noinline uint64_t lock_and_find_next(struct ktw *wheel)
{
	uint64_t next;

	if (wheel_lock(wheel))
		return KTW_NEVER;
	next = jobs_first(wheel->jobs) ? wheel_time(wheel) :
					 next_dispatch(wheel);
	wheel_unlock(wheel);
	return next;
}

uint64_t ktw_next(struct ktw *wheel)
{
	return check_direct(wheel) ? lock_and_find_next(wheel) :
				     next_dispatch(wheel);
}

int64_t ktw_timeout_ns(struct ktw *wheel)
{
	uint64_t next = ktw_next(wheel);

	if (next == KTW_NEVER)
		return -1;
	return (int64_t)(next - min_u64(ktw_now(wheel), next));
}

int ktw_timeout_ms(struct ktw *wheel)
{
	int64_t timeout = ktw_timeout_ns(wheel);

	if (timeout < 0)
		return -1;
	return (int)min_u64((timeout + KTW_MSEC - 1) / KTW_MSEC, INT_MAX);
}
