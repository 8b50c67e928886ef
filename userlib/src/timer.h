/* SPDX-License-Identifier: MIT */
/* What a struct ktw_timer holds. */
#ifndef KTW_TIMER_H
#define KTW_TIMER_H

#include <ktwheel.h>

#include "wheel/wheel.h"

/* A timer that has no flag but the first is armed and cancelled inline. */
enum timer_flags {
	TIMER_LIVE = 1 << 0, /* initialised */
	TIMER_EXACT = 1 << 1,
	TIMER_SLACK = 1 << 2, /* its grain is coarser than it would be */
	TIMER_NEW_GRAIN = 1 << 3, /* the backend may hold it with another */
	TIMER_NEW_SLACK = 1 << 4, /* its next grain is still to be applied */
	TIMER_EXTENDED = 1 << 5, /* it fires its extension after its deadline */
	TIMER_DUE = 1 << 6, /* it is in the wheel's queue of due timers */
	TIMER_PERIODIC = KTWHEEL_NODE_PERIODIC,
};

struct fraction {
	uint32_t numerator, denominator;
};

/**
 * struct job - a timer's place among the callbacks of a threaded wheel
 * @link: in the queue of jobs; @link.next is NULL if it is not
 * @expiry: what its callback is owed, unless the count is 0
 */
struct job {
	struct ktwheel_link link;
	struct ktw_expiry expiry;
};

/**
 * struct timer - a timer
 * @wheel: NULL unless it is initialised
 * @callback: what it calls
 * @data: for @callback
 * @node: its deadline, which is %KTW_NEVER unless it is pending, and its id,
 *	grain, flags and period. The link and the due time belong to the queue of
 *	due timers while it is there, and otherwise to the backend.
 * @extension: see %TIMER_EXTENDED
 * @fraction: of a nanosecond, by which the period is longer than the node's
 * @job: on a threaded wheel
 * @surplus: how far the deadline was rounded up, in the units of @fraction
 * @next_grain: the grain that its slack gives it from its next arming on
 * @runner: 1 more than the index of the thread that is in its callback, or 0
 *
 * A one-shot on a wheel with no threads uses only the first 64 bytes.
 */
struct timer {
	struct ktw *wheel;
	ktw_callback *callback;
	void *data;
	struct ktwheel_node node;
	union {
		uint64_t extension;
		struct fraction fraction;
	};
	struct job job;
	uint32_t surplus;
	uint16_t runner;
	uint8_t next_grain;
};

_Static_assert(sizeof(struct timer) <= sizeof(struct ktw_timer),
	       "struct ktw_timer is part of the ABI");
_Static_assert(offsetof(struct timer, node.period) <= 64,
	       "a one-shot must fit a cache line");

#define container_of(pointer, type, member) \
	((type *)((char *)(pointer)-offsetof(type, member)))

static inline struct timer *timer_of(const struct ktw_timer *timer)
{
	return (struct timer *)timer;
}

static inline struct timer *timer_of_node(const struct ktwheel_node *node)
{
	return container_of(node, struct timer, node);
}

/* The inline paths load the flags before they know whether to take the lock. */
static inline unsigned int timer_flags(const struct timer *timer)
{
	return __atomic_load_n(&timer->node.flags, __ATOMIC_RELAXED);
}

static inline void timer_set_flags(struct timer *timer, unsigned int flags)
{
	__atomic_store_n(&timer->node.flags, flags, __ATOMIC_RELAXED);
}

static inline bool timer_pending(const struct timer *timer)
{
	return timer->node.deadline != KTW_NEVER;
}

#endif /* KTW_TIMER_H */
