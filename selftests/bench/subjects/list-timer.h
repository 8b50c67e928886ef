/* SPDX-License-Identifier: GPL-2.0-only */
/* The timer of the sorted list and the plain wheels, on ktwheel's own lists. */
#ifndef BENCH_LIST_TIMER_H
#define BENCH_LIST_TIMER_H

#include "../subject.h"
#include "wheel/list.h"

/* @link.next is NULL unless the timer is pending. */
struct list_timer {
	struct ktwheel_link link;
	uint64_t due;
};

static inline struct list_timer *list_timer_of(struct ktwheel_link *link)
{
	return (struct list_timer *)link;
}

/* Takes a timer off its list, if it is on one, before it joins another. */
static inline void list_timer_unlink(const struct list_timer *timer)
{
	if (timer->link.next)
		ktwheel_list_remove(&timer->link);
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
