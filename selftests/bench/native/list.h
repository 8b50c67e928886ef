/* SPDX-License-Identifier: GPL-2.0-only */
/* The timer of the rivals that keep circular lists. A list's head is such a timer too. */
#ifndef NATIVE_LIST_H
#define NATIVE_LIST_H

#include "native.h"

/* @next is NULL unless the timer is pending. */
struct entry {
	struct entry *next, *prev;
	uint64_t deadline;
};

static inline void list_init(struct entry *heads, size_t count)
{
	for (; count--; heads++)
		*heads = (struct entry){ .next = heads, .prev = heads };
}

static inline void list_prepare(struct object **objects, uint32_t count)
{
	while (count--)
		*(struct entry *)objects[count]->timer = (struct entry){};
}

static inline void list_add_before(struct entry *next, struct entry *entry)
{
	struct entry *prev = next->prev;

	entry->next = next;
	entry->prev = prev;
	prev->next = entry;
	next->prev = entry;
}

static inline void list_unlink(const struct entry *entry)
{
	if (entry->next) {
		entry->next->prev = entry->prev;
		entry->prev->next = entry->next;
	}
}

static inline void list_cancel(void *timer)
{
	struct entry *entry = timer;

	list_unlink(entry);
	entry->next = NULL;
}

#endif /* NATIVE_LIST_H */
