/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Driving the wheel from a system call. Each ktwheel_wait_ function is called with the
 * lock, may drop it between passes, and returns with it.
 */
#ifndef _KTWHEEL_WAIT_H
#define _KTWHEEL_WAIT_H

#include "device.h"
#include "engine/sleep.h"

#define KTWHEEL_NO_WAIT ((struct ktwheel_timeout){})

/* Applies all that the process has queued. */
int ktwheel_wait_drained(struct ktwheel_device *dev)
	__releases(&dev->drive.engine.lock) __acquires(&dev->drive.engine.lock);

/* Brings the wheel up to the time of the call. */
int ktwheel_wait_caught_up(struct ktwheel_device *dev)
	__releases(&dev->drive.engine.lock) __acquires(&dev->drive.engine.lock);

/*
 * Drives the wheel until it has an expiry to deliver, and stores the time of the
 * last pass in @now. Returns -EAGAIN once the time is up and nothing is due.
 */
int ktwheel_wait_ready(struct ktwheel_device *dev,
		       struct ktwheel_timeout timeout, u64 *now)
	__releases(&dev->drive.engine.lock) __acquires(&dev->drive.engine.lock);

/*
 * The same for a shared wheel, which then goes on until all that was due by @now
 * is in the expiry queue. Returns 0, or 1 if that queue filled up first.
 */
int ktwheel_wait_queued(struct ktwheel_device *dev,
			struct ktwheel_timeout timeout, u64 *now)
	__releases(&dev->drive.engine.lock) __acquires(&dev->drive.engine.lock);

/* Whether a reader, or the process of a shared wheel, has something to take. */
bool ktwheel_readable(struct ktwheel_device *dev);

#endif /* _KTWHEEL_WAIT_H */
