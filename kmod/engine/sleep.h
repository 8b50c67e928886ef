/* SPDX-License-Identifier: GPL-2.0-only */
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

#endif /* _KTWHEEL_SLEEP_H */
