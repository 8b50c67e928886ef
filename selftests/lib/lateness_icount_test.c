// SPDX-License-Identifier: GPL-2.0-only
/*
 * No timer is made late by the timers around it, by overload or by the wheel's
 * growth. This needs "selftests/vm/run --icount".
 */
#include "loops.h"

static struct probe exact, plain[3];

static void init_probes(CHECKS, struct loop *loop)
{
	unsigned int i;

	ASSERT_EQ(0, probe_init(&exact, loop->wheel, KTW_EXACT));
	for (i = 0; i < ARRAY_SIZE(plain); i++)
		ASSERT_EQ(0, probe_init(&plain[i], loop->wheel, 0));
}

/* Runs the loop until a timer has run, and checks that it was on time. */
static void expect_on_time(CHECKS, struct loop *loop, struct probe *probe)
{
	uint64_t until = loop_now(loop) + PATIENCE;

	while (ktw_pending(&probe->timer) && loop_now(loop) < until)
		loop_turn(loop, loop->kind == LOOP_THREAD ?
					ktw_deadline(&probe->timer) +
						loop->tick + LATENCY :
					until);
	ASSERT_FALSE(ktw_pending(&probe->timer));
	ASSERT_LE(probe->ran_at - probe->last.deadline_ns,
		  (probe == &exact ? 0 : loop->tick) + loop_rounding(loop) +
			  LATENCY)
	TH_LOG("%s timer, %s, tick %llu", probe == &exact ? "exact" : "plain",
	       loop_name(loop->kind), (unsigned long long)loop->tick);
}

static uint64_t tick_after_next(struct loop *loop)
{
	return (loop_now(loop) / loop->tick + 2) * loop->tick;
}

/* Calls @check with each tick, and each kind of loop that sleeps. */
static void in_every_loop(CHECKS, enum ktw_backend backend,
			  void (*check)(CHECKS, struct loop *loop))
{
	static const uint64_t ticks[] = { MS, 200 * US, SECOND };
	enum loop_kind kind;
	struct loop loop;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(ticks); i++) {
		for (kind = 0; kind <= LOOP_THREAD; kind++) {
			if (kind == LOOP_SPIN)
				continue;
			ASSERT_EQ(0, LOOP_OPEN(&loop, kind, backend,
					       KTW_NO_DRIVER_THREAD, ticks[i]));
			init_probes(_metadata, &loop);
			check(_metadata, &loop);
			loop_close(&loop);
		}
	}
}

/* A plain timer expires, and the other two follow @ticks later. */
static void exact_and_plain(CHECKS, struct loop *loop, uint64_t ticks,
			    int exact_tenths, int plain_tenths)
{
	int64_t tenth = loop->tick / 10;
	uint64_t first = tick_after_next(loop),
		 edge = first + ticks * loop->tick;

	ASSERT_EQ(0, ktw_arm_at(&plain[0].timer, first - tenth));
	ASSERT_EQ(0, ktw_arm_at(&exact.timer, edge + exact_tenths * tenth));
	ASSERT_EQ(0, ktw_arm_at(&plain[1].timer, edge + plain_tenths * tenth));
	expect_on_time(_metadata, loop, &plain[0]);
	expect_on_time(_metadata, loop, &exact);
	expect_on_time(_metadata, loop, &plain[1]);
}

static void exact_beside_plain(CHECKS, struct loop *loop)
{
	static const int plain_tenths[] = { 9, 1, -1, -9 };
	unsigned int i;

	for (i = 0; i < 4 * ARRAY_SIZE(plain_tenths); i++)
		exact_and_plain(_metadata, loop, i & 1 ? 3 : 1, i & 2 ? 5 : 0,
				plain_tenths[i / 4]);
	if (loop->tick > MS)
		return;
	/* After a quiet spell the module holds a plain timer that is far away. */
	for (i = 0; i < ARRAY_SIZE(plain_tenths); i++) {
		loop_stall(loop, loop_now(loop) + 130 * loop->tick);
		exact_and_plain(_metadata, loop, 200, 0, plain_tenths[i]);
	}
}

/* The longest tick makes for much idle time, which costs nothing here. */
TEST_F_TIMEOUT(loops, exact_and_plain_timers_of_one_tick_are_both_on_time, 3600)
{
	in_every_loop(_metadata, variant->backend, exact_beside_plain);
}

/* The loop may put off its wake-up until the second of two plain timers is due. */
static void exact_after_plain(CHECKS, struct loop *loop)
{
	uint64_t tenth = loop->tick / 10, edge;
	unsigned int tenths;

	for (tenths = 0; tenths < 22; tenths += 2) {
		edge = tick_after_next(loop) + 3 * loop->tick;
		ASSERT_EQ(0, ktw_arm_at(&plain[0].timer, edge - 31 * tenth));
		ASSERT_EQ(0, ktw_arm_at(&plain[1].timer, edge + 8 * tenth));
		ASSERT_EQ(0, ktw_arm_at(&plain[2].timer, edge + 9 * tenth));
		expect_on_time(_metadata, loop, &plain[0]);
		ASSERT_EQ(0, ktw_arm_at(&exact.timer,
					edge + tenths * loop->tick / 10));
		expect_on_time(_metadata, loop, &exact);
		expect_on_time(_metadata, loop, &plain[1]);
		expect_on_time(_metadata, loop, &plain[2]);
	}
}

TEST_F_TIMEOUT(loops, exact_timer_brings_forward_a_wake_up_for_plain_ones, 3600)
{
	in_every_loop(_metadata, variant->backend, exact_after_plain);
}

/* @a expires unseen and is moved. Then the program is busy until both are due. */
static void move_after_expiry(CHECKS, struct loop *loop, struct probe *a,
			      uint64_t moved_to)
{
	uint64_t start = loop_now(loop);
	struct probe *b = &plain[1];

	ASSERT_EQ(0, ktw_arm_at(&b->timer, start + 30 * MS));
	ASSERT_EQ(0, ktw_arm_at(&a->timer, start + MS));
	ASSERT_EQ(0, ktw_flush(loop->wheel));
	loop_stall(loop, start + 3 * MS);
	ASSERT_EQ(0, ktw_arm_at(&a->timer, start + moved_to));
	loop_stall(loop, start + 55 * MS);
	ASSERT_TRUE(loop_await(loop, &a->runs, 1));
	ASSERT_TRUE(loop_await(loop, &b->runs, 1));
	ASSERT_EQ(moved_to < 30 * MS, a->ran_at < b->ran_at)
	TH_LOG("%s, tick %llu", loop_name(loop->kind),
	       (unsigned long long)loop->tick);
}

TEST_F(loops, timer_moved_after_an_unseen_expiry_runs_in_its_new_place)
{
	/* With the last of these ticks both timers are far, and with MS neither. */
	static const uint64_t ticks[] = { 0, MS, 5 * US };
	struct loop *loop = &self->loop;
	enum loop_kind kind;
	unsigned int i;

	for (kind = 0; kind < LOOP_THREAD; kind++) {
		for (i = 0; i < 8 * ARRAY_SIZE(ticks); i++) {
			ASSERT_EQ(0, LOOP_OPEN(loop, kind, variant->backend,
					       KTW_NO_DRIVER_THREAD,
					       ticks[i / 8]));
			loop->bound = i & 1;
			init_probes(_metadata, loop);
			move_after_expiry(_metadata, loop,
					  i & 2 ? &exact : &plain[0],
					  i & 4 ? 40 * MS : 10 * MS);
			loop_close(loop);
		}
	}
}

#define CROWD 600

static struct probe crowd[CROWD];

/* The module hands a crowd over in parts, since its queue and its passes are short. */
static void crowd_before_exact(CHECKS, struct loop *loop, uint64_t before_edge,
			       bool spin)
{
	uint64_t edge;
	int i;

	init_probes(_metadata, loop);
	for (i = 0; i < CROWD; i++)
		ASSERT_EQ(0, probe_init(&crowd[i], loop->wheel, 0));
	edge = tick_after_next(loop) + 200 * loop->tick;
	for (i = 0; i < CROWD; i++)
		ASSERT_EQ(0, ktw_arm_at(&crowd[i].timer, edge - before_edge));
	ASSERT_EQ(0, ktw_arm_at(&exact.timer, edge + loop->tick / 2));
	/* On PREEMPT_RT, spinning leaves all of the module's passes to the dispatch. */
	loop_stall(loop, spin ? edge - loop->tick : edge + 4 * loop->tick);
	while (now_ns() < edge + 4 * loop->tick)
		;
	ASSERT_TRUE(loop_await(loop, &exact.runs, 1));
	for (i = 0; i < CROWD; i++) {
		ASSERT_TRUE(crowd[i].runs && crowd[i].ran_at < exact.ran_at)
		TH_LOG("timer %d, %llu ns before the edge, spinning %d", i,
		       (unsigned long long)before_edge, spin);
	}
}

TEST_F(loops, crowd_of_far_timers_runs_before_an_exact_one_of_the_next_tick)
{
	struct loop *loop = &self->loop;
	unsigned int i;

	for (i = 0; i < 8; i++) {
		ASSERT_EQ(0, LOOP_OPEN(loop, LOOP_LEVEL, variant->backend,
				       KTW_NO_DRIVER_THREAD));
		loop->bound = i & 1 ? 64 : 0;
		crowd_before_exact(_metadata, loop, i & 2 ? 0 : US, i & 4);
		loop_close(loop);
	}
}

/* Takes the CPU from the test for a millisecond, from the time at @start. */
static void *preempt(void *start)
{
	set_fifo(90);
	sleep_ns(*(uint64_t *)start - now_ns());
	while (now_ns() < *(uint64_t *)start + MS)
		;
	return NULL;
}

/* The first pass after the wait has timed out meets only timers that were postponed. */
TEST_F(loops, wait_that_wakes_late_runs_a_far_timer_before_a_later_exact_one)
{
	struct loop *loop = &self->loop;
	uint64_t until, preempted;
	pthread_t thread;
	int i;

	ASSERT_EQ(0, LOOP_OPEN(loop, LOOP_WAIT, variant->backend));
	init_probes(_metadata, loop);
	for (i = 0; i < CROWD; i++)
		ASSERT_EQ(0, probe_init(&crowd[i], loop->wheel, 0));
	until = now_ns() + 100 * MS;
	preempted = until - 100 * US;
	ASSERT_EQ(0, pthread_create(&thread, NULL, preempt, &preempted));
	for (i = 0; i < CROWD; i++)
		ASSERT_EQ(0, ktw_arm_at(&crowd[i].timer, until + 200 * US));
	ASSERT_EQ(0, ktw_arm_at(&plain->timer, until + 400 * US));
	ASSERT_EQ(0, ktw_arm_at(&exact.timer, until + 600 * US));
	loop_stall(loop, until - MS);
	for (i = 0; i < CROWD; i++)
		ASSERT_EQ(0, ktw_arm_at(&crowd[i].timer, until + HOUR));

	loop_turn(loop, until);
	ASSERT_GT(now_ns(), until + 600 * US);
	ASSERT_TRUE(loop_await(loop, &exact.runs, 1));
	EXPECT_TRUE(plain->runs && plain->ran_at < exact.ran_at);
	pthread_join(thread, NULL);
	loop_close(loop);
}

#define OVERLOAD 100

/* Every timer keeps running, and is told of every period, within @lag. */
static void expect_progress(CHECKS, struct probe *probes, uint64_t period,
			    uint64_t lag)
{
	int round, i;

	for (round = 0; round < 2; round++) {
		sleep_ns(lag);
		for (i = 0; i < OVERLOAD; i++) {
			ASSERT_GT(probes[i].last.deadline_ns + period + lag,
				  now_ns());
		}
	}
}

TEST_F(loops, overload_of_real_time_workers_on_one_cpu_only_adds_lateness)
{
	static const unsigned int workers[] = { 2, 0, 1, 8 };
	static struct probe probes[OVERLOAD];
	struct loop *loop = &self->loop;
	unsigned int i, j;

	for (i = 0; i < 2 * ARRAY_SIZE(workers); i++) {
		uint64_t period = i & 1 ? 10 * US : 100 * US, start;

		ASSERT_EQ(0, LOOP_OPEN(loop, LOOP_THREAD, variant->backend,
				       .workers = workers[i / 2]));
		ASSERT_EQ(0, ktw_set_thread_priority(loop->wheel, 10));
		for (j = 0; j < OVERLOAD; j++)
			ASSERT_EQ(0, probe_init(&probes[j], loop->wheel,
						KTW_EXACT));
		start = now_ns() + MS;
		for (j = 0; j < OVERLOAD; j++)
			ASSERT_EQ(0, ktw_arm_every(&probes[j].timer,
						   start + j * US, period));
		expect_progress(_metadata, probes, period, 5 * MS);
		loop_close(loop);
	}
}

#define POSTPONED 50000

static uint64_t worst;

static void note_worst(struct probe *probe)
{
	worst = later(worst, probe->ran_at - probe->last.deadline_ns +
				     (probe->last.count - 1) * MS);
}

/*
 * The module holds the postponed timers if they are armed before the period
 * begins, and the process otherwise.
 */
static void cascade_beside_a_period(CHECKS, struct loop *loop,
				    bool period_first)
{
	static struct ktw_timer timers[POSTPONED];
	uint64_t width = 64 * loop->tick, due;
	int i;

	init_probes(_metadata, loop);
	exact.action = note_worst;
	for (i = 0; i < POSTPONED; i++)
		ASSERT_EQ(0, ktw_timer_init(&timers[i], loop->wheel, 0,
					    probe_fired, NULL));
	if (period_first)
		ASSERT_EQ(0, ktw_arm_every(&exact.timer, now_ns(), MS));
	sleep_ns(2 * MS);
	/*
	 * Half of them go into each of two coarse slots. All in one would be overload, because the
	 * module cannot move so many in a slot's time.
	 */
	due = (now_ns() + 100 * MS) / width * width - POSTPONED * 50 / 2;
	for (i = 0; i < POSTPONED; i++)
		ASSERT_EQ(0, ktw_arm_at(&timers[i], due + i * 50));
	ASSERT_EQ(0, ktw_flush(loop->wheel));
	for (i = 0; i < POSTPONED; i++)
		ASSERT_EQ(0, ktw_arm_at(&timers[i], due + HOUR));
	ASSERT_EQ(0, ktw_arm_every(&exact.timer, now_ns() + MS, MS));
	sleep_ns(3 * MS);
	ASSERT_LT(now_ns(), due - 20 * MS);

	worst = 0;
	loop_stall(loop, due + 20 * MS);
	ASSERT_GT(exact.ran_at, due + 18 * MS);
}

TEST_F(loops, cascade_delays_no_exact_timer_however_many_workers_there_are)
{
	struct loop *loop = &self->loop;
	unsigned int i;

	for (i = 0; i < 6; i++) {
		ASSERT_EQ(0, LOOP_OPEN(loop, LOOP_THREAD, variant->backend,
				       .workers = i / 2));
		ASSERT_EQ(0, ktw_set_thread_priority(loop->wheel, 10));
		cascade_beside_a_period(_metadata, loop, i & 1);
		EXPECT_LE(worst, LATENCY)
		TH_LOG("%u workers, period first %u", i / 2, i & 1);
		loop_close(loop);
	}
}

TEST_F(loops, no_call_takes_a_millisecond_while_a_million_timers_are_created)
{
	int count = 1100000, i;
	struct ktw_timer *timers = calloc(count, sizeof(*timers));
	uint64_t last, now;

	ASSERT_EQ(0, munlockall());
	ASSERT_EQ(0, LOOP_OPEN(&self->loop, LOOP_LEVEL, variant->backend,
			       KTW_NO_DRIVER_THREAD));
	for (i = 0, last = now_ns(); i < count; i++, last = now) {
		if (ktw_timer_init(&timers[i], self->loop.wheel, 0, probe_fired,
				   NULL))
			abort();
		now = now_ns();
		worst = later(worst, now - last);
	}
	TH_LOG("the worst took %llu ns", (unsigned long long)worst);
	EXPECT_LT(worst, MS);
	loop_close(&self->loop);
}

TEST_HARNESS_MAIN
