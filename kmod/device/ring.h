/* SPDX-License-Identifier: GPL-2.0-only */
/* Passes of a wheel that is not shared, with its mapped words and its ring. */
#ifndef _KTWHEEL_RING_H
#define _KTWHEEL_RING_H

#include "device.h"

/* Gives the device a ring if it has none. Call without a lock. */
int ktwheel_ring_create(struct ktwheel_device *dev);

/* Starts a drain of all that is queued, and promises another at @again. */
void ktwheel_ring_begin_drain(struct ktwheel_device *dev, u64 again, u64 now);

/* Does one budget of a drain that is due. Returns whether that ended it. */
bool ktwheel_ring_continue_drain(struct ktwheel_device *dev, u64 now);

void ktwheel_ring_pass(struct ktwheel_drive *drive, u64 now);

#endif /* _KTWHEEL_RING_H */
