// SPDX-License-Identifier: GPL-2.0-only
#include <stddef.h>

#include "events.h"

static RB_HEAD(event_tree, event) pending_events;
static uint64_t now_ns, next_sequence;

static int compare(const struct event *a, const struct event *b)
{
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

RB_GENERATE_INTERNAL(event_tree, event, node, compare, static inline)

uint64_t events_now(void)
{
	return now_ns;
}

void events_schedule(struct event *event, uint64_t time_ns)
{
	events_cancel(event);
	event->time_ns = time_ns > now_ns ? time_ns : now_ns;
	event->sequence = next_sequence++;
	event->pending = true;
	RB_INSERT(event_tree, &pending_events, event);
}

void events_cancel(struct event *event)
{
	if (event->pending)
		RB_REMOVE(event_tree, &pending_events, event);
	event->pending = false;
}

void events_run_until(uint64_t end_ns)
{
	struct event *event;

	while ((event = RB_MIN(event_tree, &pending_events)) &&
	       event->time_ns < end_ns) {
		now_ns = event->time_ns;
		events_cancel(event);
		event->run(event->data);
	}
	now_ns = end_ns;
}
