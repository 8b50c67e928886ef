// SPDX-License-Identifier: MIT
#include <sys/utsname.h>

#include "backends/backend.h"
#include "driver.h"
#include "registry.h"

static bool preempt_rt;

/* This runs before the program can have entered a sandbox that forbids the call. */
static __attribute__((constructor(101))) void find_kernel(void)
{
	struct utsname system;

	preempt_rt = !uname(&system) && strstr(system.version, "PREEMPT_RT");
}

static void run_driver(void *arg)
{
	struct ktw *wheel = arg;

	wheel->backend->run_driver(wheel);
}

int driver_start(struct ktw *wheel)
{
	const struct backend *backend = wheel->backend;
	int err;

	if (!backend->run_driver || descriptor_fd(&wheel->file) < 0)
		return 0;
	err = backend->open_driver ? backend->open_driver(wheel) : 0;
	registry_claim(&wheel->driver_file);
	/* The thread runs no callbacks, so it needs no stack for them. */
	if (!err)
		err = spawn_thread(&wheel->driver, 0, run_driver, wheel);
	wheel->has_driver = !err;
	return err;
}

bool driver_caller_outranks_softirqs(void)
{
	return preempt_rt && spawn_is_real_time();
}

void driver_start_if_needed(struct ktw *wheel)
{
	if (wheel->has_driver ||
	    wheel->flags & (KTW_DRIVER_THREAD | KTW_NO_DRIVER_THREAD) ||
	    !driver_caller_outranks_softirqs())
		return;
	/* Without the priority it would be later than the kernel's own thread is. */
	if (driver_start(wheel) || wheel->driver.lost_priority)
		driver_stop(wheel);
}

void driver_stop(struct ktw *wheel)
{
	int state;

	if (wheel->has_driver && wheel_access(wheel) != ACCESS_FORKED) {
		wheel->backend->stop_driver(wheel);
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
		pthread_join(wheel->driver.handle, NULL);
		pthread_setcancelstate(state, NULL);
	}
	wheel->has_driver = false;
	descriptor_close(&wheel->driver_file);
}
