/* SPDX-License-Identifier: MIT */
/*
 * The process's half of the protocol of the shared wheel, which docs/shared.md describes.
 *
 * A timer's shared deadline is KTW_NEVER unless the timer is pending and the module holds
 * it. An entry of the expiry queue may be out of date, and is ignored then.
 */
#ifndef KTW_SHARED_H
#define KTW_SHARED_H

#include <sys/ioctl.h>

#include "../wheel.h"
#include "ordering.h"

/* The timers' words are mapped in blocks, so that growing takes a bounded time. */
#define SHARED_BLOCK_IDS 16384U

/* Makes the wheel's descriptor a shared wheel. shared_close() must follow even a failure. */
int shared_open(struct ktw *wheel);
void shared_close(struct ktw *wheel);

/*
 * These provide memory for the ids from @first to before @end, and free that from @end up. They
 * are called with the resize lock, and without the wheel's. All other calls need that.
 */
int shared_reserve(struct ktw *wheel, uint32_t first, uint32_t end);
int shared_trim(struct ktw *wheel, uint32_t end);

/* Cancels the timer with that id, and has the module's next pass drop it. */
int shared_drop(struct ktw *wheel, uint32_t id);

/* Has the module take what is in the arm queue. The second call first checks for any. */
int shared_drain(struct ktw *wheel);
int shared_flush(struct ktw *wheel);

/* Has the module add what is due to the expiry queue, and updates wheel_time(). */
int shared_collect(struct ktw *wheel);

/* Notes what such a call has stored in @collect. Returns its @result if that is an error. */
int shared_note_collected(struct ktw *wheel,
			  const struct ktwheel_collect *collect, int result);

/*
 * Returns a time, @now at the latest, by which all that was due is in the expiry queue.
 * @now must have been read before this call.
 */
uint64_t shared_reached(struct ktw *wheel, uint64_t now);

/* The time before which the module will hand no timer back. */
uint64_t shared_next(struct ktw *wheel);

int shared_set_budget(struct ktw *wheel, unsigned int budget);

/* Returns the result of an ioctl, or a negative errno. */
static inline int shared_ioctl(const struct ktw *wheel, unsigned long request,
			       void *arg)
{
	int result = ioctl(descriptor_fd(&wheel->file), request, arg);

	return result < 0 ? -errno : result;
}

static inline struct ktwheel_shared_timer *shared_timer(const struct ktw *wheel,
							uint32_t id)
{
	return &wheel->shared
			.blocks[id / SHARED_BLOCK_IDS][id % SHARED_BLOCK_IDS];
}

/* Stores a deadline that is no earlier than the last. The module will read it in time. */
static inline void shared_store(struct ktw *wheel, uint32_t id,
				uint64_t deadline)
{
	STORE(shared_timer(wheel, id)->deadline_ns, deadline, RELAXED);
}

/* While the module holds a timer, the link of its node is free to point to its words. */
static inline void shared_link(const struct ktw *wheel, struct timer *timer,
			       uint32_t id)
{
	timer->node.link.next = (void *)shared_timer(wheel, id);
}

static inline struct ktwheel_shared_timer *
shared_words(const struct timer *timer)
{
	return (void *)timer->node.link.next;
}

/* Stores a timer's deadline, which is earlier than the last, and returns as the next does. */
static __always_inline bool shared_bring_forward(const struct timer *timer)
{
	struct ktwheel_shared_timer *shared = shared_words(timer);
	uint64_t deadline = timer->node.deadline;

	/* Either the module sees this deadline, or this sees its new filed time. */
	return deadline >=
	       STORE_THEN_LOAD(shared->deadline_ns, deadline, shared->filed_ns);
}

/* Stores a timer's deadline in place of @old. Returns whether the module will read it in time. */
static __always_inline bool shared_change(const struct timer *timer,
					  uint64_t old)
{
	if (timer->node.deadline < old)
		return shared_bring_forward(timer);
	STORE(shared_words(timer)->deadline_ns, timer->node.deadline, RELAXED);
	return true;
}

/* Adds an id to the arm queue, and makes sure that the module takes it by @due. */
static __always_inline int shared_enqueue(struct ktw *wheel, uint32_t id,
					  uint64_t due)
{
	struct ktwheel_queues *queues = wheel->shared.queues;
	uint32_t tail = queues->arm_tail;
	uint64_t look;

	/* The acquire ensures that the module has read the entries before its head. */
	if (unlikely(tail - LOAD(queues->arm_head, ACQUIRE) ==
		     KTWHEEL_QUEUE_ENTRIES)) {
		int err = shared_drain(wheel);

		if (err)
			return err;
	}
	queues->arms[tail % KTWHEEL_QUEUE_ENTRIES] =
		(struct ktwheel_arm_entry){ id, wheel->core.shift };
	/* Either a pass sees this tail, or this load sees that the pass has begun. */
	look = STORE_THEN_LOAD(queues->arm_tail, tail + 1, queues->look_ns);
	return likely(look <= due && look != KTWHEEL_LOOKING) ?
		       0 :
		       shared_drain(wheel);
}

/* Has the module file a timer for its stored deadline. Returns false if a call failed. */
static __always_inline bool shared_queue(struct ktw *wheel,
					 const struct timer *timer, uint32_t id)
{
	return !shared_enqueue(wheel, id,
			       ktwheel_round(timer->node.deadline,
					     wheel->core.shift));
}

/* Takes the next timer from the expiry queue, or NULL. The module no longer holds it. */
static __always_inline struct timer *shared_take(struct ktw *wheel)
{
	struct ktwheel_queues *queues = wheel->shared.queues;

	while (queues->expiry_head != LOAD(queues->expiry_tail, ACQUIRE)) {
		uint32_t id = queues->expiries[queues->expiry_head %
					       KTWHEEL_QUEUE_ENTRIES]
				      .id;

		STORE(queues->expiry_head, queues->expiry_head + 1, RELEASE);
		/* A trim may since have taken the id out of use, or the sharing have ended. */
		if (id >= wheel->ids.used || wheel->far == KTW_NEVER ||
		    LOAD(shared_timer(wheel, id)->deadline_ns, RELAXED) ==
			    KTW_NEVER)
			continue;
		shared_store(wheel, id, KTW_NEVER);
		return ids_entry(&wheel->ids, id)->timer;
	}
	return NULL;
}

/* Follows the emptying of the expiry queue. Returns whether there has been a new notice. */
static inline bool shared_take_notice(struct ktw *wheel)
{
	struct ktwheel_queues *queues = wheel->shared.queues;
	uint64_t taken = wheel->shared.notices;

	/* Either this sees a notice, or the module sees the queue empty and adds an entry. */
	wheel->shared.notices = STORE_THEN_LOAD(queues->expiry_head,
						queues->expiry_head,
						queues->notices);
	return wheel->shared.notices != taken;
}

/* Whether due timers are waiting in the module until the process calls it. */
static inline bool shared_has_backlog(const struct ktw *wheel)
{
	return LOAD(wheel->shared.queues->backlog, ACQUIRE);
}

/* Whether the module has handed timers back, or has a pass to make by @now. */
static inline bool shared_has_work(const struct ktw *wheel, uint64_t now)
{
	const struct ktwheel_queues *queues = wheel->shared.queues;

	return LOAD(queues->look_ns, ACQUIRE) <= now ||
	       shared_has_backlog(wheel) ||
	       LOAD(queues->expiry_tail, RELAXED) != queues->expiry_head;
}

#endif /* KTW_SHARED_H */
