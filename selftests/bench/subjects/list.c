// SPDX-License-Identifier: GPL-2.0-only
/* A sorted list, searched from its end, where a constant time-out belongs. */
#include "link.h"

static struct link head, *timers;

static int list_open(const struct setup *setup)
{
	link_init(&head);
	timers = links_allocate(setup->timers);
	return timers ? alarm_open() : -ENOMEM;
}

static int list_arm(uint32_t id, uint64_t deadline)
{
	struct link *timer = &timers[id], *prev;

	link_leave(timer);
	timer->due = deadline;
	/* The head is due at 0, which ends the search. */
	for (prev = head.prev; prev->due > deadline; prev = prev->prev)
		;
	link_after(prev, timer);
	return 0;
}

static int list_cancel(uint32_t id)
{
	link_remove(&timers[id]);
	return 0;
}

static int list_wait(uint64_t until)
{
	int err =
		alarm_sleep(link_empty(&head) ? NEVER : head.next->due, until);
	uint64_t now = now_ns();

	while (!link_empty(&head) && head.next->due <= now) {
		struct link *timer = head.next;

		link_remove(timer);
		expired(timer - timers);
	}
	return err;
}

SUBJECT(list, .name = "sorted-list", .open = list_open, .arm = list_arm,
	.cancel = list_cancel, .wait = list_wait);
