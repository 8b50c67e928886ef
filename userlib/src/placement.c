// SPDX-License-Identifier: MIT
/* The priority and CPUs of the library's threads. */
#include <sched.h>

#include "threads.h"

/**
 * struct placement - a change for every thread of a wheel
 * @apply: makes it for one, and returns a positive errno as pthreads does
 * @priority: the new priority, or
 * @cpus: the new CPUs
 * @size: the size of @cpus
 */
struct placement {
	int (*apply)(pthread_t thread, const struct placement *placement);
	int priority;
	const cpu_set_t *cpus;
	size_t size;
};

/* The threads have the same rights, so if any is refused the first is. */
static int place_threads(struct ktw *wheel, const struct placement *placement)
{
	int err = wheel_lock(wheel);
	pthread_t thread;
	unsigned int i;

	if (err)
		return err;
	if (!(wheel->flags & (KTW_THREAD | KTW_DRIVER_THREAD)))
		err = ESRCH;
	else if (wheel->has_driver)
		err = placement->apply(wheel->driver, placement);
	for (i = 0; !err && threads_get(wheel, i, &thread); i++)
		err = placement->apply(thread, placement);
	wheel_unlock(wheel);
	return -err;
}

static int apply_priority(pthread_t thread, const struct placement *placement)
{
	struct sched_param param = { .sched_priority = placement->priority };

	return pthread_setschedparam(thread,
				     placement->priority ? SCHED_FIFO :
							   SCHED_OTHER,
				     &param);
}

int ktw_set_thread_priority(struct ktw *wheel, int priority)
{
	struct placement placement = { apply_priority, .priority = priority };

	if (wheel && (priority < 0 || priority > 99))
		return -ERANGE;
	return place_threads(wheel, &placement);
}

static int apply_cpus(pthread_t thread, const struct placement *placement)
{
	int err = pthread_setaffinity_np(thread, placement->size,
					 placement->cpus);

	return err == EINVAL ? ENXIO : err;
}

int ktw_set_thread_cpus(struct ktw *wheel, size_t size, const void *cpus)
{
	struct placement placement = { apply_cpus, .cpus = cpus, .size = size };

	return cpus ? place_threads(wheel, &placement) : -EINVAL;
}
