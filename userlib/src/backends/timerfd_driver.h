/* SPDX-License-Identifier: MIT */
/*
 * The timerfd backend's driver thread. It sleeps until a time that the wheel names
 * and then makes an eventfd readable, as a timerfd would but at its own priority.
 */
#ifndef KTW_TIMERFD_DRIVER_H
#define KTW_TIMERFD_DRIVER_H

#include "sleep.h"

/**
 * struct timerfd_driver - what the wheel's user and the driver thread share
 * @lock: guards the fields from @when to @stopping
 * @when: when to make the descriptor readable, or %KTW_NEVER
 * @sleeps_until: when the driver will read @when again, or 0 if it is about to
 * @readable: the descriptor is readable now
 * @stopping: the driver is to return
 * @sleeper: the driver's sleep
 */
struct timerfd_driver {
	pthread_mutex_t lock;
	uint64_t when;
	uint64_t sleeps_until;
	bool readable;
	bool stopping;
	struct sleeper sleeper;
};

/* Opens &ktw.driver_file. */
int timerfd_driver_open(struct timerfd_driver *driver, struct ktw *wheel);

/* Makes the descriptor readable at @when, and not before. */
int timerfd_driver_set(struct timerfd_driver *driver, struct ktw *wheel,
		       uint64_t when);

/* The body of the driver thread. It returns after timerfd_driver_stop(). */
void timerfd_driver_run(struct timerfd_driver *driver, const struct ktw *wheel);
void timerfd_driver_stop(struct timerfd_driver *driver);

#endif /* KTW_TIMERFD_DRIVER_H */
