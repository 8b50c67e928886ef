/* SPDX-License-Identifier: MIT */
/* What the front end asks of a backend. */
#ifndef KTW_BACKEND_H
#define KTW_BACKEND_H

#include "../wheel.h"

/**
 * struct backend - a way to wake the program
 * @open: opens &ktw.file, and may change the defaults in &ktw.info
 * @close: optional; releases all but the descriptors. It also follows a failed @open.
 * @reopen: only on the manual backend; makes the wheel the child's own after fork(), and
 *	returns whether it could. It is called with the registry's lock.
 * @set_alarm: makes the descriptor readable at @when and not before, with a new event for
 *	an edge-triggered poller. It is not used with %KTW_THREAD.
 * @sleep_may_unlock: sleeps without the lock until @when, and then updates wheel_time().
 *	It may return sooner, and may change the alarm.
 * @wake: ends the timer thread's present sleep
 * @open_driver: optional; prepares for @run_driver, and may open &ktw.driver_file
 * @run_driver: optional; the body of the driver thread, which is started only if the
 *	wheel has a descriptor. It is called without the lock.
 * @stop_driver: makes @run_driver return, even if that has not begun yet. It is called
 *	without the lock.
 *
 * Unless noted, they are called with the wheel's lock held.
 */
struct backend {
	int (*open)(struct ktw *wheel, const struct ktw_options *options);
	void (*close)(struct ktw *wheel);
	bool (*reopen)(struct ktw *wheel);
	int (*set_alarm)(struct ktw *wheel, uint64_t when);
	int (*sleep_may_unlock)(struct ktw *wheel, uint64_t when);
	void (*wake)(struct ktw *wheel);
	int (*open_driver)(struct ktw *wheel);
	void (*run_driver)(struct ktw *wheel);
	void (*stop_driver)(struct ktw *wheel);
};

#define BACKEND_STATE_FITS(type)                            \
	_Static_assert(sizeof(type) <= BACKEND_STATE_BYTES, \
		       #type " is too large")

extern const struct backend kernel_backend, timerfd_backend, manual_backend;

#endif /* KTW_BACKEND_H */
