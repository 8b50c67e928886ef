/* SPDX-License-Identifier: GPL-2.0-only */
/* Timers on circular lists, for the sorted list and the wheels. */
#ifndef BENCH_LINK_H
#define BENCH_LINK_H

#include "../subject.h"

/* The head of a list is one of these too. @next is NULL when it is on none. */
struct link {
	struct link *next, *prev;
	uint64_t due;
};

static inline void link_init(struct link *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool link_empty(const struct link *head)
{
	return head->next == head;
}

static inline void link_after(struct link *prev, struct link *link)
{
	struct link *next = prev->next;

	link->next = next;
	link->prev = prev;
	next->prev = link;
	prev->next = link;
}

/* For a link that is about to join another list. */
static inline void link_leave(const struct link *link)
{
	struct link *next = link->next, *prev = link->prev;

	if (next) {
		next->prev = prev;
		prev->next = next;
	}
}

static inline void link_remove(struct link *link)
{
	link_leave(link);
	link->next = NULL;
}

/* Timers on no list, with their pages touched so that arming takes no fault. */
static inline struct link *links_allocate(uint32_t count)
{
	struct link *links = malloc(count * sizeof(*links));

	while (links && count--)
		links[count].next = NULL;
	return links;
}

#endif /* BENCH_LINK_H */
