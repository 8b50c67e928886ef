// SPDX-License-Identifier: MIT
#include <sched.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "backends/backend.h"
#include "driver.h"
#include "system.h"

/* The thread runs no callbacks, and a process that has locked its memory pays for all. */
#define STACK_BYTES (256 << 10)

static bool preempt_rt;

/* This runs before the program can have entered a sandbox that forbids the call. */
static __attribute__((constructor)) void find_kernel(void)
{
	struct utsname system;

	preempt_rt = !uname(&system) && strstr(system.version, "PREEMPT_RT");
}

static void *run_driver(void *arg)
{
	struct ktw *wheel = arg;

	wheel->backend->run_driver(wheel);
	return NULL;
}

int driver_start(struct ktw *wheel)
{
	const struct backend *backend = wheel->backend;
	pthread_attr_t small;
	int err;

	if (!backend->run_driver || wheel->fd < 0)
		return 0;
	err = backend->open_driver ? backend->open_driver(wheel) : 0;
	if (err)
		return err;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	err = system_start_thread(&wheel->driver, &small, run_driver, wheel);
	pthread_attr_destroy(&small);
	/* The program's thread-local variables may not fit in that stack. */
	if (err == -EINVAL)
		err = system_start_thread(&wheel->driver, NULL, run_driver,
					  wheel);
	wheel->has_driver = !err;
	return err;
}

void driver_start_if_needed(struct ktw *wheel)
{
	struct sched_param param;
	int policy, state;

	if (!preempt_rt ||
	    wheel->flags & (KTW_DRIVER_THREAD | KTW_NO_DRIVER_THREAD))
		return;
	/*
	 * A sandbox may kill the process for asking about its policy. So an ordinary thread
	 * is there known by its timer slack, which Linux 6.12 takes from a real-time one.
	 */
	if (prctl(PR_GET_SECCOMP, 0UL, 0UL, 0UL, 0UL) > 0 &&
	    prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL) > 0)
		return;
	policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
	if ((policy != SCHED_FIFO && policy != SCHED_RR) ||
	    sched_getparam(0, &param))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	/*
	 * With SCHED_RESET_ON_FORK the thread does not inherit the priority. If it cannot be
	 * given that, it would be later than the kernel's own thread is.
	 */
	if (!driver_start(wheel) && wheel->has_driver &&
	    pthread_setschedparam(wheel->driver, policy, &param))
		driver_stop(wheel);
	pthread_setcancelstate(state, NULL);
}

void driver_stop(struct ktw *wheel)
{
	if (!wheel->has_driver || wheel->access == ACCESS_FORKED)
		return;
	wheel->backend->stop_driver(wheel);
	pthread_join(wheel->driver, NULL);
	wheel->has_driver = false;
}
