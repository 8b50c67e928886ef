// SPDX-License-Identifier: GPL-2.0-only
/*
 * When things happen. This needs "selftests/vm/run --icount", where time is a
 * count of instructions and so does not depend on the host.
 */
#include <semaphore.h>
#include <sys/epoll.h>

#include "device.h"
#include "shared.h"

/* An allowance for the kernel's wake-up, well under a tick and a cascade. */
#define LATENCY (50 * US)
#define TICK 65536
#define EXACT KTWHEEL_ARM_EXACT

FIXTURE(timed)
{
	int fd;
};

/* A blocked reader drives the wheel itself; for a poller the hrtimer does. */
FIXTURE_VARIANT(timed)
{
	bool polls;
};

FIXTURE_VARIANT_ADD(timed, read){ false };
FIXTURE_VARIANT_ADD(timed, poll){ true };

FIXTURE_SETUP(timed)
{
	ASSERT_TRUE(counting_instructions());
	ASSERT_EQ(0, set_fifo(80));
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	self->fd = open_wheel(0);
	ASSERT_GE(self->fd, 0);
}

FIXTURE_TEARDOWN(timed)
{
}

/* Takes the next record, which must arrive from 0 to @bound after its deadline. */
static struct ktwheel_record take(CHECKS, int fd, bool polls, uint64_t bound)
{
	struct ktwheel_record record;

	if (polls)
		readable(fd, -1);
	record = read_one(fd);
	ASSERT_GE(record.fired_ns, record.deadline_ns);
	ASSERT_LE(now_ns() - record.deadline_ns, bound + LATENCY);
	return record;
}

#define TAKE(bound) take(_metadata, self->fd, variant->polls, bound)

static void check_boundaries(CHECKS, bool polls)
{
	int fd = open_wheel(0), level, i;

	ASSERT_EQ(0, CONFIGURE(fd, .set = KTWHEEL_SET_TICK, .tick_ns = 1024));
	ASSERT_EQ(0, RESERVE(fd, .count = 4));
	for (level = 0; level < 4; level++) {
		uint64_t span = 128ULL << 6 * level;
		uint64_t ticks[] = { span - 1, span, span + 1, 2 * span };

		for (i = 0; i < 4; i++)
			ASSERT_EQ(0, arm_in(fd, i, ticks[i] * 1024));
		for (i = 0; i < 4; i++)
			ASSERT_EQ(i, take(_metadata, fd, polls, 1024).id);
	}
}

TEST_F(timed, level_boundaries_fire_within_a_tick)
{
	char offsets[60];
	pid_t child;

	check_boundaries(_metadata, variant->polls);

	/* Again, across 2^32 ticks. */
	ASSERT_EQ(0, unshare(CLONE_NEWTIME));
	sprintf(offsets, "monotonic %lld 0",
		((1024LL << 32) - (long long)now_ns()) / 1000000000 - 20);
	ASSERT_EQ(0, write_text("/proc/self/timens_offsets", offsets));
	child = fork();
	if (!child) {
		mlockall(MCL_CURRENT);
		check_boundaries(_metadata, variant->polls);
		_exit(now_ns() < 1024ULL << 32);
	}
	EXPECT_EQ(0, reap(child));
}

TEST_F(timed, postponed_head_fires_only_at_its_new_time)
{
	uint64_t start = now_ns();

	ASSERT_EQ(0, arm_at(self->fd, 0, start + 10 * MS));
	ASSERT_EQ(0, arm_at(self->fd, 0, start + 50 * MS));
	EXPECT_EQ(start + 50 * MS, TAKE(TICK).deadline_ns);
}

TEST_F(timed, missed_periods_keep_their_phase)
{
	uint64_t start = now_ns();
	struct ktwheel_record record;

	ASSERT_EQ(0, ARM(self->fd, .deadline_ns = start + 10 * MS,
			 .period_ns = 10 * MS));
	sleep_ns(105 * MS);
	record = TAKE(6 * MS);
	EXPECT_EQ(10, record.count);
	EXPECT_EQ(start + 100 * MS, record.deadline_ns);
	record = TAKE(TICK);
	EXPECT_EQ(1, record.count);
	EXPECT_EQ(start + 110 * MS, record.deadline_ns);
}

TEST_F(timed, exact_timer_ignores_the_tick)
{
	int i;

	ASSERT_EQ(0, CONFIGURE(self->fd, .set = KTWHEEL_SET_TICK,
			       .tick_ns = 10 * MS));
	ASSERT_EQ(0, ARM(self->fd, .flags = EXACT, .period_ns = 1234567,
			 .deadline_ns = now_ns() + 3 * SECOND));
	for (i = 0; i < 100; i++)
		ASSERT_EQ(1, TAKE(0).count);
}

TEST_F(timed, slack_merges_wake_ups)
{
	struct ktwheel_op model = { .slack_ns = 50 * MS, .flags = EXACT };
	uint64_t last = 0;
	int i, wakeups = 0;

	model.deadline_ns = now_ns() + 10 * MS;
	ASSERT_EQ(0, arm_many(self->fd, 0, 100, model, MS));
	for (i = 0; i < 100; i++) {
		uint64_t fired = TAKE(50 * MS).fired_ns;

		wakeups += fired != last;
		last = fired;
	}
	EXPECT_LE(wakeups, 4);
}

TEST_F(timed, probe_is_on_time_while_a_million_timers_cascade)
{
	struct ktwheel_op model = { .deadline_ns = now_ns() + 10 * SECOND };
	uint64_t end = model.deadline_ns & -(1ULL << 28);

	ASSERT_EQ(0, arm_many(self->fd, 1, 1000000, model, 0));
	ASSERT_EQ(0, ARM(self->fd, .flags = EXACT, .period_ns = MS,
			 .deadline_ns = end - 300 * MS));
	/* A stall would show as missed periods. */
	while (stats_of(self->fd).moves < 1000000)
		ASSERT_EQ(1, TAKE(0).count);
}

static sem_t answered;
static int sleeper_fd;

static void *arm_earlier(void *count)
{
	long i;

	for (i = 0; i < (long)count; i++) {
		arm_in(sleeper_fd, 1, MS);
		sem_wait(&answered);
	}
	return NULL;
}

TEST_F(timed, sleeping_reader_wakes_for_an_earlier_arm)
{
	pthread_t thread;
	int i;

	sleeper_fd = self->fd;
	sem_init(&answered, 0, 0);
	ASSERT_EQ(0, arm_in(self->fd, 0, 10 * SECOND));
	/* It has the same priority, so it runs when this thread is asleep. */
	ASSERT_EQ(0, pthread_create(&thread, NULL, arm_earlier, (void *)10000));
	for (i = 0; i < 10000; i++) {
		ASSERT_EQ(1, TAKE(TICK).id);
		ASSERT_EQ(0, arm_in(self->fd, 0, 10 * SECOND));
		sem_post(&answered);
	}
}

/* Sleeps until a shared wheel has an expiry, and returns the timer's id. */
static uint32_t take_shared(const struct shared *wheel, bool polls)
{
	if (polls)
		readable(wheel->fd, -1);
	else
		shared_collect(wheel, KTWHEEL_NEVER);
	return shared_unread(wheel) ? shared_take(wheel).id : KTWHEEL_NO_TIMER;
}

TEST_F(timed, stores_postpone_and_cancel_with_no_wake_up)
{
	uint64_t start = now_ns();
	struct shared wheel;
	int id;

	ASSERT_EQ(0, share(&wheel, self->fd, 2));
	for (id = 0; id < 2; id++)
		shared_set(&wheel, id, start + 20 * MS, TICK_GRAIN);
	ASSERT_EQ(0, shared_drain(&wheel));
	wheel.timers[0].deadline_ns = KTWHEEL_NEVER;
	wheel.timers[1].deadline_ns = start + 500 * MS;
	EXPECT_EQ(1, take_shared(&wheel, variant->polls));
	EXPECT_LE(now_ns() - (start + 500 * MS), TICK + LATENCY);
	EXPECT_EQ(0, stats_of(self->fd).live);
}

TEST_F(timed, promised_look_takes_the_arm_queue_with_no_call)
{
	uint64_t look = now_ns() + 10 * MS;
	struct shared wheel;
	uint32_t queued = 100, id;

	ASSERT_EQ(0, CONFIGURE(self->fd, KTWHEEL_SET_BUDGET,
			       .budget = KTWHEEL_BUDGET_MIN));
	ASSERT_EQ(0, share(&wheel, self->fd, queued + 1));
	shared_set(&wheel, queued, look, 0);
	ASSERT_EQ(0, shared_drain(&wheel));
	ASSERT_LE(wheel.queues->look_ns, look);
	wheel.timers[queued].deadline_ns = KTWHEEL_NEVER;
	/* The last in the queue is due first, before the drain can end. */
	for (id = 0; id < queued; id++)
		shared_set(&wheel, id, look + queued - id, 0);
	sleep_ns(50 * MS);
	EXPECT_EQ(KTWHEEL_NEVER, wheel.queues->look_ns);
	ASSERT_EQ(queued, shared_unread(&wheel));
	while (id--)
		ASSERT_EQ(id, take_shared(&wheel, variant->polls));
}

/* Without instruction counting, the hrtimer would finish the drain before the check. */
TEST_F(wheel, collect_takes_the_whole_arm_queue_even_with_a_backlog)
{
	struct shared wheel;
	uint32_t id;

	ASSERT_EQ(0, share(&wheel, self->fd, 2000));
	for (id = 0; id < ENTRIES + 10; id++)
		shared_set(&wheel, id, 0, 0);
	ASSERT_EQ(1, shared_collect(&wheel, 0));
	for (id = 0; id < ENTRIES; id++)
		shared_set(&wheel, 1000 + id, now_ns() + HOUR, 0);
	ASSERT_EQ(1, shared_collect(&wheel, 0));
	EXPECT_EQ(wheel.queues->arm_tail, wheel.queues->arm_head);
}

TEST_F(wheel, idle_wheel_takes_no_interrupts)
{
	ASSERT_EQ(0, arm_in(self->fd, 0, 10 * MS));
	ASSERT_EQ(1, cancel(self->fd, 0));
	sleep_ns(SECOND);
	EXPECT_EQ(0, stats_of(self->fd).interrupts);
	ASSERT_EQ(0, arm_in(self->fd, 0, 20 * SECOND));
	sleep_ns(21 * SECOND);
	EXPECT_EQ(1, stats_of(self->fd).interrupts);
}

/* Near the allowance on PREEMPT_RT, where an interrupt costs most. */
/* Their steady load must be within the ration, which on Linux 7.3-rt 30 is not. */
#define WHEELS 25

/* Serves a period of every wheel, and returns the worst lateness. */
static uint64_t serve_wheels(int epoll)
{
	struct epoll_event event;
	uint64_t worst = 0;
	int i;

	for (i = 0; i < WHEELS; i++) {
		struct ktwheel_record record;
		uint64_t late;

		epoll_wait(epoll, &event, 1, -1);
		record = read_one(event.data.fd);
		late = record.fired_ns - record.deadline_ns +
		       (record.count - 1) * MS;
		worst = late > worst ? late : worst;
	}
	return worst;
}

TEST(polled_wheels_recover_from_a_burst_over_the_allowance)
{
	struct ktwheel_op model = { .flags = EXACT, .period_ns = MS };
	struct ktwheel_op distant = { .deadline_ns = now_ns() + HOUR };
	int epoll = epoll_create1(0), i;
	uint64_t start = now_ns() + 500 * MS;

	ASSERT_EQ(0, set_fifo(80));
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	for (i = 0; i < WHEELS; i++) {
		struct epoll_event event = { EPOLLIN, { .fd = open_wheel(0) } };
		struct ktwheel_op burst = { .deadline_ns = start };

		model.deadline_ns = start + i * MS / WHEELS;
		ASSERT_EQ(0, CALL(event.data.fd, ARM, &model));
		ASSERT_EQ(0, arm_many(event.data.fd, 1, 200, distant, 0));
		ASSERT_EQ(0, arm_many(open_wheel(0), 0, 1000, burst, 0));
		ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, event.data.fd,
				       &event));
	}
	/* Or it was no burst. */
	EXPECT_GT(serve_wheels(epoll), LATENCY);
	while (now_ns() < start + 100 * MS)
		serve_wheels(epoll);
	EXPECT_LE(serve_wheels(epoll), LATENCY);
}

TEST_F(wheel, busy_wheels_do_not_starve_another_of_their_user)
{
	/* Two turns of each wheel, whose longest pass is charged 1.4 ms. */
	const uint64_t wheels = 24, patience = 2 * wheels * 1400 * US;
	struct ktwheel_op dense = { .flags = EXACT };
	uint64_t expiries, start;
	int busy = -1, i;

	ASSERT_EQ(0, set_fifo(80));
	dense.deadline_ns = now_ns() + SECOND;
	for (i = 0; i < wheels; i++) {
		busy = open_wheel(0);
		ASSERT_EQ(0, CONFIGURE(busy, .set = KTWHEEL_SET_BUDGET,
				       .budget = KTWHEEL_BUDGET_MAX));
		ASSERT_EQ(0, arm_many(busy, 0, 30000, dense, 201));
	}
	sleep_ns(dense.deadline_ns - now_ns());
	for (expiries = 0; stats_of(busy).ready < 30000; expiries++) {
		start = now_ns();
		ASSERT_EQ(0, arm_in(self->fd, 0, 100 * US));
		while (stats_of(self->fd).expiries == expiries) {
			ASSERT_LT(now_ns() - start, patience);
			sleep_ns(500 * US);
		}
	}
	EXPECT_GT(expiries, 10);
}

TEST(thousand_wheels_due_together_all_wake_soon)
{
	bool rt = kernel_is_preempt_rt();
	struct ktwheel_op op = { .flags = EXACT,
				 .deadline_ns = now_ns() + SECOND };
	static struct epoll_event events[1001];
	int epoll = epoll_create1(0), woken, i;

	/*
	 * The poller is an ordinary task. A real-time one would preempt the softirq
	 * thread for each wheel, and take as long as it does with timerfds.
	 */
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	/* The last stands for another process of the user, due a little later. */
	for (i = 0; i < 1001; i++) {
		int fd = open_wheel(0);

		op.deadline_ns += i == 1000 ? 100 * US : 0;
		events->events = EPOLLIN | EPOLLET;
		ASSERT_EQ(0, CALL(fd, ARM, &op));
		ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, fd, events));
	}
	for (woken = 0; woken < 1001; woken += i) {
		i = epoll_wait(epoll, events, 1001, -1);
		ASSERT_GT(i, 0);
	}
	TH_LOG("the last woke after %d us",
	       (int)((now_ns() - op.deadline_ns) / US));
	EXPECT_LE(now_ns() - op.deadline_ns + 100 * US, rt ? 15 * MS : 5 * MS);
}

static void *hog(void *until)
{
	set_fifo(50);
	while (now_ns() < *(uint64_t *)until)
		;
	return NULL;
}

/* On PREEMPT_RT the hog starves the hrtimer's softirq. */
TEST_F(wheel, real_time_reader_is_not_held_up_by_a_lower_priority)
{
	uint64_t until = now_ns() + 100 * MS;
	pthread_t thread;
	int i;

	ASSERT_EQ(0, set_fifo(80));
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	ASSERT_EQ(0, pthread_create(&thread, NULL, hog, &until));
	ASSERT_EQ(0, ARM(self->fd, .flags = EXACT, .period_ns = MS,
			 .deadline_ns = now_ns() + MS));
	for (i = 0; i < 50; i++)
		take(_metadata, self->fd, false, 0);
}

TEST_HARNESS_MAIN
