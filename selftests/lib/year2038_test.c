// SPDX-License-Identifier: GPL-2.0-only
/* Groups: machine */
/*
 * A 32-bit program with a wheel on the wall clock, around the dates at which 32 bits of
 * seconds run out: January 2038 if they are signed, and February 2106 if not.
 */
#include "loops.h"
#include "step.h"

#define YEAR_2038 ((UINT64_C(1) << 31) * SECOND)
#define YEAR_2106 ((UINT64_C(1) << 32) * SECOND)

/* A loop that sleeps needs a few turns for each level of the wheel, at any speed. */
#define FEW_TURNS 50

static const enum loop_kind kinds[] = { LOOP_LEVEL, LOOP_TIMEOUT_MS,
					LOOP_TIMEOUT_NS, LOOP_WAIT,
					LOOP_THREAD };
static const uint32_t clocks[] = { KTW_REALTIME, KTW_TAI };

FIXTURE(date)
{
	int64_t stepped;
};

FIXTURE_VARIANT(date)
{
	enum ktw_backend backend;
};

FIXTURE_VARIANT_ADD(date, kernel){ KTW_BACKEND_KERNEL };
FIXTURE_VARIANT_ADD(date, timerfd){ KTW_BACKEND_TIMERFD };

FIXTURE_SETUP(date)
{
}

FIXTURE_TEARDOWN(date)
{
	ASSERT_EQ(0, step_clock(-self->stepped));
}

static void set_date(CHECKS, FIXTURE_DATA(date) * self, struct loop *loop,
		     uint64_t date)
{
	int64_t step = date - loop_now(loop);

	ASSERT_EQ(0, step_clock(step));
	self->stepped += step;
	ASSERT_GE(loop_now(loop), date);
	ASSERT_LT(loop_now(loop), date + PATIENCE);
}

static void fired(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		  void *data)
{
	uint64_t *fired_ns = data;

	__atomic_store_n(fired_ns, expiry->fired_ns, __ATOMIC_RELEASE);
}

/* Sets the date to just before @deadline, and waits for a timer that has it. */
static void await(CHECKS, FIXTURE_DATA(date) * self, struct loop *loop,
		  uint64_t deadline)
{
	uint64_t fired_ns = 0, give_up = now_ns() + PATIENCE;
	struct ktw_timer timer;
	int turns = 0;

	set_date(_metadata, self, loop, deadline - 200 * MS);
	ASSERT_EQ(0, ktw_timer_init(&timer, loop->wheel, 0, fired, &fired_ns));
	ASSERT_EQ(0, ktw_arm_at(&timer, deadline));
	while (!__atomic_load_n(&fired_ns, __ATOMIC_ACQUIRE)) {
		ASSERT_LT(now_ns(), give_up);
		if (loop->kind == LOOP_THREAD) {
			sleep_ns(10 * MS);
		} else {
			ASSERT_LT(turns++, FEW_TURNS);
			loop_turn(loop, deadline + PATIENCE);
		}
	}
	ASSERT_GE(fired_ns, deadline);
	ASSERT_LT(fired_ns, deadline + PATIENCE);
	ktw_timer_destroy(&timer);
}

#define for_each(item, array)                  \
	for (typeof(&(array)[0]) item = array; \
	     item < array + ARRAY_SIZE(array); item++)

TEST_F(date, timers_fire_across_both_dates)
{
	struct loop loop;

	for_each(kind, kinds)
	{
		for_each(clock, clocks)
		{
			ASSERT_EQ(0, LOOP_OPEN(&loop, *kind, .flags = *clock,
					       .backend = variant->backend));
			await(_metadata, self, &loop, YEAR_2038 + 100 * MS);
			await(_metadata, self, &loop, YEAR_2106 + 100 * MS);
			loop_close(&loop);
		}
	}
}

/* Cut to 32 bits, the seconds of each deadline would be in the past. */
TEST_F(date, a_loop_sleeps_before_deadlines_beyond_both_dates)
{
	static const uint64_t deadlines[] = { YEAR_2038 + 3600 * SECOND,
					      YEAR_2106 + 3600 * SECOND };
	struct probe probe;
	struct loop loop;

	for_each(kind, kinds)
	{
		ASSERT_EQ(0, LOOP_OPEN(&loop, *kind, .flags = KTW_REALTIME,
				       .backend = variant->backend));
		ASSERT_EQ(0, probe_init(&probe, loop.wheel, 0));
		set_date(_metadata, self, &loop, YEAR_2038 - 50 * MS);
		for_each(deadline, deadlines)
		{
			uint64_t until = loop_now(&loop) + 100 * MS;
			uint64_t before = wheel_stats(loop.wheel).syscalls;

			ASSERT_EQ(0, ktw_arm_at(&probe.timer, *deadline));
			for (int turns = 0; loop_now(&loop) < until; turns++) {
				ASSERT_LT(turns, FEW_TURNS);
				loop_turn(&loop, until);
			}
			ASSERT_LT(wheel_stats(loop.wheel).syscalls - before,
				  FEW_TURNS);
			ASSERT_TRUE(ktw_pending(&probe.timer));
		}
		loop_close(&loop);
	}
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
