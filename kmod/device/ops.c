// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "ops.h"
#include "wait.h"

/* A batch is applied in groups of this many, with the lock dropped in between. */
#define GROUP_OPS 16

#define ARM_FLAGS (KTWHEEL_ARM_RELATIVE | KTWHEEL_ARM_EXACT)

/* The id has no memory yet. The caller allocates it, so no process sees this. */
#define ENOTRESERVED ENXIO

/*
 * Makes one arm or cancel, with the lock held. Returns whether the timer was pending,
 * or an error having changed nothing.
 */
static __always_inline int apply(struct ktwheel_device *dev,
				 const struct ktwheel_op *op, u64 now)
{
	struct ktwheel_wheel *wheel = ktwheel_device_wheel(dev);
	u64 deadline = op->deadline_ns;
	struct ktwheel_chunk *chunk;
	struct ktwheel_node *node;

	if (unlikely(dev->queues))
		return -EOPNOTSUPP;
	if (unlikely(op->id >= dev->capacity))
		return -ERANGE;
	chunk = ktwheel_table_chunk(&dev->table, op->id);

	if (op->opcode != KTWHEEL_OP_ARM) {
		if (op->opcode != KTWHEEL_OP_CANCEL ||
		    (op->flags | deadline | op->period_ns | op->slack_ns |
		     op->cookie))
			return -EINVAL;
		if (!chunk)
			return 0;
		node = ktwheel_chunk_node(chunk, op->id);
		return ktwheel_wheel_cancel(wheel, node);
	}

	if (unlikely(op->flags & ~ARM_FLAGS))
		return -EINVAL;
	if (unlikely(!chunk))
		return -ENOTRESERVED;
	if (op->flags & KTWHEEL_ARM_RELATIVE)
		deadline = ktwheel_add_time(now, deadline);

	*ktwheel_chunk_cookie(chunk, op->id) = op->cookie;
	node = ktwheel_chunk_node(chunk, op->id);
	node->id = op->id;
	ktwheel_wheel_prepare(wheel, node, op->flags, op->period_ns,
			      op->slack_ns);
	return ktwheel_wheel_arm(wheel, node, deadline, now);
}

/* Returns whether the timer was pending, or an error. */
static __always_inline int submit(struct ktwheel_device *dev,
				  const struct ktwheel_op *op)
{
	u64 deadline = op->flags & KTWHEEL_ARM_RELATIVE ? 0 : op->deadline_ns;

	for (;;) {
		u64 now = 0;
		int ret;

		ktwheel_drive_lock(&dev->drive);
		if (op->opcode == KTWHEEL_OP_ARM)
			now = ktwheel_engine_time_for_arm(ktwheel_device_engine(
								  dev),
							  deadline);
		ret = apply(dev, op, now);
		ktwheel_drive_unlock(&dev->drive);
		if (likely(ret != -ENOTRESERVED))
			return ret;
		ret = ktwheel_table_reserve(&dev->table, op->id, op->id + 1);
		if (ret)
			return ret;
	}
}

long ktwheel_op_arm(struct ktwheel_device *dev,
		    const struct ktwheel_op __user *from)
{
	struct ktwheel_op op;

	if (copy_from_user(&op, from, sizeof(op)))
		return -EFAULT;
	if (op.opcode != KTWHEEL_OP_ARM)
		return -EINVAL;
	return min(submit(dev, &op), 0);
}

long ktwheel_op_cancel(struct ktwheel_device *dev, const u32 __user *id)
{
	struct ktwheel_op op = { .opcode = KTWHEEL_OP_CANCEL };

	if (get_user(op.id, id))
		return -EFAULT;
	return submit(dev, &op);
}

/* Applies operations until one fails, and stores how many succeeded in @done. */
static int submit_group(struct ktwheel_device *dev,
			const struct ktwheel_op *ops, u8 *results, u32 count,
			u32 *done)
{
	u32 i = 0;
	int ret = 0;

	while (i < count && ret >= 0) {
		u32 ahead;
		u64 now;

		ktwheel_drive_lock(&dev->drive);
		for (ahead = i + 1; ahead < count; ahead++)
			ktwheel_table_prefetch(&dev->table, ops[ahead].id,
					       true);
		now = ktwheel_engine_read_clock(ktwheel_device_engine(dev));
		for (; i < count; i++) {
			ret = apply(dev, &ops[i], now);
			if (unlikely(ret < 0))
				break;
			results[i] = ret;
		}
		ktwheel_drive_unlock(&dev->drive);
		if (ret == -ENOTRESERVED)
			ret = ktwheel_table_reserve(&dev->table, ops[i].id,
						    ops[i].id + 1);
	}
	*done = i;
	return min(ret, 0);
}

/*
 * A copy that faults may stop well before the bad address, as arm64's do. The
 * next two functions therefore go back and find that address in single steps.
 */

/* Copies up to @wanted operations, and returns how many could be read. */
static __always_inline u32 fetch_ops(struct ktwheel_op *ops,
				     const struct ktwheel_op __user *from,
				     u32 wanted)
{
	u32 i = 0;

	/* A constant size needs no checking at run time. */
	if (likely(wanted == GROUP_OPS ?
			   !copy_from_user(ops, from,
					   GROUP_OPS * sizeof(*ops)) :
			   !copy_from_user(ops, from, wanted * sizeof(*ops))))
		return wanted;
	while (i < wanted && !copy_from_user(&ops[i], &from[i], sizeof(*ops)))
		i++;
	return i;
}

/* Clears up to @wanted results, and returns how many could be written. */
static u32 clear_results(u8 __user *to, u32 wanted)
{
	u32 i = 0;

	if (likely(!clear_user(to, wanted)))
		return wanted;
	while (i < wanted && !put_user(0, &to[i]))
		i++;
	return i;
}

static int submit_groups(struct ktwheel_device *dev,
			 const struct ktwheel_batch *batch, u32 *done)
{
	const struct ktwheel_op __user *from = u64_to_user_ptr(batch->ops);
	u8 __user *to = u64_to_user_ptr(batch->results);
	struct ktwheel_op ops[GROUP_OPS];
	u8 results[GROUP_OPS];
	int err = 0;

	while (*done < batch->count && !err) {
		u32 wanted = min_t(u32, batch->count - *done, GROUP_OPS);
		u32 count, applied;

		if (fatal_signal_pending(current))
			return -EINTR;
		count = fetch_ops(ops, from + *done, wanted);
		/* Apply only what there is room to report on. */
		if (to)
			count = clear_results(to + *done, count);

		err = submit_group(dev, ops, results, count, &applied);
		if (to && copy_to_user(to + *done, results, applied))
			err = -EFAULT;
		if (!err && count < wanted)
			err = -EFAULT;
		*done += applied;
		cond_resched();
	}
	return err;
}

int ktwheel_op_submit_batch(struct ktwheel_device *dev,
			    const struct ktwheel_batch *batch, u32 __user *done)
{
	u32 count = 0;
	int err;

	/* Find out now whether the caller can be told how far it got. */
	if (put_user(0, done))
		return -EFAULT;
	if (batch->reserved)
		return -EINVAL;
	err = submit_groups(dev, batch, &count);
	return count && put_user(count, done) ? -EFAULT : err;
}

int ktwheel_op_cancel_all(struct ktwheel_device *dev)
{
	struct ktwheel_wheel *wheel = ktwheel_device_wheel(dev);
	u32 id, cancelled = 0, steps = 0;
	int err;

	ktwheel_drive_lock(&dev->drive);
	err = dev->queues ? -EOPNOTSUPP : ktwheel_wait_caught_up(dev);
	for (id = 0; id < dev->capacity && wheel->stats.live && !err; id++) {
		struct ktwheel_chunk *chunk;

		chunk = ktwheel_table_chunk(&dev->table, id);
		if (chunk)
			cancelled += ktwheel_wheel_cancel(
				wheel, ktwheel_chunk_node(chunk, id));
		else
			id = ktwheel_table_gap_end(&dev->table, id);
		if (++steps % GROUP_OPS == 0)
			err = ktwheel_drive_relock(&dev->drive);
	}
	ktwheel_drive_unlock(&dev->drive);
	return err ?: cancelled;
}
