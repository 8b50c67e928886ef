// SPDX-License-Identifier: GPL-2.0-only
/*
 * Delivery is the copy to user space. Records are copied under the lock, with
 * page faults disabled, and leave the ready queue only once they have arrived.
 * So a fault consumes nothing, and a cancel is either before a delivery and
 * prevents it, or after it and says so.
 */
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "read.h"

#define RECORD_SIZE sizeof(struct ktwheel_record)

/* The most records that are delivered in one hold of the lock. */
#define GROUP_RECORDS 32

/*
 * This is too large for the stack. One for each CPU is enough, because interrupts are
 * off while it is in use.
 */
static DEFINE_PER_CPU(struct ktwheel_record[GROUP_RECORDS], staging);

/* Describes up to @max ready timers in @records, and returns how many. */
static unsigned int stage(const struct ktwheel_wheel *wheel, u64 due_by,
			  struct ktwheel_record *records, unsigned int max)
{
	const struct ktwheel_link *link = &wheel->ready;
	unsigned int count;

	for (count = 0; count < max; count++) {
		struct ktwheel_node *node;
		struct ktwheel_expiry expiry;

		node = ktwheel_wheel_ready_after(wheel, link);
		if (!node || !ktwheel_wheel_due_by(wheel, node, due_by))
			break;
		/* Delivering a periodic timer files it again, so take fewer. */
		if (unlikely(node->flags & KTWHEEL_NODE_PERIODIC))
			max = min_t(unsigned int, max, GROUP_RECORDS / 2);
		expiry = ktwheel_node_expiry(node, due_by);
		records[count] = (struct ktwheel_record){
			.id = node->id,
			.cookie =
				*ktwheel_chunk_cookie(ktwheel_node_chunk(node),
						      node->id),
			.deadline_ns = expiry.deadline_ns,
			.fired_ns = expiry.fired_ns,
			.count = expiry.count,
		};
		link = &node->link;
	}
	return count;
}

/* Delivers up to @max records. Returns false if the copy faulted. */
static bool deliver_group(struct ktwheel_wheel *wheel, struct iov_iter *to,
			  u64 due_by, unsigned int max)
{
	struct ktwheel_record *records = *this_cpu_ptr(&staging);
	size_t room = min(iov_iter_count(to), max * RECORD_SIZE);
	size_t bytes, copied, i;

	/* Each piece of a scattered buffer costs as much as many records. */
	room = min(room, max(iov_iter_single_seg_count(to), RECORD_SIZE));
	bytes = stage(wheel, due_by, records, room / RECORD_SIZE) * RECORD_SIZE;
	pagefault_disable();
	/* The size is bounded just above, so hardening has nothing to check. */
	copied = _copy_to_iter(records, bytes, to);
	pagefault_enable();

	for (i = 0; i < copied / RECORD_SIZE; i++)
		ktwheel_wheel_deliver(wheel, records[i].deadline_ns);
	if (likely(copied == bytes))
		return true;
	iov_iter_revert(to, copied % RECORD_SIZE);
	return false;
}

/*
 * Makes the room for the next record present by writing to it. Only a write
 * shows whether the copy can succeed: with arm64's memory tagging, part of a
 * page that is present and writable can still fault.
 */
static int fault_in_record(struct ktwheel_device *dev, struct iov_iter *to)
	__releases(&dev->drive.engine.lock) __acquires(&dev->drive.engine.lock)
{
	size_t written;
	int err = 0;

	ktwheel_drive_unlock(&dev->drive);
	written = iov_iter_zero(RECORD_SIZE, to);
	iov_iter_revert(to, written);
	if (written < RECORD_SIZE)
		err = -EFAULT;
	else if (fatal_signal_pending(current))
		err = -EINTR;
	cond_resched();
	ktwheel_drive_lock(&dev->drive);
	return err;
}

/*
 * Delivers what is due by @due_by while there is room. A periodic timer comes
 * back with a later deadline than that, so it is not delivered twice.
 */
static int deliver(struct ktwheel_device *dev, struct iov_iter *to, u64 due_by)
	__releases(&dev->drive.engine.lock) __acquires(&dev->drive.engine.lock)
{
	struct ktwheel_wheel *wheel = ktwheel_device_wheel(dev);
	unsigned int max = GROUP_RECORDS;
	int err = 0;

	while (!err) {
		if (!wheel->stats.ready) {
			due_by = min(due_by, ktwheel_drive_pass(&dev->drive));
		} else if (!deliver_group(wheel, to, due_by, max)) {
			err = fault_in_record(dev, to);
			/* A longer copy might fault again before it has copied any. */
			max = 1;
			continue;
		}
		max = GROUP_RECORDS;
		if (iov_iter_count(to) < RECORD_SIZE)
			break;
		if (wheel->stats.ready ?
			    !ktwheel_wheel_first_ready(wheel, due_by) :
			    !ktwheel_drive_behind(&dev->drive, due_by))
			break;
		err = ktwheel_drive_relock(&dev->drive);
	}
	return err;
}

/**
 * ktwheel_read_records() - wait for records and copy them out
 * @dev: the device, unlocked
 * @to: room for one record or more
 * @timeout: how to wait
 * @due_by: deadlines after this are left for later, and if it is not 0 there is
 *	no waiting; set to the time that was used
 *
 * Return: the bytes copied, or if there are none -EAGAIN or another error.
 */
ssize_t ktwheel_read_records(struct ktwheel_device *dev, struct iov_iter *to,
			     struct ktwheel_timeout timeout, u64 *due_by)
{
	size_t room = iov_iter_count(to);
	u64 limit = *due_by, now = 0;
	int err = 0;

	ktwheel_drive_lock(&dev->drive);
	do {
		if (!dev->queues)
			err = ktwheel_wait_ready(dev,
						 limit ? KTWHEEL_NO_WAIT :
							 timeout,
						 &now);
		/* It may have become shared while the lock was dropped. */
		if (dev->queues) {
			err = -EOPNOTSUPP;
			break;
		}
		*due_by = limit ? min(limit, now) : now;
		if (!err)
			err = deliver(dev, to, *due_by);
		/* Others may take the records while a page is faulted in. */
	} while (!err && !limit && iov_iter_count(to) == room);
	ktwheel_drive_unlock(&dev->drive);

	if (iov_iter_count(to) != room)
		return room - iov_iter_count(to);
	return err ?: -EAGAIN;
}
