// SPDX-License-Identifier: GPL-2.0-only
/* Arming, cancelling, querying and configuring. */
#include "device.h"

TEST_F(wheel, fresh_file_has_the_defaults)
{
	uint64_t before = now_ns();
	struct ktwheel_info info = info_of(self->fd);

	EXPECT_EQ(0x27, info.features & 0x3f);
	EXPECT_EQ(CLOCK_MONOTONIC, info.clock_id);
	EXPECT_EQ(65536, info.tick_ns);
	EXPECT_EQ(KTWHEEL_BUDGET_DEFAULT, info.budget);
	EXPECT_GE(info.capacity, 1 << 20);
	EXPECT_GE(info.now_ns, before);
	EXPECT_LE(info.now_ns, now_ns());
}

TEST_F(wheel, one_shot_gives_one_record_and_not_early)
{
	uint64_t deadline = now_ns() + 3 * MS;
	struct ktwheel_record record;

	ASSERT_EQ(0, ARM(self->fd, .id = 9, .deadline_ns = deadline,
			 .cookie = 1234));
	record = read_one(self->fd);
	EXPECT_EQ(9, record.id);
	EXPECT_EQ(1234, record.cookie);
	EXPECT_EQ(deadline, record.deadline_ns);
	EXPECT_EQ(1, record.count);
	EXPECT_GE(record.fired_ns, deadline);
	EXPECT_LE(record.fired_ns, now_ns());
	EXPECT_EQ(0, wait_for(self->fd, &record, 1, now_ns() + 5 * MS));
	EXPECT_EQ(0, cancel(self->fd, 9));
}

TEST_F(wheel, relative_deadline_counts_from_the_call)
{
	uint64_t before = now_ns(), after, deadline;

	ASSERT_EQ(0, arm_in(self->fd, 0, 2 * MS));
	after = now_ns();
	deadline = read_one(self->fd).deadline_ns;
	EXPECT_GE(deadline, before + 2 * MS);
	EXPECT_LE(deadline, after + 2 * MS);
}

TEST_F(wheel, past_and_zero_deadlines_are_due_at_once)
{
	ASSERT_EQ(0, arm_at(self->fd, 0, now_ns() - 46 * MS));
	EXPECT_TRUE(readable(self->fd, 0));
	ASSERT_EQ(0, arm_at(self->fd, 1, 0));
	EXPECT_EQ(0, read_one(self->fd).id);
	EXPECT_EQ(1, read_one(self->fd).id);
}

TEST_F(wheel, overflowing_deadlines_never_fire)
{
	uint64_t next;

	ASSERT_EQ(0, arm_in(self->fd, 0, INT64_MAX));
	ASSERT_EQ(0, arm_in(self->fd, 1, UINT64_MAX - 1));
	ASSERT_EQ(0, arm_at(self->fd, 2, KTWHEEL_NEVER));
	ASSERT_EQ(0, ARM(self->fd, .id = 3, .period_ns = UINT64_MAX));
	EXPECT_EQ(3, read_one(self->fd).id);
	EXPECT_FALSE(readable(self->fd, 20));
	ASSERT_EQ(0, CALL(self->fd, NEXT, &next));
	EXPECT_EQ(KTWHEEL_NEVER, next);
	EXPECT_EQ(4, CALL(self->fd, CANCEL_ALL, 0));
}

TEST_F(wheel, arming_again_moves_the_timer)
{
	ASSERT_EQ(0, arm_in(self->fd, 0, HOUR));
	ASSERT_EQ(0, ARM(self->fd, .deadline_ns = now_ns() + MS, .cookie = 5));
	EXPECT_EQ(5, read_one(self->fd).cookie);
	EXPECT_EQ(0, stats_of(self->fd).live);
}

TEST_F(wheel, stale_expiry_is_never_delivered)
{
	int i;

	for (i = 0; i < 1000; i++) {
		ASSERT_EQ(0, arm_in(self->fd, 0, 0));
		if (i % 2)
			ASSERT_EQ(1, cancel(self->fd, 0));
		ASSERT_EQ(0, arm_in(self->fd, 0, HOUR));
		ASSERT_TRUE(nothing_due(self->fd));
	}
}

TEST_F(wheel, cancel_of_an_unused_id_allocates_nothing)
{
	uint64_t bytes = stats_of(self->fd).bytes;

	EXPECT_EQ(0, cancel(self->fd, 1000000));
	EXPECT_EQ(KTWHEEL_TIMER_IDLE, state_of(self->fd, 1000000));
	EXPECT_EQ(bytes, stats_of(self->fd).bytes);
}

TEST_F(wheel, records_come_in_the_order_of_their_ticks)
{
	static struct ktwheel_record records[3000];
	uint64_t start = now_ns() + 100 * MS, seed = 1, armed[3000], last = 0;
	int i;

	for (i = 0; i < 3000; i++) {
		ASSERT_EQ(0, ARM(self->fd, .id = i, .flags = i & 2,
				 .deadline_ns =
					 start + random_below(&seed, 40 * MS)));
		armed[i] = now_ns();
	}
	sleep_ns(141 * MS);
	ASSERT_EQ(sizeof(records), read(self->fd, records, sizeof(records)));
	for (i = 0; i < 3000; i++) {
		uint64_t tick = (records[i].deadline_ns - 1) >> 16;

		/* One that arrived overdue fell due on arrival. */
		if (armed[records[i].id] >= records[i].deadline_ns)
			continue;
		ASSERT_GE(tick, last);
		last = tick;
	}
}

TEST_F(wheel, unread_periodic_timer_counts_and_causes_no_work)
{
	uint64_t first = now_ns() + MS, interrupts;
	struct ktwheel_record records[2];
	struct ktwheel_query query = { 0 };

	ASSERT_EQ(0, ARM(self->fd, .deadline_ns = first, .period_ns = MS));
	ASSERT_TRUE(readable(self->fd, -1));
	interrupts = stats_of(self->fd).interrupts;
	sleep_ns(20 * MS);
	EXPECT_LE(stats_of(self->fd).interrupts, interrupts + 1);

	ASSERT_EQ(RECORD, read(self->fd, records, sizeof(records)));
	EXPECT_GE(records[0].count, 21);
	EXPECT_EQ(first + (records[0].count - 1) * MS, records[0].deadline_ns);
	ASSERT_EQ(0, CALL(self->fd, QUERY, &query));
	EXPECT_EQ(records[0].deadline_ns + MS, query.deadline_ns);
}

TEST_F(wheel, query_follows_a_timer)
{
	struct ktwheel_query query = { .id = 4 };

	ASSERT_EQ(0, ARM(self->fd, .id = 4, .deadline_ns = 1000 * HOUR,
			 .period_ns = 7, .cookie = 8));
	ASSERT_EQ(0, CALL(self->fd, QUERY, &query));
	EXPECT_EQ(KTWHEEL_TIMER_ARMED, query.state);
	EXPECT_EQ(1000 * HOUR, query.deadline_ns);
	EXPECT_EQ(7, query.period_ns);
	EXPECT_EQ(8, query.cookie);
	ASSERT_EQ(0, arm_at(self->fd, 4, 0));
	EXPECT_EQ(KTWHEEL_TIMER_READY, state_of(self->fd, 4));
	read_one(self->fd);
	EXPECT_EQ(KTWHEEL_TIMER_IDLE, state_of(self->fd, 4));
}

TEST_F(wheel, next_is_a_lower_bound)
{
	uint64_t deadline = now_ns() + HOUR, next;

	ASSERT_EQ(0, ARM(self->fd, .deadline_ns = deadline,
			 .flags = KTWHEEL_ARM_EXACT));
	ASSERT_EQ(0, CALL(self->fd, NEXT, &next));
	EXPECT_EQ(deadline, next);
	ASSERT_EQ(0, arm_at(self->fd, 1, deadline));
	ASSERT_EQ(0, CALL(self->fd, NEXT, &next));
	EXPECT_LE(next, deadline);
	EXPECT_GT(next, deadline - HOUR / 2);
	ASSERT_EQ(0, arm_at(self->fd, 2, 0));
	ASSERT_EQ(0, CALL(self->fd, NEXT, &next));
	EXPECT_LE(next, now_ns());
}

TEST_F(wheel, cancel_all_takes_armed_and_ready_timers)
{
	struct ktwheel_op model = { .deadline_ns = 0 };

	ASSERT_EQ(0, arm_many(self->fd, 0, 5000, model, SECOND));
	ASSERT_EQ(0, arm_in(self->fd, info_of(self->fd).capacity - 1, HOUR));
	EXPECT_EQ(5001, CALL(self->fd, CANCEL_ALL, 0));
	EXPECT_FALSE(readable(self->fd, 0));
	EXPECT_EQ(0, stats_of(self->fd).live);
}

TEST_F(wheel, bad_arm_changes_nothing)
{
	uint32_t capacity = info_of(self->fd).capacity;

	ASSERT_EQ(0, arm_in(self->fd, 0, HOUR));
	EXPECT_EQ(-EINVAL, ARM(self->fd, .flags = 8));
	EXPECT_EQ(-EINVAL, ARM(self->fd, .opcode = KTWHEEL_OP_CANCEL));
	EXPECT_EQ(-ERANGE, arm_at(self->fd, capacity, 0));
	EXPECT_EQ(-ERANGE, cancel(self->fd, UINT32_MAX));
	EXPECT_EQ(-ERANGE, state_of(self->fd, capacity));
	EXPECT_EQ(-EINVAL, CALL(self->fd, QUERY,
				&(struct ktwheel_query){ .reserved[1] = 1 }));
	EXPECT_EQ(KTWHEEL_TIMER_ARMED, state_of(self->fd, 0));
	EXPECT_EQ(1, stats_of(self->fd).arms);
}

TEST_F(wheel, every_ioctl_refuses_a_bad_pointer)
{
	static const unsigned long commands[] = {
		KTWHEEL_IOC_INFO,  KTWHEEL_IOC_CONFIGURE, KTWHEEL_IOC_RESERVE,
		KTWHEEL_IOC_ARM,   KTWHEEL_IOC_CANCEL,	  KTWHEEL_IOC_BATCH,
		KTWHEEL_IOC_WAIT,  KTWHEEL_IOC_QUERY,	  KTWHEEL_IOC_NEXT,
		KTWHEEL_IOC_DRAIN, KTWHEEL_IOC_STATS,	  KTWHEEL_IOC_ALARM,
	};
	void *pointers[] = { NULL, before_a_hole(2), (void *)-4096L };
	unsigned int i, j;

	for (i = 0; i < ARRAY_SIZE(commands); i++)
		for (j = 0; j < ARRAY_SIZE(pointers); j++)
			EXPECT_EQ(-EFAULT, result(ioctl(self->fd, commands[i],
							pointers[j])));
}

TEST_F(wheel, configure_sets_only_what_is_named)
{
	struct ktwheel_info info;

	ASSERT_EQ(0, CONFIGURE(self->fd, .tick_ns = MS, .capacity = 10,
			       .set = KTWHEEL_SET_TICK | KTWHEEL_SET_CAPACITY));
	ASSERT_EQ(0, CONFIGURE(self->fd, .set = KTWHEEL_SET_CLOCK,
			       .clock_id = CLOCK_BOOTTIME));
	info = info_of(self->fd);
	EXPECT_EQ(1 << 19, info.tick_ns);
	EXPECT_EQ(CLOCK_BOOTTIME, info.clock_id);
	EXPECT_EQ(KTWHEEL_BUDGET_DEFAULT, info.budget);
	EXPECT_EQ(-ERANGE, arm_in(self->fd, 10, MS));
	ASSERT_EQ(0, arm_in(self->fd, 9, MS));
	EXPECT_TRUE(readable(self->fd, -1));
}

TEST_F(wheel, bad_configuration_changes_nothing)
{
	const uint32_t tick = KTWHEEL_SET_TICK, budget = KTWHEEL_SET_BUDGET;
	int fd = self->fd;

	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .set = 16));
	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .tick_ns = MS));
	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .reserved[2] = 1));
	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .set = tick, .tick_ns = 999));
	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .set = tick, .tick_ns = SECOND + 1));
	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .set = budget, .budget = 15));
	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .set = budget | tick, .tick_ns = MS,
				     .budget = 4097));
	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .set = KTWHEEL_SET_CLOCK,
				     .clock_id = CLOCK_MONOTONIC_RAW));
	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .set = KTWHEEL_SET_CAPACITY));
	EXPECT_EQ(-E2BIG, CONFIGURE(fd, .set = KTWHEEL_SET_CAPACITY,
				    .capacity = UINT32_MAX));
	EXPECT_EQ(65536, info_of(fd).tick_ns);
}

TEST_F(wheel, only_the_budget_changes_under_pending_timers)
{
	ASSERT_EQ(0, arm_in(self->fd, 0, HOUR));
	EXPECT_EQ(-EBUSY,
		  CONFIGURE(self->fd, .set = KTWHEEL_SET_TICK, .tick_ns = MS));
	EXPECT_EQ(0,
		  CONFIGURE(self->fd, .set = KTWHEEL_SET_BUDGET, .budget = 16));
	EXPECT_EQ(16, info_of(self->fd).budget);
	ASSERT_EQ(1, cancel(self->fd, 0));
	EXPECT_EQ(0,
		  CONFIGURE(self->fd, .set = KTWHEEL_SET_TICK, .tick_ns = MS));
}

TEST_F(wheel, reserved_ids_need_no_more_memory)
{
	struct ktwheel_op model = { 0 };
	uint64_t bytes;

	EXPECT_EQ(-EINVAL, RESERVE(self->fd, .count = 1, .flags = 2));
	EXPECT_EQ(-EINVAL, RESERVE(self->fd, .count = 1, .reserved = 1));
	EXPECT_EQ(-ERANGE, RESERVE(self->fd, .first_id = 2, .count = ~0U));
	ASSERT_EQ(0, RESERVE(self->fd, .first_id = 32000, .count = 2000));
	bytes = stats_of(self->fd).bytes;
	ASSERT_EQ(0, arm_many(self->fd, 32000, 2000, model, 1));
	EXPECT_EQ(bytes, stats_of(self->fd).bytes);
}

TEST_HARNESS_MAIN
