// SPDX-License-Identifier: GPL-2.0-only
/* Caps and cgroups. The module's parameters are put back afterwards. */
#include <sys/stat.h>

#include "device.h"
#include "shared.h"

#define CGROUP "/sys/fs/cgroup/ktwheel-test"

static const char *const parameters[] = {
	PARAMETER("max_timers"),   PARAMETER("max_user_wheels"),
	PARAMETER("max_user_mib"), PARAMETER("tick_ns"),
	PARAMETER("budget"),
};

FIXTURE(limits)
{
	char saved[ARRAY_SIZE(parameters)][16];
};

FIXTURE_SETUP(limits)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(parameters); i++)
		ASSERT_EQ(1, sscanf(read_text(parameters[i]), "%15s",
				    self->saved[i]));
}

FIXTURE_TEARDOWN_PARENT(limits)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(parameters); i++)
		write_text(parameters[i], self->saved[i]);
	rmdir(CGROUP);
}

/* Wheels count against the real user, and access goes by the effective one. */
static int count_as(uid_t uid)
{
	return result(setresuid(uid, 0, 0));
}

TEST_F(limits, parameters_apply_to_new_wheels_within_bounds)
{
	struct ktwheel_info info;

	EXPECT_EQ(-EINVAL, write_text(PARAMETER("tick_ns"), "999"));
	EXPECT_EQ(-EINVAL, write_text(PARAMETER("budget"), "4097"));
	EXPECT_EQ(-EINVAL, write_text(PARAMETER("max_timers"), "0"));
	ASSERT_EQ(0, write_text(PARAMETER("tick_ns"), "1024"));
	ASSERT_EQ(0, write_text(PARAMETER("budget"), "16"));
	info = info_of(open_wheel(0));
	EXPECT_EQ(1024, info.tick_ns);
	EXPECT_EQ(16, info.budget);
}

TEST_F(wheel, longer_passes_need_privilege)
{
	ASSERT_EQ(0, setresuid(NOBODY, NOBODY, NOBODY));
	EXPECT_EQ(-EPERM, CONFIGURE(self->fd, .set = KTWHEEL_SET_BUDGET,
				    .budget = KTWHEEL_BUDGET_DEFAULT + 1));
	EXPECT_EQ(0, CONFIGURE(self->fd, .set = KTWHEEL_SET_BUDGET,
			       .budget = KTWHEEL_BUDGET_DEFAULT));
}

/* The kernel rounds its size up to a power of two, so a few bytes more can double it. */
TEST_F(wheel, empty_wheel_takes_little_more_than_64_kib)
{
	EXPECT_LT(stats_of(self->fd).bytes, 72 * 1024);
}

TEST_F(limits, odd_timer_cap_is_usable_to_its_last_id)
{
	struct shared wheel;
	int fd;

	ASSERT_EQ(0, write_text(PARAMETER("max_timers"), "1001"));
	fd = open_wheel(0);
	EXPECT_EQ(-ERANGE, arm_at(fd, 1001, 0));
	ASSERT_EQ(0, arm_in(fd, 1000, MS));
	EXPECT_EQ(1000, read_one(fd).id);

	ASSERT_EQ(0, share(&wheel, open_wheel(0), 1001));
	shared_set(&wheel, 1000, now_ns() + MS, 0);
	ASSERT_EQ(0, shared_collect(&wheel, KTWHEEL_NEVER));
	EXPECT_EQ(1000, shared_take(&wheel).id);
}

TEST_F(limits, raising_the_cap_reaches_ten_million)
{
	int fd;

	ASSERT_EQ(0, write_text(PARAMETER("max_timers"), "10000000"));
	fd = open_wheel(0);
	ASSERT_EQ(0, arm_at(fd, 9999999, 0));
	EXPECT_EQ(9999999, read_one(fd).id);
	EXPECT_GT(info_of(fd).max_user_bytes, 10000000 * 65ULL);
}

TEST_F(limits, wheels_are_capped_for_each_user)
{
	int first;

	ASSERT_EQ(0, write_text(PARAMETER("max_user_wheels"), "2"));
	ASSERT_EQ(0, count_as(NOBODY));
	first = open_wheel(0);
	ASSERT_GE(open_wheel(0), 0);
	EXPECT_EQ(-EDQUOT, open_wheel(0));
	close(first);
	EXPECT_GE(open_wheel(0), 0);
	ASSERT_EQ(0, count_as(NOBODY - 1));
	EXPECT_GE(open_wheel(0), 0);
}

/* A failed call leaves no trace, and what was reserved before still works. */
static void check_out_of_memory(CHECKS, int fd, int error)
{
	uint64_t bytes = info_of(fd).user_bytes;

	EXPECT_EQ(error, RESERVE(fd, .count = 2000000));
	EXPECT_EQ(bytes, info_of(fd).user_bytes);
	EXPECT_EQ(0, read_one(fd).id);
	ASSERT_EQ(0, arm_in(fd, 1, MS));
	EXPECT_EQ(1, read_one(fd).id);
}

TEST_F(limits, memory_is_capped_across_a_users_wheels)
{
	int fd, other, unused, err = 0;
	uint32_t id;

	ASSERT_EQ(0, write_text(PARAMETER("max_user_mib"), "1"));
	ASSERT_EQ(0, count_as(NOBODY));
	fd = open_wheel(0);
	other = open_wheel(0);
	unused = open_wheel(0);
	ASSERT_EQ(0, arm_in(fd, 0, 10 * MS));
	for (id = 0; !err; id += 64)
		err = arm_in(other, id, HOUR);
	EXPECT_EQ(-EDQUOT, err);
	EXPECT_LE(info_of(fd).user_bytes, 1 << 20);
	EXPECT_EQ(-EDQUOT, open_wheel(0));
	EXPECT_EQ(-EDQUOT, CALL(unused, SHARE, 0));
	check_out_of_memory(_metadata, fd, -EDQUOT);
	close(other);
	EXPECT_EQ(0, arm_in(fd, 64, HOUR));
}

TEST_F(limits, cgroup_is_charged_and_its_limit_kills_nobody)
{
	long before;
	int fd;

	ASSERT_EQ(0, write_text("/sys/fs/cgroup/cgroup.subtree_control",
				"+memory"));
	ASSERT_EQ(0, mkdir(CGROUP, 0755));
	ASSERT_EQ(0, write_text(CGROUP "/memory.max", "32M"));
	ASSERT_EQ(0, write_text(CGROUP "/cgroup.procs", "0"));

	before = atol(read_text(CGROUP "/memory.current"));
	fd = open_wheel(0);
	ASSERT_EQ(0, RESERVE(fd, .count = 200000));
	EXPECT_GT(atol(read_text(CGROUP "/memory.current")) - before,
		  200000 * 50);
	ASSERT_EQ(0, arm_in(fd, 0, 10 * MS));
	check_out_of_memory(_metadata, fd, -ENOMEM);
	EXPECT_NE(NULL, strstr(read_text(CGROUP "/memory.events"), "\noom 0"));
	/* What could never fit was refused before the cgroup reached its limit. */
	EXPECT_NE(NULL, strstr(read_text(CGROUP "/memory.events"), "\nmax 0"));
	/* What only does not fit beside the rest is tried, and fails cleanly. */
	EXPECT_EQ(-ENOMEM, RESERVE(fd, .first_id = 200000, .count = 500000));
	EXPECT_NE(NULL, strstr(read_text(CGROUP "/memory.events"), "\noom 0"));
}

TEST_HARNESS_MAIN
