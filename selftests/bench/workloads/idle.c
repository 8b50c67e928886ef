// SPDX-License-Identifier: GPL-2.0-only
/* How often a waiting thread is woken when there is little or nothing to do. */
#include <sys/resource.h>

#include "../bench.h"

#define SPAN_NS (10 * SEC)
#define SPARSE_TIMERS 100

static void ignore(uint32_t id)
{
}

/* The wake-up that ends the span is not counted. */
static long wakeups_during_span(void)
{
	struct rusage before, after;

	getrusage(RUSAGE_SELF, &before);
	wait_until(now_ns() + SPAN_NS);
	getrusage(RUSAGE_SELF, &after);
	return after.ru_nvcsw - before.ru_nvcsw - 1;
}

static uint64_t interrupts(void)
{
	return run.subject->interrupts ? run.subject->interrupts() : 0;
}

void run_idle(void)
{
	uint64_t before;

	expired = ignore;
	open_timers((struct setup){ .timers = run.timers + SPARSE_TIMERS });
	arm_spread(SPARSE_TIMERS, run.timers, now_ns() + 3600 * SEC, 60 * SEC);
	before = interrupts();
	report("none-due", wakeups_during_span(), "wake-ups");
	if (run.subject->interrupts)
		report("interrupts", interrupts() - before, "interrupts");

	arm_spread(0, SPARSE_TIMERS, now_ns() + SPAN_NS / SPARSE_TIMERS / 2,
		   SPAN_NS);
	report("100-due", wakeups_during_span(), "wake-ups");
}
