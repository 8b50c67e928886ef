/* SPDX-License-Identifier: GPL-2.0-only */
/* A wake-up that the process asks for, on behalf of timers that it keeps itself. */
#ifndef _KTWHEEL_ALARM_H
#define _KTWHEEL_ALARM_H

#include "drive.h"

/*
 * Silences the alarm, and makes it ring at @when instead. It rings at once if that is
 * 0, and not at all if it is KTWHEEL_NEVER. Needs the lock.
 */
void ktwheel_alarm_set(struct ktwheel_drive *drive, u64 when);

#endif /* _KTWHEEL_ALARM_H */
