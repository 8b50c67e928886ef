// SPDX-License-Identifier: GPL-2.0-only
/*
 * A list in order of deadline. It is searched from its end, so if all timers have
 * the same time-out, an arm only appends.
 */
#include "list-timer.h"

/* The head is due at 0, which ends every search. */
static struct list_timer head, *timers;

static int list_open(const struct setup *setup)
{
	list_init(&head.link);
	timers = list_timers_allocate(setup->timers);
	return timers ? alarm_open() : -ENOMEM;
}

static int list_arm(uint32_t id, uint64_t deadline)
{
	struct list_timer *timer = &timers[id];
	struct link *next = &head.link;

	list_timer_unlink(timer);
	timer->due = deadline;
	while (list_timer_of(next->prev)->due > deadline)
		next = next->prev;
	/* Appending to any link puts the timer just before it. */
	list_append(next, &timer->link);
	return 0;
}

static int list_cancel(uint32_t id)
{
	list_timer_cancel(&timers[id]);
	return 0;
}

static uint64_t first_deadline(void)
{
	return list_empty(&head.link) ? NEVER :
					list_timer_of(head.link.next)->due;
}

static int list_wait(uint64_t until)
{
	int err = alarm_sleep(first_deadline(), until);
	uint64_t now = now_ns();

	while (first_deadline() <= now) {
		struct list_timer *timer = list_timer_of(head.link.next);

		list_timer_cancel(timer);
		expired(timer - timers);
	}
	return err;
}

SUBJECT(list, .name = "sorted-list", .suits = FOR_COSTS,
	.summary = "a list in order of deadline, searched from its end",
	.open = list_open, .arm = list_arm, .cancel = list_cancel,
	.wait = list_wait);
