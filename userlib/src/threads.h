/* SPDX-License-Identifier: MIT */
/* The timer thread and its workers. */
#ifndef KTW_THREADS_H
#define KTW_THREADS_H

#include "wheel.h"

/* The last of them calls @free_wheel if a callback closes the wheel. */
int threads_start(struct ktw *wheel, unsigned int workers,
		  void (*free_wheel)(struct ktw *wheel));

/* Returns false if the caller is one of them, and will free the wheel later. */
bool threads_stop(struct ktw *wheel);

/* Stores the thread with that index, if there is one. Needs the lock. */
bool threads_get(const struct ktw *wheel, unsigned int index,
		 pthread_t *thread);

/*
 * Cancels a timer, and with @destroy destroys it, once no other thread is in its
 * callback. Needs the lock, and drops it to wait. Returns whether it was pending.
 */
bool threads_cancel_and_wait(struct timer *timer, bool destroy);

#endif /* KTW_THREADS_H */
