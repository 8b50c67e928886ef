// SPDX-License-Identifier: GPL-2.0-only
/*
 * What wakes a program, and what does not. This needs "selftests/vm/run --icount",
 * and says most on PREEMPT_RT.
 */
#include "loops.h"

static struct probe a, b;

static int set_policy(int policy)
{
	struct sched_param param = { policy == SCHED_OTHER ? 0 : 80 };

	return -pthread_setschedparam(pthread_self(), policy, &param);
}

/* Counts the threads that asking for a wheel's descriptor twice has started. */
static int threads_for_descriptor(CHECKS, enum ktw_backend backend,
				  uint32_t flags, int policy)
{
	struct loop loop;
	int before, after;

	/* It is the policy of the thread that asks which counts, not the opener's. */
	ASSERT_EQ(0,
		  set_policy(policy == SCHED_OTHER ? SCHED_FIFO : SCHED_OTHER));
	ASSERT_EQ(0, LOOP_OPEN(&loop, LOOP_WAIT, backend, flags));
	ASSERT_EQ(0, probe_init(&a, loop.wheel, 0));
	ASSERT_EQ(0, ktw_arm_in(&a.timer, 20 * MS));
	ASSERT_EQ(0, set_policy(policy));
	before = count_threads();
	ASSERT_GE(ktw_fd(loop.wheel), 0);
	loop_change(&loop, LOOP_LEVEL);
	after = count_threads();
	EXPECT_TRUE(loop_await(&loop, &a.runs, 1));
	loop_close(&loop);
	sleep_ns(10 * MS);
	EXPECT_EQ(1, count_threads());
	return after - before;
}

TEST_F(loops, descriptor_starts_a_thread_only_for_real_time_on_preempt_rt)
{
	enum ktw_backend backend = variant->backend;
	int wanted = kernel_is_preempt_rt();

	EXPECT_EQ(wanted,
		  threads_for_descriptor(_metadata, backend, 0, SCHED_FIFO));
	EXPECT_EQ(wanted,
		  threads_for_descriptor(_metadata, backend, 0, SCHED_RR));
	EXPECT_EQ(0,
		  threads_for_descriptor(_metadata, backend, 0, SCHED_OTHER));
	EXPECT_EQ(0, threads_for_descriptor(_metadata, backend,
					    KTW_DRIVER_THREAD, SCHED_FIFO));
	EXPECT_EQ(0, threads_for_descriptor(_metadata, KTW_BACKEND_MANUAL, 0,
					    SCHED_FIFO));
}

TEST_F(loops, driver_thread_can_be_declined_but_not_also_asked_for)
{
	struct ktw *wheel;

	EXPECT_EQ(0, threads_for_descriptor(_metadata, variant->backend,
					    KTW_NO_DRIVER_THREAD, SCHED_FIFO));
	EXPECT_EQ(-EINVAL, OPEN(&wheel, variant->backend,
				KTW_DRIVER_THREAD | KTW_NO_DRIVER_THREAD));
}

static bool hog_stops;

/* A real-time task of lower priority, which runs for 5 ms of every 6. */
static void *hog(void *unused)
{
	uint64_t end;

	set_fifo(50);
	while (!__atomic_load_n(&hog_stops, __ATOMIC_RELAXED)) {
		for (end = now_ns() + 5 * MS; now_ns() < end;)
			asm volatile(".rept 400; nop; .endr");
		sleep_ns(MS);
	}
	return NULL;
}

/* Counts how many of @samples one-shots run more than @bound late. */
static int count_late(CHECKS, struct loop *loop, unsigned int flags,
		      int samples, uint64_t delay, uint64_t bound)
{
	int late = 0, i;

	ASSERT_EQ(0, probe_init(&a, loop->wheel, flags));
	for (i = 1; i <= samples; i++) {
		ASSERT_EQ(0, ktw_arm_in(&a.timer, delay));
		ASSERT_TRUE(loop_await(loop, &a.runs, i));
		late += a.ran_at - a.last.deadline_ns > bound;
	}
	ktw_timer_destroy(&a.timer);
	return late;
}

TEST_F(loops, real_time_threads_descriptor_is_prompt_with_no_flag)
{
	struct loop *loop = &self->loop;
	enum loop_kind kind;
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, hog, NULL));
	for (kind = LOOP_LEVEL; kind <= LOOP_EDGE; kind++) {
		ASSERT_EQ(0, set_policy(kind == LOOP_EDGE ? SCHED_RR :
							    SCHED_FIFO));
		ASSERT_EQ(0, LOOP_OPEN(loop, kind, variant->backend,
				       .tick_ns = 20 * US));
		/* The module holds a far timer only until a callback has run. */
		EXPECT_EQ(0, count_late(_metadata, loop, 0, 1, 3 * MS,
					loop->tick + LATENCY));
		EXPECT_LE(count_late(_metadata, loop, KTW_EXACT, 200, 150 * US,
				     25 * US),
			  2);
		loop_close(loop);
	}
	__atomic_store_n(&hog_stops, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
}

#define PERIODS 100

/* Runs a far timer, a near one and many periods, and counts the module's interrupts. */
static uint64_t interrupts_of(CHECKS, enum loop_kind kind)
{
	static struct probe periods[PERIODS];
	uint64_t interrupts;
	struct loop loop;
	int i;

	ASSERT_EQ(0, LOOP_OPEN(&loop, kind, KTW_BACKEND_AUTO,
			       KTW_NO_DRIVER_THREAD, 20 * US));
	ASSERT_EQ(KTW_BACKEND_KERNEL, wheel_info(loop.wheel).backend);
	ASSERT_EQ(0, probe_init(&a, loop.wheel, 0));
	ASSERT_EQ(0, ktw_arm_in(&a.timer, 8 * MS));
	for (i = 0; i < PERIODS; i++) {
		ASSERT_EQ(0, probe_init(&periods[i], loop.wheel,
					i % 2 ? KTW_EXACT : 0));
		ASSERT_EQ(0, ktw_arm_every(&periods[i].timer,
					   now_ns() + 3 * MS + i * 37 * US,
					   4 * MS));
	}
	ASSERT_TRUE(loop_await(&loop, &a.runs, 1));
	ASSERT_EQ(0, ktw_arm_in(&a.timer, 500 * US));
	ASSERT_TRUE(loop_await(&loop, &a.runs, 2));
	interrupts = wheel_stats(loop.wheel).interrupts;
	loop_close(&loop);
	return interrupts;
}

TEST(default_backend_interrupts_only_a_loop_that_needs_a_wake_up)
{
	EXPECT_EQ(0, interrupts_of(_metadata, LOOP_TIMEOUT_MS));
	EXPECT_EQ(0, interrupts_of(_metadata, LOOP_TIMEOUT_NS));
	EXPECT_EQ(0, interrupts_of(_metadata, LOOP_SPIN));
	EXPECT_LT(0, interrupts_of(_metadata, LOOP_LEVEL));
}

/* Well within half a tick, by which an alarm may be left early. */
#define TURN (30 * US)
#define PACERS 4

/* The loop's other work wakes it on every TURN, and arms the timers that have run. */
static void expect_no_wake_up(CHECKS, struct loop *loop, unsigned int count,
			      bool dispatch_first)
{
	static struct probe pacers[PACERS];
	uint64_t seed = 1;
	unsigned int turn, i;

	for (i = 0; i < count; i++)
		ASSERT_EQ(0, probe_init(&pacers[i], loop->wheel, 0));
	for (turn = 0; turn < 300; turn++) {
		ASSERT_FALSE(loop_poll(loop, now_ns() + TURN));
		if (dispatch_first)
			loop_dispatch(loop);
		for (i = 0; i < count; i++) {
			struct probe *pacer = &pacers[i];

			ASSERT_LE(pacer->ran_at - pacer->last.deadline_ns,
				  TURN + LATENCY);
			if (!ktw_pending(&pacer->timer))
				ktw_arm_in(&pacer->timer,
					   random_below(&seed, 3 * loop->tick));
		}
		if (!dispatch_first)
			loop_dispatch(loop);
	}
	EXPECT_GE(pacers->runs, 5);
	EXPECT_EQ(0, wheel_stats(loop->wheel).interrupts);
}

TEST_F(loops, loop_that_is_awake_anyway_runs_timers_without_a_wake_up)
{
	unsigned int i;

	for (i = 0; i < 8; i++) {
		ASSERT_EQ(0, LOOP_OPEN(&self->loop, LOOP_EVERY_TURN,
				       variant->backend, KTW_NO_DRIVER_THREAD,
				       i & 4 ? MS : 200 * US));
		expect_no_wake_up(_metadata, &self->loop, i & 2 ? PACERS : 1,
				  i & 1);
		loop_close(&self->loop);
	}
}

/* Moves the earliest timer by @postponement, or with 0 cancels it. */
static void expect_no_wake_up_in_vain(CHECKS, struct loop *loop, uint64_t delay,
				      uint64_t postponement)
{
	uint64_t deadline = now_ns() + delay;

	ASSERT_EQ(0, ktw_arm_at(&a.timer, deadline));
	ASSERT_EQ(0, loop_dispatch(loop));
	ASSERT_TRUE(postponement ?
			    !ktw_arm_at(&a.timer, deadline + postponement) :
			    ktw_cancel(&a.timer));
	ASSERT_EQ(0, loop_dispatch(loop));
	ASSERT_FALSE(loop_poll(loop, deadline + 300 * US))
	TH_LOG("%llu ns away, and moved by %llu", (unsigned long long)delay,
	       (unsigned long long)postponement);
	if (postponement)
		ASSERT_TRUE(loop_await(loop, &a.runs, a.runs + 1));
}

TEST_F(loops, dispatch_calls_off_a_near_wake_up_whose_timer_has_gone)
{
	static const uint64_t postponements[] = { 0, 400 * US, 3 * MS, SECOND };
	struct loop *loop = &self->loop;
	unsigned int i, j;

	for (i = 0; i < 8; i++) {
		ASSERT_EQ(0, LOOP_OPEN(loop, LOOP_EVERY_TURN, variant->backend,
				       i & 4 ? KTW_DRIVER_THREAD :
					       KTW_NO_DRIVER_THREAD));
		ASSERT_EQ(0,
			  probe_init(&a, loop->wheel, i & 1 ? KTW_EXACT : 0));
		ASSERT_EQ(0, probe_init(&b, loop->wheel, 0));
		if (i & 2)
			ASSERT_EQ(0, ktw_arm_in(&b.timer, HOUR));
		for (j = 0; j < 2 * ARRAY_SIZE(postponements); j++)
			expect_no_wake_up_in_vain(_metadata, loop,
						  j & 1 ? 850 * US : 150 * US,
						  postponements[j / 2]);
		loop_close(loop);
	}
}

TEST_HARNESS_MAIN
