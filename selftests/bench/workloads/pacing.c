// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pacing: each flow has an exact one-shot timer, which its callback arms for
 * the flow's next packet. The flows have one period and random phases.
 *
 * Timers that fall due during a wake-up share it, so a subject that is slower to
 * wake has fewer wake-ups. The cost includes the callback, which reads the clock.
 */
#include <sys/prctl.h>
#include <sys/resource.h>

#include "../bench.h"

/* A timer that is this late after all the others have stopped is lost. */
#define LOST_NS (2 * SEC)

static uint64_t *deadlines; /* by id; NEVER once the flow has stopped */
static uint64_t period_ns, last_deadline;
static uint32_t flows_running;
static double *late;
static size_t count;

static void send_packet(uint32_t id)
{
	uint64_t now = now_ns(), deadline = deadlines[id];

	if (now < deadline)
		fail("delivered a timer early, or twice", 0);
	late[count++] = (int64_t)(now - deadline);
	deadline += period_ns;
	if (deadline > last_deadline) {
		deadlines[id] = NEVER;
		flows_running--;
		return;
	}
	deadlines[id] = deadline;
	must(run.subject->arm(id, deadline), "cannot arm");
}

static void start_flows(uint32_t rounds)
{
	struct op *ops = allocate(run.timers, sizeof(*ops));
	uint64_t start = now_ns() + MSEC + run.timers * 10 * OP_ALLOWANCE_NS;
	uint32_t id;

	for (id = 0; id < run.timers; id++) {
		deadlines[id] = start + random_between(0, period_ns);
		ops[id] = (struct op){ deadlines[id], id };
	}
	last_deadline = start + rounds * period_ns - 1;
	flows_running = run.timers;
	apply_all(ops, run.timers);
}

/* The waits have no time-out, which would add to the cost of some subjects. */
static void pace_until(size_t deliveries)
{
	while (count < deliveries)
		must(run.subject->wait(NEVER), "cannot wait");
}

static void finish_flows(void)
{
	uint64_t give_up = now_ns() + period_ns + LOST_NS;

	while (flows_running) {
		bool last_chance = now_ns() >= give_up;

		must(run.subject->wait(give_up), "cannot wait");
		if (last_chance && flows_running)
			fail("a timer was lost: it never expired", 0);
	}
}

static long wakeups_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

void run_pacing(void)
{
	/* The first round takes the page faults, and in the last the flows stop. */
	uint32_t rounds = (run.samples + run.timers - 1) / run.timers + 2;
	size_t first, measured;
	long wakeups;
	double cost;

	expired = send_packet;
	period_ns = run.timers * SEC / run.rate;
	deadlines = allocate(run.timers, sizeof(*deadlines));
	late = allocate((size_t)rounds * run.timers, sizeof(*late));
	prctl(PR_SET_TIMERSLACK, 1);
	meter_count_sleeps();
	open_timers((struct setup){ .timers = run.timers, .all_exact = true });
	if (run.priority)
		set_priority(run.priority);
	start_flows(rounds);
	pace_until(run.timers);

	first = count;
	wakeups = wakeups_so_far();
	profile_begin();
	cost = meter_read();
	pace_until((size_t)(rounds - 1) * run.timers);
	cost = meter_read() - cost;
	profile_pause();
	wakeups = wakeups_so_far() - wakeups;
	measured = count - first;
	finish_flows();
	report("delivered", count, "timers");
	/* A subject that is far behind can deliver every round in the first wait. */
	if (!measured)
		stop("too-slow");

	profile_name(run.label, measured);
	report_cost("deadline", cost / measured);
	report("wake-ups", 1000.0 * wakeups / measured, "per-thousand");
	report_lateness(late + first, measured);
}
