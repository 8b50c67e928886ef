// SPDX-License-Identifier: GPL-2.0-only
/* Batches, and the ioctl that submits, waits and collects. */
#include "device.h"

static void fill(struct ktwheel_op *ops, int count)
{
	while (count--)
		ops[count] = (struct ktwheel_op){
			.id = count,
			.deadline_ns = KTWHEEL_NEVER,
		};
}

TEST_F(wheel, batch_runs_in_order_and_reports_each_result)
{
	struct ktwheel_op ops[] = {
		{ .id = 1 },
		{ .id = 1, .cookie = 2 },
		{ .id = 70000 },
		{ .id = 70000, .opcode = KTWHEEL_OP_CANCEL },
		{ .id = 70000, .opcode = KTWHEEL_OP_CANCEL },
	};
	char results[] = "xxxxxx";
	struct ktwheel_batch batch = { (uintptr_t)ops, (uintptr_t)results, 5 };

	ASSERT_EQ(0, CALL(self->fd, BATCH, &batch));
	EXPECT_EQ(5, batch.done);
	EXPECT_EQ(0, memcmp(results, "\0\1\0\1\0x", 6));
	EXPECT_EQ(2, read_one(self->fd).cookie);
	EXPECT_TRUE(nothing_due(self->fd));
}

TEST_F(wheel, batch_stops_at_a_bad_entry_wherever_it_is)
{
	static const struct {
		struct ktwheel_op op;
		int error;
	} bad[] = {
		{ { .opcode = 2 }, -EINVAL },
		{ { .flags = 0x8000 }, -EINVAL },
		{ { .opcode = KTWHEEL_OP_CANCEL, .cookie = 1 }, -EINVAL },
		{ { .id = UINT32_MAX }, -ERANGE },
	};
	struct ktwheel_op ops[70];
	struct ktwheel_batch batch = { .ops = (uintptr_t)ops, .count = 70 };
	int at;

	for (at = 0; at < 70; at++) {
		fill(ops, 70);
		ops[at] = bad[at % 4].op;
		ASSERT_EQ(bad[at % 4].error, CALL(self->fd, BATCH, &batch));
		ASSERT_EQ(at, batch.done);
		ASSERT_EQ(at, CALL(self->fd, CANCEL_ALL, 0));
	}
	batch.reserved = 1;
	EXPECT_EQ(-EINVAL, CALL(self->fd, BATCH, &batch));
	EXPECT_EQ(0, batch.done);
}

/* A failed copy may stop short of the hole, by how much depending on its size. */
TEST_F(wheel, batch_stops_where_its_memory_ends)
{
	for (int count = 0; count < 40; count++) {
		struct ktwheel_op *ops = before_a_hole(count * sizeof(*ops));
		struct ktwheel_batch batch = { (uintptr_t)ops, 0, 100 };

		fill(ops, count);
		ASSERT_EQ(-EFAULT, CALL(self->fd, BATCH, &batch));
		EXPECT_EQ(count, batch.done);
		EXPECT_EQ(count, CALL(self->fd, CANCEL_ALL, 0));
	}
}

TEST_F(wheel, batch_stops_where_the_room_for_its_results_ends)
{
	struct ktwheel_op ops[100];
	struct ktwheel_batch batch = { (uintptr_t)ops, 0, 100 };

	fill(ops, 100);
	for (int count = 0; count < 40; count++) {
		batch.results = (uintptr_t)before_a_hole(count);
		ASSERT_EQ(-EFAULT, CALL(self->fd, BATCH, &batch));
		EXPECT_EQ(count, batch.done);
		EXPECT_EQ(count, CALL(self->fd, CANCEL_ALL, 0));
	}
}

TEST_F(wheel, batch_that_cannot_report_does_nothing)
{
	struct ktwheel_batch *batch = before_a_hole(PAGE);
	struct ktwheel_op op = { 0 };

	*batch = (struct ktwheel_batch){ .ops = (uintptr_t)&op, .count = 1 };
	ASSERT_EQ(0, mprotect(batch, PAGE, PROT_READ));
	EXPECT_EQ(-EFAULT, CALL(self->fd, BATCH, batch));
	EXPECT_EQ(0, stats_of(self->fd).arms);
}

TEST_F(wheel, wait_returns_nothing_at_its_time_and_not_before)
{
	uint64_t until = now_ns() + 5 * MS;
	struct ktwheel_record record;

	ASSERT_EQ(0, arm_in(self->fd, 0, HOUR));
	EXPECT_EQ(0, wait_for(self->fd, &record, 1, until));
	EXPECT_GE(now_ns(), until);
}

TEST_F(wheel, spinning_wait_ends_for_a_record_its_time_or_a_signal)
{
	struct ktwheel_record record;
	struct ktwheel_wait wait = {
		.records = (uintptr_t)&record,
		.max_records = 1,
		.flags = KTWHEEL_WAIT_SPIN,
		.until_ns = now_ns() + 2 * MS,
	};

	EXPECT_EQ(0, CALL(self->fd, WAIT, &wait));
	EXPECT_GE(wait.now_ns, wait.until_ns);
	wait.until_ns = KTWHEEL_NEVER;
	ASSERT_EQ(0, arm_in(self->fd, 0, 2 * MS));
	ASSERT_EQ(1, CALL(self->fd, WAIT, &wait));
	EXPECT_GE(now_ns(), record.deadline_ns);
	start_signals(0);
	EXPECT_EQ(-EINTR, CALL(self->fd, WAIT, &wait));
	stop_signals();
}

TEST_F(wheel, bad_wait_submits_nothing)
{
	struct ktwheel_op op = { 0 };
	struct ktwheel_record record;
	const struct ktwheel_wait good = {
		.batch = { .ops = (uintptr_t)&op, .count = 1, .done = 9 },
		.records = (uintptr_t)&record,
		.max_records = 1,
	};
	struct ktwheel_wait bad[] = { good, good, good, good };
	int i;

	bad[0].flags = 2;
	bad[1].reserved = 1;
	bad[2].max_records = 0;
	bad[3].records = -4096L;
	for (i = 0; i < 4; i++) {
		EXPECT_EQ(i < 3 ? -EINVAL : -EFAULT,
			  CALL(self->fd, WAIT, &bad[i]));
		EXPECT_EQ(0, bad[i].batch.done);
	}
	EXPECT_EQ(0, stats_of(self->fd).arms);
}

TEST_F(wheel, interrupted_wait_has_submitted_once)
{
	struct ktwheel_op op = { .deadline_ns = KTWHEEL_NEVER };
	struct ktwheel_record record;
	struct ktwheel_wait wait = {
		.batch = { .ops = (uintptr_t)&op, .count = 1 },
		.records = (uintptr_t)&record,
		.max_records = 1,
		.until_ns = KTWHEEL_NEVER,
	};

	start_signals(SA_RESTART);
	EXPECT_EQ(-EINTR, CALL(self->fd, WAIT, &wait));
	EXPECT_EQ(-EINTR, wait_for(self->fd, &record, 1, KTWHEEL_NEVER));
	stop_signals();
	EXPECT_EQ(1, wait.batch.done);
	EXPECT_EQ(1, stats_of(self->fd).arms);
}

TEST_F(wheel, continued_wait_reports_no_period_twice)
{
	struct ktwheel_op model = { .period_ns = 1,
				    .flags = KTWHEEL_ARM_EXACT };
	struct ktwheel_record records[4];
	struct ktwheel_wait wait = {
		.records = (uintptr_t)records,
		.max_records = 4,
	};

	ASSERT_EQ(0, arm_many(self->fd, 0, 6, model, 0));
	ASSERT_EQ(4, CALL(self->fd, WAIT, &wait));
	wait.due_by_ns = wait.now_ns;
	wait.until_ns = KTWHEEL_NEVER;
	ASSERT_EQ(2, CALL(self->fd, WAIT, &wait));
	EXPECT_EQ(wait.due_by_ns, records[1].deadline_ns);
	EXPECT_EQ(0, CALL(self->fd, WAIT, &wait));
}

TEST_HARNESS_MAIN
