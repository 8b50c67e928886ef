/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the ring and the arm queue have in common. The process adds entries with
 * no system call, and the kernel drains them at a time that it has published,
 * before the wheel moves past that time. So a queued timer is neither late nor
 * out of order.
 *
 * The process's position is untrusted. It is read once, and a drain takes at
 * most one queue's worth.
 */
#ifndef _KTWHEEL_DRAIN_H
#define _KTWHEEL_DRAIN_H

#include "device.h"

/*
 * Starts a drain of all that is queued up to @tail, once the caller has withdrawn
 * the published time. The next drain is to be at @again.
 */
static inline void ktwheel_drain_begin(struct ktwheel_device *dev,
				       const u32 *tail, u32 entries, u64 again,
				       u64 now)
{
	struct ktwheel_drain *drain = &dev->drain;
	u32 queued;

	/*
	 * The process stores the tail, has a full barrier and loads the time.
	 * So either this sees its entry, or it sees that the time has changed.
	 */
	smp_mb();
	/* Pairs with the store of the tail, which follows the entries. */
	queued = smp_load_acquire(tail) - drain->head;

	drain->end = drain->head + min(queued, entries);
	ktwheel_drive_begin_drain(&dev->drive, again, now);
}

/* Publishes the kernel's position in @head. Returns whether the drain is over. */
static inline bool ktwheel_drain_progress(struct ktwheel_device *dev, u32 *head)
{
	const struct ktwheel_drain *drain = &dev->drain;

	/* The process may reuse the entries once it sees this. */
	smp_store_release(head, drain->head);
	if (drain->head != drain->end)
		return false;
	ktwheel_drive_end_drain(&dev->drive);
	return true;
}

#endif /* _KTWHEEL_DRAIN_H */
