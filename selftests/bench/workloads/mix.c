// SPDX-License-Identifier: GPL-2.0-only
/*
 * Retransmission timers. Within one time-out of 200 ms a connection's timer is
 * armed once and moved run.moves times, a packet each. Half the connections
 * postpone it; the others cancel it and arm it again. One in a hundred gets no
 * packets, so that its timer expires, and is armed again then.
 *
 * No CPU could take the packets of a large size in 200 ms, so every duration,
 * the tick included, is stretched by a power of two. A wheel does the same work
 * then, only more slowly. The factor is reported as "stretch".
 *
 * The cost is all the CPU divided by the packets, so it includes sleeping,
 * interrupts, cascades and the moves that a subject has deferred.
 *
 * Two variants draw each time-out at random; see &enum variant.
 */
#include "../bench.h"

#define TIMEOUT_NS (200 * MSEC)
#define TURNS 200
#define MAX_TICK_SHIFT 29

/* Natively a stretched time-out takes too long, so only this much is measured. */
#define MAX_NATIVE_NS (1000 * MSEC)

/**
 * enum variant - which time-outs the connections have
 * @FIXED: always the same
 * @JITTERED: those of a retry with jitter. A subject with no retries of its own
 *	is charged for drawing the random number.
 * @VARIED: from half to one and a half times the usual one
 */
enum variant {
	FIXED,
	JITTERED,
	VARIED,
};

static enum variant variant;
static const struct subject *subject;
static uint64_t timeout, jitter, start, packets;
static uint32_t *order, *overdue;
static uint32_t overdue_count, expiries;

/* The connections with ids below this get no packets. */
static uint32_t silent;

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
	/* If connections that get packets expire too, the subject has fallen behind. */
	if (++expiries > (variant == FIXED ? 2 : 3) * silent + 16 ||
	    overdue_count == run.timers)
		stop("too-slow");
	overdue[overdue_count++] = id;
}

static inline int arm(uint32_t id)
{
	uint64_t deadline = turn_time + timeout, spread;

	if (variant == FIXED)
		return subject->arm(id, deadline);
	if (variant != VARIED && subject->restart)
		return subject->restart(id);
	spread = variant == VARIED ? timeout / 2 : jitter;
	return subject->arm(id, random_between(deadline - spread,
					       deadline + spread));
}

static void receive(void)
{
	uint32_t position = next_packet % run.timers;

	while (overdue_count)
		must(arm(overdue[--overdue_count]), "cannot arm");
	for (; next_packet < end_packet; next_packet++) {
		uint32_t id = order[position];

		if (++position == run.timers)
			position = 0;
		if (id < silent)
			continue;
		if (id & 1)
			must(subject->cancel(id), "cannot cancel");
		must(arm(id), "cannot arm");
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

static void warm_up(void)
{
	stage_begin();
	while (next_packet < run.timers) {
		play_turn();
		stage_progress(next_packet, run.timers);
	}
}

static void run_variant(enum variant chosen)
{
	unsigned int stretch = 0;
	double overhead, before, cost;
	uint64_t last, give_up;

	/* With fewer moves, the shortest time-outs would end between packets. */
	if (chosen == VARIED && run.moves < 3)
		stop("unsupported");
	variant = chosen;
	while (TIMEOUT_NS << stretch <
	       packets_per_timeout() * op_allowance_ns())
		stretch++;
	if (TICK_SHIFT + stretch > MAX_TICK_SHIFT)
		stop("unsupported");
	timeout = TIMEOUT_NS << stretch;
	jitter = timeout * JITTER_PERCENT / 100;
	silent = run.timers / 100;
	order = shuffled_ids(run.timers);
	overdue = allocate(run.timers, sizeof(*overdue));
	expired = note_expiry;

	meter_count_sleeps();
	overhead = loop_cost();
	subject = run.subject;
	open_timers((struct setup){ .timers = run.timers,
				    .tick_shift = TICK_SHIFT + stretch,
				    .common_ns = variant == FIXED ? timeout : 0,
				    .retry_ns = timeout });
	arm_all();
	wait_until(start);
	warm_up();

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

void run_mix(void)
{
	run_variant(FIXED);
}

void run_jittered(void)
{
	run_variant(JITTERED);
}

void run_varied(void)
{
	run_variant(VARIED);
}
