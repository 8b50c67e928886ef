// SPDX-License-Identifier: GPL-2.0-only
/* Calls that could keep interrupts off for long. This needs "--icount". */
#include <sys/uio.h>

#include "device.h"
#include "irqoff_jobs.h"

#define LONGEST (15 * US)

TEST_F(wheel, read_into_tiny_pieces_keeps_interrupts_on)
{
	static struct ktwheel_record records[26];
	struct iovec pieces[1024];
	int round, i;

	for (i = 0; i < 1024; i++)
		pieces[i] = (struct iovec){ (char *)records + i, 1 };
	ASSERT_EQ(0, arm_many(self->fd, 0, 250, (struct ktwheel_op){ 0 }, 0));
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	irqoff_begin();
	for (round = 0; round < 10; round++)
		EXPECT_EQ(25 * RECORD, readv(self->fd, pieces, 1024));
	EXPECT_LE(irqoff_end(), LONGEST);
	EXPECT_EQ(249, records[24].id);
}

static int periods;

static void *read_for_ever(void *fd)
{
	for (;;)
		periods += read_one((long)fd).count;
	return NULL;
}

TEST_F(wheel, many_waiters_keep_interrupts_on)
{
	pthread_t thread;
	int i;

	ASSERT_EQ(0, set_fifo(80));
	for (i = 0; i < 40; i++)
		ASSERT_EQ(0, pthread_create(&thread, NULL, read_for_ever,
					    (void *)(long)self->fd));
	ASSERT_EQ(0, ARM(self->fd, .flags = KTWHEEL_ARM_EXACT, .period_ns = MS,
			 .deadline_ns = now_ns()));
	irqoff_begin();
	sleep_ns(45 * MS);
	EXPECT_LE(irqoff_end(), LONGEST);
	EXPECT_GE(periods, 65);
}

/*
 * The last of each 64 timers is pending, which makes the longest search. It also
 * leaves nothing to free, for the page allocator has long stretches of its own.
 */
TEST_F(wheel, trim_keeps_interrupts_on)
{
	int id;

	for (id = 63; id < 50000; id += 64)
		ASSERT_EQ(0, arm_in(self->fd, id, HOUR));
	irqoff_begin();
	EXPECT_EQ(0, TRIM(self->fd, 0, UINT32_MAX));
	EXPECT_LE(irqoff_end(), LONGEST);
}

static void check_job(const struct jobs *jobs, const char *job, long longest)
{
	CHECKS = jobs->data;

	TH_LOG("%s: %ld ns", job, longest);
	EXPECT_LE(longest, LONGEST);
}

FIXTURE(busy)
{
	struct jobs jobs;
};

FIXTURE_VARIANT(busy)
{
	bool exact;
};

FIXTURE_VARIANT_ADD(busy, rounded){ false };
FIXTURE_VARIANT_ADD(busy, exact){ true };

FIXTURE_SETUP(busy)
{
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	self->jobs = (struct jobs){ .timers = 50000,
				    .exact = variant->exact,
				    .report = check_job,
				    .data = _metadata };
}

FIXTURE_TEARDOWN(busy)
{
}

TEST_F(busy, every_job_of_a_plain_wheel_keeps_interrupts_on)
{
	run_plain_jobs(&self->jobs);
}

TEST_F(busy, every_job_of_a_shared_wheel_keeps_interrupts_on)
{
	run_shared_jobs(&self->jobs);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
