// SPDX-License-Identifier: GPL-2.0-only
/*
 * A list in order of deadline. It is searched from its end, so if all timers have the same
 * time-out, an arm only appends.
 */
#include "list.h"

#define LONGEST_SEARCH 10000

/* Its deadline is 0, which ends every search. */
static struct entry head;

static void list_open(struct object **objects, uint32_t count)
{
	list_init(&head, 1);
	list_prepare(objects, count);
}

static void list_arm(void *timer, uint64_t deadline, uint64_t period)
{
	struct entry *entry = timer, *next = &head;
	unsigned int steps = 0;

	if (gave_up) {
		list_cancel(entry);
		return;
	}
	list_unlink(entry);
	entry->deadline = deadline;
	for (; next->prev->deadline > deadline; steps++)
		next = next->prev;
	gave_up = steps > LONGEST_SEARCH;
	list_add_before(next, entry);
}

static void list_expire(uint64_t now, uint64_t period)
{
	struct entry *entry;

	while ((entry = head.next) != &head && entry->deadline <= now) {
		if (period)
			list_arm(entry, entry->deadline + period, 0);
		else
			list_cancel(entry);
		expired(object_of(entry));
	}
}

PLAY(list_play, list_expire, list_arm, list_cancel)

const struct subject sorted_list = {
	.name = "sorted-list",
	.open = list_open,
	.play = list_play,
};
