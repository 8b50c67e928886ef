// SPDX-License-Identifier: GPL-2.0-only
/* Groups: module 32-bit */
/* The frozen layout. This is built as a 64-bit and as a 32-bit program. */
#include <stddef.h>

#include "device.h"

#define SIZE(type, size) EXPECT_EQ(size, sizeof(struct ktwheel_##type))
#define AT(type, field, offset) \
	EXPECT_EQ(offset, offsetof(struct ktwheel_##type, field))

TEST(structures_have_their_sizes_and_offsets)
{
	SIZE(record, 40);
	AT(record, cookie, 8);
	AT(record, deadline_ns, 16);
	AT(record, fired_ns, 24);
	AT(record, count, 32);
	SIZE(op, 40);
	AT(op, opcode, 4);
	AT(op, flags, 6);
	AT(op, deadline_ns, 8);
	AT(op, period_ns, 16);
	AT(op, slack_ns, 24);
	AT(op, cookie, 32);
	SIZE(batch, 32);
	AT(batch, results, 8);
	AT(batch, count, 16);
	AT(batch, done, 20);
	SIZE(wait, 80);
	AT(wait, records, 32);
	AT(wait, max_records, 40);
	AT(wait, until_ns, 48);
	AT(wait, due_by_ns, 56);
	AT(wait, now_ns, 64);
	SIZE(config, 48);
	AT(config, clock_id, 4);
	AT(config, tick_ns, 8);
	AT(config, capacity, 16);
	AT(config, budget, 20);
	SIZE(info, 128);
	AT(info, clock_id, 24);
	AT(info, max_user_bytes, 48);
	SIZE(reserve, 16);
	SIZE(query, 48);
	AT(query, deadline_ns, 8);
	AT(query, cookie, 24);
	SIZE(stats, 384);
	AT(stats, bytes, 72);
	AT(stats, lateness, 128);
	SIZE(trim, 16);
	SIZE(shared_timer, 16);
	SIZE(arm_entry, 8);
	SIZE(expiry_entry, 16);
	SIZE(queues, 6400);
	AT(queues, arm_head, 64);
	AT(queues, look_ns, 72);
	AT(queues, rejected, 128);
	AT(queues, reached_ns, 136);
	AT(queues, arms, 256);
	SIZE(collect, 32);
}

TEST(ioctls_have_their_numbers)
{
	EXPECT_EQ(0x8080d700U, KTWHEEL_IOC_INFO);
	EXPECT_EQ(0x4030d701U, KTWHEEL_IOC_CONFIGURE);
	EXPECT_EQ(0x4010d702U, KTWHEEL_IOC_RESERVE);
	EXPECT_EQ(0x4028d703U, KTWHEEL_IOC_ARM);
	EXPECT_EQ(0x4004d704U, KTWHEEL_IOC_CANCEL);
	EXPECT_EQ(0xc020d705U, KTWHEEL_IOC_BATCH);
	EXPECT_EQ(0xc050d706U, KTWHEEL_IOC_WAIT);
	EXPECT_EQ(0xc030d707U, KTWHEEL_IOC_QUERY);
	EXPECT_EQ(0x8008d708U, KTWHEEL_IOC_NEXT);
	EXPECT_EQ(0x0000d709U, KTWHEEL_IOC_CANCEL_ALL);
	EXPECT_EQ(0x4008d70aU, KTWHEEL_IOC_DRAIN);
	EXPECT_EQ(0x8180d70bU, KTWHEEL_IOC_STATS);
	EXPECT_EQ(0x0000d70cU, KTWHEEL_IOC_SHARE);
	EXPECT_EQ(0xc020d70dU, KTWHEEL_IOC_COLLECT);
	EXPECT_EQ(0x0000d70eU, KTWHEEL_IOC_NOTIFY);
	EXPECT_EQ(0x0000d70fU, KTWHEEL_IOC_DRIVE);
	EXPECT_EQ(0x0000d710U, KTWHEEL_IOC_DISMISS);
	EXPECT_EQ(0x4010d711U, KTWHEEL_IOC_TRIM);
	EXPECT_EQ(0x4008d712U, KTWHEEL_IOC_ALARM);
}

/* Programs built for release 1.0 may still pass these, so they must never be reused. */
TEST_F(wheel, retired_flags_are_refused_and_retired_features_not_offered)
{
	struct ktwheel_op op = { .flags = 1U << 2 };

	EXPECT_EQ(-EINVAL, CALL(self->fd, ARM, &op));
	EXPECT_EQ(-EINVAL, arm_many(self->fd, 0, 2, op, 0));
	EXPECT_EQ(-EINVAL, RESERVE(self->fd, .count = 1, .flags = 1U << 0));
	EXPECT_EQ(0, stats_of(self->fd).arms);
	EXPECT_EQ(0, info_of(self->fd).features & (1U << 3 | 1U << 4));
}

TEST_F(wheel, pointers_and_64_bit_values_get_through)
{
	struct ktwheel_op op = { .id = 7, .cookie = 0x8899aabbccddeeff };
	struct ktwheel_record record;
	struct ktwheel_wait wait = {
		.batch = { .ops = (uintptr_t)&op, .count = 1 },
		.records = (uintptr_t)&record,
		.max_records = 1,
		.until_ns = KTWHEEL_NEVER,
	};

	op.deadline_ns = now_ns() + MS;
	ASSERT_EQ(1, CALL(self->fd, WAIT, &wait));
	EXPECT_EQ(7, record.id);
	EXPECT_EQ(op.cookie, record.cookie);
	EXPECT_EQ(op.deadline_ns, record.deadline_ns);
}

TEST_F(wheel, other_commands_and_sizes_are_unknown)
{
	char buffer[512] = { 0 };

	EXPECT_EQ(-ENOTTY, result(ioctl(self->fd, _IO(0xd7, 99))));
	EXPECT_EQ(-ENOTTY,
		  result(ioctl(self->fd, _IOW(0xd7, 3, __u64), buffer)));
	EXPECT_EQ(-EINVAL, result(write(self->fd, buffer, 40)));
	EXPECT_EQ(-ESPIPE, result(lseek(self->fd, 0, SEEK_SET)));
}

/* The debug kernel fills its stack with a pattern, which would show here. */
TEST_F(wheel, every_byte_of_output_is_defined)
{
	static const char zeros[sizeof(struct ktwheel_stats)];
	struct ktwheel_record record;
	struct ktwheel_query query;
	struct ktwheel_stats stats;
	struct ktwheel_info info;

	memset(&info, 0xff, sizeof(info));
	ASSERT_EQ(0, CALL(self->fd, INFO, &info));
	EXPECT_EQ(0, memcmp(info.reserved, zeros, sizeof(info.reserved)));

	memset(&stats, 0xff, sizeof(stats));
	ASSERT_EQ(0, CALL(self->fd, STATS, &stats));
	stats.bytes = 0;
	EXPECT_EQ(0, memcmp(&stats, zeros, sizeof(stats)));

	memset(&query, 0xff, sizeof(query));
	memset(query.reserved, 0, sizeof(query.reserved));
	query.id = 0;
	ASSERT_EQ(0, CALL(self->fd, QUERY, &query));
	EXPECT_EQ(0, memcmp(&query, zeros, sizeof(query)));

	memset(&record, 0xff, sizeof(record));
	ASSERT_EQ(0, arm_at(self->fd, 0, 0));
	ASSERT_EQ(RECORD, read(self->fd, &record, RECORD));
	EXPECT_EQ(0, record.reserved);
}

TEST_HARNESS_MAIN
