/* SPDX-License-Identifier: MIT */
/*
 * The backend on a shared wheel of /dev/ktwheel. This is its state, and the
 * process's half of the protocol for one timer; docs/shared.md describes both.
 */
#ifndef KTW_KERNEL_H
#define KTW_KERNEL_H

#include "backend.h"

#define NEAR_TIMERS 32

/**
 * struct near_timers - those armed for the kernel's next look or before it
 * @count: how many ids there are. They may repeat, and be out of date.
 * @deadline: none of the timers has an earlier one
 * @due: none is due to wake the program before this
 * @ids: the timers
 *
 * A dispatch runs these itself once their deadlines have passed. While nobody
 * watches the wheel there is nobody to wake, and the kernel is not told of them.
 */
struct near_timers {
	uint32_t count;
	uint64_t deadline;
	uint64_t due;
	uint32_t ids[NEAR_TIMERS];
};

/**
 * struct kernel - the state of the backend
 * @timers: the mapping of the shared timers
 * @queues: the mapping of the queues
 * @arm_tail: what is stored in @queues
 * @arm_end: the arm queue has room up to here, at least
 * @look_by: the kernel must look by this time, for timers in the arm queue
 * @last_drain: when the kernel was last called to do so
 * @hint_used: the time of the list of upcoming timers that was last gone through
 * @mapped: how many @timers there are, reserved or not
 * @near: see its type
 */
struct kernel {
	struct ktwheel_shared_timer *timers;
	struct ktwheel_queues *queues;
	uint32_t arm_tail;
	uint32_t arm_end;
	uint64_t look_by;
	uint64_t last_drain;
	uint64_t hint_used;
	uint32_t mapped;
	struct near_timers near;
};

#define LOAD(variable, order) __atomic_load_n(&(variable), __ATOMIC_##order)
#define STORE(variable, value, order) \
	__atomic_store_n(&(variable), value, __ATOMIC_##order)

static inline struct kernel *kernel_of(struct ktw *wheel)
{
	return (struct kernel *)wheel->state;
}

static inline struct ktwheel_shared_timer *kernel_timer(struct ktw *wheel,
							uint32_t id)
{
	return &kernel_of(wheel)->timers[id];
}

/* Tells the kernel of a stored deadline that is before the timer's filed time. */
int kernel_queue(struct ktw *wheel, struct timer *timer);

/* The kernel will read the deadline by the time it was due, so a store is all. */
static inline void kernel_postpone(struct ktw *wheel, const struct timer *timer,
				   uint64_t deadline)
{
	STORE(kernel_timer(wheel, timer->node.id)->deadline_ns, deadline,
	      RELAXED);
}

/* Any other deadline needs no more, provided that the kernel will read it in time. */
static inline int kernel_bring_forward(struct ktw *wheel, struct timer *timer,
				       uint64_t deadline)
{
	struct ktwheel_shared_timer *shared =
		kernel_timer(wheel, timer->node.id);

	/* Either the kernel sees this deadline, or this sees its new filed time. */
	STORE(shared->deadline_ns, deadline, SEQ_CST);
	if (deadline >= LOAD(shared->filed_ns, SEQ_CST))
		return 0;
	return kernel_queue(wheel, timer);
}

#endif /* KTW_KERNEL_H */
