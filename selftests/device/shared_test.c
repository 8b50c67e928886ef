// SPDX-License-Identifier: GPL-2.0-only
/* A shared wheel's timers and queues, used directly. */
#include <sys/epoll.h>

#include "shared_fixture.h"

static uint64_t tick_of(uint64_t deadline)
{
	return (((deadline - 1) >> TICK_GRAIN) + 1) << TICK_GRAIN;
}

TEST_F(shared, new_wheel_is_idle_and_says_so)
{
	EXPECT_TRUE(info_of(FD).features & KTWHEEL_FEATURE_SHARED);
	EXPECT_EQ(NEVER, TIMER(TIMERS - 1).deadline_ns);
	EXPECT_EQ(NEVER, TIMER(TIMERS - 1).filed_ns);
	EXPECT_EQ(NEVER, QUEUES->look_ns);
	EXPECT_EQ(NEVER, QUEUES->upcoming_ns);
	EXPECT_FALSE(readable(FD, 0));
}

TEST_F(shared, drain_publishes_the_filed_time_and_the_next_look)
{
	uint64_t deadline = now_ns() + HOUR;

	shared_set(WHEEL, 3, deadline, TICK_GRAIN);
	EXPECT_EQ(NEVER, TIMER(3).filed_ns);
	ASSERT_EQ(0, shared_drain(WHEEL));
	EXPECT_EQ(1, QUEUES->arm_head);
	EXPECT_EQ(tick_of(deadline), TIMER(3).filed_ns);
	EXPECT_EQ(tick_of(deadline), QUEUES->look_ns);

	shared_set(WHEEL, 3, deadline - 1, 0);
	ASSERT_EQ(0, shared_drain(WHEEL));
	EXPECT_EQ(deadline - 1, TIMER(3).filed_ns);
	EXPECT_LE(QUEUES->look_ns, deadline - 1);
}

TEST_F(shared, queued_timer_is_filed_for_the_deadline_that_it_has_by_then)
{
	uint64_t later = now_ns() + 2 * HOUR;

	shared_set(WHEEL, 0, later - HOUR, 0);
	shared_set(WHEEL, 1, later - HOUR, 0);
	TIMER(0).deadline_ns = later;
	TIMER(1).deadline_ns = NEVER;
	ASSERT_EQ(0, shared_drain(WHEEL));
	EXPECT_EQ(later, TIMER(0).filed_ns);
	EXPECT_EQ(NEVER, TIMER(1).filed_ns);
	EXPECT_EQ(1, stats_of(FD).live);
}

TEST_F(shared, queue_is_taken_by_a_query_but_not_by_reading_the_counters)
{
	shared_set(WHEEL, 3, now_ns() + HOUR, 0);
	EXPECT_EQ(0, stats_of(FD).arms);
	EXPECT_EQ(KTWHEEL_TIMER_ARMED, state_of(FD, 3));
	shared_set(WHEEL, 3, NEVER, 0);
	EXPECT_EQ(KTWHEEL_TIMER_IDLE, state_of(FD, 3));
}

TEST_F(shared, expiry_arrives_with_no_call_and_poll_compares_the_positions)
{
	uint64_t deadline = now_ns() + 5 * MS;
	struct ktwheel_expiry_entry entry;

	shared_set(WHEEL, 7, deadline, TICK_GRAIN);
	ASSERT_EQ(0, shared_drain(WHEEL));
	while (!shared_unread(WHEEL))
		sleep_ns(MS);
	EXPECT_TRUE(readable(FD, 0));
	entry = shared_take(WHEEL);
	EXPECT_EQ(7, entry.id);
	EXPECT_GE(entry.fired_ns, deadline);
	EXPECT_EQ(NEVER, TIMER(7).filed_ns);
	EXPECT_FALSE(readable(FD, 0));
	EXPECT_EQ(0, stats_of(FD).live);
}

TEST_F(shared, stores_postpone_and_cancel_and_wake_nobody)
{
	uint64_t later = now_ns() + HOUR;

	/* It is filed afresh until the stores are sure to have come first. */
	do {
		while (shared_unread(WHEEL))
			shared_take(WHEEL);
		shared_set(WHEEL, 0, now_ns() + 100 * MS, 0);
		shared_set(WHEEL, 1, TIMER(0).deadline_ns, 0);
		ASSERT_EQ(0, shared_drain(WHEEL));
		TIMER(0).deadline_ns = later;
		TIMER(1).deadline_ns = NEVER;
	} while (now_ns() >= TIMER(0).filed_ns || TIMER(0).filed_ns == NEVER);

	ASSERT_EQ(0, shared_collect(WHEEL, now_ns() + 120 * MS));
	EXPECT_EQ(0, shared_unread(WHEEL));
	EXPECT_EQ(later, TIMER(0).filed_ns);
	EXPECT_EQ(NEVER, TIMER(1).filed_ns);
}

TEST_F(shared, full_expiry_queue_loses_nothing_and_keeps_the_order)
{
	uint64_t first = now_ns() + 20 * MS;
	uint32_t id;

	for (id = 0; id < TIMERS; id++)
		shared_set(WHEEL, id, first + id * 10, 0);
	ASSERT_EQ(0, shared_drain(WHEEL));
	while (!QUEUES->backlog)
		sleep_ns(MS);

	id = 0;
	do {
		ASSERT_GE(shared_collect(WHEEL, NEVER), 0);
		ASSERT_LE(shared_unread(WHEEL), ENTRIES);
		while (shared_unread(WHEEL))
			ASSERT_EQ(id++, shared_take(WHEEL).id);
		/* Passes may have refilled the queue meanwhile, and ended the backlog. */
		ASSERT_TRUE(!QUEUES->backlog || readable(FD, 0));
	} while (id < TIMERS);
	EXPECT_EQ(0, QUEUES->backlog);
	EXPECT_FALSE(readable(FD, 0));
}

TEST_F(shared, timers_that_wait_for_room_can_still_be_cancelled)
{
	uint32_t id;

	for (id = 0; id < ENTRIES + 10; id++)
		shared_set(WHEEL, id, 0, 0);
	ASSERT_EQ(1, shared_collect(WHEEL, 0));
	EXPECT_EQ(10, stats_of(FD).ready);
	shared_set(WHEEL, ENTRIES + 9, NEVER, 0);
	ASSERT_EQ(0, shared_drain(WHEEL));

	QUEUES->expiry_head = ENTRIES;
	ASSERT_EQ(0, shared_collect(WHEEL, 0));
	EXPECT_EQ(9, shared_unread(WHEEL));
}

TEST_F(shared, reached_time_follows_the_clock_when_nothing_waits)
{
	uint64_t deadline = now_ns() + 5 * MS;

	shared_set(WHEEL, 0, deadline, TICK_GRAIN);
	shared_set(WHEEL, 1, deadline + HOUR, TICK_GRAIN);
	ASSERT_EQ(0, shared_collect(WHEEL, NEVER));
	EXPECT_GE(QUEUES->reached_ns, deadline);
	EXPECT_LE(QUEUES->reached_ns, now_ns());
}

TEST_F(shared, reached_time_never_passes_a_timer_that_waits_for_room)
{
	uint64_t tick = 1 << TICK_GRAIN, first = now_ns() + 300 * MS, reached;
	uint32_t id, taken = 0;

	for (id = 0; id < TIMERS; id++)
		shared_set(WHEEL, id, tick_of(first) + id * tick, TICK_GRAIN);
	ASSERT_EQ(0, shared_drain(WHEEL));
	while (!QUEUES->backlog)
		sleep_ns(MS);
	sleep_ns(TIMERS * tick);

	while (taken < TIMERS) {
		reached =
			__atomic_load_n(&QUEUES->reached_ns, __ATOMIC_ACQUIRE);
		while (shared_unread(WHEEL))
			ASSERT_EQ(taken++, shared_take(WHEEL).id);
		/* It is not beyond the first that is missing, nor far behind it. */
		if (taken < TIMERS)
			ASSERT_LE(reached, TIMER(taken).deadline_ns);
		ASSERT_GE(reached, TIMER(taken - 1).deadline_ns);
		ASSERT_GE(shared_collect(WHEEL, 0), 0);
	}
}

TEST_F(shared, notify_gives_an_edge_and_at_most_one_entry)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0), i;

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, FD, &event));
	for (i = 0; i < 3; i++) {
		ASSERT_EQ(0, epoll_wait(epoll, &event, 1, 0));
		ASSERT_EQ(0, CALL(FD, NOTIFY, 0));
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, 0));
	}
	ASSERT_EQ(1, shared_unread(WHEEL));
	EXPECT_EQ(KTWHEEL_NO_TIMER, shared_take(WHEEL).id);
}

TEST_F(shared, bad_entries_are_skipped_and_counted)
{
	shared_queue(WHEEL, TIMERS, 0);
	shared_queue(WHEEL, UINT32_MAX, 0);
	shared_set(WHEEL, 1, 0, KTWHEEL_GRAIN_MAX + 1);
	shared_set(WHEEL, 2, 0, KTWHEEL_GRAIN_MAX);
	ASSERT_EQ(0, shared_collect(WHEEL, 0));
	EXPECT_EQ(3, QUEUES->rejected);
	ASSERT_EQ(1, shared_unread(WHEEL));
	EXPECT_EQ(2, shared_take(WHEEL).id);
}

TEST_F(shared, wheel_goes_on_by_itself_after_the_hint_that_it_may_rest)
{
	struct ktwheel_collect rest = { .flags = KTWHEEL_COLLECT_REST };
	int waits;

	shared_set(WHEEL, 0, now_ns() + 50 * MS, 0);
	ASSERT_EQ(0, CALL(FD, COLLECT, &rest));
	for (waits = 0; waits < 6000 && !shared_unread(WHEEL); waits++)
		sleep_ns(10 * MS);
	EXPECT_EQ(1, shared_unread(WHEEL));
}

TEST_F(shared, patience_and_the_time_given_to_a_drain_change_nothing)
{
	uint64_t deadline = now_ns() + HOUR, again = deadline - HOUR / 2;

	QUEUES->flags = KTWHEEL_QUEUES_PATIENT;
	shared_set(WHEEL, 0, deadline, TICK_GRAIN);
	ASSERT_EQ(0, CALL(FD, DRAIN, &again));
	EXPECT_EQ(tick_of(deadline), QUEUES->look_ns);

	shared_set(WHEEL, 0, now_ns() + 5 * MS, TICK_GRAIN);
	ASSERT_EQ(0, shared_collect(WHEEL, NEVER));
	EXPECT_EQ(0, shared_take(WHEEL).id);
}

TEST(timers_of_the_next_tick_are_not_listed)
{
	uint64_t tick = 1ULL << 29, due = (now_ns() / tick + 100) * tick;
	int fd = open_wheel(0);
	struct shared wheel;

	ASSERT_EQ(0, CONFIGURE(fd, .set = KTWHEEL_SET_TICK, .tick_ns = tick));
	ASSERT_EQ(0, share(&wheel, fd, 16));
	wheel.queues->flags = KTWHEEL_QUEUES_PATIENT;
	shared_set(&wheel, 4, due - 5, 29);
	ASSERT_EQ(0, shared_drain(&wheel));
	EXPECT_EQ(due, wheel.queues->look_ns);
	EXPECT_EQ(0, wheel.queues->upcoming_count);
	EXPECT_EQ(NEVER, wheel.queues->upcoming_ns);
}

TEST_F(shared, reserved_id_beyond_the_capacity_is_skipped)
{
	ASSERT_EQ(0, CONFIGURE(FD, KTWHEEL_SET_CAPACITY, .capacity = 10));
	shared_set(WHEEL, 10, now_ns() + HOUR, 0);
	ASSERT_EQ(0, shared_drain(WHEEL));
	EXPECT_EQ(1, QUEUES->rejected);
}

TEST_F(shared, calls_that_need_cookies_or_records_are_refused)
{
	struct ktwheel_query query = { .id = 1 };
	struct ktwheel_record record;

	EXPECT_EQ(-EOPNOTSUPP, arm_at(FD, 0, 0));
	EXPECT_EQ(-EOPNOTSUPP, cancel(FD, 0));
	EXPECT_EQ(-EOPNOTSUPP, arm_many(FD, 0, 3, (struct ktwheel_op){ 0 }, 0));
	EXPECT_EQ(-EOPNOTSUPP, CALL(FD, CANCEL_ALL, 0));
	EXPECT_EQ(-EOPNOTSUPP, wait_for(FD, &record, 1, NEVER));
	EXPECT_EQ(-EOPNOTSUPP, result(read(FD, &record, RECORD)));

	shared_set(WHEEL, 1, now_ns() + HOUR, 0);
	ASSERT_EQ(0, CALL(FD, QUERY, &query));
	EXPECT_EQ(TIMER(1).deadline_ns, query.deadline_ns);
	EXPECT_EQ(0, query.period_ns | query.cookie);
}

TEST_F(shared, collect_checks_its_argument_and_ends_at_a_signal)
{
	struct ktwheel_collect bad[] = { { .flags = 4 },
					 { .reserved0 = 1 },
					 { .reserved = 1 } };
	struct ktwheel_collect wait = { .until_ns = now_ns() + 3 * MS };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-EINVAL, CALL(FD, COLLECT, &bad[i]));
	EXPECT_EQ(-EFAULT, CALL(FD, COLLECT, NULL));
	EXPECT_EQ(0, CALL(FD, COLLECT, &wait));
	EXPECT_GE(wait.now_ns, wait.until_ns);
	start_signals(SA_RESTART);
	EXPECT_EQ(-EINTR, shared_collect(WHEEL, NEVER));
	stop_signals();
}

TEST_F(wheel, only_an_unused_wheel_can_be_shared)
{
	int twice = open_wheel(0);

	EXPECT_EQ(-ENXIO, CALL(self->fd, NOTIFY, 0));
	EXPECT_EQ(-ENXIO, CALL(self->fd, DRAIN, &(uint64_t){ 0 }));
	EXPECT_EQ(-ENXIO,
		  CALL(self->fd, COLLECT, &(struct ktwheel_collect){ 0 }));
	ASSERT_EQ(0, arm_in(self->fd, 0, HOUR));
	ASSERT_EQ(1, cancel(self->fd, 0));
	EXPECT_EQ(-EBUSY, CALL(self->fd, SHARE, 0));
	ASSERT_EQ(0, CALL(twice, SHARE, 0));
	EXPECT_EQ(-EBUSY, CALL(twice, SHARE, 0));
}

static void *read_until_refused(void *fd)
{
	struct ktwheel_record record;

	return (void *)result(read((long)fd, &record, RECORD));
}

TEST_F(wheel, reader_from_before_the_sharing_gets_no_record)
{
	struct shared wheel;
	pthread_t reader;
	void *got;
	int id;

	ASSERT_EQ(0, pthread_create(&reader, NULL, read_until_refused,
				    (void *)(long)self->fd));
	sleep_ns(20 * MS);
	ASSERT_EQ(0, share(&wheel, self->fd, TIMERS));
	for (id = 0; id < TIMERS; id++)
		shared_set(&wheel, id, 0, 0);
	pthread_join(reader, &got);
	EXPECT_EQ(-EOPNOTSUPP, (long)got);
}

TEST_F(shared, garbage_harms_only_its_writer_and_causes_bounded_work)
{
	int other = open_wheel(0), round, id;
	uint64_t seed = 1, arms;

	for (round = 0; round < 30; round++) {
		for (id = 0; id < TIMERS; id++)
			shared_set(WHEEL, id, now_ns() + id * 5 * US,
				   random_below(&seed, 64));
		ASSERT_EQ(0, shared_drain(WHEEL));
		ASSERT_EQ(0, arm_in(other, round, MS));
		scribble(&TIMER(0), TIMERS * sizeof(TIMER(0)), &seed);
		scribble(QUEUES, sizeof(*QUEUES), &seed);
		EXPECT_EQ(round, read_one(other).id);
		ASSERT_GE(shared_collect(WHEEL, 0), 0);
		ASSERT_EQ(0, CALL(FD, NOTIFY, 0));

		/* With sane positions the wheel works again, and can be emptied. */
		shared_repair(WHEEL);
		for (id = 0; id < TIMERS; id++)
			shared_set(WHEEL, id, NEVER, 0);
		ASSERT_EQ(0, shared_drain(WHEEL));
		ASSERT_EQ(0, stats_of(FD).live);
		QUEUES->expiry_head = QUEUES->expiry_tail;
	}

	/* A tail that is far ahead gets one queue's worth, and no further look. */
	TIMER(0).deadline_ns = INT64_MAX - 1;
	for (id = 0; id < ENTRIES; id++)
		QUEUES->arms[id] = (struct ktwheel_arm_entry){ 0, TICK_GRAIN };
	arms = stats_of(FD).arms;
	QUEUES->arm_tail += 1U << 30;
	ASSERT_EQ(0, shared_drain(WHEEL));
	sleep_ns(20 * MS);
	EXPECT_EQ(ENTRIES, stats_of(FD).arms - arms);
}

TEST_HARNESS_MAIN
