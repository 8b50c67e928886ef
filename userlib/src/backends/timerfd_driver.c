// SPDX-License-Identifier: MIT
#include "../system.h"
#include "timerfd_driver.h"

int timerfd_driver_open(struct timerfd_driver *driver, struct ktw *wheel)
{
	system_init_lock(&driver->lock);
	driver->when = KTW_NEVER;
	return descriptor_open_event(&wheel->driver_file);
}

int timerfd_driver_set(struct timerfd_driver *driver, struct ktw *wheel,
		       uint64_t when)
{
	int err = 0;
	bool wake;

	pthread_mutex_lock(&driver->lock);
	if (driver->readable) {
		wheel->syscalls += DESCRIPTOR_EVENT_CALLS;
		err = descriptor_set_event(&wheel->driver_file, false);
	}
	driver->readable = false;
	driver->when = when;
	wake = when < driver->sleeps_until;
	if (wake)
		driver->sleeps_until = 0;
	pthread_mutex_unlock(&driver->lock);
	wheel->syscalls += wake;
	if (wake)
		sleeper_wake(&driver->sleeper);
	return err;
}

void timerfd_driver_run(struct timerfd_driver *driver, const struct ktw *wheel)
{
	pthread_mutex_lock(&driver->lock);
	while (!driver->stopping) {
		uint64_t when;
		int err;

		if (read_clock(wheel->clock) >= driver->when) {
			driver->when = KTW_NEVER;
			driver->readable = true;
			descriptor_set_event(&wheel->driver_file, true);
		}
		when = driver->when;
		driver->sleeps_until = when;
		pthread_mutex_unlock(&driver->lock);
		err = sleeper_sleep(&driver->sleeper, wheel->clock, when);
		if (err < 0 && err != -EINTR)
			system_pause();
		pthread_mutex_lock(&driver->lock);
	}
	pthread_mutex_unlock(&driver->lock);
}

void timerfd_driver_stop(struct timerfd_driver *driver)
{
	pthread_mutex_lock(&driver->lock);
	driver->stopping = true;
	pthread_mutex_unlock(&driver->lock);
	sleeper_wake(&driver->sleeper);
}
