// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lateness: the clock as a callback reads it, less the deadline. One timer is
 * the probe, armed anew each time; what the others do depends on the workload.
 */
#include <sys/prctl.h>

#include "../bench.h"

/* Not exactly 1 ms, so that the probe drifts against any other periodic work. */
#define INTERVAL_NS (MSEC + 1009)

/* At each multiple of this, every cascading wheel begins a slot of a coarse level. */
#define BOUNDARY_NS (UINT64_C(1) << 30)

static uint64_t woken;

static void note_time(uint32_t id)
{
	if (id == PROBE)
		woken = now_ns();
}

static void prepare(void)
{
	expired = note_time;
	prctl(PR_SET_TIMERSLACK, 1);
	open_timers((struct setup){ .timers = run.timers + 1,
				    .exact_probe = true });
}

/* Returns the lateness. Deadlines that passed during the last wake-up are skipped. */
static uint64_t probe_once(struct op *op)
{
	do
		op->deadline += INTERVAL_NS;
	while (op->deadline < woken + INTERVAL_NS / 10);
	woken = 0;
	apply(run.subject, op, 1);
	while (!woken)
		must(run.subject->wait(NEVER), "cannot wait");
	if (woken < op->deadline)
		fail("delivered a timer early", 0);
	return woken - op->deadline;
}

static void probe(uint32_t samples, uint64_t end)
{
	double *late = allocate(samples, sizeof(*late));
	uint64_t start, cpu, count = 0;
	struct op op = { .id = PROBE };

	if (run.priority)
		set_priority(run.priority);
	/* The first wake-up takes the page faults. */
	op.deadline = now_ns();
	probe_once(&op);

	start = now_ns();
	cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
	do {
		if (count % 1000 == 0)
			stage_begin();
		late[count++] = probe_once(&op);
	} while (count < samples && op.deadline < end);
	cpu = read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu;
	report("cpu", 100.0 * cpu / (now_ns() - start), "percent");
	report_lateness(late, count);
}

static void prepare_with_distant_timers(void)
{
	prepare();
	arm_spread(PROBE + 1, run.timers,
		   now_ns() + 60 * SEC + 10 * INTERVAL_NS * run.samples,
		   60 * SEC);
}

void run_latency(void)
{
	prepare_with_distant_timers();
	probe(run.samples, NEVER);
}

void run_busy(void)
{
	busy_task_prepare();
	prepare_with_distant_timers();
	busy_task_start();
	probe(run.samples, NEVER);
}

/*
 * All the other timers share one coarse slot, so they cascade together. The probe
 * runs until just before the first of them is due.
 */
void run_cascade(void)
{
	uint64_t boundary;

	prepare();
	boundary = now_ns() + run.timers * OP_ALLOWANCE_NS + 2 * BOUNDARY_NS;
	boundary -= boundary % BOUNDARY_NS;
	arm_spread(PROBE + 1, run.timers, boundary + 16 * MSEC, 250 * MSEC);
	if (now_ns() > boundary - BOUNDARY_NS / 2)
		stop("too-slow");
	probe((boundary - now_ns()) / MSEC + 16, boundary + 14 * MSEC);
}
