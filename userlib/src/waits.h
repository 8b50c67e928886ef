/* SPDX-License-Identifier: MIT */
/*
 * Which threads wait for which callbacks, over all wheels.
 *
 * The kernel can find a ring of such waits too. But it lets the ring form first, and
 * meanwhile also refuses a thread that is only waiting for one of its members.
 */
#ifndef KTW_WAITS_H
#define KTW_WAITS_H

#include "timer.h"

/**
 * struct wait - one thread's wait for the callback of another
 * @link: in the list of all waits
 * @waiter: the thread that waits
 * @awaited: the thread that is in the callback
 */
struct wait {
	struct ktwheel_link link;
	pthread_t waiter;
	pthread_t awaited;
};

/* Comes before the other calls in each process, also in a child of fork(). */
void waits_reset(void);

/* Records the caller's wait, unless @awaited is waiting for it, perhaps through others. */
bool waits_add(struct wait *wait, pthread_t awaited);

/* Must come before the awaited thread starts another callback. */
void waits_remove(struct wait *wait);

#endif /* KTW_WAITS_H */
