/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One open file of /dev/ktwheel.
 *
 * It lives until the file is released, which a call in progress or a mapping
 * holds off. Only hrtimers reach it otherwise, and release stops them first.
 */
#ifndef _KTWHEEL_DEVICE_H
#define _KTWHEEL_DEVICE_H

#include "engine/drive.h"
#include "table.h"

/**
 * struct ktwheel_drain - the kernel's position in a queue that the process fills
 * @head: entries taken; shared memory has only a copy
 * @end: where the drain under way stops
 * @again: when to drain after the one under way
 * @rejected: entries skipped; shared memory has only a copy
 */
struct ktwheel_drain {
	u32 head;
	u32 end;
	u64 again;
	u64 rejected;
};

/**
 * struct ktwheel_device - a wheel behind a descriptor
 * @table: the timers' memory, which has a lock of its own
 * @ring: the ring of operations, or NULL. Set once, under the table's lock.
 * @queues: NULL unless the wheel is shared. Set once, under both locks, and
 *	never together with @ring.
 * @capacity: ids lie below this. It and all below are under the drive's lock.
 * @expiry_tail: entries put into the expiry queue; @queues has only a copy
 * @expiry_end: how far that can go, as the present pass found the queue
 * @drain: of @ring, or of the arm queue
 * @drive: the wheel
 */
struct ktwheel_device {
	struct ktwheel_table table;
	struct ktwheel_ring *ring;
	struct ktwheel_queues *queues;
	u32 capacity;
	u32 expiry_tail;
	u32 expiry_end;
	struct ktwheel_drain drain;
	struct ktwheel_drive drive;
};

static inline struct ktwheel_wheel *
ktwheel_device_wheel(struct ktwheel_device *dev)
{
	return &dev->drive.engine.wheel;
}

static inline struct ktwheel_device *
ktwheel_device_of(struct ktwheel_drive *drive)
{
	return container_of(drive, struct ktwheel_device, drive);
}

#endif /* _KTWHEEL_DEVICE_H */
