// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <stdio.h>

#include "timer.h"

static const char *cause(const struct timer *timer)
{
	return timer->in_callback ? "expiry" : "";
}

static void expire(void *data)
{
	struct timer *timer = data;

	timer->in_callback = true;
	timer->callback(timer->data);
	timer->in_callback = false;
}

void timer_print_header(void)
{
	puts("time_ns,timer,op,deadline_ns,cause");
}

void timer_arm(struct timer *timer, uint64_t deadline_ns)
{
	static unsigned int next_number;

	if (!timer->numbered) {
		timer->number = next_number++;
		timer->numbered = true;
		timer->expiry = (struct event){ .run = expire, .data = timer };
	}
	printf("%" PRIu64 ",%u,arm,%" PRIu64 ",%s\n", events_now(),
	       timer->number, deadline_ns, cause(timer));
	events_schedule(&timer->expiry, deadline_ns);
}

void timer_cancel(struct timer *timer)
{
	if (!timer->expiry.pending)
		return;
	printf("%" PRIu64 ",%u,cancel,,%s\n", events_now(), timer->number,
	       cause(timer));
	events_cancel(&timer->expiry);
}
