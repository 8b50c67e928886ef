// SPDX-License-Identifier: MIT
/* The priority and CPUs of the library's threads. */
#include <sched.h>

#include "threads.h"

/**
 * struct setting - a change for every thread of a wheel
 * @apply: applies it to one thread, and returns a positive errno as pthreads does
 * @priority: the new priority, for apply_priority()
 * @cpus: the new CPUs, for apply_cpus()
 * @size: the size of @cpus
 */
struct setting {
	int (*apply)(const struct thread *thread,
		     const struct setting *setting);
	int priority;
	const cpu_set_t *cpus;
	size_t size;
};

/*
 * All the threads have the same rights. So if the setting is refused, it is refused
 * for the first, and nothing has changed.
 */
static int apply_to_threads(struct ktw *wheel, const struct setting *setting)
{
	int err = wheel_lock(wheel);
	const struct thread *thread;
	unsigned int i;

	if (err)
		return err;
	if (!(wheel->flags & (KTW_THREAD | KTW_DRIVER_THREAD)) &&
	    !wheel->has_driver)
		err = ESRCH;
	else if (wheel->has_driver)
		err = setting->apply(&wheel->driver, setting);
	for (i = 0; !err && (thread = threads_get(wheel, i)); i++)
		err = setting->apply(thread, setting);
	wheel_unlock(wheel);
	return -err;
}

static int apply_priority(const struct thread *thread,
			  const struct setting *setting)
{
	struct sched_param param = { .sched_priority = setting->priority };
	int policy = setting->priority ? SCHED_FIFO : SCHED_OTHER;

	/* It would take a privilege to clear that flag. */
	return pthread_setschedparam(thread->handle,
				     policy | (thread->policy &
					       SCHED_RESET_ON_FORK),
				     &param);
}

int ktw_set_thread_priority(struct ktw *wheel, int priority)
{
	struct setting setting = { apply_priority, .priority = priority };

	if (wheel && (priority < 0 || priority > 99))
		return -ERANGE;
	return apply_to_threads(wheel, &setting);
}

static int apply_cpus(const struct thread *thread,
		      const struct setting *setting)
{
	int err = pthread_setaffinity_np(thread->handle, setting->size,
					 setting->cpus);

	return err == EINVAL ? ENXIO : err;
}

int ktw_set_thread_cpus(struct ktw *wheel, size_t size, const void *cpus)
{
	struct setting setting = { apply_cpus, .cpus = cpus, .size = size };

	return cpus ? apply_to_threads(wheel, &setting) : -EINVAL;
}
