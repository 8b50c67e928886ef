// SPDX-License-Identifier: GPL-2.0-only
/*
 * The ring lets a process queue operations with no system call. The kernel
 * drains it at a time that the process has named, before the wheel moves past
 * that time, so a queued timer is neither late nor out of order.
 *
 * Everything in it is untrusted. Each field is read once, a drain takes at most
 * one ring's worth, and only an ioctl can schedule another.
 */
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "apply.h"

#define RING_BYTES PAGE_ALIGN(sizeof(struct ktwheel_ring))

int ktwheel_ring_create(struct ktwheel_device *dev)
{
	struct ktwheel_ring *ring;
	int err = 0;

	if (mutex_lock_killable(&dev->table.lock))
		return -EINTR;
	if (dev->drain.ring)
		goto unlock;
	err = ktwheel_table_charge(&dev->table, RING_BYTES);
	if (err)
		goto unlock;

	ring = __vmalloc(RING_BYTES, KTWHEEL_GFP);
	if (!ring) {
		ktwheel_table_uncharge(&dev->table, RING_BYTES);
		err = -ENOMEM;
		goto unlock;
	}
	ring->drain_ns = KTWHEEL_NEVER;
	/* Pairs with READ_ONCE() wherever the table's lock is not held. */
	smp_store_release(&dev->drain.ring, ring);
unlock:
	mutex_unlock(&dev->table.lock);
	return err;
}

void ktwheel_ring_destroy(struct ktwheel_device *dev)
{
	vfree(dev->drain.ring);
}

/* Starts a drain of all that is queued, and promises another at @again. */
void ktwheel_ring_begin_drain(struct ktwheel_device *dev, u64 again)
{
	struct ktwheel_drain *drain = &dev->drain;
	struct ktwheel_ring *ring = READ_ONCE(drain->ring);
	u64 now = ktwheel_engine_now(&dev->engine);
	u32 queued;

	lockdep_assert_held(&dev->engine.lock);
	if (again <= now || again >= KTWHEEL_END_OF_TIME)
		again = KTWHEEL_NEVER;
	WRITE_ONCE(ring->drain_ns, again);
	/*
	 * The process stores the tail, has a full barrier and loads drain_ns.
	 * So either this sees its operation, or it sees the new promise.
	 */
	smp_mb();
	/* Pairs with the store of the tail, which follows the operations. */
	queued = smp_load_acquire(&ring->tail) - drain->head;

	drain->end = drain->head + min_t(u32, queued, KTWHEEL_RING_ENTRIES);
	drain->again = again;
	drain->at = min(drain->at, now);
	drain->active = true;
}

/* Does one budget of a drain that is due. Returns whether that ended it. */
bool ktwheel_ring_continue_drain(struct ktwheel_device *dev)
{
	struct ktwheel_drain *drain = &dev->drain;
	struct ktwheel_ring *ring = drain->ring;
	int budget = dev->engine.budget;

	if (!drain->active)
		ktwheel_ring_begin_drain(dev, KTWHEEL_NEVER);

	for (; drain->head != drain->end && budget > 0; drain->head++) {
		const struct ktwheel_op *shared =
			&ring->ops[drain->head % KTWHEEL_RING_ENTRIES];
		struct ktwheel_op op = *shared;

		/* From here on, only the copy may be read. */
		barrier_data(&op);
		/* Nothing can be allocated here, and a delay has no start. */
		if (op.flags & KTWHEEL_ARM_RELATIVE ||
		    ktwheel_apply(dev, &op, drain->at) < 0)
			WRITE_ONCE(ring->rejected, ++drain->rejected);
		/* An operation can take a timer out and put it back. */
		budget -= 2 * (dev->engine.wheel.heap ? KTWHEEL_HEAP_COST : 1);
	}
	/* The process may reuse the entries once it sees this. */
	smp_store_release(&ring->head, drain->head);
	if (drain->head != drain->end)
		return false;

	drain->at = drain->again;
	drain->active = false;
	return true;
}
