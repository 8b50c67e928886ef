/* SPDX-License-Identifier: MIT */
/*
 * The kernel backend, which keeps its timers in a shared wheel of /dev/ktwheel. This
 * header has its state and the inline code that changes one timer's deadline.
 * docs/shared.md describes the protocol.
 */
#ifndef KTW_KERNEL_H
#define KTW_KERNEL_H

#include "backend.h"
#include "device.h"

#define NEAR_TIMERS 32

/**
 * struct near_timers - timers that are due no later than the kernel's next pass
 * @count: the number of @ids
 * @deadline: the earliest of their deadlines when they were listed
 * @due: the earliest time at which one of them must wake the program
 * @ids: the timers. An id may be repeated, or be out of date.
 *
 * A dispatch takes these timers itself once their deadlines have passed, without a
 * system call. If the wheel is watched they are sent to the kernel too, so that it
 * wakes the program. Otherwise that is put off until a thread is about to sleep.
 */
struct near_timers {
	uint32_t count;
	uint64_t deadline;
	uint64_t due;
	uint32_t ids[NEAR_TIMERS];
};

/**
 * struct kernel - the state of the backend
 * @device: the shared memory
 * @arm_tail: a private copy of the tail of the arm queue
 * @arm_end: the arm queue is known to have room until its tail reaches this
 * @pass_by: the time by which the kernel must make a pass for the timers in the arm
 *	queue, or %KTW_NEVER if the pass that it has announced is soon enough
 * @last_drain: when drain_for() last called the kernel
 * @upcoming_seen: the upcoming_ns of the last list that collect_upcoming() handled
 * @near: the timers that a dispatch takes without the kernel's help
 */
struct kernel {
	struct device device;
	uint32_t arm_tail;
	uint32_t arm_end;
	uint64_t pass_by;
	uint64_t last_drain;
	uint64_t upcoming_seen;
	struct near_timers near;
};

static inline struct kernel *kernel_of(struct ktw *wheel)
{
	return (struct kernel *)wheel->state;
}

static inline struct ktwheel_shared_timer *kernel_timer(struct ktw *wheel,
							uint32_t id)
{
	return &device_of(wheel)->timers[id];
}

/* Has the kernel file a timer again, whose stored deadline is before its filed_ns. */
int kernel_queue(struct ktw *wheel, struct timer *timer);

/*
 * Stores a deadline that is no earlier than the last. Nothing more is needed, because
 * the kernel reads the deadline again when the old one comes.
 */
static inline void kernel_postpone(struct ktw *wheel, const struct timer *timer,
				   uint64_t deadline)
{
	STORE(kernel_timer(wheel, timer->node.id)->deadline_ns, deadline,
	      RELAXED);
}

/*
 * Stores a deadline that is earlier than the last, or follows a cancel or an expiry. The
 * timer must also be queued, unless the kernel is going to read the deadline in time.
 */
static inline int kernel_bring_forward(struct ktw *wheel, struct timer *timer,
				       uint64_t deadline)
{
	struct ktwheel_shared_timer *shared =
		kernel_timer(wheel, timer->node.id);

	/* Either the kernel sees this deadline, or this sees its new filed time. */
	if (deadline >=
	    STORE_THEN_LOAD(shared->deadline_ns, deadline, shared->filed_ns))
		return 0;
	return kernel_queue(wheel, timer);
}

#endif /* KTW_KERNEL_H */
