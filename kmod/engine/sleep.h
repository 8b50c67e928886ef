/* SPDX-License-Identifier: GPL-2.0-only */
/* Threads that sleep until a wheel needs them. These calls need its lock. */
#ifndef _KTWHEEL_SLEEP_H
#define _KTWHEEL_SLEEP_H

#include "drive.h"

/*
 * Drops the lock until the wheel needs a pass or has expiries, a signal comes or
 * it is @until. @now is the time of the last pass. With @spin the thread keeps
 * its CPU meanwhile.
 */
void ktwheel_drive_sleep(struct ktwheel_drive *drive, u64 until, u64 now,
			 bool spin) __must_hold(&drive->engine.lock);

/*
 * Makes the calling thread the wheel's driver, dropping the lock to sleep. Returns
 * 0 once it is dismissed, -ERESTARTSYS for a signal, or -EBUSY if there is one.
 */
int ktwheel_drive_as_driver(struct ktwheel_drive *drive)
	__must_hold(&drive->engine.lock);

/* Dismisses the driver, or if there is none the next. */
void ktwheel_drive_dismiss(struct ktwheel_drive *drive);

#endif /* _KTWHEEL_SLEEP_H */
