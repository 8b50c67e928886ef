// SPDX-License-Identifier: GPL-2.0-only
/* Mapped words and the ring, used directly. */
#include "device.h"

#define TIMERS 2048

FIXTURE(mapped)
{
	int fd;
	volatile uint64_t *words;
	volatile struct ktwheel_ring *ring;
};

FIXTURE_SETUP(mapped)
{
	self->fd = open_wheel(0);
	ASSERT_EQ(0, RESERVE(self->fd, .count = TIMERS,
			     .flags = KTWHEEL_RESERVE_WORDS));
	self->words = map_shared(self->fd, 2 * TIMERS * 8, KTWHEEL_MAP_WORDS);
	self->ring = map_shared(self->fd, sizeof(*self->ring), 0);
	ASSERT_TRUE(self->words && self->ring);
}

FIXTURE_TEARDOWN(mapped)
{
}

static int arm_mapped(int fd, uint32_t id, uint64_t deadline)
{
	return ARM(fd, .id = id, .flags = KTWHEEL_ARM_MAPPED,
		   .deadline_ns = deadline);
}

static void queue(volatile struct ktwheel_ring *ring, struct ktwheel_op op)
{
	ring->ops[ring->tail % KTWHEEL_RING_ENTRIES] = op;
	__atomic_store_n(&ring->tail, ring->tail + 1, __ATOMIC_SEQ_CST);
}

static int drain(int fd, uint64_t again)
{
	return CALL(fd, DRAIN, &again);
}

TEST_F(mapped, fresh_or_earlier_word_changes_nothing)
{
	uint64_t deadline = now_ns() + 20 * MS;

	self->words[1] = deadline - 15 * MS;
	ASSERT_EQ(0, arm_mapped(self->fd, 0, deadline));
	ASSERT_EQ(0, arm_mapped(self->fd, 1, deadline));
	EXPECT_EQ(deadline, read_one(self->fd).deadline_ns);
	EXPECT_EQ(deadline, read_one(self->fd).deadline_ns);
}

TEST_F(mapped, word_counts_only_for_a_mapped_arming)
{
	self->words[0] = KTWHEEL_WORD_CANCELLED;
	ASSERT_EQ(0, arm_in(self->fd, 0, 2 * MS));
	EXPECT_EQ(0, read_one(self->fd).id);
}

TEST_F(mapped, queued_operations_are_applied_by_a_drain_or_a_look)
{
	queue(self->ring, (struct ktwheel_op){ .id = 3 });
	EXPECT_EQ(0, stats_of(self->fd).arms);
	ASSERT_EQ(0, drain(self->fd, KTWHEEL_NEVER));
	EXPECT_EQ(1, self->ring->head);
	EXPECT_EQ(1, stats_of(self->fd).ready);

	queue(self->ring, (struct ktwheel_op){ .id = 3, .opcode = 1 });
	EXPECT_EQ(KTWHEEL_TIMER_IDLE, state_of(self->fd, 3));
	queue(self->ring, (struct ktwheel_op){ .id = 4 });
	EXPECT_EQ(4, read_one(self->fd).id);
}

TEST_F(mapped, long_queue_of_cancels_precedes_a_read)
{
	struct ktwheel_op op = { 0 };

	ASSERT_EQ(0, arm_many(self->fd, 0, KTWHEEL_RING_ENTRIES, op, 0));
	op.opcode = KTWHEEL_OP_CANCEL;
	for (op.id = 0; op.id < KTWHEEL_RING_ENTRIES; op.id++)
		queue(self->ring, op);
	EXPECT_TRUE(nothing_due(self->fd));
}

TEST_F(mapped, bad_queued_operations_are_skipped_and_counted)
{
	queue(self->ring, (struct ktwheel_op){ .id = TIMERS });
	queue(self->ring, (struct ktwheel_op){ .id = UINT32_MAX });
	queue(self->ring, (struct ktwheel_op){ .flags = KTWHEEL_ARM_RELATIVE });
	queue(self->ring, (struct ktwheel_op){ .opcode = 9 });
	queue(self->ring, (struct ktwheel_op){ .id = 8 });
	EXPECT_EQ(8, read_one(self->fd).id);
	EXPECT_EQ(4, self->ring->rejected);
}

TEST_F(wheel, drain_needs_a_ring)
{
	EXPECT_EQ(-ENXIO, drain(self->fd, KTWHEEL_NEVER));
}

TEST_F(mapped, only_the_ring_and_the_words_can_be_mapped)
{
	off_t end = KTWHEEL_MAP_WORDS + info_of(self->fd).max_capacity * 8ULL;

	EXPECT_EQ(NULL, map_shared(self->fd, sizeof(*self->ring) + PAGE,
				   KTWHEEL_MAP_RING));
	EXPECT_EQ(NULL, map_shared(self->fd, PAGE, KTWHEEL_MAP_WORDS - PAGE));
	EXPECT_EQ(NULL, map_shared(self->fd, 2 * PAGE, end - PAGE));
	EXPECT_EQ(MAP_FAILED,
		  mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, self->fd, 0));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(MAP_FAILED, mremap((void *)self->ring, sizeof(*self->ring),
				     64 * PAGE, MREMAP_MAYMOVE));
}

TEST_F(mapped, word_that_is_not_reserved_is_a_bus_error)
{
	pid_t child = fork();

	if (!child)
		_exit(self->words[TIMERS]);
	EXPECT_EQ(-SIGBUS, reap(child));
}

TEST_F(mapped, mapping_keeps_the_wheel_running_without_a_descriptor)
{
	self->words[5] = KTWHEEL_WORD_CANCELLED;
	ASSERT_EQ(0, ARM(self->fd, .id = 5, .deadline_ns = 30 * MS,
			 .flags = KTWHEEL_ARM_MAPPED | KTWHEEL_ARM_RELATIVE));
	close(self->fd);
	while (self->words[5] != KTWHEEL_WORD_DROPPED)
		sleep_ns(5 * MS);
	EXPECT_EQ(0, self->words[TIMERS - 1]);
}

TEST_F(mapped, garbage_harms_only_its_writer)
{
	struct ktwheel_op model = { .flags = KTWHEEL_ARM_MAPPED };
	static struct ktwheel_record records[TIMERS];
	volatile uint64_t *ring = (volatile uint64_t *)self->ring;
	int other = open_wheel(0), round, i, count;
	uint64_t seed = 1;

	for (round = 0; round < 30; round++) {
		model.deadline_ns = now_ns();
		ASSERT_EQ(0, arm_many(self->fd, 0, TIMERS, model, 5 * US));
		ASSERT_EQ(0, arm_in(other, round, MS));
		for (i = 0; i < TIMERS; i++)
			self->words[i] = i % 3 ? random_next(&seed) >> i % 64 :
						 now_ns() + i * US;
		for (i = 0; i < sizeof(*self->ring) / 8; i++)
			ring[i] = random_next(&seed) >> random_below(&seed, 64);
		ASSERT_EQ(0, drain(self->fd, now_ns() + round * 100 * US));
		EXPECT_EQ(round, read_one(other).id);

		count = wait_for(self->fd, records, TIMERS, 0);
		ASSERT_GE(count, 0);
		for (i = 0; i < count; i++)
			ASSERT_LE(records[i].deadline_ns, records[i].fired_ns);
		self->ring->tail = self->ring->head;
		ASSERT_LE(0, CALL(self->fd, CANCEL_ALL, 0));
		ASSERT_EQ(0, stats_of(self->fd).live);
	}
}

TEST_HARNESS_MAIN
