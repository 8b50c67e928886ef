// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls: checking and copying their arguments. ktwheel(4) describes each. */
#include <linux/capability.h>
#include <linux/uaccess.h>

#include "describe.h"
#include "engine/alarm.h"
#include "engine/sleep.h"
#include "ioctl.h"
#include "ops.h"
#include "params.h"
#include "read.h"
#include "shared.h"
#include "wait.h"

#define FEATURES                                              \
	(KTWHEEL_FEATURE_EXACT | KTWHEEL_FEATURE_SLACK |      \
	 KTWHEEL_FEATURE_WAIT | KTWHEEL_FEATURE_STATS |       \
	 KTWHEEL_FEATURE_SHARED | KTWHEEL_FEATURE_DRIVER |    \
	 KTWHEEL_FEATURE_WALL_CLOCKS | KTWHEEL_FEATURE_TRIM | \
	 KTWHEEL_FEATURE_ALARM)

static long ioctl_info(struct ktwheel_device *dev,
		       struct ktwheel_info __user *to)
{
	struct ktwheel_info info = {
		.features = FEATURES,
		.max_capacity = dev->table.limit,
	};

	ktwheel_quota_describe(dev->table.quota, &info);
	ktwheel_describe_settings(dev, &info);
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
	/* Interrupts are off during a pass, so a longer one affects all users. */
	if (config.set & KTWHEEL_SET_BUDGET &&
	    config.budget > READ_ONCE(ktwheel_param_budget) &&
	    config.budget <= KTWHEEL_BUDGET_MAX && !capable(CAP_SYS_NICE))
		return -EPERM;

	ktwheel_drive_lock(&dev->drive);
	err = ktwheel_drive_configure(&dev->drive, &config);
	if (!err && config.set & KTWHEEL_SET_CAPACITY)
		WRITE_ONCE(dev->capacity, config.capacity);
	ktwheel_drive_unlock(&dev->drive);
	return err;
}

static long ioctl_reserve(struct ktwheel_device *dev,
			  const struct ktwheel_reserve __user *from)
{
	struct ktwheel_reserve range;

	if (copy_from_user(&range, from, sizeof(range)))
		return -EFAULT;
	if (range.flags || range.reserved)
		return -EINVAL;
	if ((u64)range.first_id + range.count > READ_ONCE(dev->capacity))
		return -ERANGE;
	if (!range.count)
		return 0;
	return ktwheel_table_reserve(&dev->table, range.first_id,
				     range.first_id + range.count);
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
	struct ktwheel_timeout timeout = {};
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
	timeout.until = wait.until_ns;
	timeout.spin = wait.flags & KTWHEEL_WAIT_SPIN;
	ret = ktwheel_read_records(dev, &to, timeout, &wait.due_by_ns);
	/* A restart would apply the batch again. */
	if (ret == -ERESTARTSYS)
		return wait.batch.count ? -EINTR : -ERESTARTNOHAND;
	if (ret < 0 && ret != -EAGAIN)
		return ret;
	/* Records that have been delivered must be reported, even if this faults. */
	if (put_user(wait.due_by_ns, &arg->now_ns) && ret < 0)
		return -EFAULT;
	return ret < 0 ? 0 : ret / size;
}

static void describe_timer(struct ktwheel_device *dev,
			   struct ktwheel_query *query)
{
	struct ktwheel_chunk *chunk;
	const struct ktwheel_node *node;

	chunk = ktwheel_table_chunk(&dev->table, query->id);
	if (!chunk)
		return;
	node = ktwheel_chunk_node(chunk, query->id);
	if (node->place == KTWHEEL_NODE_IDLE)
		return;
	query->state = node->place == KTWHEEL_NODE_READY ? KTWHEEL_TIMER_READY :
							   KTWHEEL_TIMER_ARMED;
	query->deadline_ns = node->deadline;
	query->period_ns = ktwheel_node_period(node);
	if (!dev->queues)
		query->cookie = *ktwheel_chunk_cookie(chunk, query->id);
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

	ktwheel_drive_lock(&dev->drive);
	err = ktwheel_wait_caught_up(dev);
	describe_timer(dev, &query);
	ktwheel_drive_unlock(&dev->drive);
	if (err)
		return err;
	return copy_to_user(arg, &query, sizeof(query)) ? -EFAULT : 0;
}

static long ioctl_next(struct ktwheel_device *dev, u64 __user *to)
{
	struct ktwheel_wheel *wheel = ktwheel_device_wheel(dev);
	const struct ktwheel_node *ready;
	u64 now, next;
	int err;

	ktwheel_drive_lock(&dev->drive);
	err = ktwheel_wait_ready(dev, KTWHEEL_NO_WAIT, &now);
	ready = ktwheel_wheel_first_ready(wheel, KTWHEEL_NEVER);
	if (ready)
		next = min(ready->due, now);
	else
		next = err ? ktwheel_wheel_next_expiry(wheel) : now;
	ktwheel_drive_unlock(&dev->drive);
	return err == -EINTR ? err : put_user(next, to);
}

static noinline long ioctl_drain(struct ktwheel_device *dev,
				 const u64 __user *from)
{
	u64 hint;
	int err;

	if (copy_from_user(&hint, from, sizeof(hint)))
		return -EFAULT;
	if (!READ_ONCE(dev->queues))
		return -ENXIO;

	ktwheel_drive_lock(&dev->drive);
	err = ktwheel_wait_drained(dev);
	ktwheel_drive_unlock(&dev->drive);
	return err;
}

static noinline long ioctl_collect(struct ktwheel_device *dev,
				   struct ktwheel_collect __user *arg)
{
	struct ktwheel_timeout timeout = { .ends_at_close = true };
	struct ktwheel_collect collect;
	u64 now;
	int ret;

	if (copy_from_user(&collect, arg, sizeof(collect)))
		return -EFAULT;
	if (collect.flags & ~(KTWHEEL_WAIT_SPIN | KTWHEEL_COLLECT_REST) ||
	    collect.reserved0 || collect.reserved)
		return -EINVAL;
	if (!READ_ONCE(dev->queues))
		return -ENXIO;

	timeout.until = collect.until_ns;
	timeout.spin = collect.flags & KTWHEEL_WAIT_SPIN;
	ktwheel_drive_lock(&dev->drive);
	ret = ktwheel_wait_queued(dev, timeout, &now);
	ktwheel_drive_unlock(&dev->drive);
	if (ret < 0)
		return ret == -ERESTARTSYS ? -ERESTARTNOHAND : ret;
	return put_user(now, &arg->now_ns) ?: ret;
}

static noinline long ioctl_alarm(struct ktwheel_device *dev,
				 const u64 __user *from)
{
	u64 when;

	if (get_user(when, from))
		return -EFAULT;
	if (!READ_ONCE(dev->queues))
		return -ENXIO;
	ktwheel_drive_lock(&dev->drive);
	ktwheel_alarm_set(&dev->drive, when);
	/* A time changes nothing about the wheel's passes, and wakes no poller yet. */
	if (when)
		ktwheel_engine_unlock(ktwheel_device_engine(dev));
	else
		ktwheel_drive_unlock(&dev->drive);
	return 0;
}

static long ioctl_notify(struct ktwheel_device *dev)
{
	if (!READ_ONCE(dev->queues))
		return -ENXIO;
	ktwheel_drive_lock(&dev->drive);
	ktwheel_shared_notify(dev);
	ktwheel_drive_unlock(&dev->drive);
	return 0;
}

static long ioctl_drive(struct ktwheel_device *dev)
{
	int err;

	ktwheel_drive_lock(&dev->drive);
	err = ktwheel_drive_as_driver(&dev->drive);
	ktwheel_drive_unlock(&dev->drive);
	return err;
}

static long ioctl_dismiss(struct ktwheel_device *dev)
{
	ktwheel_drive_lock(&dev->drive);
	ktwheel_drive_dismiss(&dev->drive);
	ktwheel_drive_unlock(&dev->drive);
	return 0;
}

static long ioctl_trim(struct ktwheel_device *dev,
		       const struct ktwheel_trim __user *from)
{
	struct ktwheel_trim range;
	int err;

	if (copy_from_user(&range, from, sizeof(range)))
		return -EFAULT;
	if (range.reserved)
		return -EINVAL;
	/* Queued operations decide which timers are idle, so apply them first. */
	ktwheel_drive_lock(&dev->drive);
	err = ktwheel_wait_caught_up(dev);
	ktwheel_drive_unlock(&dev->drive);
	if (err)
		return err;
	return ktwheel_table_trim(&dev->table, range.first_id,
				  (u64)range.first_id + range.count,
				  ktwheel_device_engine(dev));
}

static long ioctl_stats(struct ktwheel_device *dev,
			struct ktwheel_stats __user *to)
{
	struct ktwheel_stats stats;

	ktwheel_describe_stats(dev, &stats);
	return copy_to_user(to, &stats, sizeof(stats)) ? -EFAULT : 0;
}

/*
 * The less frequent commands. This and the frequent ones are not inlined, so that
 * none has to set up the stack frame that another needs.
 */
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
	case KTWHEEL_IOC_STATS:
		return ioctl_stats(dev, user);
	case KTWHEEL_IOC_SHARE:
		return user ? -EINVAL : ktwheel_shared_create(dev);
	case KTWHEEL_IOC_NOTIFY:
		return user ? -EINVAL : ioctl_notify(dev);
	case KTWHEEL_IOC_DRIVE:
		return user ? -EINVAL : ioctl_drive(dev);
	case KTWHEEL_IOC_DISMISS:
		return user ? -EINVAL : ioctl_dismiss(dev);
	case KTWHEEL_IOC_TRIM:
		return ioctl_trim(dev, user);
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
	if (cmd == KTWHEEL_IOC_ALARM)
		return ioctl_alarm(dev, user);
	if (cmd == KTWHEEL_IOC_COLLECT)
		return ioctl_collect(dev, user);
	if (cmd == KTWHEEL_IOC_DRAIN)
		return ioctl_drain(dev, user);
	return ioctl_other(dev, cmd, user);
}
