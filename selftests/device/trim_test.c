// SPDX-License-Identifier: GPL-2.0-only
/* Groups: module races */
/* Giving back the memory of idle ids. */
#include <stdatomic.h>

#include "device.h"
#include "shared.h"

#define SPIKE 200000

TEST_F(wheel, trim_frees_all_but_what_pending_timers_use)
{
	uint64_t empty = stats_of(self->fd).bytes,
		 user = info_of(self->fd).user_bytes;

	ASSERT_EQ(0,
		  arm_many(self->fd, 0, SPIKE,
			   (struct ktwheel_op){ .deadline_ns = KTWHEEL_NEVER },
			   0));
	ASSERT_EQ(SPIKE, CALL(self->fd, CANCEL_ALL, 0));
	ASSERT_EQ(0, arm_in(self->fd, SPIKE - 1, HOUR));
	ASSERT_EQ(0, arm_at(self->fd, 100000, 0));
	ASSERT_GT(stats_of(self->fd).bytes, SPIKE * 50);

	EXPECT_EQ(-EINVAL, TRIM(self->fd, .reserved = 1));
	ASSERT_EQ(0, TRIM(self->fd, 0, UINT32_MAX));
	EXPECT_LT(stats_of(self->fd).bytes - empty, 8192 + 2 * (PAGE + 512));
	EXPECT_EQ(100000, read_one(self->fd).cookie);
	EXPECT_EQ(1, CALL(self->fd, CANCEL_ALL, 0));

	ASSERT_EQ(0, TRIM(self->fd, 0, UINT32_MAX));
	EXPECT_EQ(empty, stats_of(self->fd).bytes);
	EXPECT_EQ(user, info_of(self->fd).user_bytes);
	ASSERT_EQ(0, arm_in(self->fd, 5, MS));
	EXPECT_EQ(5, read_one(self->fd).id);
}

TEST_F(wheel, trim_keeps_what_is_partly_outside_its_range)
{
	uint64_t before, chunk;

	ASSERT_EQ(0, RESERVE(self->fd, .count = 64));
	chunk = stats_of(self->fd).bytes;
	ASSERT_EQ(0, RESERVE(self->fd, .count = 640));
	before = stats_of(self->fd).bytes;
	chunk = (before - chunk) / 9;
	ASSERT_EQ(0, TRIM(self->fd, 65, 4 * 64));
	EXPECT_EQ(before - 3 * chunk, stats_of(self->fd).bytes);
}

TEST_F(wheel, trim_keeps_shared_timers_for_as_long_as_they_are_mapped)
{
	uint32_t page_ids = PAGE / sizeof(struct ktwheel_shared_timer);
	struct shared wheel;
	uint64_t empty;

	ASSERT_EQ(0, share(&wheel, self->fd, 4 * page_ids));
	ASSERT_EQ(0, TRIM(self->fd, 0, UINT32_MAX));
	empty = stats_of(self->fd).bytes;
	ASSERT_EQ(0, RESERVE(self->fd, .count = 4 * page_ids));
	wheel.timers[page_ids].deadline_ns = 77;
	ASSERT_EQ(0, TRIM(self->fd, 0, UINT32_MAX));
	EXPECT_GT(stats_of(self->fd).bytes - empty, page_ids * 64);
	EXPECT_LT(stats_of(self->fd).bytes - empty, 2 * page_ids * 64);
	ASSERT_EQ(0, madvise((void *)wheel.timers, 4 * PAGE, MADV_DONTNEED));
	EXPECT_EQ(77, wheel.timers[page_ids].deadline_ns);

	munmap((void *)wheel.timers, 4 * PAGE);
	ASSERT_EQ(0, TRIM(self->fd, 0, UINT32_MAX));
	EXPECT_EQ(empty, stats_of(self->fd).bytes);
}

static atomic_bool stopping;

static void *trim_again_and_again(void *fd)
{
	while (!stopping && !TRIM((long)fd, 0, UINT32_MAX))
		sched_yield();
	return stopping ? NULL : fd;
}

TEST_F(wheel, trim_is_safe_beside_arming_and_reading)
{
	uint64_t seed = 1;
	pthread_t trimmer;
	void *failed;
	int i;

	ASSERT_EQ(0, pthread_create(&trimmer, NULL, trim_again_and_again,
				    (void *)(long)self->fd));
	for (i = 0; i < 300; i++) {
		uint32_t id = random_below(&seed, SPIKE);

		ASSERT_EQ(0, arm_in(self->fd, id, 100 * US));
		ASSERT_EQ(id, read_one(self->fd).id);
	}
	stopping = true;
	pthread_join(trimmer, &failed);
	EXPECT_EQ(NULL, failed);
}

TEST_F(wheel, trim_is_safe_beside_mapping_and_collecting)
{
	struct shared wheel;
	uint64_t seed = 1;
	pthread_t trimmer;
	void *failed;
	int i;

	ASSERT_EQ(0, share(&wheel, self->fd, SPIKE));
	ASSERT_EQ(0, pthread_create(&trimmer, NULL, trim_again_and_again,
				    (void *)(long)self->fd));
	for (i = 0; i < 300; i++) {
		uint32_t id = random_below(&seed, SPIKE);
		void *page = (void *)((uintptr_t)&wheel.timers[id] & -PAGE);

		/* This fails in place of a bus error, if the trim came in between. */
		do {
			ASSERT_EQ(0, RESERVE(self->fd, id, 1));
		} while (madvise(page, PAGE, MADV_POPULATE_WRITE));
		shared_set(&wheel, id, now_ns() + 100 * US, 0);
		ASSERT_EQ(0, shared_drain(&wheel));
		ASSERT_EQ(0, wheel.queues->rejected);
		ASSERT_EQ(0, madvise(page, PAGE, MADV_DONTNEED));
		ASSERT_EQ(0, shared_collect(&wheel, KTWHEEL_NEVER));
		ASSERT_EQ(id, shared_take(&wheel).id);
	}
	stopping = true;
	pthread_join(trimmer, &failed);
	EXPECT_EQ(NULL, failed);
}

TEST_F(wheel, trim_applies_the_arm_queue_first)
{
	struct shared wheel;

	ASSERT_EQ(0, share(&wheel, self->fd, 65536));
	shared_set(&wheel, 40000, now_ns() + 5 * MS, 0);
	munmap((void *)wheel.timers, 65536 * sizeof(*wheel.timers));
	ASSERT_EQ(0, TRIM(self->fd, 0, UINT32_MAX));
	shared_queue(&wheel, 7, 0);
	ASSERT_EQ(0, shared_collect(&wheel, KTWHEEL_NEVER));
	EXPECT_EQ(40000, shared_take(&wheel).id);
	EXPECT_EQ(1, wheel.queues->rejected);
}

TEST_HARNESS_MAIN
