// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mapped words postpone and cancel timers that were armed by an operation, and
 * the ring queues such operations. Both are untrusted. Each field is read once,
 * and only an ioctl can schedule a drain.
 */
#include "apply.h"
#include "drain.h"
#include "ring.h"
#include "swap.h"
#include "wheel/visit.h"

/* A ktwheel_revise_fn. No value of a word can do more than postpone or drop its timer. */
static __always_inline bool apply_word(struct ktwheel_wheel *wheel,
				       struct ktwheel_node *node, u64 now)
{
	u64 *word, value;

	if (!(node->flags & KTWHEEL_ARM_MAPPED))
		return true;
	word = ktwheel_node_word(node);
	value = READ_ONCE(*word);
	/*
	 * A process that arms a cancelled timer exchanges the word. Either it
	 * is first and this finds its deadline, or it finds KTWHEEL_WORD_DROPPED.
	 */
	if (unlikely(value == KTWHEEL_WORD_CANCELLED) &&
	    ktwheel_try_swap(word, &value, KTWHEEL_WORD_DROPPED))
		return false;
	if (value == KTWHEEL_WORD_DROPPED)
		return false;
	/*
	 * The swap failed. The timer must not fire, and cannot be dropped without
	 * telling the process, so leave it for a later pass.
	 */
	if (unlikely(value == KTWHEEL_WORD_CANCELLED)) {
		node->due = max(node->due,
				ktwheel_node_round(node, wheel->position + 1));
		return true;
	}
	if (value > node->deadline) {
		node->deadline = value;
		node->due = ktwheel_node_round(node, value);
	}
	return true;
}

static int visit(struct ktwheel_wheel *wheel, struct ktwheel_link *list,
		 u64 now, int budget)
{
	return ktwheel_wheel_visit(wheel, list, now, budget, apply_word,
				   ktwheel_wheel_make_ready);
}

int ktwheel_ring_create(struct ktwheel_device *dev)
{
	struct ktwheel_ring *ring = NULL;
	int err = 0;

	if (mutex_lock_killable(&dev->table.lock))
		return -EINTR;
	if (!dev->ring && !dev->queues)
		ring = ktwheel_table_alloc_area(&dev->table, sizeof(*ring));
	if (IS_ERR(ring)) {
		err = PTR_ERR(ring);
	} else if (ring) {
		ring->drain_ns = KTWHEEL_NEVER;
		/* Pairs with READ_ONCE() wherever the table's lock is not held. */
		smp_store_release(&dev->ring, ring);
	}
	mutex_unlock(&dev->table.lock);
	return err;
}

void ktwheel_ring_begin_drain(struct ktwheel_device *dev, u64 again, u64 now)
{
	struct ktwheel_ring *ring = READ_ONCE(dev->ring);

	WRITE_ONCE(ring->drain_ns, again);
	ktwheel_drain_begin(dev, &ring->tail, KTWHEEL_RING_ENTRIES, again, now);
}

bool ktwheel_ring_continue_drain(struct ktwheel_device *dev, u64 now)
{
	struct ktwheel_drain *drain = &dev->drain;
	struct ktwheel_ring *ring = dev->ring;
	struct ktwheel_drive *drive = &dev->drive;
	int budget = ktwheel_engine_budget(ktwheel_drive_engine(drive));

	if (!ktwheel_drive_draining(drive))
		ktwheel_ring_begin_drain(dev, KTWHEEL_NEVER, now);

	for (; drain->head != drain->end && budget > 0; drain->head++) {
		const struct ktwheel_op *shared =
			&ring->ops[drain->head % KTWHEEL_RING_ENTRIES];
		struct ktwheel_op op = *shared;

		/* From here on, only the copy may be read. */
		barrier_data(&op);
		/*
		 * A relative time is refused, since nothing says when it was queued. So
		 * is an id without memory, which cannot be allocated here.
		 */
		if (op.flags & KTWHEEL_ARM_RELATIVE ||
		    ktwheel_apply(dev, &op,
				  min(ktwheel_drive_drain_time(drive), now)) <
			    0)
			WRITE_ONCE(ring->rejected, ++drain->rejected);
		/* An operation can take a timer out and put it back. */
		budget -= 2 * (ktwheel_device_wheel(dev)->heap ?
				       KTWHEEL_HEAP_COST :
				       1);
	}
	return ktwheel_drain_progress(dev, &ring->head);
}

void ktwheel_ring_pass(struct ktwheel_drive *drive, u64 now)
{
	struct ktwheel_device *dev = ktwheel_device_of(drive);
	struct ktwheel_engine *engine = ktwheel_drive_engine(drive);

	if (unlikely(now >= ktwheel_drive_drain_time(drive) ||
		     ktwheel_drive_draining(drive)) &&
	    !ktwheel_ring_continue_drain(dev, now))
		return;
	/* The next drain may have fallen due during this one. */
	if (unlikely(now >= ktwheel_drive_drain_time(drive)))
		ktwheel_ring_begin_drain(dev, KTWHEEL_NEVER, now);
	else
		ktwheel_engine_pass(engine, now, ktwheel_engine_budget(engine),
				    visit);
}
