/* SPDX-License-Identifier: MIT */
/* What the front end asks of a backend. */
#ifndef KTW_BACKEND_H
#define KTW_BACKEND_H

#include "../wheel.h"

/* A timer that is armed overdue may wait this long for a wake-up to share. */
#define MAX_OVERDUE_WAIT_NS KTWHEEL_TICK_DEFAULT_NS

/*
 * A loop that dispatches on every turn runs many timers before their wake-up. For
 * it, a wake-up is put off from the timers' tick until nearly a tick after the first of
 * their deadlines, which more often makes it needless. Any other loop would only
 * be served later. So the wheel keeps a score, and is patient while at least one
 * in nine dispatches that ran something came unasked.
 */
static inline bool wheel_patient(const struct ktw *wheel)
{
	return wheel->patience >= 32;
}

static inline void wheel_note_dispatch(struct ktw *wheel, bool unasked)
{
	if (unasked)
		wheel->patience = min_u64(wheel->patience + 8, 64);
	else if (wheel->patience)
		wheel->patience--;
}

/**
 * struct backend - a way to keep timers until they are due
 * @size: the bytes that it needs in &ktw.state
 * @access: which inline paths serve it
 * @open: sets the descriptor, the tick and the limits in &ktw.info
 * @close: releases all but the descriptor, also after a failed @open
 * @reserve: optional; makes the ids below @end usable. It is called with the
 *	growth mutex and not the lock.
 * @trim: optional; frees the memory of the ids from @end up; called likewise
 * @retire: optional; @id goes out of use, and its @timer, if any, has a new one
 * @file: makes a timer that is not in the queue of due ones fall due at its
 *	deadline, instead of at any earlier one
 * @cancel: the timer's deadline has become %KTW_NEVER
 * @forget: follows @cancel; the timer's memory must not be touched again
 * @cleared: follows @forget for every timer
 * @collect: reads the clock and adds what is due to the queue of due timers,
 *	though it may stop once that holds @max. With nothing due it sleeps, or
 *	spins, without the lock and at most up to @until, which is 0 not to wait.
 *	It may return sooner with nothing.
 * @settle: makes a watched descriptor readable in time, at the end of a dispatch
 *	and when it is first watched. With @unfinished, timers that are already due
 *	give a new edge.
 * @wake: ends the timer thread's present or next sleep in @collect
 * @drive: the body of the driver thread, called without the lock. The thread is
 *	started only if this is there and the wheel has a descriptor.
 * @dismiss: makes @drive return, now or when it is called; likewise
 * @next: when @collect should be called at the latest, or %KTW_NEVER
 * @flush: optional; as ktw_flush()
 * @set_budget: optional; as ktw_set_budget()
 * @stats: the counters of its wheel
 *
 * They are called with the wheel's lock held, unless said otherwise.
 */
struct backend {
	size_t size;
	enum wheel_access access;
	int (*open)(struct ktw *wheel, const struct ktw_options *options);
	void (*close)(struct ktw *wheel);
	int (*reserve)(struct ktw *wheel, uint32_t end);
	int (*trim)(struct ktw *wheel, uint32_t end);
	int (*retire)(struct ktw *wheel, uint32_t id, struct timer *timer);
	int (*file)(struct ktw *wheel, struct timer *timer);
	void (*cancel)(struct ktw *wheel, struct timer *timer);
	void (*forget)(struct ktw *wheel, struct timer *timer);
	void (*cleared)(struct ktw *wheel);
	int (*collect)(struct ktw *wheel, unsigned int max, uint64_t until,
		       bool spin);
	int (*settle)(struct ktw *wheel, bool unfinished);
	void (*wake)(struct ktw *wheel);
	void (*drive)(struct ktw *wheel);
	void (*dismiss)(struct ktw *wheel);
	uint64_t (*next)(struct ktw *wheel);
	int (*flush)(struct ktw *wheel);
	int (*set_budget)(struct ktw *wheel, unsigned int budget);
	int (*stats)(struct ktw *wheel, struct ktwheel_stats *stats);
};

extern const struct backend kernel_backend, timerfd_backend, manual_backend;

#endif /* KTW_BACKEND_H */
