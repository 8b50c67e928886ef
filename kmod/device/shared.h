/* SPDX-License-Identifier: GPL-2.0-only */
/* A shared wheel: one that is armed and delivers through shared memory alone. */
#ifndef _KTWHEEL_SHARED_H
#define _KTWHEEL_SHARED_H

#include "device.h"

/* Makes an unused wheel a shared one. Call without a lock. */
int ktwheel_shared_create(struct ktwheel_device *dev);

/* Starts a drain of the arm queue. */
void ktwheel_shared_begin_drain(struct ktwheel_device *dev, u64 now);

/* Makes the descriptor readable, and wakes whoever waits. */
void ktwheel_shared_notify(struct ktwheel_device *dev);

/* Whether the expiry queue holds entries. This needs no lock. */
static inline bool ktwheel_shared_unread(const struct ktwheel_device *dev)
{
	return READ_ONCE(dev->expiry_tail) !=
	       READ_ONCE(dev->queues->expiry_head);
}

/* Whether due timers are waiting for the process to make room and then call. */
static inline bool ktwheel_shared_backlog(struct ktwheel_device *dev)
{
	return READ_ONCE(ktwheel_device_wheel(dev)->stats.ready);
}

#endif /* _KTWHEEL_SHARED_H */
