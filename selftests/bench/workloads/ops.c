// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cost of one operation on a random timer, among timers whose deadlines
 * are random too and one to two minutes away.
 */
#include <stdio.h>

#include "../bench.h"

#define SAMPLE 50000
#define TURN_OPS 1024

/* A subject this slow gets short turns, so that it can be stopped in time. */
#define SLOW_OP_NS (20 * USEC)
#define SHORT_TURN_OPS 16

struct tally {
	const char *name;
	double cost;
	uint64_t ops;
	uint64_t syscalls;
	bool enough;
};

static uint64_t syscalls(void)
{
	return run.subject->syscalls ? run.subject->syscalls() : 0;
}

/* Returns how many it did, which is all of them if @whole. */
static uint32_t apply_turns(const struct subject *subject, const struct op *ops,
			    uint32_t count, bool whole)
{
	uint32_t done = 0, step = whole ? TURN_OPS : SHORT_TURN_OPS;

	while (done < count) {
		step = min_u64(step, count - done);
		apply(subject, ops + done, step);
		done += step;
		if (whole)
			stage_progress(done, count);
		else if (stage_has_enough())
			break;
		if (now_ns() - turn_time < step * SLOW_OP_NS)
			step = TURN_OPS;
	}
	return done;
}

static void measure(struct tally *tally, const struct op *ops, uint32_t count,
		    bool whole)
{
	uint64_t calls = syscalls();
	double start, cost;
	uint32_t done;

	stage_begin();
	profile_begin();
	start = meter_read();
	done = apply_turns(run.subject, ops, count, whole);
	cost = meter_read() - start;
	profile_end(tally->name, done);
	tally->enough |= stage_has_enough();
	tally->syscalls += syscalls() - calls;

	stage_begin();
	start = meter_read();
	apply_turns(no_subject, ops, done, whole);
	tally->cost += cost - (meter_read() - start);
	tally->ops += done;
}

static void report_tally(const struct tally *tally)
{
	char metric[32];

	report_cost(tally->name, tally->cost / tally->ops);
	if (!run.subject->syscalls)
		return;
	snprintf(metric, sizeof(metric), "%s-syscalls", tally->name);
	report(metric, 1e6 * tally->syscalls / tally->ops, "per-million");
}

/* Brings random timers to the front, in random order. */
static void draw_sample(struct op *ops, uint32_t sample)
{
	uint32_t i;

	for (i = 0; i < sample; i++) {
		struct op *other = &ops[random_between(i, run.timers)];
		struct op op = *other;

		*other = ops[i];
		ops[i] = op;
	}
}

void run_ops(void)
{
	struct tally arm = { .name = "arm" }, postpone = { .name = "postpone" };
	struct tally advance = { .name = "advance" };
	struct tally cancel = { .name = "cancel" };
	uint32_t sample = min_u64(run.timers, SAMPLE), i;
	struct op *ops = allocate(run.timers, sizeof(*ops));
	uint32_t *ids = shuffled_ids(run.timers);
	uint64_t first, last;

	open_timers((struct setup){ .timers = run.timers });
	first = now_ns() + 60 * SEC;
	last = first + 60 * SEC;
	for (i = 0; i < run.timers; i++)
		ops[i] = (struct op){ random_between(first, last), ids[i] };
	measure(&arm, ops, run.timers, true);
	report_tally(&arm);

	do {
		draw_sample(ops, sample);
		for (i = 0; i < sample; i++)
			ops[i].deadline = random_between(ops[i].deadline, last);
		measure(&postpone, ops, sample, false);
		draw_sample(ops, sample);
		for (i = 0; i < sample; i++)
			ops[i].deadline =
				random_between(first, ops[i].deadline);
		measure(&advance, ops, sample, false);
	} while (postpone.ops < SAMPLE / 5 && !postpone.enough);
	report_tally(&postpone);
	report_tally(&advance);

	/* Half stay, so that there are still about as many as the size says. */
	draw_sample(ops, sample);
	for (i = 0; i < sample; i++)
		ops[i].deadline = 0;
	measure(&cancel, ops, (sample + 1) / 2, false);
	report_tally(&cancel);
}
