/* SPDX-License-Identifier: GPL-2.0-only */
/* The timer of the sorted list and the plain wheels, and its circular lists. */
#ifndef BENCH_LIST_TIMER_H
#define BENCH_LIST_TIMER_H

#include "../subject.h"

/* A list's head is a link that belongs to no timer. */
struct link {
	struct link *next, *prev;
};

/* @link.next is NULL unless the timer is pending. */
struct list_timer {
	struct link link;
	uint64_t due;
};

static inline void list_init(struct link *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool list_empty(const struct link *head)
{
	return head->next == head;
}

static inline void list_append(struct link *head, struct link *link)
{
	struct link *last = head->prev;

	link->next = head;
	link->prev = last;
	last->next = link;
	head->prev = link;
}

static inline struct list_timer *list_timer_of(struct link *link)
{
	return (struct list_timer *)link;
}

/* Takes a timer off its list, if it is on one, before it joins another. */
static inline void list_timer_unlink(const struct list_timer *timer)
{
	struct link *next = timer->link.next, *prev = timer->link.prev;

	if (!next)
		return;
	next->prev = prev;
	prev->next = next;
}

static inline void list_timer_cancel(struct list_timer *timer)
{
	list_timer_unlink(timer);
	timer->link.next = NULL;
}

/* Writing to each timer touches its page, so that arming takes no fault. */
static inline struct list_timer *list_timers_allocate(uint32_t count)
{
	struct list_timer *timers = malloc(count * sizeof(*timers));

	while (timers && count--)
		timers[count].link.next = NULL;
	return timers;
}

#endif /* BENCH_LIST_TIMER_H */
