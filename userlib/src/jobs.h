/* SPDX-License-Identifier: MIT */
/* The callbacks that a threaded wheel owes. All of this needs its lock. */
#ifndef KTW_JOBS_H
#define KTW_JOBS_H

#include "wheel.h"

/**
 * struct jobs - timers whose callbacks can start
 * @queue: their jobs. One whose callback is still running joins it afterwards.
 * @count: how many there are
 * @added: signalled for a worker when one does
 */
struct jobs {
	struct ktwheel_link queue;
	uint32_t count;
	pthread_cond_t added;
};

void jobs_init(struct jobs *jobs);

/* Adds an expiry to what a timer's callback is owed. */
void jobs_owe(struct timer *timer, const struct ktw_expiry *expiry);

/* Queues a timer whose callback has ended, if it is owed another. */
void jobs_resume(struct timer *timer);

/* Forgets an expiry whose callback has not started. */
void jobs_retract(struct timer *timer);

/* The timer that is first in the queue, or NULL. */
struct timer *jobs_first(const struct jobs *jobs);

#endif /* KTW_JOBS_H */
