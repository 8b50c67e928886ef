// SPDX-License-Identifier: GPL-2.0-only
/* /dev/ktwheel as a file: open, close, read and poll. */
#include <ktwheel/kernel.h>
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "compat.h"
#include "describe.h"
#include "engine/sleep.h"
#include "fops.h"
#include "ioctl.h"
#include "map.h"
#include "read.h"
#include "shared.h"

/* The pass of a wheel that is not shared. */
static void plain_pass(struct ktwheel_drive *drive, u64 now)
{
	struct ktwheel_engine *engine = ktwheel_drive_engine(drive);

	ktwheel_engine_pass(engine, now, ktwheel_engine_budget(engine),
			    ktwheel_wheel_visit_plain);
}

static int device_open(struct inode *inode, struct file *file)
{
	struct ktwheel_device *dev = kvzalloc(sizeof(*dev), KTWHEEL_GFP);
	int err;

	if (!dev)
		return -ENOMEM;
	err = ktwheel_table_init(&dev->table, roundup_pow_of_two(sizeof(*dev)));
	if (err) {
		kvfree(dev);
		return err;
	}
	dev->capacity = dev->table.limit;
	ktwheel_drive_init(&dev->drive, file, plain_pass,
			   ktwheel_quota_rations(dev->table.quota));

	file->private_data = dev;
	file->f_mode |= FMODE_NOWAIT;
	return stream_open(inode, file);
}

/* A thread that sleeps in a call holds the file, so a close does not release it. */
static int device_flush(struct file *file, fl_owner_t table)
{
	struct ktwheel_device *dev = file->private_data;

	ktwheel_drive_note_close(&dev->drive, table);
	return 0;
}

static int device_release(struct inode *inode, struct file *file)
{
	struct ktwheel_device *dev = file->private_data;

	/* Nothing can reach the timers after this, so none needs unlinking. */
	ktwheel_drive_stop(&dev->drive);
	ktwheel_table_destroy(&dev->table);
	kvfree(dev);
	return 0;
}

static ssize_t device_read(struct kiocb *iocb, struct iov_iter *to)
{
	struct file *file = iocb->ki_filp;
	bool block = !(file->f_flags & O_NONBLOCK) &&
		     !(iocb->ki_flags & IOCB_NOWAIT);
	struct ktwheel_timeout timeout = { block ? KTWHEEL_NEVER : 0 };
	u64 due_by = 0;

	if (iov_iter_count(to) < sizeof(struct ktwheel_record))
		return -EINVAL;
	return ktwheel_read_records(file->private_data, to, timeout, &due_by);
}

static __poll_t device_poll(struct file *file, poll_table *wait)
{
	struct ktwheel_device *dev = file->private_data;
	struct ktwheel_drive *drive = &dev->drive;
	bool ready;

	/*
	 * Epoll calls this twice for each event, and is on the wait queue already,
	 * so the lock is not needed. The exception is a due pass on PREEMPT_RT,
	 * where the caller may be keeping the hrtimer's thread from running.
	 */
	if (poll_does_not_wait(wait)) {
		if (ktwheel_readable(dev))
			return EPOLLIN | EPOLLRDNORM;
		if (!IS_ENABLED(CONFIG_PREEMPT_RT) ||
		    !ktwheel_drive_seems_due(drive))
			return 0;
	}
	ktwheel_drive_poll_wait(drive, file, wait);
	ktwheel_drive_lock(drive);
	/* A caller that starves the hrtimer's softirq still makes progress. */
	if (!ktwheel_readable(dev))
		ktwheel_drive_pass(drive);
	ready = ktwheel_readable(dev);
	ktwheel_drive_unlock(drive);
	return ready ? EPOLLIN | EPOLLRDNORM : 0;
}

static const struct file_operations device_fops = {
	.owner = THIS_MODULE,
	.open = device_open,
	.flush = device_flush,
	.release = device_release,
	.read_iter = device_read,
	.poll = device_poll,
	.mmap = ktwheel_map,
	.unlocked_ioctl = ktwheel_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = ktwheel_describe_fdinfo,
};

struct file *ktwheel_file_get(int fd)
{
	struct file *file = fget(fd);
	const struct ktwheel_device *dev;

	if (!file)
		return ERR_PTR(-EBADF);
	dev = file->private_data;
	if (file->f_op == &device_fops && READ_ONCE(dev->queues))
		return file;
	fput(file);
	return ERR_PTR(-ENXIO);
}
EXPORT_SYMBOL_GPL(ktwheel_file_get);

void ktwheel_file_notify(struct file *file)
{
	struct ktwheel_device *dev = file->private_data;

	ktwheel_drive_lock(&dev->drive);
	/*
	 * The process empties the expiry queue, has a full barrier and loads the count. So
	 * either it sees this notice, or the queue is seen to be empty and gets an entry.
	 */
	smp_store_mb(dev->queues->notices, READ_ONCE(dev->queues->notices) + 1);
	ktwheel_shared_notify(dev);
	ktwheel_drive_unlock(&dev->drive);
}
EXPORT_SYMBOL_GPL(ktwheel_file_notify);

static struct miscdevice misc_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ktwheel",
	.fops = &device_fops,
};

int ktwheel_device_register(void)
{
	int err = ktwheel_table_cache_create();

	if (err)
		return err;
	err = misc_register(&misc_device);
	if (err)
		ktwheel_table_cache_destroy();
	return err;
}

void ktwheel_device_unregister(void)
{
	misc_deregister(&misc_device);
	ktwheel_table_cache_destroy();
}
