// SPDX-License-Identifier: GPL-2.0-only
/*
 * Retransmission timers. Within one time-out of 200 ms a connection's timer is
 * armed once and moved run.moves times, a packet each. Half the connections
 * postpone it; the others cancel it and arm it again. One in a hundred gets no
 * packets, so that its timer expires, and is armed again then.
 *
 * No CPU could take the packets of a large size in 200 ms, so every duration,
 * the tick included, is stretched by a power of two. A wheel does the same work
 * then, only more slowly.
 */
#include "../bench.h"

#define TIMEOUT_NS (200 * MSEC)
#define TURNS 200
#define MAX_TICK_SHIFT 29

/* Real time cannot be skipped, so a stretched time-out is only sampled. */
#define MAX_NATIVE_NS (1000 * MSEC)

static const struct subject *subject;
static uint64_t timeout, start, packets;
static uint32_t *order, *overdue;
static uint32_t silent, overdue_count, expiries;

/* Packets are numbered from the start; these are the current turn's. */
static uint64_t next_packet, end_packet;

static uint64_t packets_per_timeout(void)
{
	return (uint64_t)run.timers * (run.moves + 1);
}

static uint64_t packets_per_turn(void)
{
	return (packets_per_timeout() + TURNS - 1) / TURNS;
}

/* Packets arrive in bursts, one a turn. */
static uint64_t arrival(uint64_t packet)
{
	return start +
	       (uint64_t)((double)(packet - packet % packets_per_turn()) *
			  timeout / packets_per_timeout());
}

static void note_expiry(uint32_t id)
{
	/* Connections that do get packets are expiring: it has fallen behind. */
	if (++expiries > 2 * silent + 16 || overdue_count == run.timers)
		stop("too-slow");
	overdue[overdue_count++] = id;
}

static void receive(void)
{
	uint32_t position = next_packet % run.timers;
	uint64_t deadline = turn_time + timeout;

	while (overdue_count)
		must(subject->arm(overdue[--overdue_count], deadline),
		     "cannot arm");
	for (; next_packet < end_packet; next_packet++) {
		uint32_t id = order[position];

		if (++position == run.timers)
			position = 0;
		if (id < silent)
			continue;
		if (id & 1)
			must(subject->cancel(id), "cannot cancel");
		must(subject->arm(id, deadline), "cannot arm");
		packets++;
	}
}

static void play_turn(void)
{
	end_packet = next_packet + packets_per_turn();
	take_turn(subject, receive);
	wait_until(arrival(next_packet));
}

/* What receive() itself costs for a packet. */
static double loop_cost(void)
{
	double before = meter_read();

	subject = no_subject;
	end_packet = 200000;
	take_turn(subject, receive);
	next_packet = 0;
	return (meter_read() - before) / packets;
}

/*
 * Spreads the first deadlines over a whole time-out. That is the steady state
 * of a subject that moves timers lazily, so its deferred work is due at the
 * usual rate from the second packet of each connection on.
 */
static void arm_all(void)
{
	struct op *ops = allocate(run.timers, sizeof(*ops)), *op = ops;
	uint32_t position;
	uint64_t round;

	start = now_ns() + run.timers * op_allowance_ns();
	for (round = 1; round <= run.moves; round++) {
		for (position = round - 1; position < run.timers;
		     position += run.moves) {
			op->deadline = arrival(round * run.timers + position);
			op++->id = order[position];
		}
	}
	apply_all(ops, run.timers);
}

void run_mix(void)
{
	unsigned int stretch = 0;
	double overhead, before, cost;
	uint64_t last, give_up;

	while (TIMEOUT_NS << stretch <
	       packets_per_timeout() * op_allowance_ns())
		stretch++;
	if (TICK_SHIFT + stretch > MAX_TICK_SHIFT)
		stop("unsupported");
	timeout = TIMEOUT_NS << stretch;
	silent = run.timers / 100;
	order = shuffled_ids(run.timers);
	overdue = allocate(run.timers, sizeof(*overdue));
	expired = note_expiry;

	meter_count_sleeps();
	overhead = loop_cost();
	subject = run.subject;
	open_timers((struct setup){ .timers = run.timers,
				    .tick_shift = TICK_SHIFT + stretch,
				    .common_ns = timeout });
	arm_all();
	wait_until(start);

	stage_begin();
	while (next_packet < run.timers) {
		play_turn();
		stage_progress(next_packet, run.timers);
	}

	last = next_packet + packets_per_timeout();
	give_up = run.icount ? NEVER : now_ns() + MAX_NATIVE_NS;
	packets = 0;
	stage_begin();
	profile_begin();
	before = meter_read();
	do
		play_turn();
	while (next_packet < last && turn_time < give_up &&
	       !stage_has_enough());
	cost = meter_read() - before;
	profile_end("packet", packets);
	report_cost("packet", cost / packets - overhead);
	report("stretch", 1U << stretch, "times");
	report("packets", packets, "packets");
	report("expired", expiries, "timers");
}
