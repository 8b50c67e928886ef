// SPDX-License-Identifier: GPL-2.0-only
/* Wheels on clocks that are set while timers are pending. This needs "--icount". */
#include "device.h"
#include "step.h"

#define LATENCY (50 * US)
#define TICK 65536
#define MILLION 1000000

FIXTURE(stepped)
{
	int fd;
};

FIXTURE_VARIANT(stepped)
{
	clockid_t clock;
	bool polls;
};

FIXTURE_VARIANT_ADD(stepped, tai_read){ CLOCK_TAI, false };
FIXTURE_VARIANT_ADD(stepped, realtime_poll){ CLOCK_REALTIME, true };

FIXTURE_SETUP(stepped)
{
	ASSERT_TRUE(counting_instructions());
	ASSERT_EQ(0, set_fifo(80));
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	ASSERT_EQ(0, set_tai_offset());
	self->fd = open_wheel(0);
	ASSERT_EQ(0, set_clock(self->fd, variant->clock));
}

FIXTURE_TEARDOWN(stepped)
{
}

#define NOW clock_ns(variant->clock)
#define TAKE() \
	((void)(variant->polls && readable(self->fd, -1)), read_one(self->fd))

static void *step_soon(void *ns)
{
	sleep_ns(10 * MS);
	return (void *)(long)step_clock(*(int64_t *)ns);
}

TEST_F(stepped, sleeper_follows_a_step_either_way)
{
	int64_t steps[] = { HOUR - 30 * MS, -(int64_t)(200 * MS) };
	uint64_t delays[] = { HOUR, 20 * MS }, deadline;
	pthread_t thread;
	int i;

	EXPECT_LT(info_of(self->fd).now_ns - NOW + MS, 2 * MS);
	for (i = 0; i < 2; i++) {
		deadline = NOW + delays[i];
		ASSERT_EQ(0, arm_at(self->fd, i, deadline));
		ASSERT_EQ(0,
			  pthread_create(&thread, NULL, step_soon, &steps[i]));
		ASSERT_EQ(i, TAKE().id);
		EXPECT_LE(NOW - deadline, TICK + LATENCY);
		pthread_join(thread, NULL);
	}
}

TEST_F(stepped, timer_armed_just_after_a_step_back_is_neither_early_nor_late)
{
	uint64_t deadline;

	ASSERT_EQ(0, arm_in(self->fd, 0, MS));
	ASSERT_EQ(0, TAKE().id);
	ASSERT_EQ(0, arm_in(self->fd, 1, HOUR));
	ASSERT_EQ(0, step_clock(-(int64_t)HOUR));
	deadline = NOW + 100 * MS;
	ASSERT_EQ(0, arm_at(self->fd, 2, deadline));
	ASSERT_EQ(2, TAKE().id);
	EXPECT_LE(NOW - deadline, TICK + LATENCY);
}

/* As with timerfd, what has expired stays so, and a period waits for the clock. */
TEST_F(stepped, unread_record_survives_a_step_back)
{
	uint64_t first = NOW + MS;
	struct ktwheel_record record;

	ASSERT_EQ(0,
		  ARM(self->fd, 3, .deadline_ns = first, .period_ns = 10 * MS));
	ASSERT_TRUE(readable(self->fd, -1));
	ASSERT_EQ(0, step_clock(-(int64_t)SECOND));
	record = TAKE();
	EXPECT_TRUE(record.deadline_ns == first && record.count == 1);
	record = TAKE();
	EXPECT_TRUE(record.deadline_ns == first + 10 * MS && record.count == 1);
	EXPECT_LE(NOW - record.deadline_ns, TICK + LATENCY);

	ASSERT_EQ(0, step_clock(SECOND));
	EXPECT_EQ(100, TAKE().count);
}

static uint64_t handled(const struct ktwheel_stats *stats)
{
	return stats->moves + stats->expiries;
}

TEST_F(stepped, million_timers_come_once_and_never_early_through_steps)
{
	static const int64_t steps[] = { -7 * (int64_t)HOUR,
					 7 * HOUR + 3 * SECOND,
					 -2 * (int64_t)SECOND, 4 * SECOND };
	struct ktwheel_op model = { .deadline_ns = NOW + SECOND };
	static struct ktwheel_record records[4096];
	static bool seen[MILLION];
	struct ktwheel_stats stats;
	int taken = 0, step, count, i;

	ASSERT_EQ(0, arm_many(self->fd, 0, MILLION, model, 4 * US));
	for (step = 0; step < 4; step++) {
		uint64_t until, deadline, were_ready;

		ASSERT_EQ(0, step_clock(steps[step]));
		were_ready = taken + stats_of(self->fd).ready;
		deadline = NOW + 300 * MS;
		ASSERT_EQ(0, ARM(self->fd, MILLION, .flags = KTWHEEL_ARM_EXACT,
				 .deadline_ns = deadline));
		for (until = 0; !until;) {
			if (variant->polls)
				readable(self->fd, -1);
			count = read(self->fd, records, sizeof(records)) /
				RECORD;
			for (i = 0; i < count; i++) {
				const struct ktwheel_record *record =
					&records[i];

				ASSERT_LE(record->deadline_ns,
					  record->fired_ns);
				if (record->id == MILLION) {
					until = record->fired_ns;
					continue;
				}
				ASSERT_FALSE(seen[record->id]);
				seen[record->id] = true;
				if (++taken > were_ready)
					ASSERT_LE(record->deadline_ns, NOW);
			}
		}
		/* The wheel has been rebuilt by then, and is on time again. */
		if (steps[step] < 0)
			EXPECT_LE(until - deadline, LATENCY);
		if (!step)
			EXPECT_EQ(0, taken);
	}
	EXPECT_EQ(MILLION, taken);
	stats = stats_of(self->fd);
	EXPECT_LE(handled(&stats), stats.passes * KTWHEEL_BUDGET_DEFAULT);
	EXPECT_LE(stats.moves, 6 * MILLION);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
