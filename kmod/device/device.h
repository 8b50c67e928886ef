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
 * struct ktwheel_device - a wheel behind a descriptor
 * @table: the timers' memory, which has a lock of its own
 * @queues: NULL unless the wheel is shared. Set once, under both locks.
 * @capacity: ids lie below this. It and the fields below are under the lock.
 * @arm_head: how many entries have been taken from the arm queue
 * @arm_end: the value of @arm_head at which the present drain ends
 * @rejected: how many of those entries have been skipped as invalid
 * @expiry_tail: how many entries have been added to the expiry queue
 * @expiry_end: the value of @expiry_tail at which that queue is full, as of the
 *	start of the present pass
 * @drive: the wheel, and all who make its passes
 *
 * @queues has copies of @arm_head, @rejected and @expiry_tail, which are never read back.
 */
struct ktwheel_device {
	struct ktwheel_table table;
	struct ktwheel_queues *queues;
	u32 capacity;
	u32 arm_head;
	u32 arm_end;
	u64 rejected;
	u32 expiry_tail;
	u32 expiry_end;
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
