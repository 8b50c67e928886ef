// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan tsan module */
/* Moving timers from one wheel to another, and from one thread to another. */
#include <semaphore.h>
#include <stdatomic.h>

#include "lib.h"

/* Opens a wheel with the fixture's backend. */
#define OPEN_ANOTHER(wheel, ...) \
	ASSERT_EQ(0, OPEN(wheel, variant->backend, __VA_ARGS__))

static void move_probe(CHECKS, struct probe *probe, struct ktw *wheel)
{
	ASSERT_EQ(0, ktw_timer_detach(&probe->timer));
	probe->wheel = wheel;
	ASSERT_EQ(0, ktw_timer_attach(&probe->timer, wheel));
}

/* Nothing is left on the wheel that could give a callback. */
static void expect_idle(CHECKS, struct ktw *wheel)
{
	EXPECT_EQ(0, wheel_info(wheel).pending);
	EXPECT_EQ(0, ktw_wait(wheel, ktw_now(wheel) + 3 * MS));
}

TEST_F(lib, timer_fires_once_and_only_on_its_new_wheel)
{
	uint64_t deadline = ktw_now(self->wheel) + 2 * MS + 1;
	struct ktw *other;

	OPEN_ANOTHER(&other, .tick_ns = MS);
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, deadline));
	move_probe(_metadata, &self->a, other);
	EXPECT_EQ(other, ktw_timer_wheel(&self->a.timer));
	EXPECT_EQ(deadline, ktw_deadline(&self->a.timer));
	EXPECT_EQ(1, wheel_info(self->wheel).timers);
	EXPECT_EQ(1, wheel_info(other).timers);
	expect_idle(_metadata, self->wheel);
	ASSERT_EQ(1, ktw_wait(other, KTW_NEVER));
	EXPECT_EQ(deadline, self->a.last.deadline_ns);
	expect_idle(_metadata, other);
	EXPECT_EQ(1, self->a.runs);
	ktw_close(other);
}

TEST_F(lib, expiry_that_was_not_dispatched_goes_with_the_timer)
{
	uint64_t deadline = ktw_now(self->wheel) + MS;
	struct ktw *other;

	OPEN_ANOTHER(&other, 0);
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, deadline));
	while (!wheel_stats(self->wheel).ready)
		elapse(self->wheel, MS);
	move_probe(_metadata, &self->a, other);
	expect_idle(_metadata, self->wheel);
	ASSERT_EQ(1, ktw_wait(other, KTW_NEVER));
	EXPECT_EQ(deadline, self->a.last.deadline_ns);
	expect_idle(_metadata, other);
	ktw_close(other);
}

TEST_F(lib, timer_may_fall_due_in_transit_while_its_old_wheel_is_closed)
{
	uint64_t deadline = ktw_now(self->wheel) + MS;
	struct ktw *old;
	struct probe probe;
	int fd = ktw_fd(self->wheel);

	OPEN_ANOTHER(&old, 0);
	ASSERT_EQ(0, probe_init(&probe, old, 0));
	ASSERT_EQ(0, ktw_arm_at(&probe.timer, deadline));
	ASSERT_EQ(0, ktw_timer_detach(&probe.timer));
	ktw_clear(old);
	ktw_close(old);
	elapse(self->wheel, 2 * MS);
	probe.wheel = self->wheel;
	ASSERT_EQ(0, ktw_timer_attach(&probe.timer, self->wheel));
	ASSERT_TRUE(readable(fd, -1));
	ASSERT_EQ(1, ktw_dispatch(self->wheel, 0));
	EXPECT_EQ(deadline, probe.last.deadline_ns);
	expect_idle(_metadata, self->wheel);
}

static void detach_self(struct probe *probe)
{
	if (ktw_timer_detach(&probe->timer))
		abort();
	probe->action = NULL;
}

TEST_F(lib, callback_may_detach_its_own_timer)
{
	uint64_t first = ktw_now(self->wheel), next;

	self->a.action = detach_self;
	self->b.action = detach_self;
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, first));
	ASSERT_EQ(0, ktw_arm_every(&self->b.timer, first, MS));
	while (!self->a.runs || !self->b.runs)
		ASSERT_GT(ktw_wait(self->wheel, KTW_NEVER), 0);
	next = self->b.last.deadline_ns + MS;
	EXPECT_FALSE(ktw_pending(&self->a.timer));
	EXPECT_EQ(next, ktw_deadline(&self->b.timer));
	expect_idle(_metadata, self->wheel);

	/* The periods that ended in transit are counted. */
	ASSERT_EQ(0, ktw_timer_attach(&self->a.timer, self->wheel));
	ASSERT_EQ(0, ktw_timer_attach(&self->b.timer, self->wheel));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_EQ(1, self->a.runs);
	EXPECT_GE(self->b.last.count, 3);
	EXPECT_EQ(next + (self->b.last.count - 1) * MS,
		  self->b.last.deadline_ns);
}

TEST_F(lib, failed_attach_loses_nothing)
{
	uint64_t deadline = ktw_now(self->wheel) + MS;
	bool manual = variant->backend == KTW_BACKEND_MANUAL;
	struct ktw *full, *other_clock, *other_kind;
	struct probe occupant;

	OPEN_ANOTHER(&full, .max_timers = 1);
	ASSERT_EQ(0, probe_init(&occupant, full, 0));
	ASSERT_EQ(0, OPEN(&other_clock, KTW_BACKEND_TIMERFD, KTW_BOOTTIME));
	ASSERT_EQ(0, OPEN(&other_kind,
			  manual ? KTW_BACKEND_TIMERFD : KTW_BACKEND_MANUAL));
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, deadline));
	EXPECT_EQ(-EINVAL, ktw_timer_attach(&self->a.timer, self->wheel));
	ASSERT_EQ(0, ktw_timer_detach(&self->a.timer));
	EXPECT_EQ(-EINVAL, ktw_timer_attach(&self->a.timer, NULL));
	EXPECT_EQ(-ENOSPC, ktw_timer_attach(&self->a.timer, full));
	EXPECT_EQ(-EXDEV, ktw_timer_attach(&self->a.timer, other_clock));
	EXPECT_EQ(-EXDEV, ktw_timer_attach(&self->a.timer, other_kind));
	EXPECT_EQ(0, wheel_info(other_clock).timers);
	ASSERT_EQ(0, ktw_timer_attach(&self->a.timer, self->wheel));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_EQ(deadline, self->a.last.deadline_ns);
	ktw_close(other_kind);
	ktw_close(other_clock);
	ktw_close(full);
}

TEST_F(lib, detached_timer_can_be_asked_cancelled_and_destroyed_but_not_armed)
{
	struct ktw_timer *timer = &self->a.timer;

	ASSERT_EQ(0, ktw_arm_at(timer, 5));
	ASSERT_EQ(0, ktw_timer_detach(timer));
	EXPECT_EQ(-EINVAL, ktw_timer_detach(timer));
	EXPECT_EQ(-EINVAL, ktw_arm_at(timer, 1));
	EXPECT_EQ(-EINVAL, ktw_arm_by(timer, 1));
	EXPECT_EQ(-EINVAL, ktw_arm_in(timer, 1));
	EXPECT_EQ(-EINVAL, ktw_arm_every(timer, 1, 1));
	EXPECT_EQ(-EINVAL, ktw_timer_set_slack(timer, 1));
	EXPECT_EQ(NULL, ktw_timer_wheel(timer));
	EXPECT_EQ(&self->a, ktw_timer_data(timer));
	EXPECT_EQ(5, ktw_deadline(timer));
	EXPECT_TRUE(ktw_pending(timer));
	EXPECT_TRUE(ktw_cancel(timer));
	EXPECT_FALSE(ktw_cancel_sync(timer));
	ASSERT_EQ(0, ktw_timer_attach(timer, self->wheel));
	expect_idle(_metadata, self->wheel);

	ASSERT_EQ(0, ktw_arm_at(timer, 5));
	ASSERT_EQ(0, ktw_timer_detach(timer));
	ktw_timer_destroy(timer);
	EXPECT_FALSE(ktw_pending(timer));
	EXPECT_EQ(-EINVAL, ktw_timer_attach(timer, self->wheel));
	EXPECT_EQ(-EINVAL, ktw_timer_detach(timer));
}

TEST(slack_that_was_set_after_the_arming_waits_for_the_next)
{
	struct ktw *wheel;
	struct probe probe;

	ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_MANUAL));
	ASSERT_EQ(0, probe_init(&probe, wheel, 0));
	ASSERT_EQ(0, ktw_timer_set_slack(&probe.timer, 16));
	ASSERT_EQ(0, ktw_arm_at(&probe.timer, 1));
	ASSERT_EQ(0, ktw_timer_set_slack(&probe.timer, 1024));
	move_probe(_metadata, &probe, wheel);
	ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
	EXPECT_EQ(16, probe.ran_at);
	ASSERT_EQ(0, ktw_arm_in(&probe.timer, 1));
	ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
	EXPECT_EQ(1024, probe.ran_at);
	ktw_close(wheel);
}

static void note_order(struct probe *probe)
{
	static uintptr_t callbacks;

	probe->data = (void *)++callbacks;
}

TEST_F(lib, exact_timers_stay_in_order_through_another_backend)
{
	bool manual = variant->backend == KTW_BACKEND_MANUAL;
	struct probe probes[8];
	struct ktw *other;
	int i;

	ASSERT_EQ(0, OPEN(&other,
			  manual ? KTW_BACKEND_MANUAL : KTW_BACKEND_TIMERFD));
	elapse(self->wheel, MS);
	for (i = 0; i < 8; i++) {
		ASSERT_EQ(0, probe_init(&probes[i], self->wheel, KTW_EXACT));
		probes[i].action = note_order;
		ASSERT_EQ(0, ktw_arm_at(&probes[i].timer, 100 - i));
		move_probe(_metadata, &probes[i], other);
		move_probe(_metadata, &probes[i], self->wheel);
	}
	ASSERT_EQ(8, ktw_dispatch(self->wheel, 0));
	for (i = 0; i < 8; i++)
		EXPECT_EQ(8 - i, (uintptr_t)probes[i].data);
	ktw_close(other);
}

struct resender {
	struct ktw_retry retry;
	uint64_t deadline;
	unsigned int events[2];
};

static void count_event(struct ktw_retry *retry, enum ktw_retry_event event,
			const struct ktw_expiry *expiry, void *data)
{
	struct resender *resender = data;

	resender->deadline = expiry->deadline_ns;
	resender->events[event]++;
}

TEST_F(lib, retry_keeps_its_attempts_and_back_off)
{
	static const struct ktw_retry_policy policy = { MS, .max_attempts = 4 };
	struct resender resender = { 0 };
	struct ktw_retry *retry = &resender.retry;
	struct ktw *wheels[2] = { self->wheel };
	unsigned int i;

	OPEN_ANOTHER(&wheels[1], 0);
	ASSERT_EQ(0, ktw_retry_init(retry, wheels[0], &policy, count_event,
				    &resender));
	ASSERT_EQ(0, ktw_retry_start(retry));
	for (i = 1; i <= 4; i++) {
		uint64_t last = resender.deadline;

		ASSERT_EQ(0, ktw_retry_detach(retry));
		EXPECT_EQ(i, ktw_retry_attempts(retry));
		EXPECT_EQ(-EINVAL, ktw_retry_start(retry));
		ASSERT_EQ(0, ktw_retry_attach(retry, wheels[i % 2]));
		ASSERT_EQ(1, ktw_wait(wheels[i % 2], KTW_NEVER));
		EXPECT_GE(resender.deadline, last + (MS << (i - 1)));
	}
	EXPECT_EQ(3, resender.events[KTW_RETRY_RESEND]);
	EXPECT_EQ(1, resender.events[KTW_RETRY_GIVE_UP]);

	ASSERT_EQ(0, ktw_retry_start(retry));
	ASSERT_EQ(0, ktw_retry_detach(retry));
	EXPECT_TRUE(ktw_retry_ack(retry));
	ASSERT_EQ(0, ktw_retry_attach(retry, self->wheel));
	expect_idle(_metadata, self->wheel);
	ktw_close(wheels[1]);
}

TEST_F(lib, retry_keeps_the_jitter_of_its_first_wait)
{
	static const struct ktw_retry_policy policy = { 4 * MS, .jitter = 0.75,
							.max_attempts = 1,
							.seed = 1 };
	static struct resender resenders[64];
	uint64_t start = ktw_now(self->wheel);
	int i, ran, longer = 0;

	for (i = 0; i < 64; i++) {
		struct ktw_retry *retry = &resenders[i].retry;

		ASSERT_EQ(0, ktw_retry_init(retry, self->wheel, &policy,
					    count_event, &resenders[i]));
		ASSERT_EQ(0, ktw_retry_start(retry));
		ASSERT_EQ(0, ktw_retry_detach(retry));
		ASSERT_EQ(0, ktw_retry_attach(retry, self->wheel));
	}
	for (ran = 0; ran < 64; ran += i) {
		i = ktw_wait(self->wheel, KTW_NEVER);
		ASSERT_GT(i, 0);
	}
	for (i = 0; i < 64; i++)
		longer += resenders[i].deadline > start + 4 * MS;
	EXPECT_GT(longer, 16);
}

/* A timer on a threaded wheel whose callback waits until it is let go. */
static struct {
	struct ktw_timer timer;
	sem_t started, go;
	uint64_t periods, deadline;
} held;

static void hold(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		 void *data)
{
	sem_post(&held.started);
	sem_wait(&held.go);
	held.periods += expiry->count;
	held.deadline = expiry->deadline_ns;
}

static void *let_go_later(void *unused)
{
	sleep_ns(5 * MS);
	sem_post(&held.go);
	return NULL;
}

TEST_F(lib, periods_that_wait_for_a_thread_go_with_the_timer)
{
	struct ktw *threaded;
	uint64_t first;
	int i;

	OPEN_ANOTHER(&threaded, KTW_THREAD, .workers = 1);
	sem_init(&held.started, 0, 0);
	sem_init(&held.go, 0, 0);
	ASSERT_EQ(0, ktw_timer_init(&held.timer, threaded, 0, hold, NULL));
	ASSERT_EQ(0, ktw_arm_at(&held.timer, 0));
	sem_wait(&held.started);

	/* The only worker is busy, so the periods of 1/3 ms add up. */
	first = ktw_now(threaded) + MS;
	move_probe(_metadata, &self->a, threaded);
	ASSERT_EQ(0, ktw_arm_rate(&self->a.timer, first, 3000, 1));
	elapse(threaded, 3 * MS);
	EXPECT_EQ(1, wheel_stats(threaded).ready);
	EXPECT_EQ(first, ktw_deadline(&self->a.timer));
	ASSERT_EQ(0, ktw_arm_by(&self->a.timer, first + 1));
	move_probe(_metadata, &self->a, self->wheel);
	sem_post(&held.go);
	ktw_close(threaded);

	EXPECT_EQ(0, self->a.runs);
	for (i = 0, held.periods = 0; i < 4; i++) {
		ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
		held.periods += self->a.last.count;
		EXPECT_EQ(first + ((held.periods - 1) * MS + 2) / 3,
			  self->a.last.deadline_ns);
	}
}

static void hold_and_arm_again(struct ktw_timer *timer,
			       const struct ktw_expiry *expiry, void *data)
{
	hold(timer, expiry, data);
	ktw_arm_at(timer, 1000 * HOUR * 1000);
}

TEST_F(lib, detach_waits_for_a_running_callback_and_keeps_its_arming)
{
	struct ktw *threaded;
	pthread_t thread;

	OPEN_ANOTHER(&threaded, KTW_THREAD);
	sem_init(&held.started, 0, 0);
	sem_init(&held.go, 0, 0);
	ASSERT_EQ(0, ktw_timer_init(&held.timer, threaded, 0,
				    hold_and_arm_again, NULL));
	ASSERT_EQ(0, ktw_arm_at(&held.timer, 0));
	sem_wait(&held.started);
	ASSERT_EQ(0, pthread_create(&thread, NULL, let_go_later, NULL));
	ASSERT_EQ(0, ktw_timer_detach(&held.timer));
	EXPECT_EQ(1, held.periods);
	EXPECT_EQ(1000 * HOUR * 1000, ktw_deadline(&held.timer));
	pthread_join(thread, NULL);
	ktw_close(threaded);
}

static atomic_int detach_result;

static void detach_once_awaited(struct ktw_timer *timer,
				const struct ktw_expiry *expiry, void *data)
{
	ktw_arm_at(timer, 1000 * HOUR * 1000);
	sem_post(&held.started);
	/* Destroying cancels the timer and then waits, in one hold of the lock. */
	while (ktw_pending(timer))
		sleep_ns(100 * US);
	detach_result = ktw_timer_detach(timer);
	if (!detach_result)
		ktw_timer_attach(timer, data);
}

TEST_F(lib, callback_cannot_move_a_timer_that_is_being_destroyed)
{
	struct ktw *threaded;

	OPEN_ANOTHER(&threaded, KTW_THREAD);
	sem_init(&held.started, 0, 0);
	ASSERT_EQ(0, ktw_timer_init(&held.timer, threaded, 0,
				    detach_once_awaited, threaded));
	ASSERT_EQ(0, ktw_arm_at(&held.timer, 0));
	sem_wait(&held.started);
	ktw_timer_destroy(&held.timer);
	EXPECT_EQ(-EBUSY, detach_result);
	EXPECT_EQ(NULL, ktw_timer_wheel(&held.timer));
	ktw_close(threaded);
}

static void destroy_self(struct ktw_timer *timer,
			 const struct ktw_expiry *expiry, void *data)
{
	sem_post(&held.started);
	ktw_timer_destroy(timer);
	sem_post(&held.go);
}

TEST_F(lib, timer_may_be_asked_and_destroyed_while_its_callback_destroys_it)
{
	struct ktw *threaded;
	int i, j;

	OPEN_ANOTHER(&threaded, KTW_THREAD);
	sem_init(&held.started, 0, 0);
	sem_init(&held.go, 0, 0);
	for (i = 0; i < 300; i++) {
		ASSERT_EQ(0, ktw_timer_init(&held.timer, threaded, 0,
					    destroy_self, NULL));
		ASSERT_EQ(0, ktw_arm_every(&held.timer, 0, 1000 * HOUR * 1000));
		for (j = 0; j < 2000 && ktw_pending(&held.timer); j++)
			ktw_deadline(&held.timer);
		sem_wait(&held.started);
		ktw_cancel_sync(&held.timer);
		ktw_timer_destroy(&held.timer);
		sem_wait(&held.go);
		ASSERT_EQ(0, wheel_info(threaded).timers);
	}
	ktw_close(threaded);
}

#define TRAVELLERS 32
#define CALLBACKS_EACH 50

/* A periodic timer that changes wheels all the time, and checks its own periods. */
static struct traveller {
	struct ktw_timer timer;
	uint64_t next_deadline;
	unsigned int runs;
} travellers[TRAVELLERS];

static struct ktw *threaded_wheels[2];
static atomic_uint arrived, moves_ended;

static void check_period(struct ktw_timer *timer,
			 const struct ktw_expiry *expiry, void *data)
{
	struct traveller *traveller = data;

	if (expiry->deadline_ns !=
	    traveller->next_deadline + (expiry->count - 1) * 200 * US)
		abort();
	traveller->next_deadline = expiry->deadline_ns + 200 * US;
	if (++traveller->runs == CALLBACKS_EACH) {
		ktw_cancel(timer);
		arrived++;
	}
}

static void change_wheels(struct ktw_timer *timer)
{
	struct ktw *to =
		threaded_wheels[ktw_timer_wheel(timer) == threaded_wheels[0]];

	if (ktw_timer_detach(timer) || ktw_timer_attach(timer, to))
		abort();
}

static void check_period_and_leave(struct ktw_timer *timer,
				   const struct ktw_expiry *expiry, void *data)
{
	check_period(timer, expiry, data);
	change_wheels(timer);
	moves_ended++;
}

TEST_F(lib, no_period_is_lost_or_repeated_between_threaded_wheels)
{
	uint64_t first;
	int i;

	OPEN_ANOTHER(&threaded_wheels[0], KTW_THREAD);
	OPEN_ANOTHER(&threaded_wheels[1], KTW_THREAD, 10 * US, .workers = 2);
	first = ktw_now(threaded_wheels[0]);
	/* The odd ones move themselves, and this thread moves the even ones. */
	for (i = 0; i < TRAVELLERS; i++) {
		struct traveller *traveller = &travellers[i];

		traveller->next_deadline = first;
		ASSERT_EQ(0,
			  ktw_timer_init(&traveller->timer, threaded_wheels[0],
					 i % 4 < 2 ? KTW_EXACT : 0,
					 i % 2 ? check_period_and_leave :
						 check_period,
					 traveller));
		ASSERT_EQ(0, ktw_arm_every(&traveller->timer, first, 200 * US));
	}
	for (i = 0; arrived < TRAVELLERS; i = (i + 2) % TRAVELLERS) {
		change_wheels(&travellers[i].timer);
		ktw_set_time(threaded_wheels[0], first += 50 * US);
		ktw_set_time(threaded_wheels[1], first);
		sleep_ns(50 * US);
	}
	/* The last callbacks may still be moving their timers. */
	while (moves_ended < TRAVELLERS / 2 * CALLBACKS_EACH)
		sleep_ns(MS);
	ktw_close(threaded_wheels[0]);
	ktw_close(threaded_wheels[1]);
	for (i = 0; i < TRAVELLERS; i++)
		EXPECT_EQ(CALLBACKS_EACH, travellers[i].runs);
}

TEST_HARNESS_MAIN
