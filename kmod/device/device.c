// SPDX-License-Identifier: GPL-2.0-only
/* /dev/ktwheel as a file: open, release, read, poll and fdinfo. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "device.h"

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
	init_waitqueue_head(&dev->pollers);
	INIT_LIST_HEAD(&dev->waiters);
	dev->capacity = dev->table.limit;
	dev->drain.at = KTWHEEL_NEVER;
	ktwheel_engine_init(&dev->engine, true, ktwheel_drive_interrupt);

	file->private_data = dev;
	file->f_mode |= FMODE_NOWAIT;
	return stream_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	struct ktwheel_device *dev = file->private_data;

	/* Nothing can reach the timers after this, so none needs unlinking. */
	ktwheel_engine_stop(&dev->engine);
	ktwheel_ring_destroy(dev);
	ktwheel_table_destroy(&dev->table);
	kvfree(dev);
	return 0;
}

static ssize_t device_read(struct kiocb *iocb, struct iov_iter *to)
{
	struct file *file = iocb->ki_filp;
	bool block = !(file->f_flags & O_NONBLOCK) &&
		     !(iocb->ki_flags & IOCB_NOWAIT);
	struct ktwheel_patience patience = { block ? KTWHEEL_NEVER : 0 };
	u64 due_by = 0;

	if (iov_iter_count(to) < sizeof(struct ktwheel_record))
		return -EINVAL;
	return ktwheel_read_records(file->private_data, to, patience, &due_by);
}

static __poll_t device_poll(struct file *file, poll_table *wait)
{
	struct ktwheel_device *dev = file->private_data;
	const struct ktwheel_stats *stats = &dev->engine.wheel.stats;
	bool ready;

	poll_wait(file, &dev->pollers, wait);
	ktwheel_drive_lock(dev);
	/* A caller that starves the hrtimer's softirq still makes progress. */
	if (!stats->ready)
		ktwheel_drive_pass(dev);
	ready = stats->ready;
	ktwheel_drive_unlock(dev);
	return ready ? EPOLLIN | EPOLLRDNORM : 0;
}

void ktwheel_device_settings(struct ktwheel_device *dev,
			     struct ktwheel_info *info)
{
	struct ktwheel_engine *engine = &dev->engine;

	raw_spin_lock_irq(&engine->lock);
	info->now_ns = ktwheel_engine_now(engine);
	info->tick_ns = BIT_ULL(engine->wheel.shift);
	info->clock_id = engine->clock->id;
	info->budget = engine->budget;
	info->capacity = dev->capacity;
	raw_spin_unlock_irq(&engine->lock);
}

void ktwheel_device_stats(struct ktwheel_device *dev,
			  struct ktwheel_stats *stats)
{
	raw_spin_lock_irq(&dev->engine.lock);
	*stats = dev->engine.wheel.stats;
	raw_spin_unlock_irq(&dev->engine.lock);
	stats->bytes = READ_ONCE(dev->table.bytes);
}

static void show_field(struct seq_file *seq, const char *name, u64 value)
{
	seq_printf(seq, "ktwheel-%s:\t%llu\n", name, value);
}

static void device_show_fdinfo(struct seq_file *seq, struct file *file)
{
	struct ktwheel_device *dev = file->private_data;
	struct ktwheel_info info = {};
	struct ktwheel_stats stats;
	unsigned int i;

	ktwheel_device_settings(dev, &info);
	ktwheel_device_stats(dev, &stats);
	show_field(seq, "wheel", dev->engine.wheel.serial);
	show_field(seq, "clockid", info.clock_id);
	show_field(seq, "tick-ns", info.tick_ns);
	show_field(seq, "budget", info.budget);
	show_field(seq, "live", stats.live);
	show_field(seq, "ready", stats.ready);
	show_field(seq, "arms", stats.arms);
	show_field(seq, "cancels", stats.cancels);
	show_field(seq, "expiries", stats.expiries);
	show_field(seq, "moves", stats.moves);
	show_field(seq, "passes", stats.passes);
	show_field(seq, "passes-over-budget", stats.passes_over_budget);
	show_field(seq, "interrupts", stats.interrupts);
	show_field(seq, "bytes", stats.bytes);
	seq_puts(seq, "ktwheel-lateness:");
	for (i = 0; i < KTWHEEL_LATENESS_BUCKETS; i++)
		seq_put_decimal_ull(seq, i ? " " : "\t", stats.lateness[i]);
	seq_putc(seq, '\n');
}

static const struct file_operations device_fops = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.read_iter = device_read,
	.poll = device_poll,
	.mmap = ktwheel_map,
	.unlocked_ioctl = ktwheel_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = device_show_fdinfo,
};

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
