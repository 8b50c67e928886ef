/* SPDX-License-Identifier: MIT */
/* The timer thread and its workers. */
#ifndef KTW_THREADS_H
#define KTW_THREADS_H

#include "wheel.h"

/* If a callback closes the wheel, its thread will call @free_wheel as it ends. */
int threads_start(struct ktw *wheel, unsigned int workers,
		  void (*free_wheel)(struct ktw *wheel));

/*
 * Ends the threads and waits for them. Returns false if the caller is itself one of
 * them, in which case it will free the wheel when its callback has returned.
 */
bool threads_stop(struct ktw *wheel);

/* Stores the thread with that index, if there is one. Needs the lock. */
bool threads_get(const struct ktw *wheel, unsigned int index,
		 pthread_t *thread);

/* A change to a timer that must not overlap its callback on another thread. */
typedef bool timer_action_fn(struct timer *timer);

/*
 * Calls @action on a timer of any wheel, and returns its result. Needs the lock.
 * If another thread is in the timer's callback, this drops the lock until that has
 * ended. If that callback destroys or detaches the timer, the result is false.
 */
bool threads_act_may_unlock(struct timer *timer, timer_action_fn *action);

/* Whether another thread is waiting in that function for this timer. Needs the lock. */
bool threads_callback_awaited(const struct timer *timer);

#endif /* KTW_THREADS_H */
