/* SPDX-License-Identifier: MIT */
/* The timer thread and its workers. */
#ifndef KTW_THREADS_H
#define KTW_THREADS_H

#include "wheel.h"

typedef void threads_free_fn(struct ktw *wheel);

/* If the wheel is closed during a callback, its thread may call @free_wheel as it ends. */
int threads_start(struct ktw *wheel, unsigned int workers, size_t stack_bytes,
		  threads_free_fn *free_wheel);

/*
 * Ends the threads, if they were started, and calls storage_close(). It waits for every
 * callback but the caller's and those that wait for the caller. Returns whether the caller
 * is to free the wheel.
 */
bool threads_stop(struct ktw *wheel);

/* Returns the thread with that index, or NULL. Needs the lock. */
const struct thread *threads_get(const struct ktw *wheel, unsigned int index);

#endif /* KTW_THREADS_H */
