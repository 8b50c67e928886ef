// SPDX-License-Identifier: GPL-2.0-only
#include <linux/capability.h>
#include <linux/uaccess.h>

#include "device.h"
#include "params.h"

#define FEATURES                                                               \
	(KTWHEEL_FEATURE_EXACT | KTWHEEL_FEATURE_SLACK |                       \
	 KTWHEEL_FEATURE_WAIT | KTWHEEL_FEATURE_WORDS | KTWHEEL_FEATURE_RING | \
	 KTWHEEL_FEATURE_STATS)

static long ioctl_info(struct ktwheel_device *dev,
		       struct ktwheel_info __user *to)
{
	struct ktwheel_info info = {
		.features = FEATURES,
		.max_capacity = dev->table.limit,
	};

	ktwheel_quota_describe(dev->table.quota, &info);
	ktwheel_device_settings(dev, &info);
	return copy_to_user(to, &info, sizeof(info)) ? -EFAULT : 0;
}

static long ioctl_configure(struct ktwheel_device *dev,
			    const struct ktwheel_config __user *from)
{
	struct ktwheel_config config;
	int err;

	if (copy_from_user(&config, from, sizeof(config)))
		return -EFAULT;
	if (config.set & KTWHEEL_SET_CAPACITY &&
	    config.capacity > dev->table.limit)
		return -E2BIG;
	/* Interrupts are off for a pass, which is everybody's concern. */
	if (config.set & KTWHEEL_SET_BUDGET &&
	    config.budget > READ_ONCE(ktwheel_param_budget) &&
	    config.budget <= KTWHEEL_BUDGET_MAX && !capable(CAP_SYS_NICE))
		return -EPERM;

	ktwheel_drive_lock(dev);
	/* A promised drain is a time on the present clock. */
	if (config.set & KTWHEEL_SET_CLOCK && dev->drain.at != KTWHEEL_NEVER)
		err = -EBUSY;
	else
		err = ktwheel_engine_configure(&dev->engine, &config);
	if (!err && config.set & KTWHEEL_SET_CAPACITY)
		WRITE_ONCE(dev->capacity, config.capacity);
	ktwheel_drive_unlock(dev);
	/* Their sleeps end on the old clock. */
	if (!err && config.set & KTWHEEL_SET_CLOCK)
		ktwheel_drive_wake_all(dev);
	return err;
}

static long ioctl_reserve(struct ktwheel_device *dev,
			  const struct ktwheel_reserve __user *from)
{
	struct ktwheel_reserve range;

	if (copy_from_user(&range, from, sizeof(range)))
		return -EFAULT;
	if (range.flags & ~KTWHEEL_RESERVE_WORDS || range.reserved)
		return -EINVAL;
	if ((u64)range.first_id + range.count > READ_ONCE(dev->capacity))
		return -ERANGE;
	if (!range.count)
		return 0;
	return ktwheel_table_reserve(&dev->table, range.first_id,
				     range.first_id + range.count,
				     range.flags & KTWHEEL_RESERVE_WORDS);
}

static long ioctl_batch(struct ktwheel_device *dev,
			struct ktwheel_batch __user *arg)
{
	struct ktwheel_batch batch;

	if (copy_from_user(&batch, arg, sizeof(batch)))
		return -EFAULT;
	return ktwheel_op_submit_batch(dev, &batch, &arg->done);
}

static long ioctl_wait(struct ktwheel_device *dev,
		       struct ktwheel_wait __user *arg)
{
	const size_t size = sizeof(struct ktwheel_record);
	struct ktwheel_patience patience;
	struct ktwheel_wait wait;
	struct iov_iter to;
	size_t room;
	ssize_t ret;

	if (copy_from_user(&wait, arg, sizeof(wait)) ||
	    put_user(0, &arg->batch.done))
		return -EFAULT;
	if (wait.flags & ~KTWHEEL_WAIT_SPIN || wait.reserved ||
	    !wait.max_records)
		return -EINVAL;
	room = min_t(size_t, wait.max_records * size, MAX_RW_COUNT);
	if (!access_ok(u64_to_user_ptr(wait.records), room))
		return -EFAULT;
	ret = ktwheel_op_submit_batch(dev, &wait.batch, &arg->batch.done);
	if (ret)
		return ret;

	iov_iter_ubuf(&to, ITER_DEST, u64_to_user_ptr(wait.records), room);
	patience.until = wait.until_ns;
	patience.spin = wait.flags & KTWHEEL_WAIT_SPIN;
	ret = ktwheel_read_records(dev, &to, patience, &wait.due_by_ns);
	/* A restart would apply the batch again. */
	if (ret == -ERESTARTSYS)
		return wait.batch.count ? -EINTR : -ERESTARTNOHAND;
	if (ret < 0 && ret != -EAGAIN)
		return ret;
	/* Records that have been delivered must be reported, come what may. */
	if (put_user(wait.due_by_ns, &arg->now_ns) && ret < 0)
		return -EFAULT;
	return ret < 0 ? 0 : ret / size;
}

static void describe_timer(struct ktwheel_device *dev,
			   struct ktwheel_query *query)
{
	struct ktwheel_chunk *chunk;
	struct ktwheel_entry *entry;

	chunk = ktwheel_table_chunk(&dev->table, query->id);
	if (!chunk)
		return;
	entry = ktwheel_chunk_entry(chunk, query->id);
	if (entry->node.state == KTWHEEL_NODE_IDLE)
		return;
	query->state = entry->node.state == KTWHEEL_NODE_READY ?
			       KTWHEEL_TIMER_READY :
			       KTWHEEL_TIMER_ARMED;
	query->deadline_ns = entry->node.deadline;
	query->period_ns = entry->node.period;
	query->cookie = entry->cookie;
}

static long ioctl_query(struct ktwheel_device *dev,
			struct ktwheel_query __user *arg)
{
	struct ktwheel_query query;
	int err;

	if (copy_from_user(&query, arg, sizeof(query)))
		return -EFAULT;
	if (memchr_inv(query.reserved, 0, sizeof(query.reserved)))
		return -EINVAL;
	if (query.id >= READ_ONCE(dev->capacity))
		return -ERANGE;
	query = (struct ktwheel_query){ .id = query.id };

	ktwheel_drive_lock(dev);
	err = ktwheel_drive_catch_up(dev);
	describe_timer(dev, &query);
	ktwheel_drive_unlock(dev);
	if (err)
		return err;
	return copy_to_user(arg, &query, sizeof(query)) ? -EFAULT : 0;
}

static long ioctl_next(struct ktwheel_device *dev, u64 __user *to)
{
	struct ktwheel_wheel *wheel = &dev->engine.wheel;
	const struct ktwheel_node *ready;
	u64 next;
	int err;

	ktwheel_drive_lock(dev);
	err = ktwheel_wait_ready(dev, KTWHEEL_NO_WAIT, &next);
	ready = ktwheel_wheel_first_ready(wheel, KTWHEEL_NEVER);
	next = ready ? ready->due : ktwheel_wheel_next_expiry(wheel);
	ktwheel_drive_unlock(dev);
	return err == -EINTR ? err : put_user(next, to);
}

static long ioctl_drain(struct ktwheel_device *dev, const u64 __user *from)
{
	u64 again;
	int err = 0;

	if (copy_from_user(&again, from, sizeof(again)))
		return -EFAULT;
	if (!READ_ONCE(dev->drain.ring))
		return -ENXIO;

	ktwheel_drive_lock(dev);
	ktwheel_ring_begin_drain(dev, again);
	while (!err && dev->drain.active && !ktwheel_ring_continue_drain(dev))
		err = ktwheel_drive_breathe(dev);
	ktwheel_drive_unlock(dev);
	return err;
}

static long ioctl_stats(struct ktwheel_device *dev,
			struct ktwheel_stats __user *to)
{
	struct ktwheel_stats stats;

	ktwheel_device_stats(dev, &stats);
	return copy_to_user(to, &stats, sizeof(stats)) ? -EFAULT : 0;
}

/* Out of line, so that arming does not pay for this stack frame. */
static noinline long ioctl_other(struct ktwheel_device *dev, unsigned int cmd,
				 void __user *user)
{
	switch (cmd) {
	case KTWHEEL_IOC_INFO:
		return ioctl_info(dev, user);
	case KTWHEEL_IOC_CONFIGURE:
		return ioctl_configure(dev, user);
	case KTWHEEL_IOC_RESERVE:
		return ioctl_reserve(dev, user);
	case KTWHEEL_IOC_CANCEL:
		return ktwheel_op_cancel(dev, user);
	case KTWHEEL_IOC_BATCH:
		return ioctl_batch(dev, user);
	case KTWHEEL_IOC_WAIT:
		return ioctl_wait(dev, user);
	case KTWHEEL_IOC_QUERY:
		return ioctl_query(dev, user);
	case KTWHEEL_IOC_NEXT:
		return ioctl_next(dev, user);
	case KTWHEEL_IOC_CANCEL_ALL:
		return ktwheel_op_cancel_all(dev);
	case KTWHEEL_IOC_DRAIN:
		return ioctl_drain(dev, user);
	case KTWHEEL_IOC_STATS:
		return ioctl_stats(dev, user);
	default:
		return -ENOTTY;
	}
}

long ktwheel_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct ktwheel_device *dev = file->private_data;
	void __user *user = (void __user *)arg;

	if (cmd == KTWHEEL_IOC_ARM)
		return ktwheel_op_arm(dev, user);
	return ioctl_other(dev, cmd, user);
}
