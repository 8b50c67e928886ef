/* SPDX-License-Identifier: MIT */
/*
 * The due queue, which holds timers between their expiry and their callback.
 *
 * Exact timers go into a heap, and leave in order of deadline and then of arming.
 * Other timers go into a list, which is cheaper, and leave in the order they came.
 */
#ifndef KTW_DUE_H
#define KTW_DUE_H

#include "wheel.h"

void due_init(struct due_queue *due);

/* Adds a timer in order of its deadline, whether or not it is exact. */
void due_add_in_order(struct ktw *wheel, struct timer *timer, uint64_t fired);

void due_remove(struct ktw *wheel, struct timer *timer);

/* What due_take() does if the heap is not empty. */
struct timer *due_take_in_order(struct ktw *wheel);

static inline uint64_t due_count(const struct ktw *wheel)
{
	return wheel->due.added - wheel->due.removed;
}

/* Adds a timer that the backend found due at the time @fired, and no longer holds. */
static __always_inline void due_add(struct ktw *wheel, struct timer *timer,
				    uint64_t fired)
{
	unsigned int flags = timer_flags(timer);

	if (unlikely(flags & TIMER_EXACT)) {
		due_add_in_order(wheel, timer, fired);
		return;
	}
	timer_set_flags(timer, flags | TIMER_DUE);
	timer->node.due = fired;
	ktwheel_list_append(&wheel->due.list, &timer->node.link);
	wheel->due.added++;
}

/* Takes the first timer, or NULL. The caller must clear its TIMER_DUE flag. */
static __always_inline struct timer *due_take(struct ktw *wheel)
{
	struct ktwheel_link *head = &wheel->due.list, *first = head->next;

	if (unlikely(wheel->due.heap))
		return due_take_in_order(wheel);
	if (first == head)
		return NULL;
	head->next = first->next;
	first->next->prev = head;
	wheel->due.removed++;
	return timer_of_node(ktwheel_node_of(first));
}

#endif /* KTW_DUE_H */
