// SPDX-License-Identifier: GPL-2.0-only
/* Calls that could keep interrupts off for long. This needs "--icount". */
#include <sys/uio.h>

#include "device.h"
#include "irqoff.h"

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
 * The last timer of each page is pending, which makes the longest search. It also
 * leaves nothing to free, for the page allocator has long stretches of its own.
 */
TEST_F(wheel, trim_keeps_interrupts_on)
{
	int id, page_ids = getpagesize() / sizeof(uint64_t);

	ASSERT_EQ(0, RESERVE(self->fd, .count = 50000,
			     .flags = KTWHEEL_RESERVE_WORDS));
	for (id = 0; id < 50000; id += page_ids)
		ASSERT_EQ(0, arm_in(self->fd, id + page_ids - 1, HOUR));
	irqoff_begin();
	EXPECT_EQ(0, CALL(self->fd, TRIM,
			  (&(struct ktwheel_trim){ 0, UINT32_MAX })));
	EXPECT_LE(irqoff_end(), LONGEST);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
