// SPDX-License-Identifier: MIT
/*
 * Running callbacks on the caller's thread. A dispatch collects the due timers, runs
 * them, and sets the alarm for the next wake-up.
 *
 * These calls refuse a wheel with KTW_THREAD, except for ktw_next() and the time-outs,
 * so they hold no lock.
 */
#include <limits.h>

#include "arm.h"
#include "backends/backend.h"
#include "dispatcher.h"
#include "driver.h"
#include "fallback.h"
#include "open.h"
#include "unwind.h"
#include "wake.h"

/* A loop that sleeps by time-outs is not woken by a notice, so it must look this often. */
#define NOTICE_POLL_NS (50 * KTW_MSEC)

/* Returns 0 if the caller may use the descriptor and run the callbacks. */
static int check_direct(struct ktw *wheel)
{
	if (!wheel)
		return -EINVAL;
	if (wheel_is_parents(wheel))
		return -ECHILD;
	if (wheel->has_lock)
		return -EBUSY;
	return wheel->closed ? -EINVAL : 0;
}

/* A faster timer_start_callback() for an ordinary one-shot. */
static inline void prepare_plain_callback(struct ktw *wheel,
					  struct timer *timer,
					  struct ktw_expiry *expiry)
{
	struct ktwheel_node *node = &timer->node;
	uint64_t deadline = node->deadline;

	*expiry = (struct ktw_expiry){ deadline,
				       max_u64(wheel->due.found_at, deadline),
				       1 };
	node->due = KTW_NEVER;
	node->deadline = KTW_NEVER;
	timer_set_flags(timer, 0);
	wheel->pending--;
	wheel_count_lateness(wheel, wheel_time(wheel) - deadline);
}

/*
 * Runs up to @max due timers, and returns how many. What a callback arms cannot run
 * before the queue is closed again, so it waits for the next dispatch.
 */
static __always_inline int run_batch(struct ktw *wheel, int max, uint8_t access)
{
	int left = max;

	for (;;) {
		struct timer *timer = due_take(wheel);
		struct ktw_expiry expiry;

		if (!timer)
			break;
		if (likely(timer_flags_are(timer, TIMER_DUE)))
			prepare_plain_callback(wheel, timer, &expiry);
		else
			timer_start_callback(timer, &expiry);
		timer->callback((struct ktw_timer *)timer, &expiry,
				timer->data);
		/* The callback may have closed the wheel, or returned in a child. */
		if (!--left || unlikely(wheel->access != access))
			break;
	}
	return max - left;
}

static __always_inline void end_dispatch(struct ktw *wheel)
{
	wheel->dispatching = false;
	dispatcher_set_frame(wheel, 0);
	if (unlikely(wheel->closed))
		wheel_free(wheel);
	else if (wheel->watched && wheel->access != ACCESS_FORKED)
		wake_set_alarm(wheel);
}

/* The timers whose callbacks had not started stay due for the next dispatch. */
static void abandon_dispatch(struct ktw *wheel)
{
	end_dispatch(wheel);
}

/*
 * A thread may leave a sleep or a callback by an exception, by cancellation or by
 * pthread_exit(). This arranges for abandon_dispatch() to be called then.
 */
static inline IN_CALLERS_FRAME void prepare_to_abandon(struct ktw *wheel)
{
	unwind_abandons_dispatch();
	if (unlikely(!wheel_dispatcher_is_caller(wheel)))
		dispatcher_set(wheel, abandon_dispatch);
	dispatcher_set_frame(wheel, (uintptr_t)__builtin_dwarf_cfa());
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
		if (!due_can_run(wheel) || ran == max ||
		    wheel->access != access)
			return ran;
		/* A callback that cancels timers must not let unsorted ones take their place. */
		if (likely(!wheel->due.mixed))
			batch = (int)min_u64(min_u64(ran, 64), max - ran);
		else if (wheel->due.list.next == wheel->due.unsorted)
			return ran;
		ktw_now(wheel);
	}
}

static noinline int collect_or_sleep(struct ktw *wheel, uint64_t until)
{
	int err;

	prepare_to_abandon(wheel);
	pthread_testcancel();
	err = wake_wait_may_unlock(wheel, INT_MAX, until);
	/* Prevent a tail call, which would hide this function from the unwinder. */
	asm volatile("");
	return err;
}

static inline int check_dispatch(struct ktw *wheel)
{
	if (likely(wheel && wheel->access == ACCESS_DIRECT &&
		   !wheel->dispatching))
		return 0;
	return check_direct(wheel) ?: wheel->dispatching ? -EDEADLK : 0;
}

static noinline int collect_and_run(struct ktw *wheel, unsigned int max,
				    uint64_t now)
{
	int limit = max && max < INT_MAX ? (int)max : INT_MAX;
	int result;

	wheel->dispatching = true;
	result = core_collect(wheel, limit, now);
	if (due_count(wheel)) {
		due_close(wheel, limit);
		result = run_due(wheel, limit);
	}
	end_dispatch(wheel);
	return result;
}

int ktw_dispatch(struct ktw *wheel, unsigned int max)
{
	int err = check_dispatch(wheel);
	uint64_t now;

	if (unlikely(err))
		return err;
	now = wheel_read_clock(wheel);
	if (wheel->shared.queues)
		share_pause(wheel);
	if (core_has_own_work(wheel, now) || core_has_shared_work(wheel, now) ||
	    due_count(wheel) || wake_may_be_early(wheel))
		return collect_and_run(wheel, max, now);
	ktwheel_wheel_skip_to(&wheel->core, now);
	wheel->may_postpone = wheel->watched;
	return 0;
}

int ktw_wait(struct ktw *wheel, uint64_t until_ns)
{
	int ran = 0, err = check_dispatch(wheel);

	if (unlikely(err))
		return err;
	wheel->dispatching = true;
	do {
		err = collect_or_sleep(wheel, until_ns);
		if (unlikely(err))
			err = fallback_after_error_may_unlock(wheel, err);
		if (due_can_run(wheel))
			ran = run_due(wheel, INT_MAX);
	} while (!ran && !err && wheel_time(wheel) < until_ns);
	end_dispatch(wheel);
	return ran ?: err;
}

int ktw_fd(struct ktw *wheel)
{
	int fd, err = check_direct(wheel);

	if (!err && !wheel->watched) {
		driver_start_if_needed(wheel);
		share_begin(wheel);
		wheel->watched = true;
		err = wake_set_alarm(wheel);
		wheel->watched = !err;
	}
	if (err)
		return err;
	fd = descriptor_fd(&wheel->driver_file);
	if (fd < 0)
		fd = descriptor_fd(&wheel->file);
	return fd < 0 ? -EBADF : fd;
}

uint64_t ktw_next(struct ktw *wheel)
{
	uint64_t next;

	if (wheel_lock(wheel))
		return KTW_NEVER;
	next = wheel->pending ? wake_next(wheel) : KTW_NEVER;
	if (unlikely(wheel->on_notice) && !wheel->watched &&
	    wheel->notices_from < KTWHEEL_END_OF_TIME)
		next = min_u64(next,
			       max_u64(wheel->notices_from, wheel_time(wheel)) +
				       NOTICE_POLL_NS);
	wheel_unlock(wheel);
	return next;
}

int64_t ktw_timeout_ns(struct ktw *wheel)
{
	uint64_t next = ktw_next(wheel), timeout;

	if (next == KTW_NEVER)
		return -1;
	timeout = next - min_u64(ktw_now(wheel), next);
	/* A time-out runs on CLOCK_MONOTONIC, so it misses steps and suspends. */
	if (unlikely(wheel->clock != CLOCK_MONOTONIC) &&
	    !wheel_is_manual(wheel))
		timeout = min_u64(timeout, CLOCK_RECHECK_NS);
	return (int64_t)timeout;
}

int ktw_timeout_ms(struct ktw *wheel)
{
	int64_t timeout = ktw_timeout_ns(wheel);

	if (timeout < 0)
		return -1;
	return (int)min_u64((timeout + KTW_MSEC - 1) / KTW_MSEC, INT_MAX);
}
