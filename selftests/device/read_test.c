// SPDX-License-Identifier: GPL-2.0-only
/* read(), the ways to poll, and several threads on one descriptor. */
#include <liburing.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/uio.h>

#include "device.h"

static const struct ktwheel_op due_now;

TEST_F(wheel, read_returns_as_many_whole_records_as_fit)
{
	static struct ktwheel_record records[1000];
	int i;

	ASSERT_EQ(0, arm_many(self->fd, 0, 900, due_now, 0));
	EXPECT_EQ(-EINVAL, result(read(self->fd, records, RECORD - 1)));
	ASSERT_EQ(2 * RECORD, read(self->fd, records, 3 * RECORD - 1));
	ASSERT_EQ(898 * RECORD, read(self->fd, records + 2, 998 * RECORD));
	for (i = 0; i < 900; i++)
		ASSERT_EQ(i, records[i].id);
}

TEST_F(wheel, readv_may_split_a_record)
{
	struct ktwheel_record records[2];
	struct iovec parts[] = {
		{ records, 13 },
		{ (char *)records + 13, 2 * RECORD - 13 },
	};

	ASSERT_EQ(0, arm_many(self->fd, 5, 2, due_now, 0));
	ASSERT_EQ(2 * RECORD, readv(self->fd, parts, 2));
	EXPECT_EQ(5, records[0].cookie);
	EXPECT_EQ(6, records[1].cookie);
}

TEST_F(wheel, faulting_read_consumes_only_what_arrived)
{
	struct ktwheel_record *records = before_a_hole(50 * RECORD + 16);

	ASSERT_EQ(0, arm_many(self->fd, 0, 100, due_now, 0));
	EXPECT_EQ(-EFAULT,
		  result(read(self->fd, before_a_hole(8), 100 * RECORD)));
	ASSERT_EQ(50 * RECORD, read(self->fd, records, 100 * RECORD));
	EXPECT_EQ(49, records[49].id);
	EXPECT_EQ(50, read_one(self->fd).id);
	EXPECT_EQ(49, stats_of(self->fd).ready);
}

/* A failed copy may stop short of the hole, by how much depending on its size. */
TEST_F(wheel, read_delivers_every_record_that_fits_before_a_hole)
{
	/* A read that retried for ever would end only with a fatal signal. */
	alarm(60);
	for (long room = RECORD; room < 6 * RECORD; room++) {
		long fit = room / RECORD;

		ASSERT_EQ(0, arm_many(self->fd, 0, 8, due_now, 0));
		ASSERT_EQ(fit * RECORD,
			  read(self->fd, before_a_hole(room), 8 * RECORD));
		ASSERT_EQ(8 - fit, CALL(self->fd, CANCEL_ALL, 0));
	}
}

#ifdef __aarch64__
/* Gives 16 bytes a tag that the pointers to them do not have. */
static void change_tag(void *memory)
{
	asm volatile(".arch armv8.5-a+memtag\n"
		     "stg %0, [%0]"
		     :
		     : "r"((uintptr_t)memory | 1UL << 56)
		     : "memory");
}

/* The page is present and writable, and yet every copy to that part faults. */
TEST_F(wheel, read_stops_at_memory_with_another_tag)
{
	char *page, *records;

	/* The guest always has memory tagging, but a real machine may not. */
	if (!getenv("KTWHEEL_GUEST") && !(getauxval(AT_HWCAP2) & HWCAP2_MTE))
		return;
	ASSERT_EQ(0, prctl(PR_SET_TAGGED_ADDR_CTRL,
			   PR_TAGGED_ADDR_ENABLE | PR_MTE_TCF_SYNC, 0, 0, 0));
	page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_MTE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, page);
	/* QEMU 7.2 gets tags wrong that vary within 4 KiB, so change many. */
	for (size_t at = PAGE / 2; at < PAGE; at += 16)
		change_tag(page + at);
	records = page + PAGE / 2 - 4 * RECORD - 16;

	alarm(60);
	ASSERT_EQ(0, arm_many(self->fd, 0, 8, due_now, 0));
	EXPECT_EQ(4 * RECORD, read(self->fd, records, 8 * RECORD));
	EXPECT_EQ(-EFAULT,
		  result(read(self->fd, records + 4 * RECORD, RECORD)));
	EXPECT_EQ(4, read_one(self->fd).id);
}
#endif

TEST_F(wheel, one_read_returns_a_periodic_timer_once)
{
	struct ktwheel_op model = { .period_ns = 1,
				    .flags = KTWHEEL_ARM_EXACT };
	static struct ktwheel_record records[5000];
	int round;

	ASSERT_EQ(0, arm_many(self->fd, 0, 1000, model, 0));
	for (round = 0; round < 5; round++) {
		bool seen[1000] = { false };
		long count = read(self->fd, records, sizeof(records)) / RECORD;

		ASSERT_GT(count, 0);
		while (count--) {
			ASSERT_FALSE(seen[records[count].id]);
			seen[records[count].id] = true;
		}
	}
}

TEST_F(wheel, cancelled_record_is_not_readable)
{
	struct ktwheel_record record;

	ASSERT_EQ(0, fcntl(self->fd, F_SETFL, O_NONBLOCK));
	ASSERT_EQ(0, arm_in(self->fd, 0, MS));
	ASSERT_TRUE(readable(self->fd, -1));
	ASSERT_EQ(1, cancel(self->fd, 0));
	EXPECT_FALSE(readable(self->fd, 0));
	EXPECT_EQ(-EAGAIN, result(read(self->fd, &record, RECORD)));
}

TEST_F(wheel, signal_interrupts_or_restarts_a_read)
{
	struct ktwheel_record record;

	start_signals(0);
	EXPECT_EQ(-EINTR, result(read(self->fd, &record, RECORD)));
	start_signals(SA_RESTART);
	ASSERT_EQ(0, arm_in(self->fd, 3, 50 * MS));
	EXPECT_EQ(3, read_one(self->fd).id);
	stop_signals();
}

TEST_F(wheel, hrtimer_takes_over_from_a_waiter_that_leaves)
{
	struct ktwheel_record record;

	ASSERT_EQ(0, arm_in(self->fd, 0, 300 * MS));
	ASSERT_LE(0, wait_for(self->fd, &record, 1, now_ns() + MS));
	/* Statistics, unlike poll(), do not advance the wheel. */
	while (!stats_of(self->fd).expiries)
		sleep_ns(10 * MS);
}

TEST_F(wheel, select_sees_a_record)
{
	fd_set set;

	FD_ZERO(&set);
	FD_SET(self->fd, &set);
	ASSERT_EQ(0, arm_in(self->fd, 0, 2 * MS));
	ASSERT_EQ(1, select(self->fd + 1, &set, NULL, NULL, NULL));
	EXPECT_EQ(KTWHEEL_TIMER_READY, state_of(self->fd, 0));
}

static int watch(int fd, uint32_t events)
{
	struct epoll_event event = { .events = events };
	int epoll = epoll_create1(0);

	return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) ? -1 : epoll;
}

TEST_F(wheel, epoll_reports_levels_and_edges)
{
	int level = watch(self->fd, EPOLLIN);
	int edge = watch(self->fd, EPOLLIN | EPOLLET);
	struct epoll_event event;

	ASSERT_EQ(0, arm_in(self->fd, 0, 2 * MS));
	ASSERT_EQ(1, epoll_wait(edge, &event, 1, -1));
	EXPECT_EQ(EPOLLIN, event.events);
	/* The wake-up follows the unlock, so it can come just after the edge. */
	sleep_ns(20 * MS);
	epoll_wait(edge, &event, 1, 0);
	EXPECT_EQ(0, epoll_wait(edge, &event, 1, 5));
	EXPECT_EQ(1, epoll_wait(level, &event, 1, 0));
	EXPECT_EQ(1, epoll_wait(level, &event, 1, 0));

	ASSERT_EQ(0, arm_in(self->fd, 1, 2 * MS));
	EXPECT_EQ(1, epoll_wait(edge, &event, 1, -1));
	read_one(self->fd);
	read_one(self->fd);
	EXPECT_EQ(0, epoll_wait(level, &event, 1, 0));
}

TEST_F(wheel, io_uring_reads_a_record_when_it_comes)
{
	struct ktwheel_record record;
	struct io_uring_cqe *cqe;
	struct io_uring ring;

	ASSERT_EQ(0, io_uring_queue_init(2, &ring, 0));
	io_uring_prep_read(io_uring_get_sqe(&ring), self->fd, &record, RECORD,
			   0);
	ASSERT_EQ(1, io_uring_submit(&ring));
	EXPECT_EQ(-EAGAIN, io_uring_peek_cqe(&ring, &cqe));
	ASSERT_EQ(0, arm_in(self->fd, 12, 2 * MS));
	ASSERT_EQ(0, io_uring_wait_cqe(&ring, &cqe));
	EXPECT_EQ(RECORD, cqe->res);
	EXPECT_EQ(12, record.id);
	io_uring_queue_exit(&ring);
}

#define WRITERS 3
#define READERS 3
#define EACH 3000
#define STOP (WRITERS * EACH)

static int shared_fd;
static unsigned int outcomes[STOP], total;

static void note_outcome(uint32_t id)
{
	int i;

	__atomic_fetch_add(&outcomes[id], 1, __ATOMIC_RELAXED);
	if (__atomic_add_fetch(&total, 1, __ATOMIC_RELAXED) == STOP)
		for (i = 0; i < READERS; i++)
			arm_at(shared_fd, STOP + i, 0);
}

static void *write_timers(void *arg)
{
	uint64_t seed = (long)arg;
	uint32_t id;

	for (id = (long)arg; id < STOP; id += WRITERS) {
		arm_in(shared_fd, id, random_below(&seed, 300 * US));
		if (id >= 2 * WRITERS && id % 2 &&
		    cancel(shared_fd, id - 2 * WRITERS) == 1)
			note_outcome(id - 2 * WRITERS);
	}
	return NULL;
}

static void *read_timers(void *polls)
{
	for (;;) {
		uint32_t id;

		if (polls)
			readable(shared_fd, -1);
		id = read_one(shared_fd).id;
		if (id >= STOP)
			return NULL;
		note_outcome(id);
	}
}

TEST_F(wheel, several_readers_and_writers_see_each_arming_end_once)
{
	pthread_t threads[WRITERS + READERS];
	long i;

	shared_fd = self->fd;
	for (i = 0; i < WRITERS + READERS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL,
					    i < WRITERS ? write_timers :
							  read_timers,
					    (void *)(i % WRITERS)));
	for (i = 0; i < WRITERS + READERS; i++)
		pthread_join(threads[i], NULL);
	for (i = 0; i < STOP; i++)
		ASSERT_EQ(1, outcomes[i]);
}

/* More than may drive the wheel at once. */
#define CROWD 40

static void *read_and_tell_id(void *arg)
{
	return (void *)(long)read_one(shared_fd).id;
}

TEST_F(wheel, crowd_of_readers_gets_records_time_outs_and_signals)
{
	struct ktwheel_record record;
	pthread_t threads[CROWD];
	sigset_t all, saved;
	uint64_t seen = 0;
	void *id;
	int i;

	shared_fd = self->fd;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	for (i = 0; i < CROWD; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, read_and_tell_id,
					    NULL));
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	EXPECT_EQ(0, wait_for(self->fd, &record, 1, now_ns() + 100 * MS));
	EXPECT_EQ(0, wait_for(self->fd, &record, 1, now_ns() + MS));
	start_signals(0);
	EXPECT_EQ(-EINTR, wait_for(self->fd, &record, 1, KTWHEEL_NEVER));
	stop_signals();

	for (i = 0; i < CROWD; i++)
		ASSERT_EQ(0, arm_in(self->fd, i, (i + 1) * 2 * MS));
	for (i = 0; i < CROWD; i++) {
		pthread_join(threads[i], &id);
		seen |= 1ULL << (long)id % 64;
	}
	EXPECT_EQ((1ULL << CROWD) - 1, seen);
}

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

TEST_F(wheel, crowd_of_readers_stays_asleep_until_a_timer_is_due)
{
	pthread_t thread;
	long before;
	int i;

	shared_fd = self->fd;
	for (i = 0; i < CROWD; i++)
		ASSERT_EQ(0, pthread_create(&thread, NULL, read_and_tell_id,
					    NULL));
	ASSERT_EQ(0, arm_in(self->fd, 0, HOUR));
	/* Readers that kept waking each other would never let this end. */
	do {
		before = switches();
		sleep_ns(50 * MS);
	} while (switches() - before > 2);
	EXPECT_EQ(0, stats_of(self->fd).expiries);
}

TEST_HARNESS_MAIN
