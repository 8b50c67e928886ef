/* SPDX-License-Identifier: GPL-2.0-only */
/* A shared wheel: one that is armed and delivers through shared memory alone. */
#ifndef _KTWHEEL_SHARED_H
#define _KTWHEEL_SHARED_H

#include "device.h"

/* Makes an unused wheel a shared one. Call without a lock. */
int ktwheel_shared_create(struct ktwheel_device *dev);

/* Starts a drain of the arm queue, and promises a look by @again. */
void ktwheel_shared_begin_drain(struct ktwheel_device *dev, u64 again, u64 now);

/* Makes the descriptor readable, and wakes whoever waits. */
void ktwheel_shared_notify(struct ktwheel_device *dev);

/* Whether the expiry queue holds entries. This needs no lock. */
static inline bool ktwheel_shared_unread(const struct ktwheel_device *dev)
{
	return READ_ONCE(dev->expiry_tail) !=
	       READ_ONCE(dev->queues->expiry_head);
}

/* Whether timers are due that the process must make room and call for. */
static inline bool ktwheel_shared_backlog(const struct ktwheel_device *dev)
{
	return READ_ONCE(dev->drive.engine.wheel.stats.ready) ||
	       READ_ONCE(dev->drive.paused);
}

#endif /* _KTWHEEL_SHARED_H */
