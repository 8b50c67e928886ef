// SPDX-License-Identifier: GPL-2.0-only
/*
 * All the CPU from the end of arming to the last delivery, for timers that fall
 * due 100 ns apart, 200 ms or more later. Beyond SAMPLE timers the others stay
 * far away, so that every size has the same distance to cascade.
 */
#include "../bench.h"

#define SAMPLE 100000
#define SPACING_NS 100

static uint32_t delivered;

static void count(uint32_t id)
{
	delivered++;
}

void run_expire(void)
{
	uint32_t sample = min_u64(run.timers, SAMPLE), i;
	struct op *ops = allocate(sample, sizeof(*ops));
	uint32_t *ids = shuffled_ids(sample);
	uint64_t first;
	double start;

	expired = count;
	meter_count_sleeps();
	open_timers((struct setup){ .timers = run.timers });
	arm_spread(sample, run.timers - sample, now_ns() + 3600 * SEC,
		   60 * SEC);

	first = now_ns() + sample * op_allowance_ns() + 200 * MSEC;
	for (i = 0; i < sample; i++)
		ops[i] = (struct op){ first + i * SPACING_NS, ids[i] };
	apply_all(ops, sample);
	if (now_ns() >= first)
		stop("too-slow");

	stage_begin();
	start = meter_read();
	while (delivered < sample)
		must(run.subject->wait(NEVER), "cannot wait");
	report_cost("expire", (meter_read() - start) / sample);
}
