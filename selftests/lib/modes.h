/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests that are the same with and without the library's threads. */
#ifndef SELFTESTS_MODES_H
#define SELFTESTS_MODES_H

#include <semaphore.h>

#include "lib.h"

static const struct ktw_options modes[] = {
	{ .flags = 0 },
	{ .flags = KTW_DRIVER_THREAD },
	{ .flags = KTW_THREAD },
	{ .flags = KTW_THREAD, .workers = 2 },
	{ .flags = KTW_THREAD | KTW_DRIVER_THREAD },
};

#define for_each_mode(mode)                          \
	for (const struct ktw_options *mode = modes; \
	     (mode) < modes + ARRAY_SIZE(modes); (mode)++)

static inline struct ktw *open_in_mode(enum ktw_backend backend,
				       const struct ktw_options *mode)
{
	struct ktw_options options = *mode;
	struct ktw *wheel;

	options.backend = backend;
	if (ktw_open(&wheel, &options))
		abort();
	return wheel;
}

static inline void post_data(struct ktw_timer *timer,
			     const struct ktw_expiry *expiry, void *semaphore)
{
	sem_post(semaphore);
}

/* Has a wheel's callbacks run until one has posted @semaphore. The clock is moved @ahead. */
static inline bool run_until_posted(struct ktw *wheel, sem_t *semaphore,
				    uint64_t ahead)
{
	int ran = 0;

	ktw_set_time(wheel, ktw_now(wheel) + ahead);
	while (ran >= 0 && sem_trywait(semaphore))
		ran = ktw_wait(wheel, KTW_NEVER);
	return ran >= 0 || (ran == -EBUSY && !sem_wait(semaphore));
}

static inline bool new_timer_fires(struct ktw *wheel)
{
	struct ktw_timer timer;
	sem_t fired;
	bool right;

	sem_init(&fired, 0, 0);
	right = !ktw_timer_init(&timer, wheel, 0, post_data, &fired) &&
		!ktw_arm_in(&timer, MS) && run_until_posted(wheel, &fired, MS);
	ktw_timer_destroy(&timer);
	return right;
}

#endif /* SELFTESTS_MODES_H */
