/* SPDX-License-Identifier: GPL-2.0-only */
/* Threads that sleep until a wheel needs them. These calls need its lock. */
#ifndef _KTWHEEL_SLEEP_H
#define _KTWHEEL_SLEEP_H

#include "drive.h"

/**
 * struct ktwheel_timeout - how a thread waits
 * @until: when it gives up; 0 not to wait
 * @spin: it keeps its CPU meanwhile
 * @turn: 0 at first. It keeps the thread's place in the queue from one sleep to
 *	the next; otherwise each waiter that woke would send another to the front.
 */
struct ktwheel_timeout {
	u64 until;
	bool spin;
	u64 turn;
};

/*
 * Drops the lock until the wheel needs a pass or has expiries, a signal comes or
 * the time is out. @now is the time of the last pass.
 */
void ktwheel_drive_sleep(struct ktwheel_drive *drive,
			 struct ktwheel_timeout *timeout, u64 now)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock);

/*
 * Makes the calling thread the wheel's driver, dropping the lock to sleep. Returns
 * 0 once it is dismissed, -ERESTARTSYS for a signal, or -EBUSY if there is one.
 */
int ktwheel_drive_as_driver(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock);

/* Makes the driver return. If there is none, the next one returns at once. */
void ktwheel_drive_dismiss(struct ktwheel_drive *drive);

#endif /* _KTWHEEL_SLEEP_H */
