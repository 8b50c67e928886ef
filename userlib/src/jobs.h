/* SPDX-License-Identifier: MIT */
/*
 * The queue of callbacks that wait for a thread, on a wheel with KTW_THREAD. Every
 * function here needs the wheel's lock.
 */
#ifndef KTW_JOBS_H
#define KTW_JOBS_H

#include "wheel.h"

/**
 * struct jobs - timers whose callbacks can start
 * @queue: their jobs. A timer whose previous callback is still running is queued only
 *	when that ends, so that its callbacks never overlap.
 * @count: the length of @queue
 * @added: signalled for a worker whenever a job is queued
 */
struct jobs {
	struct ktwheel_link queue;
	uint32_t count;
	pthread_cond_t added;
};

void jobs_init(struct jobs *jobs);

/* Gives a timer a job, or adds the periods of @expiry to the job that it has. */
void jobs_add_expiry(struct timer *timer, const struct ktw_expiry *expiry);

/* Queues the timer's job, if it has one and its callback is not running. */
void jobs_queue_if_ready(struct timer *timer);

/* Discards the timer's job, if it has one. */
void jobs_remove(struct timer *timer);

/* The timer that is first in the queue, or NULL. */
struct timer *jobs_first(const struct jobs *jobs);

#endif /* KTW_JOBS_H */
