/* SPDX-License-Identifier: MIT */
/* What the front end asks of a backend. */
#ifndef KTW_BACKEND_H
#define KTW_BACKEND_H

#include "../wheel.h"

/**
 * struct backend - a way to wake the program
 * @size: the bytes that it needs in &ktw.state
 * @open: sets the wheel's descriptor, and may change the defaults in &ktw.info
 * @close: releases everything but that descriptor. It also follows a failed @open.
 * @descriptor: optional; returns the descriptor for ktw_fd(), if that can be another
 * @set_alarm: makes the descriptor readable at @when and not before, with a new event for
 *	an edge-triggered poller. It is not used with %KTW_THREAD.
 * @sleep_may_unlock: sleeps without the lock until @when, and then updates wheel_time().
 *	It may return sooner, and may change the alarm.
 * @wake: ends the timer thread's present sleep
 * @open_driver: optional; prepares for @run_driver
 * @run_driver: optional; the body of the driver thread, which is started only if the
 *	wheel has a descriptor. It is called without the lock.
 * @stop_driver: makes @run_driver return, even if that has not begun yet. It is called
 *	without the lock.
 *
 * Unless noted, they are called with the wheel's lock held.
 */
struct backend {
	size_t size;
	int (*open)(struct ktw *wheel, const struct ktw_options *options);
	void (*close)(struct ktw *wheel);
	int (*descriptor)(struct ktw *wheel);
	int (*set_alarm)(struct ktw *wheel, uint64_t when);
	int (*sleep_may_unlock)(struct ktw *wheel, uint64_t when);
	void (*wake)(struct ktw *wheel);
	int (*open_driver)(struct ktw *wheel);
	void (*run_driver)(struct ktw *wheel);
	void (*stop_driver)(struct ktw *wheel);
};

extern const struct backend kernel_backend, timerfd_backend, manual_backend;

#endif /* KTW_BACKEND_H */
