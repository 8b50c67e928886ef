// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "../system.h"
#include "timerfd_driver.h"

int timerfd_driver_open(struct timerfd_driver *driver, clockid_t clock)
{
	int err = sleeper_open(&driver->sleeper, clock);

	system_init_lock(&driver->lock);
	driver->when = KTW_NEVER;
	driver->fd = err ?: system_create_event();
	return driver->fd < 0 ? driver->fd : 0;
}

void timerfd_driver_close(struct timerfd_driver *driver)
{
	sleeper_close(&driver->sleeper);
	if (driver->fd >= 0)
		close(driver->fd);
}

int timerfd_driver_set(struct timerfd_driver *driver, struct ktw *wheel,
		       uint64_t when)
{
	bool wake;

	pthread_mutex_lock(&driver->lock);
	if (driver->readable) {
		wheel->syscalls++;
		system_clear_event(driver->fd);
	}
	driver->readable = false;
	driver->when = when;
	wake = when < driver->sleeps_until;
	if (wake)
		driver->sleeps_until = 0;
	pthread_mutex_unlock(&driver->lock);
	wheel->syscalls += wake;
	return wake ? sleeper_wake(&driver->sleeper) : 0;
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
			system_post_event(driver->fd);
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
