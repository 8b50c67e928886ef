// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan module 32-bit */
/* Timers in the caller's event loop. Nothing here depends on being quick. */
#include <limits.h>

#include <sys/epoll.h>

#include "lib.h"

#define MANY 3000

static struct probe many[MANY];

static void init_many(CHECKS, struct ktw *wheel, void (*action)(struct probe *))
{
	int i;

	for (i = 0; i < MANY; i++) {
		ASSERT_EQ(0,
			  probe_init(&many[i], wheel, i % 5 ? 0 : KTW_EXACT));
		many[i].action = action;
	}
}

TEST_F(lib, one_shot_runs_once_and_is_then_not_pending)
{
	uint64_t deadline = ktw_now(self->wheel) + 3 * MS;

	EXPECT_FALSE(ktw_pending(&self->a.timer));
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, deadline));
	EXPECT_TRUE(ktw_pending(&self->a.timer));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_EQ(deadline, self->a.last.deadline_ns);
	EXPECT_FALSE(self->a.pending_inside);
	EXPECT_FALSE(ktw_cancel(&self->a.timer));

	deadline = ktw_now(self->wheel) + 5 * MS;
	EXPECT_EQ(0, ktw_wait(self->wheel, deadline));
	EXPECT_GE(ktw_now(self->wheel), deadline);
}

TEST_F(lib, periodic_timer_counts_missed_periods)
{
	uint64_t first = ktw_now(self->wheel) + MS;

	EXPECT_EQ(-EINVAL, ktw_arm_every(&self->a.timer, first, 0));
	ASSERT_EQ(0, ktw_arm_every(&self->a.timer, first, MS));
	elapse(self->wheel, 10 * MS);
	ASSERT_EQ(1, ktw_dispatch(self->wheel, 0));
	EXPECT_TRUE(self->a.pending_inside);
	EXPECT_GE(self->a.last.count, 10);
	EXPECT_EQ(first + (self->a.last.count - 1) * MS,
		  self->a.last.deadline_ns);

	/* Arming it as a one-shot ends the period. */
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 2 * MS));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_EQ(0, ktw_wait(self->wheel, ktw_now(self->wheel) + 5 * MS));
}

TEST_F(lib, overdue_and_zero_deadlines_are_due_now)
{
	elapse(self->wheel, 50 * MS);
	ASSERT_EQ(0,
		  ktw_arm_at(&self->a.timer, ktw_now(self->wheel) - 46 * MS));
	ASSERT_EQ(0, ktw_arm_at(&self->b.timer, 0));
	EXPECT_EQ(0, ktw_timeout_ms(self->wheel));
	EXPECT_EQ(2, ktw_dispatch(self->wheel, 0));
}

TEST_F(lib, overflowing_delays_are_pending_for_ever)
{
	elapse(self->wheel, MS);
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, INT64_MAX));
	ASSERT_EQ(0, ktw_arm_in(&self->b.timer, UINT64_MAX - 1));
	EXPECT_EQ(KTW_NEVER, ktw_next(self->wheel));
	EXPECT_EQ(0, ktw_wait(self->wheel, ktw_now(self->wheel) + 5 * MS));
	EXPECT_TRUE(ktw_cancel(&self->a.timer));
	ASSERT_EQ(0, ktw_arm_in(&self->b.timer, MS));
	EXPECT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
}

TEST_F(lib, stale_expiry_is_never_delivered)
{
	int i;

	for (i = 0; i < 1000; i++) {
		ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 0));
		ASSERT_TRUE(ktw_cancel(&self->a.timer));
		ASSERT_EQ(0, ktw_arm_in(&self->a.timer, HOUR));
		ASSERT_EQ(0, ktw_dispatch(self->wheel, 0));
	}
}

TEST_F(lib, timer_postponed_after_it_expired_fires_at_its_new_time)
{
	uint64_t later;

	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, MS));
	elapse(self->wheel, 3 * MS);
	ASSERT_LE(ktw_next(self->wheel), ktw_now(self->wheel));
	later = ktw_now(self->wheel) + 5 * MS;
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, later));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_EQ(later, self->a.last.deadline_ns);
}

TEST_F(lib, timer_armed_after_the_wheel_dropped_it_fires)
{
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 20 * MS));
	ASSERT_TRUE(ktw_cancel(&self->a.timer));
	ASSERT_EQ(0, ktw_wait(self->wheel, ktw_now(self->wheel) + 25 * MS));
	ASSERT_EQ(0, wheel_stats(self->wheel).live);
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, MS));
	EXPECT_EQ(1, ktw_wait(self->wheel, ktw_now(self->wheel) + SECOND));
}

TEST_F(lib, cancelled_record_leaves_the_descriptor_after_a_dispatch)
{
	int fd = ktw_fd(self->wheel);

	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, MS));
	elapse(self->wheel, 2 * MS);
	ASSERT_TRUE(readable(fd, -1));
	ASSERT_TRUE(ktw_cancel(&self->a.timer));
	EXPECT_EQ(0, ktw_dispatch(self->wheel, 0));
	EXPECT_FALSE(readable(fd, 0));
}

static void replace_other(struct probe *probe)
{
	struct probe *other = probe->data;

	ktw_timer_destroy(&other->timer);
	probe_init(other, probe->wheel, 0);
	ktw_arm_in(&other->timer, 20 * MS);
}

TEST_F(lib, successor_of_a_destroyed_timer_does_not_get_its_expiry)
{
	uint64_t start = ktw_now(self->wheel);

	self->a.action = replace_other;
	self->a.data = &self->b;
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, 0));
	ASSERT_EQ(0, ktw_arm_at(&self->b.timer, 0));
	ASSERT_EQ(1, ktw_dispatch(self->wheel, 0));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_GE(self->b.last.deadline_ns, start + 20 * MS);
}

static void free_pair(struct probe *probe)
{
	struct probe *other = probe->data;

	ktw_timer_destroy(&other->timer);
	ktw_timer_destroy(&probe->timer);
	free(other);
	free(probe);
}

TEST_F(lib, callback_may_free_its_own_timer_and_another)
{
	struct probe *pair[2];
	int i;

	for (i = 0; i < 2; i++)
		pair[i] = malloc(sizeof(*pair[i]));
	for (i = 0; i < 2; i++) {
		ASSERT_EQ(0, probe_init(pair[i], self->wheel, 0));
		pair[i]->action = free_pair;
		pair[i]->data = pair[!i];
		ASSERT_EQ(0, ktw_arm_every(&pair[i]->timer, 0, MS));
	}
	EXPECT_EQ(1, ktw_dispatch(self->wheel, 0));
	EXPECT_EQ(0, ktw_wait(self->wheel, ktw_now(self->wheel) + 3 * MS));
}

static void close_wheel(struct probe *probe)
{
	if (ktw_dispatch(probe->wheel, 0) == -EDEADLK)
		ktw_close(probe->wheel);
}

TEST_F(lib, callback_may_close_the_wheel_but_not_dispatch)
{
	self->a.action = close_wheel;
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, 0));
	ASSERT_EQ(0, ktw_arm_at(&self->b.timer, 0));
	EXPECT_EQ(1, ktw_dispatch(self->wheel, 0));
	self->wheel = NULL;
}

static void arm_for_now(struct probe *probe)
{
	if (probe->runs % 2)
		ktw_arm_at(&probe->timer, 0);
	else
		ktw_arm_in(&probe->timer, 0);
}

TEST_F(lib, timers_that_rearm_for_now_run_once_a_dispatch)
{
	int fd = ktw_fd(self->wheel), round, i;

	init_many(_metadata, self->wheel, arm_for_now);
	for (i = 0; i < MANY; i++)
		ASSERT_EQ(0, ktw_arm_at(&many[i].timer, 0));
	for (round = 1; round <= 3; round++) {
		ASSERT_TRUE(readable(fd, -1));
		ASSERT_EQ(MANY, ktw_dispatch(self->wheel, UINT_MAX));
		for (i = 0; i < MANY; i++)
			ASSERT_EQ(round, many[i].runs);
		elapse(self->wheel, MS);
	}
}

TEST_F(lib, dispatch_stops_at_its_limit_and_the_rest_stays_readable)
{
	int fd = ktw_fd(self->wheel), i;

	init_many(_metadata, self->wheel, NULL);
	for (i = 0; i < MANY; i++)
		ASSERT_EQ(0, ktw_arm_at(&many[i].timer, 0));
	for (i = 0; i < MANY / 300; i++) {
		ASSERT_TRUE(readable(fd, -1));
		ASSERT_EQ(300, ktw_dispatch(self->wheel, 300));
	}
	EXPECT_EQ(0, ktw_dispatch(self->wheel, 1));
	EXPECT_FALSE(readable(fd, 0));
}

static void cancel_the_fifth(struct probe *probe)
{
	ktw_cancel(&many[4].timer);
}

/* Otherwise the timer that is left over could be passed in dispatch after dispatch. */
TEST_F(lib, cancelling_a_later_timer_does_not_cut_a_dispatch_short)
{
	int i;

	for (i = 0; i < 5; i++)
		ASSERT_EQ(0, probe_init(&many[i], self->wheel, KTW_EXACT));
	many[3].action = cancel_the_fifth;
	elapse(self->wheel, MS);
	for (i = 0; i < 3; i++)
		ASSERT_EQ(0, ktw_arm_at(&many[i].timer, 20));
	ASSERT_EQ(2, ktw_dispatch(self->wheel, 2));
	ASSERT_EQ(0, ktw_arm_at(&many[3].timer, 5));
	ASSERT_EQ(0, ktw_arm_at(&many[4].timer, 6));
	EXPECT_EQ(2, ktw_dispatch(self->wheel, 2));
	EXPECT_EQ(1, many[2].runs);
}

TEST_F(lib, queued_arms_reach_the_descriptor_with_no_flush)
{
	int fd = ktw_fd(self->wheel), i;

	init_many(_metadata, self->wheel, NULL);
	for (i = 1; i < 100; i++)
		ASSERT_EQ(0, ktw_arm_in(&many[i].timer, HOUR));
	ASSERT_EQ(0, ktw_arm_in(&many[0].timer, 80 * MS));
	if (variant->backend == KTW_BACKEND_MANUAL)
		elapse(self->wheel, 80 * MS);
	while (!many[0].runs) {
		ASSERT_TRUE(readable(fd, -1));
		ASSERT_GE(ktw_dispatch(self->wheel, 0), 0);
	}
}

TEST_F(lib, edge_triggered_loop_gets_through_a_cascade)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	struct probe *probes = calloc(200, sizeof(*probes));
	uint64_t deadline = ktw_now(self->wheel) + 100 * MS;
	int epoll = epoll_create1(0), ran = 0, count, i;

	ASSERT_EQ(0, ktw_set_budget(self->wheel, 16));
	ASSERT_EQ(0,
		  epoll_ctl(epoll, EPOLL_CTL_ADD, ktw_fd(self->wheel), &event));
	/* It has to move in several passes, with nothing due meanwhile. */
	for (i = 0; i < 200; i++) {
		ASSERT_EQ(0, probe_init(&probes[i], self->wheel, 0));
		ASSERT_EQ(0, ktw_arm_at(&probes[i].timer, deadline));
	}
	ktw_set_time(self->wheel, deadline);
	while (ran < 200) {
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, 60000));
		while ((count = ktw_dispatch(self->wheel, 0)) > 0)
			ran += count;
	}
	free(probes);
}

TEST_F(lib, time_out_is_rounded_up_and_next_is_a_lower_bound)
{
	uint64_t deadline = ktw_now(self->wheel) + HOUR + 1, now;

	EXPECT_EQ(-1, ktw_timeout_ms(self->wheel));
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, deadline));
	ASSERT_EQ(0, ktw_dispatch(self->wheel, 0));
	EXPECT_GE(ktw_next(self->wheel), deadline);
	EXPECT_LE(ktw_next(self->wheel), deadline + 100 * US);
	now = ktw_timeout_ms(self->wheel) * MS;
	EXPECT_GE(now + ktw_now(self->wheel), deadline);

	ASSERT_EQ(0, ktw_arm_at(&self->b.timer, deadline - HOUR / 2));
	EXPECT_LE(ktw_next(self->wheel), deadline - HOUR / 2 + 100 * US);
	ktw_clear(self->wheel);
	EXPECT_EQ(KTW_NEVER, ktw_next(self->wheel));
	ASSERT_EQ(0, ktw_arm_in(&self->b.timer, 100000 * HOUR));
	EXPECT_EQ(INT_MAX, ktw_timeout_ms(self->wheel));
}

TEST_F(lib, clear_cancels_armed_ready_and_queued_timers)
{
	int i;

	init_many(_metadata, self->wheel, NULL);
	for (i = 0; i < MANY; i++)
		ASSERT_EQ(0, ktw_arm_in(&many[i].timer, i * i * US));
	ktw_clear(self->wheel);
	EXPECT_FALSE(ktw_pending(&many[MANY - 1].timer));
	EXPECT_EQ(0, wheel_stats(self->wheel).live);
	EXPECT_FALSE(readable(ktw_fd(self->wheel), 0));
	ASSERT_EQ(0, ktw_arm_in(&many[0].timer, MS));
	EXPECT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
}

TEST_F(lib, child_of_fork_cannot_disturb_the_parent)
{
	pid_t child;

	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 20 * MS));
	child = fork();
	if (!child) {
		int err = variant->backend == KTW_BACKEND_MANUAL ? 0 : -ECHILD;
		bool right = ktw_arm_in(&self->a.timer, HOUR) == err &&
			     ktw_dispatch(self->wheel, 0) == err &&
			     ktw_cancel(&self->a.timer) == !err;

		ktw_timer_destroy(&self->a.timer);
		ktw_clear(self->wheel);
		ktw_close(self->wheel);
		_exit(!right);
	}
	ASSERT_EQ(0, reap(child));
	EXPECT_EQ(1, ktw_wait(self->wheel, ktw_now(self->wheel) + SECOND));
	EXPECT_EQ(FD_CLOEXEC, fcntl(ktw_fd(self->wheel), F_GETFD));
}

TEST_F(lib, signal_ends_a_wait)
{
	start_signals(SA_RESTART);
	EXPECT_EQ(variant->backend == KTW_BACKEND_MANUAL ? -EDEADLK : -EINTR,
		  ktw_wait(self->wheel, KTW_NEVER));
	stop_signals();
}

TEST_F(lib, max_timers_counts_initialised_timers)
{
	struct ktw *wheel;
	int i;

	ASSERT_EQ(0,
		  OPEN(&wheel, .backend = variant->backend, .max_timers = 3));
	for (i = 0; i < 3; i++)
		ASSERT_EQ(0, probe_init(&many[i], wheel, 0));
	EXPECT_EQ(-ENOSPC, probe_init(&many[3], wheel, 0));
	ktw_timer_destroy(&many[3].timer);
	ktw_timer_destroy(&many[0].timer);
	ktw_timer_destroy(&many[0].timer);
	EXPECT_EQ(-EINVAL, ktw_arm_at(&many[0].timer, 0));
	EXPECT_EQ(0, probe_init(&many[3], wheel, 0));
	EXPECT_EQ(-ENOSPC, probe_init(&many[4], wheel, 0));
	ktw_close(wheel);
}

TEST_F(lib, bad_arguments_are_refused)
{
	enum ktw_backend backend = variant->backend;
	struct ktw *wheel;

	EXPECT_EQ(-EINVAL, OPEN(&wheel, .backend = 4));
	EXPECT_EQ(-EINVAL, OPEN(&wheel, backend, .flags = KTW_EXACT));
	EXPECT_EQ(-EINVAL, OPEN(&wheel, backend, .tick_ns = 999));
	EXPECT_EQ(-EINVAL, OPEN(&wheel, backend, .tick_ns = SECOND + 1));
	EXPECT_EQ(-EINVAL, OPEN(&wheel, backend, .workers = 1));
	EXPECT_EQ(-EINVAL, OPEN(&wheel, backend, .budget = 1));
	EXPECT_EQ(-EINVAL, OPEN(&wheel, backend, .reserved[6] = 1));
	EXPECT_EQ(-E2BIG, OPEN(&wheel, backend, .max_timers = UINT32_MAX));
	EXPECT_EQ(NULL, wheel);
	EXPECT_EQ(-EINVAL, probe_init(many, self->wheel, KTW_THREAD));
	EXPECT_EQ(-EINVAL,
		  ktw_timer_init(&many->timer, self->wheel, 0, NULL, NULL));
	EXPECT_EQ(-EINVAL, ktw_set_budget(self->wheel, 4097));
	EXPECT_EQ(0, ktw_set_budget(self->wheel, 16));
	EXPECT_EQ(16, wheel_info(self->wheel).budget);
	elapse(self->wheel, 1);
	EXPECT_EQ(backend == KTW_BACKEND_MANUAL ? -EINVAL : -EOPNOTSUPP,
		  ktw_set_time(self->wheel, 0));
}

TEST_F(lib, boottime_wheel_keeps_that_clock)
{
	struct ktw *wheel;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, .flags = KTW_BOOTTIME));
	ASSERT_EQ(0, probe_init(many, wheel, 0));
	ASSERT_EQ(0, ktw_arm_in(&many->timer, MS));
	EXPECT_EQ(1, ktw_wait(wheel, KTW_NEVER));
	EXPECT_LE(many->ran_at, clock_ns(CLOCK_BOOTTIME));
	ktw_close(wheel);
}

TEST_F(lib, one_shot_touches_only_the_first_64_bytes_of_its_timer)
{
	size_t page = getpagesize();
	char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ktw_timer *timer = (void *)(memory + page - 64);
	unsigned int flags;

	for (flags = 0; flags <= KTW_EXACT; flags++) {
		ASSERT_EQ(0, ktw_timer_init(timer, self->wheel, flags,
					    probe_fired, &self->a));
		ASSERT_EQ(0, mprotect(memory + page, page, PROT_NONE));
		ASSERT_EQ(0, ktw_arm_in(timer, HOUR));
		ASSERT_TRUE(ktw_cancel(timer));
		ASSERT_EQ(0, ktw_arm_in(timer, 2 * HOUR));
		ASSERT_EQ(0, ktw_arm_in(timer, 20 * MS));
		ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
		ASSERT_EQ(0, mprotect(memory + page, page,
				      PROT_READ | PROT_WRITE));
		ktw_timer_destroy(timer);
	}
}

TEST_F(lib, successor_of_a_timer_with_slack_does_not_inherit_it)
{
	ASSERT_EQ(0, ktw_timer_set_slack(&self->a.timer, 1000 * HOUR));
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, SECOND));
	ASSERT_EQ(0, ktw_flush(self->wheel));
	ktw_timer_destroy(&self->a.timer);
	ASSERT_EQ(0, probe_init(&self->a, self->wheel, 0));
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 5 * MS));
	EXPECT_EQ(1, ktw_wait(self->wheel, ktw_now(self->wheel) + 60 * SECOND));
}

/* What each timer is owed: its deadline, or 0 if it must not run. */
static uint64_t owed[MANY], seed;

static void random_operation(struct ktw *wheel)
{
	int i = random_below(&seed, MANY);
	uint64_t deadline = ktw_now(wheel) + 1 + random_below(&seed, 9 * MS);

	if (ktw_pending(&many[i].timer) != !!owed[i])
		abort();
	if (random_below(&seed, 3)) {
		ktw_arm_at(&many[i].timer, deadline);
		owed[i] = deadline;
	} else if (ktw_cancel(&many[i].timer) == !!owed[i]) {
		owed[i] = 0;
	} else {
		abort();
	}
}

static void settle_debt(struct probe *probe)
{
	if (probe->last.deadline_ns != owed[probe - many])
		abort();
	owed[probe - many] = 0;
	if (random_below(&seed, 2))
		random_operation(probe->wheel);
}

TEST_F(lib, random_armings_each_end_in_one_callback_or_one_cancel)
{
	int i, ran = 0;

	seed = 1;
	init_many(_metadata, self->wheel, settle_debt);
	for (i = 0; i < 60000; i++) {
		random_operation(self->wheel);
		if (i % 500 == 0)
			elapse(self->wheel, 300 * US);
		if (i % 700 == 0)
			ran += ktw_dispatch(self->wheel, i % 1000);
	}
	while (ktw_next(self->wheel) != KTW_NEVER)
		ASSERT_GT(ktw_wait(self->wheel, ktw_now(self->wheel) + SECOND),
			  0);
	for (i = 0; i < MANY; i++)
		ASSERT_EQ(0, owed[i]);
	EXPECT_GT(ran, 1000);
}

TEST_F(lib, deadline_is_the_one_asked_for_until_the_callback_starts)
{
	uint64_t deadline = ktw_now(self->wheel) + MS + 1;
	struct ktw_timer *timer = &self->a.timer;

	EXPECT_EQ(KTW_NEVER, ktw_deadline(timer));
	ASSERT_EQ(0, ktw_timer_set_slack(timer, MS));
	ASSERT_EQ(0, ktw_arm_at(timer, deadline));
	while (!wheel_stats(self->wheel).ready)
		elapse(self->wheel, MS);
	EXPECT_EQ(deadline, ktw_deadline(timer));
	ASSERT_EQ(1, ktw_dispatch(self->wheel, 0));
	EXPECT_EQ(KTW_NEVER, ktw_deadline(timer));

	ASSERT_EQ(0, ktw_arm_every(timer, deadline, HOUR));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_EQ(deadline + HOUR, ktw_deadline(timer));
	ASSERT_EQ(0, ktw_arm_at(timer, INT64_MAX));
	EXPECT_EQ(KTW_NEVER, ktw_deadline(timer));
}

TEST_F(lib, arm_by_only_ever_makes_a_timer_earlier)
{
	uint64_t soon = ktw_now(self->wheel) + MS;
	struct ktw_timer *timer = &self->a.timer;

	ASSERT_EQ(0, ktw_arm_by(timer, KTW_NEVER));
	EXPECT_TRUE(ktw_pending(timer));
	ASSERT_EQ(0, ktw_arm_by(timer, soon + HOUR));
	EXPECT_EQ(soon + HOUR, ktw_deadline(timer));
	ASSERT_EQ(0, ktw_arm_by(timer, soon));
	ASSERT_EQ(0, ktw_arm_by(timer, soon + 1));
	ASSERT_EQ(0, ktw_arm_by(timer, KTW_NEVER));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_EQ(soon, self->a.last.deadline_ns);

	/* A periodic timer is left alone, or else becomes a one-shot. */
	ASSERT_EQ(0, ktw_arm_every(timer, soon, HOUR));
	ASSERT_EQ(0, ktw_arm_by(timer, soon));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_TRUE(ktw_pending(timer));
	ASSERT_EQ(0, ktw_arm_by(timer, soon));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_FALSE(ktw_pending(timer));
}

static void expect_destroyed(CHECKS, struct ktw_timer *timer)
{
	EXPECT_EQ(NULL, ktw_timer_wheel(timer));
	EXPECT_EQ(NULL, ktw_timer_data(timer));
	EXPECT_EQ(KTW_NEVER, ktw_deadline(timer));
	EXPECT_EQ(-EINVAL, ktw_arm_at(timer, 0));
	EXPECT_EQ(-EINVAL, ktw_arm_by(timer, KTW_NEVER));
	EXPECT_FALSE(ktw_pending(timer));
	EXPECT_FALSE(ktw_cancel(timer));
	ktw_timer_destroy(timer);
}

TEST_F(lib, timer_knows_its_wheel_and_data_until_it_is_destroyed)
{
	EXPECT_EQ(self->wheel, ktw_timer_wheel(&self->a.timer));
	EXPECT_EQ(&self->a, ktw_timer_data(&self->a.timer));
	ktw_timer_destroy(&self->a.timer);
	expect_destroyed(_metadata, &self->a.timer);
}

TEST(header_and_library_name_the_same_release)
{
	char release[32];

	snprintf(release, sizeof(release), "%d.%d.%d", KTW_VERSION_MAJOR,
		 KTW_VERSION_MINOR, KTW_VERSION_PATCH);
	EXPECT_STREQ(release, ktw_version());
}

TEST_HARNESS_MAIN
