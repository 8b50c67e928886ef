// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cost of one operation on a random timer, among timers whose deadlines are
 * random too and one to two minutes away. The cost of the same loop with no timers
 * is subtracted. The metric "advance" is bringing forward, and "re-arm" is the mean
 * of that and postponing.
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

/* Returns how many operations it made. Unless @whole, it may stop early. */
static uint32_t apply_turns(const struct subject *subject, const struct op *ops,
			    uint32_t count, bool whole)
{
	uint32_t done = 0, step = whole ? TURN_OPS : SHORT_TURN_OPS;
	uint64_t start;

	while (done < count) {
		step = min_u64(step, count - done);
		start = now_ns();
		apply(subject, ops + done, step);
		done += step;
		if (whole)
			stage_progress(done, count);
		else if (stage_has_enough())
			break;
		if (now_ns() - start < step * SLOW_OP_NS)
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

/* Moves a random sample of @ops to the start of the array, in random order. */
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

/* Gives each timer a random deadline from @first to @last, in random order. */
static struct op *first_arms(uint64_t first, uint64_t last)
{
	struct op *ops = allocate(run.timers, sizeof(*ops));
	uint32_t *ids = shuffled_ids(run.timers), i;

	for (i = 0; i < run.timers; i++)
		ops[i] = (struct op){ random_between(first, last), ids[i] };
	return ops;
}

/* The subject's @hand_over stands in for its @arm. */
static void measure_hand_over(const struct op *ops, uint32_t count)
{
	struct tally tally = { .name = "hand-over" };
	static struct subject mover;

	mover = *run.subject;
	mover.arm = mover.hand_over;
	run.subject = &mover;
	measure(&tally, ops, count, false);
	report_tally(&tally);
}

void run_ops(void)
{
	struct tally arm = { .name = "arm" }, postpone = { .name = "postpone" };
	struct tally advance = { .name = "advance" };
	struct tally cancel = { .name = "cancel" };
	uint32_t sample = min_u64(run.timers, SAMPLE), i;
	uint32_t half = (sample + 1) / 2;
	uint64_t first, last;
	struct op *ops;

	open_timers((struct setup){ .timers = run.timers });
	first = now_ns() + 60 * SEC;
	last = first + 60 * SEC;
	ops = first_arms(first, last);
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
	report_cost("re-arm", (postpone.cost / postpone.ops +
			       advance.cost / advance.ops) /
				      2);

	/* Cancel only half the sample, to keep the number of timers near the size. */
	draw_sample(ops, sample);
	for (i = 0; i < half; i++)
		ops[i].deadline = 0;
	measure(&cancel, ops, half, false);
	report_tally(&cancel);
	if (run.subject->hand_over && sample > half)
		measure_hand_over(ops + half, sample - half);
}
