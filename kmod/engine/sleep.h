/* SPDX-License-Identifier: GPL-2.0-only */
/* Threads that sleep until a wheel needs them. */
#ifndef _KTWHEEL_SLEEP_H
#define _KTWHEEL_SLEEP_H

#include "drive.h"

/**
 * struct ktwheel_timeout - how a thread waits
 * @until: when it gives up; 0 not to wait
 * @spin: it keeps its CPU meanwhile
 * @ends_at_close: it gives up once its descriptor table has no descriptor for the wheel
 * @turn: 0 at first. It keeps the thread's place in the queue from one sleep to
 *	the next; otherwise each waiter that woke would send another to the front.
 */
struct ktwheel_timeout {
	u64 until;
	bool spin;
	bool ends_at_close;
	u64 turn;
};

/* Call without the lock, after a descriptor for the wheel has left @table. */
void ktwheel_drive_note_close(struct ktwheel_drive *drive, fl_owner_t table);

/* All the calls below need the lock. */

/*
 * Drops the lock until the wheel needs a pass or has expiries, a signal comes or
 * the time is out. @now is the time of the last pass. It may return sooner.
 * Returns 0, or -EBADF if the wait has ended at a close.
 */
int ktwheel_drive_sleep(struct ktwheel_drive *drive,
			struct ktwheel_timeout *timeout, u64 now)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock);

/*
 * Makes the calling thread the wheel's driver, dropping the lock to sleep. Returns
 * 0 once it is dismissed, -ERESTARTSYS for a signal, -EBUSY if there is one, or
 * -EBADF once its descriptor table has no descriptor for the wheel.
 */
int ktwheel_drive_as_driver(struct ktwheel_drive *drive)
	__releases(&drive->engine.lock) __acquires(&drive->engine.lock);

/* Makes the driver return. If there is none, the next one returns at once. */
void ktwheel_drive_dismiss(struct ktwheel_drive *drive);

#endif /* _KTWHEEL_SLEEP_H */
