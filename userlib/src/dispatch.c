// SPDX-License-Identifier: MIT
/* Running timers in the caller's event loop. */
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

/* As timer_expire(), for a callback that is about to start. */
static noinline bool prepare_callback(struct ktw *wheel, struct timer *timer,
				      struct ktw_expiry *expiry)
{
	uint64_t deadline = timer->node.deadline;

	if (!timer_expire(timer, expiry))
		return false;
	/* Of missed periods, the first shows how long the loop stalled. */
	wheel_count_lateness(wheel,
			     wheel_time(wheel) - (expiry->count > 1 ?
							  deadline :
							  expiry->deadline_ns));
	timer_start_callback(wheel, timer);
	return true;
}

/* The same for an ordinary one-shot. */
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
		/* It may have closed the wheel, or forked and left this the child. */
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
		wheel->backend->settle(wheel, unfinished);
}

/* The timers that it had not come to are still due, for the next dispatch. */
static void abandon_dispatch(struct ktw *wheel)
{
	end_dispatch(wheel, true);
}

/* Precedes all that a thread can leave without returning: sleeps and callbacks. */
static inline IN_CALLERS_FRAME void prepare_to_abandon(struct ktw *wheel)
{
	unwind_abandons_dispatch();
	if (unlikely(!registry_is_dispatcher(wheel)))
		registry_set_dispatcher(wheel, abandon_dispatch);
	registry_set_frame(wheel, (uintptr_t)__builtin_dwarf_cfa());
}

/*
 * Runs up to @max due timers, and returns how many. Lateness is counted by the
 * last reading of the clock, so that is read again after callbacks 1, 2, 4 and so
 * on up to every 64th. A slow callback then shows in those that it delays.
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
	err = wheel_collect(wheel, INT_MAX, until);
	/* That must not be a tail call, or the unwinder would not come here. */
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

/* Runs what has been collected. A due timer may turn out to need no callback. */
static noinline int run_collected(struct ktw *wheel, int max)
{
	bool unfinished;
	int ran;

	do {
		unfinished = due_count(wheel) >= (uint64_t)max;
		ran = run_due(wheel, max);
		if (unlikely(!ran) && unfinished)
			ran = wheel_collect(wheel, max, 0);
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
	err = wheel_collect(wheel, limit, 0);
	if (due_count(wheel))
		return run_collected(wheel, limit);
	/* No callback has run, so none has closed the wheel or forked. */
	wheel->dispatching = false;
	if (wheel->watched)
		wheel->backend->settle(wheel, false);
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
		err = err ?: wheel->backend->settle(wheel, true);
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
