// SPDX-License-Identifier: GPL-2.0-only
/* No timer is lost, starved or run out of turn, whatever the kind of loop. */
#include "loops.h"

#define MANY 1000

/* A short tick keeps these tests quick, since far timers are 128 ticks away. */
#define TICK 16384
#define NEAR (20 * TICK)
#define FAR (200 * TICK)

static struct ktw_timer timers[MANY], victim;
static unsigned int order[MANY], ran;

static void note_order(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		       void *data)
{
	order[ran] = timer - timers;
	__atomic_store_n(&ran, ran + 1, __ATOMIC_RELEASE);
}

static void init_timers(CHECKS, struct loop *loop, int count,
			unsigned int flags, ktw_callback *callback)
{
	int i;

	ran = 0;
	for (i = 0; i < count; i++)
		ASSERT_EQ(0, ktw_timer_init(&timers[i], loop->wheel, flags,
					    callback, loop));
}

/* Runs one of two timers in ktw_wait(), and the other by the descriptor. */
static void poll_after_a_wait(CHECKS, struct loop *loop, unsigned int flags,
			      uint64_t second)
{
	uint64_t start = loop_now(loop);

	init_timers(_metadata, loop, 2, flags, note_order);
	ASSERT_EQ(0, ktw_arm_at(&timers[0], start + MS));
	ASSERT_EQ(0, ktw_arm_at(&timers[1], start + second));
	ASSERT_GE(ktw_wait(loop->wheel, KTW_NEVER), 1);
	while (ran < 2) {
		ASSERT_LT(loop_now(loop), start + PATIENCE);
		elapse(loop->wheel, 500 * US);
		if (readable(ktw_fd(loop->wheel), 0))
			loop_dispatch(loop);
	}
}

TEST_F(loops, poll_that_never_sleeps_sees_the_timers_that_a_wait_left)
{
	static const uint64_t ticks[] = { 0, TICK, MS };
	unsigned int i;

	for (i = 0; i < 4 * ARRAY_SIZE(ticks); i++) {
		ASSERT_EQ(0,
			  LOOP_OPEN(&self->loop, LOOP_LEVEL, variant->backend,
				    .tick_ns = ticks[i / 4]));
		poll_after_a_wait(_metadata, &self->loop, i & 1 ? KTW_EXACT : 0,
				  i & 2 ? 20 * MS : 5 * MS);
		loop_close(&self->loop);
	}
}

TEST_F(loops, loop_may_change_its_kind_between_any_two_timers)
{
	static const uint64_t delays[] = { NEAR, 4 * NEAR, FAR, FAR + NEAR };
	enum loop_kind kinds[2];
	struct loop *loop = &self->loop;
	unsigned int pair, i;

	for (pair = 0; pair < LOOP_THREAD * LOOP_THREAD; pair++) {
		kinds[0] = pair / LOOP_THREAD;
		kinds[1] = pair % LOOP_THREAD;
		ASSERT_EQ(0, LOOP_OPEN(loop, kinds[0], variant->backend,
				       .tick_ns = TICK));
		init_timers(_metadata, loop, 4, 0, note_order);
		for (i = 0; i < 4; i++)
			ASSERT_EQ(0, ktw_arm_in(&timers[i], delays[i]));
		for (i = 0; i < 4; i++) {
			loop_change(loop, kinds[i % 2]);
			ASSERT_TRUE(loop_await(loop, &ran, i + 1))
			TH_LOG("%s and %s", loop_name(kinds[0]),
			       loop_name(kinds[1]));
			ASSERT_EQ(i, order[i]);
		}
		loop_close(loop);
	}
}

TEST_F(loops, timer_that_was_due_and_postponed_again_and_again_still_fires)
{
	struct loop *loop = &self->loop;
	enum loop_kind kind;
	int i;

	for (kind = 0; kind < LOOP_THREAD; kind++) {
		ASSERT_EQ(0, LOOP_OPEN(loop, kind, variant->backend));
		init_timers(_metadata, loop, 1, KTW_EXACT, note_order);
		for (i = 0; i < 3; i++) {
			ASSERT_EQ(0, ktw_arm_at(timers, 0));
			ASSERT_EQ(0, ktw_arm_in(timers, 5 * MS));
		}
		ASSERT_TRUE(loop_await(loop, &ran, 1))
		TH_LOG("%s", loop_name(kind));
		loop_close(loop);
	}
}

/* How the timers that overload a loop come to be due again. */
static enum rivalry {
	PERIODIC,
	ARMED_FOR_ZERO,
	ARMED_FOR_THE_SAME_TIME,
	ARMED_FOR_NOW,
	RIVALRIES
} rivalry;

/* How many callbacks of each rival were found due after the victim's limit. */
static unsigned int runs_ahead[MANY], most_runs_ahead, finished;
static uint64_t victim_limit;

static void finish(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		   void *data)
{
	__atomic_store_n(&finished, 1, __ATOMIC_RELEASE);
}

static void compete(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		    void *data)
{
	struct loop *loop = data;

	if (finished) {
		ktw_cancel(timer);
		return;
	}
	if (expiry->fired_ns > victim_limit)
		most_runs_ahead =
			later(most_runs_ahead, ++runs_ahead[timer - timers]);
	/* By now the victim has starved, and the test can fail at once. */
	if (most_runs_ahead > 10)
		finish(timer, expiry, data);
	if (loop->manual)
		elapse(loop->wheel, US);

	if (rivalry == ARMED_FOR_ZERO)
		ktw_arm_at(timer, 0);
	else if (rivalry == ARMED_FOR_THE_SAME_TIME)
		ktw_arm_at(timer, expiry->deadline_ns);
	else if (rivalry == ARMED_FOR_NOW)
		ktw_arm_in(timer, 0);
}

static void arm_victim(CHECKS, struct loop *loop, unsigned int flags,
		       uint64_t deadline)
{
	memset(runs_ahead, 0, sizeof(runs_ahead));
	most_runs_ahead = 0;
	finished = 0;
	ASSERT_EQ(0, ktw_timer_init(&victim, loop->wheel, flags, finish, NULL));
	ASSERT_EQ(0, ktw_arm_at(&victim, deadline));
	victim_limit = later(deadline, loop_now(loop)) + loop->tick;
}

static void arm_rivals(CHECKS, struct loop *loop, int count, unsigned int flags,
		       uint64_t start)
{
	int i;

	init_timers(_metadata, loop, count, flags, compete);
	for (i = 0; i < count; i++)
		ASSERT_EQ(0, rivalry == PERIODIC ?
				     ktw_arm_every(&timers[i], start, US) :
				     ktw_arm_at(&timers[i], start));
}

/* The rivals are armed first, or once the victim is due. Returns when they begin. */
static uint64_t overload_after_victim(CHECKS, struct loop *loop,
				      unsigned int flags, uint64_t delay,
				      bool rivals_first)
{
	uint64_t deadline = loop_now(loop) + delay, start = deadline + 4 * TICK;

	if (rivals_first)
		arm_rivals(_metadata, loop, MANY, flags, start);
	arm_victim(_metadata, loop, 0, deadline);
	loop_stall(loop, later(start, victim_limit) + 2 * TICK);
	if (!rivals_first)
		arm_rivals(_metadata, loop, MANY, flags,
			   start = loop_now(loop));
	return start;
}

TEST_F(loops, one_shot_runs_before_an_overload_that_began_after_it_fell_due)
{
	static const unsigned int bounds[] = { 64, 1, 0 };
	struct loop *loop = &self->loop;
	unsigned int i;
	uint64_t start;

	for (i = 0; i < 24 * LOOP_THREAD; i++) {
		ASSERT_EQ(0, LOOP_OPEN(loop, i / 24, variant->backend,
				       .tick_ns = TICK));
		loop->bound = bounds[i % 3];
		start = overload_after_victim(_metadata, loop,
					      i & 1 ? KTW_EXACT : 0,
					      i & 2 ? 2 * FAR : 5 * NEAR,
					      i & 4);
		ASSERT_TRUE(loop_await(loop, &finished, 1));
		loop_close(loop);
		/* A slow machine may have armed the victim after the rivals fell due. */
		ASSERT_LE(most_runs_ahead, victim_limit < start ? 0 : 1)
		TH_LOG("%s, case %u", loop_name(loop->kind), i % 24);
	}
}

/*
 * A rival may be queued already when the victim falls due. An exact one that is armed
 * overdue may go first twice more, by its deadline: when it is found due together with
 * the victim, and in the dispatch that runs the victim.
 */
static void expect_no_starvation(CHECKS, enum ktw_backend backend,
				 enum loop_kind kind, unsigned int bound,
				 unsigned int workers)
{
	struct loop loop;
	unsigned int i;

	for (i = 0; i < 8 * RIVALRIES; i++) {
		rivalry = i / 8;
		ASSERT_EQ(0, LOOP_OPEN(&loop, kind, backend, .tick_ns = TICK,
				       .workers = workers));
		loop.bound = bound;
		arm_victim(_metadata, &loop, i & 1 ? KTW_EXACT : 0,
			   loop_now(&loop) + (i & 2 ? FAR : NEAR));
		arm_rivals(_metadata, &loop, 200, i & 4 ? KTW_EXACT : 0,
			   loop_now(&loop));
		ASSERT_TRUE(loop_await(&loop, &finished, 1));
		loop_close(&loop);
		ASSERT_LE(most_runs_ahead, i & 4 || loop.manual ? 3 : 1)
		TH_LOG("%s, bound %u, case %u", loop_name(kind), bound, i);
	}
}

TEST_F(loops, no_timer_starves_whatever_the_bound_and_the_rivals)
{
	static const unsigned int bounds[] = { 64, 1, 0 };
	enum loop_kind kind;
	unsigned int i;

	for (kind = 0; kind < LOOP_THREAD; kind++)
		for (i = 0; i < (kind == LOOP_WAIT ? 1 : ARRAY_SIZE(bounds));
		     i++)
			expect_no_starvation(_metadata, variant->backend, kind,
					     bounds[i], 0);
}

TEST_F(loops, no_timer_starves_on_a_timer_thread_or_a_worker)
{
	expect_no_starvation(_metadata, variant->backend, LOOP_THREAD, 0, 0);
	expect_no_starvation(_metadata, variant->backend, LOOP_THREAD, 0, 1);
}

#define CROWD 300

/*
 * Arms a crowd of exact timers in the reverse order of their initialising, each
 * @step after the last. The first deadline is overdue, near or far.
 */
static void expect_exact_order(CHECKS, enum ktw_backend backend,
			       enum loop_kind kind, unsigned int bound,
			       unsigned int workers, int step)
{
	static const uint64_t delays[] = { 0, 5 * NEAR, 2 * FAR };
	struct loop loop;
	unsigned int delay, i;
	uint64_t first;

	for (delay = 0; delay < ARRAY_SIZE(delays); delay++) {
		ASSERT_EQ(0, LOOP_OPEN(&loop, kind, backend, .tick_ns = TICK,
				       .workers = workers));
		loop.bound = bound;
		init_timers(_metadata, &loop, CROWD, KTW_EXACT, note_order);
		loop_stall(&loop, MS);
		first = loop_now(&loop) + delays[delay];
		for (i = 0; i < CROWD; i++)
			ASSERT_EQ(0, ktw_arm_at(&timers[CROWD - 1 - i],
						first + (int)i * step));
		if (loop.manual)
			loop_stall(&loop, first);
		ASSERT_TRUE(loop_await(&loop, &ran, CROWD));
		loop_close(&loop);
		for (i = 0; i < CROWD; i++) {
			ASSERT_EQ(step < 0 ? i : CROWD - 1 - i, order[i])
			TH_LOG("%s, bound %u, delay %u", loop_name(kind), bound,
			       delay);
		}
	}
}

static void expect_exact_order_in_every_loop(CHECKS, enum ktw_backend backend,
					     int step)
{
	static const unsigned int bounds[] = { 0, 1, 7, 64 };
	enum loop_kind kind;
	unsigned int i;

	for (kind = 0; kind < LOOP_THREAD; kind++)
		for (i = 0; i < ARRAY_SIZE(bounds); i++)
			expect_exact_order(_metadata, backend, kind, bounds[i],
					   0, step);
}

TEST_F(loops, bounded_dispatches_keep_equal_deadlines_in_order_of_arming)
{
	expect_exact_order_in_every_loop(_metadata, variant->backend, 0);
}

TEST_F(loops, bounded_dispatches_keep_exact_timers_in_order_of_deadline)
{
	expect_exact_order_in_every_loop(_metadata, variant->backend, -100);
}

TEST_F(loops, threads_keep_equal_deadlines_in_order_of_arming)
{
	expect_exact_order(_metadata, variant->backend, LOOP_THREAD, 0, 0, 0);
	expect_exact_order(_metadata, variant->backend, LOOP_THREAD, 0, 1, 0);
}

TEST_HARNESS_MAIN
