/* SPDX-License-Identifier: MIT */
/* The contents of a struct ktw_timer. arm.h has the functions that change them. */
#ifndef KTW_TIMER_H
#define KTW_TIMER_H

#define KTW_INSIDE_LIBRARY
#include <ktwheel.h>
#include <pthread.h>
#include <time.h>

#include "racy.h"
#include "wheel/wheel.h"

/*
 * An ordinary one-shot has no flag, or only TIMER_EASY or TIMER_SHARED. That selects the inline
 * code for arming and cancelling it.
 *
 * TIMER_EASY says that such a timer is pending in the core, and that the next wake-up is not for
 * it. One test then tells that postponing or cancelling it is just a store. The fewer instructions
 * wait for a timer that is not in the cache, the more such misses overlap. The flag may be lacking
 * when it could be set: timer_flags() hides it, so any other change of the flags drops it.
 *
 * A timer's grain is log2 of what its deadline is rounded up to a multiple of. It is
 * 0 for an exact timer, that of the tick for others, and more with slack.
 */
enum timer_flags {
	TIMER_EASY = 1 << 0,
	TIMER_EXACT = 1 << 1,
	TIMER_SLACK = 1 << 2, /* slack has made its grain coarser */
	TIMER_REVIEW = 1 << 3, /* its slack has changed, or it is muted */
	TIMER_SHARED =
		1 << 4, /* its deadline is stored in the shared wheel too */
	TIMER_HELD =
		1 << 5, /* it is due, but its last callback is still running */
	TIMER_DUE = 1 << 6, /* it is in the due queue */
	TIMER_PERIODIC = KTWHEEL_NODE_PERIODIC,
};

struct fraction {
	uint32_t numerator, denominator;
};

/**
 * struct timer - a timer
 * @callback: what it calls
 * @data: the last argument of @callback
 * @wheel: its wheel, or NULL if it is destroyed or detached. The wheel may have been
 *	closed; see storage.h.
 * @node: holds its number, flags, grain, period and deadline. The deadline is %KTW_NEVER
 *	exactly when the timer is not pending. Its due time says when the core will next
 *	read the deadline, and is %KTW_NEVER if it is not filed there. In the due queue,
 *	which uses the node's link, that is when the timer fell due.
 * @fraction: with %TIMER_PERIODIC, the part of a nanosecond by which the period is
 *	longer than the node's
 * @clock: while it is detached, the clock that its deadline is on
 * @surplus: how far a periodic deadline was rounded up to a whole nanosecond, in
 *	units of one over the denominator of @fraction
 * @runner: 1 more than the index of the library's thread that is in its callback,
 *	or 0 if none is
 * @slack_shift: log2 of the slack that was last set, or 0 for none
 * @detached: it is between two wheels
 * @muted: if not 0, the thread in its callback, whose armings of it have no effect
 *
 * A one-shot on a wheel with no threads uses only the first 64 bytes.
 */
struct timer {
	ktw_callback *callback;
	void *data;
	struct ktw *wheel;
	struct ktwheel_node node;
	struct fraction fraction;
	clockid_t clock;
	uint32_t surplus;
	uint16_t runner;
	uint8_t slack_shift;
	bool detached;
	pthread_t muted;
};

_Static_assert(sizeof(struct timer) <= sizeof(struct ktw_timer),
	       "struct ktw_timer is part of the ABI");
_Static_assert(offsetof(struct timer, node) <= KTWHEEL_PREFETCH_BEFORE &&
		       offsetof(struct timer, node.period) <=
			       KTWHEEL_PREFETCH_BYTES,
	       "a one-shot must fit a cache line, and be fetched whole");

static inline struct timer *timer_of(const struct ktw_timer *timer)
{
	return (struct timer *)timer;
}

static inline struct timer *timer_of_node(const struct ktwheel_node *node)
{
	return container_of(node, struct timer, node);
}

/*
 * Arming and cancelling load the flags before they know whether the wheel has a lock.
 */
static inline bool timer_flags_are(const struct timer *timer,
				   unsigned int flags)
{
	return RACY_LOAD(timer->node.flags) == flags;
}

static inline unsigned int timer_flags(const struct timer *timer)
{
	return RACY_LOAD(timer->node.flags) & ~TIMER_EASY;
}

static inline void timer_set_flags(struct timer *timer, unsigned int flags)
{
	RACY_STORE(timer->node.flags, flags);
}

/* The next wake-up may be for this timer, so whoever changes it must look at the plan. */
static inline void timer_clear_easy(struct timer *timer)
{
	timer_set_flags(timer, timer_flags(timer));
}

/* What a timer has in place of its id; see ids.h. */
static inline uint32_t timer_number(const struct timer *timer)
{
	return RACY_LOAD(timer->node.id);
}

static inline bool timer_pending(const struct timer *timer)
{
	return timer->node.deadline != KTW_NEVER;
}

/*
 * Another thread may be loading the pointer, to find the lock. If it sees NULL it has
 * no lock to take, so this is stored after the timer's other fields.
 */
static inline void timer_set_wheel(struct timer *timer, struct ktw *wheel)
{
	__atomic_store_n(&timer->wheel, wheel, __ATOMIC_RELEASE);
}

static inline struct ktw *timer_wheel(const struct timer *timer)
{
	return __atomic_load_n(&timer->wheel, __ATOMIC_ACQUIRE);
}

/* A thread that races with a callback which destroys the timer asks this without a lock. */
static inline bool timer_detached(const struct timer *timer)
{
	return RACY_LOAD(timer->detached);
}

/* Makes the public calls treat a timer as destroyed. No wheel is told. */
static inline void timer_mark_destroyed(struct timer *timer)
{
	timer_set_flags(timer, 0);
	RACY_STORE(timer->detached, false);
	timer_set_wheel(timer, NULL);
}

#endif /* KTW_TIMER_H */
