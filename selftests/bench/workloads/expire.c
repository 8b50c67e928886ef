// SPDX-License-Identifier: GPL-2.0-only
/*
 * All the CPU from the end of arming to the last delivery, for timers that fall
 * due 100 ns apart, 400 ms after arming began. Any beyond SAMPLE stay far away,
 * so that every size has the same distance to cascade. So dense a burst lets every
 * subject share its wake-ups, though at 1,000 timers they still show.
 */
#include "../bench.h"

#define SAMPLE 100000
#define SPACING_NS 100
#define LEAD_NS (400 * MSEC)

/* The kernel's housekeeping can distort a small sample, so take the median of these. */
#define SMALL_SAMPLE_ROUNDS 5

/* libktwheel gives timers to the module only when no callback has run lately. */
#define PAUSE_NS (20 * MSEC)

static uint32_t delivered;

static void count(uint32_t id)
{
	delivered++;
}

static double expire_once(struct op *ops, uint32_t sample)
{
	uint64_t first = now_ns() + LEAD_NS;
	double start, cost;
	uint32_t i;

	for (i = 0; i < sample; i++)
		ops[i].deadline = first + i * SPACING_NS;
	delivered = 0;
	apply_all(ops, sample);
	if (now_ns() >= first)
		stop("too-slow");

	stage_begin();
	profile_begin();
	start = meter_read();
	while (delivered < sample)
		must(run.subject->wait(NEVER), "cannot wait");
	cost = meter_read() - start;
	profile_end("expire", sample);
	return cost / sample;
}

void run_expire(void)
{
	uint32_t sample = min_u64(run.timers, SAMPLE), i;
	uint32_t rounds = run.icount && sample < SAMPLE ? SMALL_SAMPLE_ROUNDS :
							  1;
	struct op *ops = allocate(sample, sizeof(*ops));
	uint32_t *ids = shuffled_ids(sample);
	double costs[SMALL_SAMPLE_ROUNDS];

	expired = count;
	meter_count_sleeps();
	open_timers((struct setup){ .timers = run.timers });
	arm_spread(sample, run.timers - sample, now_ns() + 3600 * SEC,
		   60 * SEC);
	for (i = 0; i < sample; i++)
		ops[i].id = ids[i];
	for (i = 0; i < rounds; i++) {
		if (i)
			wait_until(now_ns() + PAUSE_NS);
		costs[i] = expire_once(ops, sample);
	}
	report_cost("expire", median(costs, rounds));
}
