// SPDX-License-Identifier: GPL-2.0-only
/* The bare wheel. This is built once for each of several geometries. */
#include "kselftest_harness.h"
#include "model.h"
#include "random.h"

#define TICK (1ULL << 20)
#define MS 1000000ULL
#define CROWD 20000

static struct ktwheel_wheel wheel;
static struct ktwheel_node nodes[CROWD];

static u64 level_span(unsigned int level)
{
	return (u64)KTWHEEL_SLOTS << (level * KTWHEEL_LEVEL_BITS);
}

static void arm(struct ktwheel_node *node, u64 deadline, u64 now, bool exact)
{
	node->grain = ktwheel_grain(wheel.shift, exact, 0);
	ktwheel_wheel_arm(&wheel, node, deadline, now);
}

static void advance(u64 now, int budget)
{
	ktwheel_wheel_advance(&wheel, now, budget, ktwheel_wheel_visit_plain);
}

/* Drives the wheel as an hrtimer would. Returns when a timer became ready. */
static u64 run_until_ready(u64 now, u64 limit)
{
	while (!wheel.stats.ready) {
		if (wheel.next > limit)
			return KTWHEEL_NEVER;
		now = wheel.next > now ? wheel.next : now;
		advance(now, KTWHEEL_BUDGET_DEFAULT);
	}
	return now;
}

static void deliver_all(void)
{
	while (wheel.stats.ready)
		ktwheel_wheel_deliver(&wheel, 0);
}

TEST(agrees_with_the_model)
{
	uint64_t seed, state, deliveries = 0, program[400];
	size_t i;

	for (seed = 1; seed <= 40; seed++) {
		for (i = 0, state = seed; i < ARRAY_SIZE(program); i++)
			program[i] = random_next(&state);
		deliveries += model_run((uint8_t *)program, sizeof(program));
	}
	/* Or the programs would prove little. */
	EXPECT_GT(deliveries, 10000);
}

static void check_delay(struct __test_metadata *_metadata, u64 start, u64 delay,
			unsigned int timers)
{
	u64 deadline = start + delay, fired;
	unsigned int i;

	ktwheel_wheel_init(&wheel, 512, start);
	for (i = 0; i < timers; i++)
		arm(&nodes[i], deadline, start, false);
	fired = run_until_ready(start, KTWHEEL_END_OF_TIME);
	ASSERT_GE(fired, deadline);
	ASSERT_LT(fired, deadline + 512);
	ASSERT_EQ(timers, wheel.stats.ready);
	deliver_all();
	ASSERT_EQ(KTWHEEL_NEVER, wheel.next);
}

TEST(fires_within_a_tick_at_every_level_boundary)
{
	static const u64 starts[] = { 0, 1, 63, 127, 8191, (1ULL << 32) - 2 };
	unsigned int level, i, j;

	for (level = 0; level < KTWHEEL_LEVELS; level++) {
		u64 span = level_span(level);
		u64 delays[] = { span - 1, span, span + 1, 2 * span };

		for (i = 0; i < ARRAY_SIZE(starts); i++)
			for (j = 0; j < ARRAY_SIZE(delays) * 4; j++)
				check_delay(_metadata, starts[i] * 512 + j % 2,
					    delays[j / 4] * 512, 1 + j % 4 / 2);
	}
}

TEST(waits_out_a_deadline_beyond_its_range)
{
	u64 ticks = 3 * level_span(KTWHEEL_LEVELS - 1) + 5;

	check_delay(_metadata, 77, ticks * 512, 1);
	check_delay(_metadata, 77, ticks * 512, 3);
}

TEST(never_fires_an_unrepresentable_deadline)
{
	ktwheel_wheel_init(&wheel, TICK, 5);
	arm(&nodes[0], ktwheel_add_time(5, INT64_MAX), 5, false);
	arm(&nodes[1], ktwheel_add_time(5, UINT64_MAX - 1), 5, false);
	arm(&nodes[2], UINT64_MAX - 1, 5, true);
	arm(&nodes[3], INT64_MAX - 1, 5, false);
	advance(INT64_MAX - 1, KTWHEEL_BUDGET_MAX);
	EXPECT_EQ(0, wheel.stats.ready);
	EXPECT_EQ(4, wheel.stats.live);
	EXPECT_EQ(KTWHEEL_NEVER, wheel.next);
}

TEST(overdue_timer_is_ready_at_once)
{
	ktwheel_wheel_init(&wheel, TICK, 0);
	arm(&nodes[0], 54 * MS, 100 * MS, false);
	ASSERT_EQ(1, wheel.stats.ready);
	EXPECT_EQ(100 * MS, ktwheel_node_expiry(&nodes[0], 200 * MS).fired_ns);
}

TEST(postponed_head_fires_once_at_its_new_time)
{
	ktwheel_wheel_init(&wheel, TICK, 0);
	arm(&nodes[0], 10 * MS, 0, false);
	arm(&nodes[0], 50 * MS, 0, false);
	EXPECT_EQ(48 * TICK, run_until_ready(0, KTWHEEL_END_OF_TIME));
	EXPECT_EQ(1, wheel.stats.expiries);
}

/* Fills the coarse slot at @start, and postpones all but one of its timers past it. */
static void check_postponed(struct __test_metadata *_metadata, u64 start,
			    u64 width)
{
	const unsigned int timers = 8;
	unsigned int i;
	u64 now = 0;

	ktwheel_wheel_init(&wheel, TICK, now);
	for (i = 0; i < timers; i++)
		arm(&nodes[i], start, now, false);
	for (i = 1; i < timers; i++)
		arm(&nodes[i], start + (i + 1) * width / 2, now, false);

	for (i = 0; i < timers; i++) {
		while (!wheel.stats.ready) {
			ASSERT_NE(KTWHEEL_NEVER, wheel.next);
			now = wheel.next > now ? wheel.next : now;
			advance(now, KTWHEEL_BUDGET_DEFAULT);
			ASSERT_EQ(timers - i, check_invariants(&wheel));
		}
		ASSERT_EQ(&nodes[i], ktwheel_wheel_first_ready(&wheel, now));
		ASSERT_EQ(nodes[i].deadline, now);
		ktwheel_wheel_deliver(&wheel, 0);
	}
}

TEST(cascade_refiles_timers_that_were_postponed_in_their_slot)
{
	unsigned int level;

	for (level = 1; level <= 3; level++) {
		u64 width = TICK << (level * KTWHEEL_LEVEL_BITS);

		/* An even and an odd slot move to different halves of the level below. */
		check_postponed(_metadata, 4 * width, width);
		check_postponed(_metadata, 5 * width, width);
	}
}

TEST(missed_periods_come_as_one_expiry)
{
	struct ktwheel_expiry expiry;

	ktwheel_wheel_init(&wheel, TICK, 0);
	ktwheel_node_set(&nodes[0], 0, 10 * MS);
	arm(&nodes[0], 10 * MS, 0, true);
	advance(105 * MS, KTWHEEL_BUDGET_MAX);
	expiry = ktwheel_node_expiry(&nodes[0], 105 * MS);
	EXPECT_EQ(10, expiry.count);
	EXPECT_EQ(100 * MS, expiry.deadline_ns);
	ktwheel_wheel_deliver(&wheel, expiry.deadline_ns);
	EXPECT_EQ(110 * MS, run_until_ready(105 * MS, KTWHEEL_END_OF_TIME));
}

TEST(lone_timer_needs_one_wake_up)
{
	u64 deadline = level_span(2) * TICK / 3;

	ktwheel_wheel_init(&wheel, TICK, 0);
	arm(&nodes[0], deadline, 0, true);
	EXPECT_EQ(deadline, wheel.next);
	EXPECT_EQ(deadline, ktwheel_wheel_next_expiry(&wheel));
}

/* A pass takes 10 microseconds here, so a cascade begun late would show. */
TEST(probe_stays_on_time_while_a_crowd_cascades)
{
	u64 now = 0, crowd_at = level_span(1) * TICK * 3 / 2, probes = 0;
	struct ktwheel_node probe = { 0 };
	unsigned int i;

	ktwheel_wheel_init(&wheel, TICK, now);
	for (i = 0; i < CROWD; i++)
		arm(&nodes[i], crowd_at, now, false);
	ktwheel_node_set(&probe, 0, 10 * MS + 1);
	arm(&probe, crowd_at % (10 * MS), now, true);

	while (now < crowd_at) {
		advance(now, KTWHEEL_BUDGET_DEFAULT);
		if (wheel.stats.ready) {
			ASSERT_LE(now - probe.deadline, 10000);
			ktwheel_wheel_deliver(&wheel, probe.deadline);
			probes++;
		}
		now = wheel.next > now ? wheel.next : now + 10000;
	}
	EXPECT_GE(probes, crowd_at / (10 * MS) - 1);
	EXPECT_GE(wheel.stats.moves, CROWD);
	EXPECT_GT(wheel.stats.passes_over_budget, 0);
}

TEST(timers_keep_their_times_when_the_clock_is_set_back)
{
	u64 seed = 1, now = 1ULL << 60, last;
	unsigned int round, fired, i;

	for (round = 0; round < 200; round++) {
		uint64_t random = seed++;

		ktwheel_wheel_init(&wheel, 1024, now);
		for (i = 0; i < 300; i++) {
			/* Every hundred, time goes back by anything up to days. */
			if (i % 100 == 50) {
				now -= random_below(
					&random,
					1ULL << random_below(&random, 50));
				ktwheel_wheel_rewind(&wheel, now);
			}
			arm(&nodes[i],
			    now + 1 +
				    random_below(&random,
						 1ULL << random_below(&random,
								      40)),
			    now, i % 3 == 0);
		}
		for (fired = 0, last = 0; fired < 300; fired++) {
			struct ktwheel_node *node;

			now = run_until_ready(now, KTWHEEL_END_OF_TIME);
			node = ktwheel_wheel_first_ready(&wheel, now);
			ASSERT_NE(NULL, node);
			ASSERT_EQ(ktwheel_node_round(node, node->deadline),
				  node->due);
			ASSERT_GE(node->due, last);
			last = node->due;
			ktwheel_wheel_deliver(&wheel, 0);
		}
	}
}

static unsigned int lane_length(unsigned int lane, unsigned int index)
{
	const struct ktwheel_node *node = wheel.stacks.tops[lane][index];
	unsigned int length = 0;

	for (; node != &wheel.stacks.bottom; node = node->below)
		length++;
	return length;
}

static void fill_one_slot(u64 deadline)
{
	unsigned int i;

	memset(nodes, 0, sizeof(nodes));
	ktwheel_wheel_init(&wheel, TICK, 0);
	for (i = 0; i < 100 * KTWHEEL_LANES; i++)
		arm(&nodes[i], deadline, 0, false);
}

/* Otherwise fewer cache misses would overlap. */
TEST(lanes_are_filled_and_emptied_in_turn)
{
	unsigned int lane, index;

	fill_one_slot(TICK);
	index = nodes[0].place;
	advance(TICK, 30 * KTWHEEL_LANES);
	for (lane = 0; lane < KTWHEEL_LANES; lane++)
		EXPECT_EQ(70, lane_length(lane, index));
}

TEST(slot_with_one_lane_left_loses_no_timer)
{
	u64 deadline = level_span(1) * TICK / 2;
	unsigned int i;

	fill_one_slot(deadline);
	for (i = 0; i < 100 * KTWHEEL_LANES; i++)
		if (i % KTWHEEL_LANES != 3)
			ktwheel_wheel_cancel(&wheel, &nodes[i]);
	advance(deadline, KTWHEEL_BUDGET_MIN);
	/* Passing over the empty lanes counts against the budget. */
	EXPECT_LT(wheel.stats.moves + wheel.stats.expiries,
		  KTWHEEL_BUDGET_MIN * 2 / 3);
	while (wheel.next <= deadline) {
		advance(deadline, KTWHEEL_BUDGET_MIN);
		ASSERT_EQ(100, check_invariants(&wheel));
	}
	EXPECT_EQ(100, wheel.stats.ready);
}

static unsigned int depth(const struct ktwheel_node *node)
{
	unsigned int left, right;

	if (!node)
		return 0;
	left = depth(node->child[0]);
	right = depth(node->child[1]);
	return 1 + (left > right ? left : right);
}

TEST(heap_stays_shallow_for_sorted_and_equal_deadlines)
{
	unsigned int step, i;

	for (step = 0; step < 2; step++) {
		memset(nodes, 0, sizeof(nodes));
		ktwheel_wheel_init(&wheel, TICK, 0);
		for (i = 0; i < CROWD; i++)
			arm(&nodes[i], 1 + i * step, 0, true);
		EXPECT_EQ(CROWD, check_invariants(&wheel));
		EXPECT_LE(depth(wheel.heap), 24);
	}
}

TEST_HARNESS_MAIN
