/* SPDX-License-Identifier: MIT */
/* What the front end asks of a backend. */
#ifndef KTW_BACKEND_H
#define KTW_BACKEND_H

#include "../wheel.h"

/*
 * A timer that is armed overdue, and is not exact, may wait this long so that it can
 * share a wake-up with other timers.
 */
static inline uint64_t wheel_overdue_wait(const struct ktw *wheel)
{
	return min_u64(wheel->info.tick_ns, KTWHEEL_TICK_DEFAULT_NS);
}

/*
 * Whether to put a wake-up off until nearly a tick after the first deadline that it is
 * for, instead of making it at the start of the next tick.
 *
 * A busy loop that dispatches on every turn often runs timers before their wake-up,
 * and the later that is, the more often it can be cancelled. A loop that dispatches
 * only when woken would just be served later. So the wheel keeps a score, which is high
 * while at least one in nine of the dispatches that found work came early.
 */
static inline bool wheel_prefers_late(const struct ktw *wheel)
{
	return wheel->early_score >= 32;
}

/* Scores a dispatch that found work. It is @early if it came before the wake-up. */
static inline void wheel_note_dispatch(struct ktw *wheel, bool early)
{
	if (early)
		wheel->early_score = min_u64(wheel->early_score + 8, 64);
	else if (wheel->early_score)
		wheel->early_score--;
}

/**
 * struct backend - a way to hold timers until they fall due
 * @size: the bytes that it needs in &ktw.state
 * @access: which inline code in timer_calls.c arms and cancels its timers
 * @open: sets the wheel's descriptor and tick, and the limits in &ktw.info
 * @close: releases everything but the descriptor. It also follows a failed @open.
 * @reserve: optional; provides memory for the ids below @end. It is called with the
 *	resize lock, and without the wheel's.
 * @trim: optional; frees the memory of the ids from @end up. It is called like
 *	@reserve.
 * @drop_id: optional; a trim has taken @id out of use. If @timer is not NULL, it had
 *	that id and now has another.
 * @arm: the timer has a new deadline, and must fall due then and not at its old one.
 *	It is not in the due queue.
 * @cancel: the timer's deadline has become %KTW_NEVER. The backend may keep it filed.
 * @remove: follows @cancel; the backend must not touch the timer's memory again
 * @cleared: ktw_clear() has called @remove for every timer
 * @collect: reads the clock and moves the timers that have fallen due to the due
 *	queue. It may stop once that holds @max.
 * @wait_may_unlock: like @collect, but if nothing is due it first sleeps, or with
 *	@spin spins, without the lock. It returns at @until at the latest, which is
 *	not 0, and may return sooner with nothing.
 * @update_wakeup: makes sure that a watched descriptor becomes readable in time. It is
 *	called at the end of a dispatch, and by the first ktw_fd(). With @unfinished,
 *	timers that are already due must give an edge-triggered poller a new event.
 * @wake: makes the timer thread return from @wait_may_unlock, now or in its next call
 * @run_driver: optional; the body of the driver thread, which is started only if the
 *	wheel has a descriptor. It is called without the lock.
 * @stop_driver: makes @run_driver return, even if that has not begun yet. It is called
 *	without the lock.
 * @next: returns the latest time for the next @collect, or %KTW_NEVER
 * @flush: optional; does the work of ktw_flush()
 * @set_budget: optional; does the work of ktw_set_budget()
 * @stats: gets the counters of the timing wheel in which it files timers
 *
 * Unless noted, they are called with the wheel's lock held. A backend sees only
 * one-shots, because the front end arms a periodic timer again after each expiry.
 */
struct backend {
	size_t size;
	enum wheel_access access;
	int (*open)(struct ktw *wheel, const struct ktw_options *options);
	void (*close)(struct ktw *wheel);
	int (*reserve)(struct ktw *wheel, uint32_t end);
	int (*trim)(struct ktw *wheel, uint32_t end);
	int (*drop_id)(struct ktw *wheel, uint32_t id, struct timer *timer);
	int (*arm)(struct ktw *wheel, struct timer *timer);
	void (*cancel)(struct ktw *wheel, struct timer *timer);
	void (*remove)(struct ktw *wheel, struct timer *timer);
	void (*cleared)(struct ktw *wheel);
	int (*collect)(struct ktw *wheel, unsigned int max);
	int (*wait_may_unlock)(struct ktw *wheel, unsigned int max,
			       uint64_t until, bool spin);
	int (*update_wakeup)(struct ktw *wheel, bool unfinished);
	void (*wake)(struct ktw *wheel);
	void (*run_driver)(struct ktw *wheel);
	void (*stop_driver)(struct ktw *wheel);
	uint64_t (*next)(struct ktw *wheel);
	int (*flush)(struct ktw *wheel);
	int (*set_budget)(struct ktw *wheel, unsigned int budget);
	int (*stats)(struct ktw *wheel, struct ktwheel_stats *stats);
};

extern const struct backend kernel_backend, timerfd_backend, manual_backend;

#endif /* KTW_BACKEND_H */
