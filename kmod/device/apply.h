/* SPDX-License-Identifier: GPL-2.0-only */
/* One arm or cancel. It is inline because its callers' loops are the hot path. */
#ifndef _KTWHEEL_APPLY_H
#define _KTWHEEL_APPLY_H

#include "device.h"

#define ARM_FLAGS \
	(KTWHEEL_ARM_RELATIVE | KTWHEEL_ARM_EXACT | KTWHEEL_ARM_MAPPED)

/* The id has no memory yet. The caller allocates it, so no process sees this. */
#define ENOTRESERVED ENXIO

/* Returns whether the timer was pending, or an error having changed nothing. */
static __always_inline int ktwheel_apply(struct ktwheel_device *dev,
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
	if (unlikely(!chunk) ||
	    (op->flags & KTWHEEL_ARM_MAPPED && !READ_ONCE(chunk->words)))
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

#endif /* _KTWHEEL_APPLY_H */
