/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One open file of /dev/ktwheel.
 *
 * It lives until the file is released, which cannot happen while a call is in
 * progress or a mapping exists. The only other users are hrtimers, and release
 * stops them first. "The lock" in this directory is the engine's.
 */
#ifndef _KTWHEEL_DEVICE_H
#define _KTWHEEL_DEVICE_H

#include "engine/drive.h"
#include "table.h"

/**
 * struct ktwheel_drain - the kernel's position in a queue that the process fills
 * @head: how many entries have been taken
 * @end: the value of @head at which the present drain ends
 * @rejected: how many entries have been skipped as invalid
 *
 * Shared memory has copies of @head and @rejected, which are never read back.
 */
struct ktwheel_drain {
	u32 head;
	u32 end;
	u64 rejected;
};

/**
 * struct ktwheel_device - a wheel behind a descriptor
 * @table: the timers' memory, which has a lock of its own
 * @ring: the ring of operations, or NULL. Set once, under the table's lock.
 * @queues: NULL unless the wheel is shared. Set once, under both locks, and
 *	never together with @ring.
 * @capacity: ids lie below this. It and the fields below are under the lock.
 * @expiry_tail: how many entries have been added to the expiry queue. @queues has
 *	a copy, which is never read back.
 * @expiry_end: the value of @expiry_tail at which that queue is full, as of the
 *	start of the present pass
 * @drain: the position in @ring, or in the arm queue
 * @drive: the wheel, and all who make its passes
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

static inline struct ktwheel_engine *
ktwheel_device_engine(struct ktwheel_device *dev)
{
	return ktwheel_drive_engine(&dev->drive);
}

static inline struct ktwheel_wheel *
ktwheel_device_wheel(struct ktwheel_device *dev)
{
	return ktwheel_engine_wheel(ktwheel_device_engine(dev));
}

static inline struct ktwheel_device *
ktwheel_device_of(struct ktwheel_drive *drive)
{
	return container_of(drive, struct ktwheel_device, drive);
}

#endif /* _KTWHEEL_DEVICE_H */
