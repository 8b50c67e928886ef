/* SPDX-License-Identifier: MIT */
/*
 * The due queue, which holds timers between their expiry and their callback.
 *
 * Timers are added in the order in which they fell due, and can run once the queue has
 * been closed. Closing puts the exact ones among them in order of deadline and then of
 * arming. A timer never runs in an earlier dispatch than one that was closed in before
 * it, so none can starve.
 *
 * A long queue has left the cache by the time that it runs. So the address of its n-th timer is
 * noted in the spare word of id n, from where it is fetched ahead. That is only a hint: the
 * timer may have moved or gone.
 */
#ifndef KTW_DUE_H
#define KTW_DUE_H

#include "wheel.h"

/* A queue is long from this many timers on, and they are fetched this far ahead. */
#define DUE_LONG 256
#define DUE_AHEAD 16

void due_init(struct due_queue *due);
void due_remove(struct ktw *wheel, struct timer *timer);

/* Only for due_add() and due_close(). */
void due_add_exact(struct ktw *wheel, struct timer *timer);
void due_close_exact(struct ktw *wheel, unsigned int max);

static inline uint64_t due_count(const struct ktw *wheel)
{
	return wheel->due.added - wheel->due.removed;
}

static inline bool due_can_run(const struct ktw *wheel)
{
	return !ktwheel_list_empty(&wheel->due.list);
}

/* Adds a timer that is not filed. Its due time must say when it fell due. */
static __always_inline void due_add(struct ktw *wheel, struct timer *timer)
{
	unsigned int flags = timer_flags(timer);

	if (unlikely(due_count(wheel) >= DUE_LONG))
		*ids_spare(&wheel->ids, due_count(wheel)) = &timer->node;
	timer_set_flags(timer, flags | TIMER_DUE);
	wheel->due.added++;
	if (unlikely(flags & TIMER_EXACT))
		due_add_exact(wheel, timer);
	else
		ktwheel_list_append(&wheel->due.fresh, &timer->node.link);
}

/* Lets the timers that have been added run. The caller is going to run up to @max. */
static __always_inline void due_close(struct ktw *wheel, unsigned int max)
{
	struct due_queue *due = &wheel->due;

	due->found_at = wheel_time(wheel);
	due->removed_by_close = due->removed;
	if (unlikely(due->exact || due->mixed))
		due_close_exact(wheel, max);
	else
		ktwheel_list_splice(&due->list, &due->fresh);
}

/* Takes the first timer that can run, or NULL. The caller must clear its TIMER_DUE. */
static __always_inline struct timer *due_take(struct ktw *wheel)
{
	struct ktwheel_link *head = &wheel->due.list, *first = head->next;
	uint64_t ahead =
		wheel->due.removed - wheel->due.removed_by_close + DUE_AHEAD;

	if (first == head)
		return NULL;
	head->next = first->next;
	first->next->prev = head;
	if (unlikely(ahead >= DUE_LONG) && ahead < wheel->ids.used)
		ktwheel_node_prefetch(*ids_spare(&wheel->ids, ahead));
	wheel->due.removed++;
	return timer_of_node(ktwheel_node_of(first));
}

/* Whether only one timer has been taken since the queue was closed. */
static inline bool due_has_given_one(const struct ktw *wheel)
{
	return wheel->due.removed - wheel->due.removed_by_close == 1;
}

/* When the program must wake for the queue, which must not be empty. */
static inline uint64_t due_wake_time(const struct ktw *wheel)
{
	return due_can_run(wheel) || wheel->due.exact ? 0 : wheel->due.fresh_by;
}

#endif /* KTW_DUE_H */
