/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What ktwheel_create() returns. In this directory that is called a handle, to tell it
 * from the struct ktwheel_wheel inside it.
 */
#ifndef _KTWHEEL_HANDLE_H
#define _KTWHEEL_HANDLE_H

#include <ktwheel/kernel.h>
#include <linux/atomic.h>
#include <linux/interrupt.h>

#include "callback_lock.h"
#include "engine/engine.h"

/**
 * struct ktwheel - an engine whose timers have callbacks
 * @engine: the wheel, whose lock guards the other fields and the timers
 * @running: the timer whose callback is running. The callback may have freed
 *	it, so this is only ever compared.
 * @runner: the task that this callback runs on or has interrupted
 * @cancellers: the callers that are waiting for that callback to end
 * @callback_lock: what that callback holds, or NULL if callbacks cannot be preempted.
 *	A run replaces it without the wheel's lock, but only while there is no @running.
 * @holds_callback_lock: the present run has taken it; only that run uses this
 * @awaited: its timer has been cancelled synchronously, or the wheel is being destroyed
 * @hardirq: callbacks run in hard interrupt context; constant
 * @busy_until: on %CLOCK_MONOTONIC, when the runs of the hrtimer would end if each
 *	had been followed by a pause of its own length
 * @tasklet: runs callbacks in a softirq, except on PREEMPT_RT
 * @first_pass_ns: how long the interrupt that scheduled @tasklet took for its pass
 * @last_id: the id of the timer that was initialised last; needs no lock
 * @tracked: with debug objects, all the timers that are pending
 * @postponed: counts the armings that have taken no lock; the pointer is constant
 */
struct ktwheel {
	struct ktwheel_engine engine;
	struct ktwheel_timer *running;
	struct task_struct *runner;
	struct hlist_head cancellers;
	struct ktwheel_callback_lock *callback_lock;
	bool holds_callback_lock;
	bool awaited;
	bool hardirq;
	u64 busy_until;
	struct tasklet_struct tasklet;
	u64 first_pass_ns;
	atomic_t last_id;
	struct list_head tracked;
	u64 __percpu *postponed ____cacheline_aligned_in_smp;
};

static inline struct ktwheel_wheel *ktwheel_handle_wheel(struct ktwheel *handle)
{
	return ktwheel_engine_wheel(&handle->engine);
}

/* This needs no lock, because moving or repeating a timer never makes it idle on the way. */
static inline bool ktwheel_timer_is_pending(const struct ktwheel_timer *timer)
{
	/* Pairs with ktwheel_wheel_deliver(), after which the wheel has let go of the timer. */
	return smp_load_acquire(&timer->node.place) != KTWHEEL_NODE_IDLE;
}

/* Given that one of the wheel's callbacks is running, whether it is the caller. */
static inline bool ktwheel_handle_in_callback(const struct ktwheel *handle)
{
	return READ_ONCE(handle->runner) == current &&
	       !!in_hardirq() == handle->hardirq;
}

/* When there is next a pass to make or a callback to call. */
static inline u64 ktwheel_handle_next(struct ktwheel *handle)
{
	const struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);

	return wheel->stats.ready ? wheel->position : wheel->next;
}

static inline void ktwheel_handle_schedule(struct ktwheel *handle)
{
	ktwheel_engine_schedule(&handle->engine, ktwheel_handle_next(handle));
}

/* Needs the lock. Returns whether the timer was pending. */
static inline bool ktwheel_handle_cancel(struct ktwheel *handle,
					 struct ktwheel_timer *timer)
{
	/* The exchange lets the caller see what was stored before the last postponing. */
	if (READ_ONCE(timer->latest_ns))
		xchg(&timer->latest_ns, 0);
	if (!ktwheel_wheel_cancel(ktwheel_handle_wheel(handle), &timer->node))
		return false;
	ktwheel_handle_schedule(handle);
	return true;
}

#endif /* _KTWHEEL_HANDLE_H */
