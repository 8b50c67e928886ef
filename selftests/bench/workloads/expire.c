// SPDX-License-Identifier: GPL-2.0-only
/*
 * All the CPU from the end of arming to the last delivery, for timers that fall
 * due 100 ns apart, 400 ms after arming began. So dense a burst lets every subject
 * share its wake-ups.
 */
#include "../bench.h"

#define SPACING_NS UINT64_C(100)
#define LEAD_NS (400 * MSEC)

static uint32_t delivered;

static void count(uint32_t id)
{
	delivered++;
}

void run_expire(void)
{
	struct op *ops = allocate(run.timers, sizeof(*ops));
	uint32_t *ids = shuffled_ids(run.timers), i;
	uint64_t first;
	double cost;

	expired = count;
	meter_count_sleeps();
	open_timers((struct setup){ .timers = run.timers });
	first = now_ns() + LEAD_NS;
	for (i = 0; i < run.timers; i++)
		ops[i] = (struct op){ first + i * SPACING_NS, ids[i] };
	apply_all(ops, run.timers);
	if (now_ns() >= first)
		stop("too-slow");

	stage_begin();
	profile_begin();
	cost = meter_read();
	while (delivered < run.timers)
		must(run.subject->wait(NEVER), "cannot wait");
	cost = meter_read() - cost;
	if (delivered > run.timers || now_ns() < ops[run.timers - 1].deadline)
		fail("delivered a timer early, or twice", 0);
	profile_end("expire", run.timers);
	report_cost("expire", cost / run.timers);
}
