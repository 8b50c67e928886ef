// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel's half of the protocol of a shared wheel; docs/shared.md describes
 * both halves. What the ABI calls a look, as in look_ns, is a pass that begins by
 * draining the arm queue.
 *
 * All that the process writes is untrusted. A deadline can only move or drop its
 * own timer, a position only decides how many entries a pass may take or add,
 * and nothing that is read here is ever waited for or retried.
 */
#include "shared.h"
#include "wheel/visit.h"

#define ENTRIES KTWHEEL_QUEUE_ENTRIES

/* Taking an entry from the arm queue starts to fetch the timer of the one this far on. */
#define ARMS_AHEAD 8

/* The process's two words for a timer are loaded and stored whole. */
static_assert(BITS_PER_LONG == 64, "ktwheel needs a 64-bit kernel");

static struct ktwheel_device *device_of(struct ktwheel_wheel *wheel)
{
	struct ktwheel_engine *engine = ktwheel_engine_of_wheel(wheel);

	return ktwheel_device_of(ktwheel_drive_of_engine(engine));
}

static bool queue_full(const struct ktwheel_device *dev)
{
	return dev->expiry_tail == dev->expiry_end;
}

/* When a timer with this deadline is due, or KTWHEEL_NEVER if it is cancelled. */
static __always_inline u64 due_time(u64 deadline, unsigned int grain, u64 now)
{
	u64 due = ktwheel_round(deadline, grain);

	if (likely((s64)deadline > (s64)now))
		return due;
	/* A deadline that has passed does not wait for its tick or slack. */
	return deadline <= now ? min(due, now) : KTWHEEL_NEVER;
}

/*
 * Sets a node by the @deadline just read from its @timer, and publishes when it
 * is due. Returns false if it is cancelled.
 */
static __always_inline bool adopt_deadline(struct ktwheel_node *node,
					   struct ktwheel_shared_timer *timer,
					   u64 deadline, u64 now)
{
	u64 due = due_time(deadline, node->grain, now), newer;

	/*
	 * The process stores an earlier deadline, has a full barrier and loads
	 * filed_ns. So either this sees that deadline, or the process sees this
	 * time and queues the timer. Lowering the time needs no second check,
	 * since whatever is no earlier than the higher one is safe with both.
	 */
	smp_store_mb(timer->filed_ns, due);
	newer = READ_ONCE(timer->deadline_ns);
	if (unlikely(newer < deadline)) {
		deadline = newer;
		due = due_time(deadline, node->grain, now);
		WRITE_ONCE(timer->filed_ns, due);
	}
	node->deadline = deadline;
	node->due = due;
	return due != KTWHEEL_NEVER;
}

static __always_inline bool revise(struct ktwheel_wheel *wheel,
				   struct ktwheel_node *node, u64 now)
{
	struct ktwheel_shared_timer *timer = ktwheel_node_shared(node);
	u64 deadline = READ_ONCE(timer->deadline_ns);

	if (deadline > node->due)
		return adopt_deadline(node, timer, deadline, now);
	node->deadline = deadline;
	return true;
}

/*
 * Adds an entry to the expiry queue, which must have room. The process sees it once
 * the tail is published.
 */
static __always_inline void queue_expiry(struct ktwheel_device *dev, u32 id,
					 u64 fired)
{
	u32 tail = dev->expiry_tail;
	struct ktwheel_expiry_entry *entry =
		&dev->queues->expiries[tail % ENTRIES];

	WRITE_ONCE(entry->id, id);
	WRITE_ONCE(entry->fired_ns, fired);
	WRITE_ONCE(dev->expiry_tail, tail + 1);
}

/* Timers wait on the ready queue only while the expiry queue is full. */
static __always_inline void expire(struct ktwheel_wheel *wheel,
				   struct ktwheel_node *node, u64 now)
{
	struct ktwheel_device *dev = device_of(wheel);

	/* If the process has just changed the deadline, it checks that on delivery. */
	WRITE_ONCE(ktwheel_node_shared(node)->filed_ns, KTWHEEL_NEVER);
	if (unlikely(queue_full(dev))) {
		ktwheel_wheel_make_ready(wheel, node, now);
		return;
	}
	ktwheel_wheel_count_expiry(wheel, node, now);
	ktwheel_wheel_release(wheel, node);
	queue_expiry(dev, node->id, now);
}

static int visit(struct ktwheel_wheel *wheel, unsigned long index, u64 now,
		 int budget)
{
	return ktwheel_wheel_visit(wheel, index, now, budget, revise, expire);
}

/* Finds how much room the expiry queue has, and fills it from the ready queue. */
static __always_inline void queue_ready_timers(struct ktwheel_device *dev)
{
	struct ktwheel_wheel *wheel = ktwheel_device_wheel(dev);
	/* Pairs with the process's store, which follows its reading of entries. */
	u32 head = smp_load_acquire(&dev->queues->expiry_head);
	u32 used = dev->expiry_tail - head;

	dev->expiry_end =
		dev->expiry_tail + ENTRIES - min_t(u32, used, ENTRIES);
	while (unlikely(wheel->stats.ready) && !queue_full(dev)) {
		struct ktwheel_node *node = ktwheel_node_of(wheel->ready.next);

		queue_expiry(dev, node->id, node->due);
		ktwheel_wheel_deliver(wheel, 0);
	}
}

/* Files a queued timer for the deadline that it has by now. Returns the budget. */
static __always_inline int take_arm(struct ktwheel_wheel *wheel,
				    struct ktwheel_node *node,
				    struct ktwheel_shared_timer *timer, u64 now,
				    int budget)
{
	budget = ktwheel_wheel_unfile(wheel, node, budget);
	if (unlikely(!adopt_deadline(node, timer, READ_ONCE(timer->deadline_ns),
				     now))) {
		ktwheel_wheel_drop(wheel, node);
		return budget;
	}
	wheel->stats.arms++;
	trace_ktwheel_arm(&wheel->identity, node);
	if (likely(node->due > wheel->position))
		return ktwheel_wheel_file(wheel, node, node->due, budget);
	expire(wheel, node, now);
	return budget;
}

/* Returns what is left of @budget. */
static noinline int take_arms(struct ktwheel_device *dev, u64 now, int budget)
{
	u32 head = dev->arm_head;

	do {
		const struct ktwheel_arm_entry *entry =
			&dev->queues->arms[head++ % ENTRIES];
		u32 id = READ_ONCE(entry->id), grain = READ_ONCE(entry->grain);
		struct ktwheel_shared_timer *timer;
		struct ktwheel_chunk *chunk;
		struct ktwheel_node *node;

		if (dev->arm_end - head >= ARMS_AHEAD)
			ktwheel_table_prefetch(
				&dev->table,
				READ_ONCE(
					dev->queues
						->arms[(head + ARMS_AHEAD - 1) %
						       ENTRIES]
						.id),
				false);
		if (unlikely(id >= dev->capacity || grain > KTWHEEL_GRAIN_MAX))
			goto reject;
		chunk = ktwheel_table_chunk(&dev->table, id);
		if (unlikely(!chunk))
			goto reject;
		node = ktwheel_chunk_node(chunk, id);
		/* Otherwise the compiler works the address out again at each use. */
		OPTIMIZER_HIDE_VAR(node);
		timer = ktwheel_node_shared(node);
		if (unlikely(!timer))
			goto reject;
		node->grain = grain;
		budget = take_arm(ktwheel_device_wheel(dev), node, timer, now,
				  budget);
		continue;
reject:
		WRITE_ONCE(dev->queues->rejected, ++dev->rejected);
	} while (--budget > 0 && head != dev->arm_end);
	dev->arm_head = head;
	return budget;
}

static void publish_expiries(struct ktwheel_device *dev, u32 old_tail)
{
	const struct ktwheel_wheel *wheel = ktwheel_device_wheel(dev);
	const struct ktwheel_node *waiting =
		ktwheel_wheel_ready_after(wheel, &wheel->ready);
	struct ktwheel_queues *queues = dev->queues;

	ktwheel_drive_note_delivery(&dev->drive, dev->expiry_tail != old_tail);
	/* Pairs with the process's load, which precedes its reading of entries. */
	smp_store_release(&queues->expiry_tail, dev->expiry_tail);
	/* A process that sees the backlog gone must see its entries too. */
	smp_store_release(&queues->backlog, !!waiting);
	/* So must one that sees how far they reach. */
	smp_store_release(&queues->reached_ns,
			  waiting ? waiting->deadline : wheel->position);
}

void ktwheel_shared_begin_drain(struct ktwheel_device *dev, u64 now)
{
	u32 queued;

	/*
	 * The process stores the tail, has a full barrier and loads look_ns. So either
	 * this sees its entry, or it sees that the time has been withdrawn.
	 */
	smp_store_mb(dev->queues->look_ns, KTWHEEL_LOOKING);
	/* Pairs with the store of the tail, which follows the entries. */
	queued = smp_load_acquire(&dev->queues->arm_tail) - dev->arm_head;

	dev->arm_end = dev->arm_head + min_t(u32, queued, ENTRIES);
	ktwheel_drive_begin_drain(&dev->drive, now);
}

/*
 * Does a @budget of draining the arm queue and, if that empties it, of advancing the
 * wheel. Returns whether the drain is over.
 */
static bool drain_and_advance(struct ktwheel_device *dev, u64 now, int budget)
{
	struct ktwheel_engine *engine = ktwheel_device_engine(dev);
	struct ktwheel_drive *drive = &dev->drive;

	if (!ktwheel_drive_draining(drive))
		ktwheel_shared_begin_drain(dev, now);
	if (dev->arm_head != dev->arm_end) {
		/* Looking its timer up twice makes an entry over half as much work again. */
		budget = take_arms(dev, now, budget * 5 / 8);
		if (in_task())
			ktwheel_engine_keep_gap(engine);
	}
	/* The process may reuse the entries once it sees this. */
	smp_store_release(&dev->queues->arm_head, dev->arm_head);
	if (dev->arm_head != dev->arm_end)
		return false;
	ktwheel_drive_end_drain(drive);
	ktwheel_engine_pass(engine, now, max(budget, KTWHEEL_BUDGET_MIN),
			    visit);
	/* The pass has read the clock again, which may have been set back. */
	now = min(now, ktwheel_engine_last_reading(engine));
	ktwheel_wheel_skip_to(ktwheel_device_wheel(dev), now);
	return true;
}

static void pass(struct ktwheel_drive *drive, u64 now)
{
	struct ktwheel_device *dev = ktwheel_device_of(drive);
	/* With its shared words to read and write, a timer is more work here. */
	int budget = ktwheel_drive_budget(drive, now) * 13 / 16;
	u32 old_tail = dev->expiry_tail;
	bool advanced;

	queue_ready_timers(dev);
	/* Moving a timer out of the backlog is about half the work of handling one. */
	budget -= (dev->expiry_tail - old_tail) / 2;
	advanced = (now >= ktwheel_drive_next(drive) ||
		    ktwheel_drive_draining(drive)) &&
		   drain_and_advance(dev, now, budget);
	publish_expiries(dev, old_tail);
	if (!advanced)
		return;
	/* A process that sees this must see all that was due before it. */
	smp_store_release(&dev->queues->look_ns,
			  max(ktwheel_drive_next(drive), KTWHEEL_LOOKING + 1));
}

void ktwheel_shared_notify(struct ktwheel_device *dev)
{
	u32 old_tail = dev->expiry_tail;

	queue_ready_timers(dev);
	if (!ktwheel_shared_unread(dev) && !queue_full(dev))
		queue_expiry(dev, KTWHEEL_NO_TIMER, 0);
	publish_expiries(dev, old_tail);
	ktwheel_drive_note_delivery(&dev->drive, true);
}

int ktwheel_shared_create(struct ktwheel_device *dev)
{
	struct ktwheel_queues *queues = ERR_PTR(-EBUSY);

	if (mutex_lock_killable(&dev->table.lock))
		return -EINTR;
	if (ktwheel_table_unused(&dev->table))
		queues = ktwheel_table_alloc_area(&dev->table, sizeof(*queues));
	if (!IS_ERR(queues)) {
		queues->look_ns = KTWHEEL_NEVER;
		queues->upcoming_ns = KTWHEEL_NEVER;
		WRITE_ONCE(dev->table.shared, true);

		ktwheel_drive_lock(&dev->drive);
		ktwheel_drive_set_pass(&dev->drive, pass);
		/* Pairs with READ_ONCE() wherever neither lock is held. */
		smp_store_release(&dev->queues, queues);
		ktwheel_drive_unlock(&dev->drive);
	}
	mutex_unlock(&dev->table.lock);
	return PTR_ERR_OR_ZERO(queues);
}
