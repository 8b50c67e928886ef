/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One open file of /dev/ktwheel.
 *
 * It lives until the file is released, which a call in progress or a mapping
 * holds off. Only the hrtimer reaches it otherwise, and release stops that
 * first. Timers, words and the ring are freed with it and never earlier.
 */
#ifndef _KTWHEEL_DEVICE_H
#define _KTWHEEL_DEVICE_H

#include <linux/fs.h>
#include <linux/uio.h>
#include <linux/wait.h>

#include "engine/engine.h"
#include "table.h"

/**
 * struct ktwheel_drain - the kernel's side of the ring
 * @ring: the shared memory, or NULL. Set once, under the table's lock.
 * @at: when the next drain is due, or when the one under way was
 * @again: when to drain after the one under way
 * @head: operations taken; the ring has only a copy
 * @end: where the drain under way stops
 * @rejected: operations skipped; the ring has only a copy
 * @active: a drain is under way, and the wheel waits for it
 */
struct ktwheel_drain {
	struct ktwheel_ring *ring;
	u64 at;
	u64 again;
	u32 head;
	u32 end;
	u64 rejected;
	bool active;
};

/**
 * struct ktwheel_device - a wheel behind a descriptor
 * @table: the timers' memory, which has a lock of its own
 * @pollers: the wait queue of poll(), and of threads for which @waiters has no
 *	room; woken after the lock is dropped
 * @capacity: ids lie below this. It and all below are under @engine.lock.
 * @waiter_count: the length of @waiters
 * @standing: with the quota
 * @announced: the count of expiries when sleepers were last told of them
 * @waiters: threads asleep in read() or in the wait ioctl
 * @drain: the ring
 * @engine: the wheel
 */
struct ktwheel_device {
	struct ktwheel_table table;
	wait_queue_head_t pollers;
	u32 capacity;
	unsigned int waiter_count;
	enum ktwheel_standing standing;
	u64 announced;
	struct list_head waiters;
	struct ktwheel_drain drain;
	struct ktwheel_engine engine;
};

/**
 * struct ktwheel_waiter - a thread that drives the wheel
 * @link: in the device's list
 * @task: the thread
 * @wake_at: when its sleep ends, or 0 once it has been woken
 */
struct ktwheel_waiter {
	struct list_head link;
	struct task_struct *task;
	u64 wake_at;
};

/**
 * struct ktwheel_patience - how to wait for records
 * @until: when to give up; 0 not to wait
 * @spin: keep the CPU instead of sleeping
 */
struct ktwheel_patience {
	u64 until;
	bool spin;
};

#define KTWHEEL_NO_WAIT ((struct ktwheel_patience){})

/* device.c */
int ktwheel_device_register(void);
void ktwheel_device_unregister(void);
void ktwheel_device_settings(struct ktwheel_device *dev,
			     struct ktwheel_info *info);
void ktwheel_device_stats(struct ktwheel_device *dev,
			  struct ktwheel_stats *stats);

/* ioctl.c */
long ktwheel_ioctl(struct file *file, unsigned int cmd, unsigned long arg);

/* drive.c; all but the first three need the lock */
enum hrtimer_restart ktwheel_drive_interrupt(struct hrtimer *timer);
void ktwheel_drive_wake_all(struct ktwheel_device *dev);

static inline void ktwheel_drive_lock(struct ktwheel_device *dev)
	__acquires(&dev->engine.lock)
{
	raw_spin_lock_irq(&dev->engine.lock);
}

void ktwheel_drive_unlock(struct ktwheel_device *dev)
	__releases(&dev->engine.lock);
int ktwheel_drive_breathe(struct ktwheel_device *dev)
	__must_hold(&dev->engine.lock);
u64 ktwheel_drive_pass(struct ktwheel_device *dev);
bool ktwheel_drive_behind(const struct ktwheel_device *dev, u64 time);
int ktwheel_drive_catch_up(struct ktwheel_device *dev);

static inline u64 ktwheel_drive_next(const struct ktwheel_device *dev)
{
	return min(dev->engine.wheel.next, dev->drain.at);
}

/* wait.c; needs the lock */
int ktwheel_wait_ready(struct ktwheel_device *dev,
		       struct ktwheel_patience patience, u64 *now);

/* read.c */
ssize_t ktwheel_read_records(struct ktwheel_device *dev, struct iov_iter *to,
			     struct ktwheel_patience patience, u64 *due_by);

/* ops.c */
long ktwheel_op_arm(struct ktwheel_device *dev,
		    const struct ktwheel_op __user *from);
long ktwheel_op_cancel(struct ktwheel_device *dev, const u32 __user *id);
int ktwheel_op_submit_batch(struct ktwheel_device *dev,
			    const struct ktwheel_batch *batch,
			    u32 __user *done);
int ktwheel_op_cancel_all(struct ktwheel_device *dev);

/* map.c */
int ktwheel_map(struct file *file, struct vm_area_struct *vma);

/* ring.c; the last three need the lock */
int ktwheel_ring_create(struct ktwheel_device *dev);
void ktwheel_ring_destroy(struct ktwheel_device *dev);
void ktwheel_ring_begin_drain(struct ktwheel_device *dev, u64 again);
bool ktwheel_ring_continue_drain(struct ktwheel_device *dev);

/* Makes the next passes apply what the process has queued so far. */
static inline void ktwheel_ring_sync(struct ktwheel_device *dev)
{
	const struct ktwheel_drain *drain = &dev->drain;
	const struct ktwheel_ring *ring = READ_ONCE(drain->ring);

	if (ring && READ_ONCE(ring->tail) != drain->end)
		ktwheel_ring_begin_drain(dev, drain->active ? drain->again :
							      drain->at);
}

#endif /* _KTWHEEL_DEVICE_H */
