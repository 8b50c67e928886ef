// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks that no timer of a replay was early or lost, and reports their lateness.
 * This runs after the replay, so that it is not part of the cost.
 */
#include <stdio.h>

#include "traffic.h"

/*
 * A timer that is overdue by this much more than its subject's resolution when
 * a packet moves it has been lost.
 */
#define LOST_NS (500 * USEC)

static _Noreturn void fail_step(const struct step *step, const char *what,
				uint64_t ns)
{
	char text[96];

	snprintf(text, sizeof(text), "timer %u %s by %llu ns", step->id, what,
		 (unsigned long long)ns);
	fail(text, 0);
}

/* A timer that was armed for a time in the past is due from when it was armed. */
static uint64_t due_at(const struct step *step)
{
	return step->deadline > step->done_at ? step->deadline : step->done_at;
}

/* The loop stops at each end of the window, to read the machine's counts. */
static bool measured(const struct schedule *schedule, uint64_t time)
{
	return time >= schedule->begin + READING_NS &&
	       time + READING_NS < schedule->end;
}

/*
 * Returns the longest that any timer was overdue when a packet moved it. That
 * proves a loss only under instruction counting: elsewhere the process can be
 * kept from running for any length of time.
 */
static uint64_t check_overtaken(const struct schedule *schedule)
{
	const struct step **latest =
		allocate(schedule->timers, sizeof(*latest));
	const struct step *step, *end = schedule->steps + schedule->count;
	uint64_t limit = LOST_NS + run.subject->resolution_ns, worst = 0;

	for (step = schedule->steps; step < end; step++) {
		const struct step *previous = latest[step->id];
		uint64_t overdue;

		if (!step->done_at)
			continue;
		latest[step->id] = step;
		if (!previous || !previous->deadline || previous->fired_at ||
		    !measured(schedule, due_at(previous)))
			continue;
		overdue = time_between(due_at(previous), step->done_at);
		if (run.icount && overdue > limit)
			fail_step(previous, "was lost: it was overdue",
				  overdue);
		if (overdue > worst)
			worst = overdue;
	}
	free(latest);
	return worst;
}

void expiries_check_and_report(const struct schedule *schedule)
{
	const struct step *step, *end = schedule->steps + schedule->count;
	double *lateness = allocate(schedule->count, sizeof(*lateness));
	double worst = check_overtaken(schedule);
	size_t count = 0, delivered = 0;

	for (step = schedule->steps; step < end; step++) {
		if (!step->fired_at)
			continue;
		if (step->fired_at < step->deadline)
			fail_step(step, "expired early",
				  step->deadline - step->fired_at);
		delivered += step->deadline < schedule->end;
		if (measured(schedule, due_at(step)))
			lateness[count++] = step->fired_at - due_at(step);
	}
	report("delivered", delivered, "timers");
	if (!count)
		return;
	report_time("median", median(lateness, count));
	report_time("p99", lateness[count * 99 / 100]);
	report_time("worst",
		    lateness[count - 1] > worst ? lateness[count - 1] : worst);
}
