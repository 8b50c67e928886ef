// SPDX-License-Identifier: GPL-2.0-only
/* How promptly the alarm of a shared wheel rings, on each clock and with a driver. */
#include <sys/epoll.h>

#include "device.h"
#include "shared.h"
#include "step.h"

/* An allowance for the kernel's wake-up. */
#define LATENCY (30 * US)

FIXTURE(alarm)
{
	struct shared wheel;
	clockid_t clock;
	int epoll;
};

FIXTURE_VARIANT(alarm)
{
	clockid_t clock;
	bool polls;
};

FIXTURE_VARIANT_ADD(alarm, monotonic_poll){ CLOCK_MONOTONIC, true };
FIXTURE_VARIANT_ADD(alarm, boottime_collect){ CLOCK_BOOTTIME, false };
FIXTURE_VARIANT_ADD(alarm, tai_collect){ CLOCK_TAI, false };
FIXTURE_VARIANT_ADD(alarm, realtime_poll){ CLOCK_REALTIME, true };

FIXTURE_SETUP(alarm)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int fd = open_wheel(0);

	ASSERT_TRUE(counting_instructions());
	ASSERT_EQ(0, set_fifo(80));
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	ASSERT_EQ(0, set_tai_offset());
	ASSERT_EQ(0, set_clock(fd, variant->clock));
	ASSERT_EQ(0, share(&self->wheel, fd, 200000));
	self->clock = variant->clock;
	self->epoll = variant->polls ? epoll_create1(0) : -1;
	if (variant->polls)
		ASSERT_EQ(0, epoll_ctl(self->epoll, EPOLL_CTL_ADD, fd, &event));
}

FIXTURE_TEARDOWN(alarm)
{
}

#define FD (self->wheel.fd)
#define NOW clock_ns(self->clock)

/* Sets the alarm for @delay from now, and returns that time. */
static uint64_t set_in(FIXTURE_DATA(alarm) * self, uint64_t delay)
{
	uint64_t when = NOW + delay;

	if (set_alarm(FD, when))
		abort();
	return when;
}

/* Waits for the alarm, and returns how long after @when it came. Early is huge. */
static uint64_t lateness(FIXTURE_DATA(alarm) * self, uint64_t when)
{
	if (self->epoll >= 0)
		epoll_wait(self->epoll, &(struct epoll_event){ 0 }, 1, 10000);
	else
		shared_collect(&self->wheel, when + 10 * SECOND);
	return NOW - when;
}

static uint64_t ring_in(FIXTURE_DATA(alarm) * self, uint64_t delay)
{
	return lateness(self, set_in(self, delay));
}

static pthread_t start_driver(int fd)
{
	pthread_t driver;

	if (pthread_create(&driver, NULL, drive, (void *)(long)fd))
		abort();
	sleep_ns(MS);
	return driver;
}

TEST_F(alarm, rings_on_time_with_one_interrupt_whatever_the_tick)
{
	int i;

	ASSERT_EQ(0, CONFIGURE(FD, KTWHEEL_SET_TICK, .tick_ns = SECOND));
	for (i = 0; i < 16; i++)
		ASSERT_LE(ring_in(self, 50001ULL << i), LATENCY);
	EXPECT_EQ(16, stats_of(FD).interrupts);
}

TEST_F(alarm, moved_or_stopped_alarm_takes_no_interrupt_at_its_old_time)
{
	set_in(self, MS);
	EXPECT_LE(ring_in(self, 10 * MS), LATENCY);
	set_in(self, MS);
	ASSERT_EQ(0, set_alarm(FD, KTWHEEL_NEVER));
	sleep_ns(10 * MS);
	set_in(self, MS);
	ASSERT_EQ(0, set_alarm(FD, 0));
	sleep_ns(10 * MS);
	EXPECT_EQ(1, stats_of(FD).interrupts);
}

static void *step_soon(void *ns)
{
	sleep_ns(10 * MS);
	return (void *)(long)step_clock(*(int64_t *)ns);
}

/* The alarm keeps to its own clock, which only for two of the variants is stepped. */
TEST_F(alarm, rings_on_time_through_steps_of_the_wall_clock)
{
	bool follows = self->clock == CLOCK_TAI ||
		       self->clock == CLOCK_REALTIME;
	int64_t steps[] = { HOUR, -(int64_t)(200 * MS) };
	pthread_t stepper;
	int i;

	for (i = 0; i < 4; i++) {
		uint64_t when;

		if (i == 2)
			start_driver(FD);
		when = set_in(self, 30 * MS + (follows && i % 2 == 0) * HOUR);
		ASSERT_EQ(0, pthread_create(&stepper, NULL, step_soon,
					    &steps[i % 2]));
		EXPECT_LE(lateness(self, when), LATENCY);
		pthread_join(stepper, NULL);
	}
}

TEST_F(alarm, goes_on_ringing_after_a_step_back)
{
	ASSERT_LE(ring_in(self, MS), LATENCY);
	/*
	 * On PREEMPT_RT this thread has preempted the softirq that rang. Until that ends,
	 * the kernel runs hrtimers by the time from before the step, a timerfd's too.
	 */
	sleep_ns(MS);
	ASSERT_EQ(0, step_clock(-(int64_t)HOUR));
	EXPECT_TRUE(readable(FD, 0));
	EXPECT_LE(ring_in(self, MS), LATENCY);
}

TEST_F(alarm, rings_on_time_while_many_timers_cascade)
{
	uint64_t due = (NOW + 3 * SECOND) & -(1ULL << 28);
	int id;

	for (id = 0; id < 200000; id++)
		shared_set(&self->wheel, id, due + 200 * MS + id, TICK_GRAIN);
	ASSERT_EQ(0, shared_drain(&self->wheel));
	ASSERT_LE(ring_in(self, due - 300 * MS - NOW), LATENCY);
	ASSERT_EQ(0, stats_of(FD).moves);
	while (stats_of(FD).moves < 200000)
		ASSERT_LE(ring_in(self, 500 * US), LATENCY);
}

TEST_F(alarm, passes_to_a_driver_that_arrives_and_back_when_it_leaves)
{
	uint64_t when = set_in(self, 10 * MS);
	pthread_t driver = start_driver(FD);

	EXPECT_LE(lateness(self, when), LATENCY);
	set_in(self, HOUR);
	sleep_ns(MS);
	EXPECT_LE(ring_in(self, MS), LATENCY);
	set_in(self, MS);
	EXPECT_LE(ring_in(self, 5 * MS), LATENCY);
	EXPECT_EQ(0, stats_of(FD).interrupts);

	when = set_in(self, 10 * MS);
	ASSERT_EQ(0, CALL(FD, DISMISS, 0));
	pthread_join(driver, NULL);
	EXPECT_LE(lateness(self, when), LATENCY);
	EXPECT_EQ(1, stats_of(FD).interrupts);
}

TEST_F(alarm, goes_on_ringing_while_a_driver_comes_and_goes)
{
	pthread_t driver;

	ASSERT_LE(ring_in(self, MS), LATENCY);
	driver = start_driver(FD);
	EXPECT_TRUE(readable(FD, 0));
	ASSERT_EQ(0, CALL(FD, DISMISS, 0));
	pthread_join(driver, NULL);
	EXPECT_TRUE(readable(FD, 0));
}

TEST_F(alarm, survives_a_driver_that_is_stopped_or_killed)
{
	int signals[] = { SIGSTOP, SIGCONT, SIGKILL }, i;
	uint64_t interrupts[] = { 1, 1, 2 };
	pid_t child = fork();

	if (!child)
		_exit(CALL(FD, DRIVE, 0));
	sleep_ns(10 * MS);
	for (i = 0; i < 3; i++) {
		uint64_t when = set_in(self, 100 * MS);

		sleep_ns(MS);
		kill(child, signals[i]);
		EXPECT_LE(lateness(self, when), LATENCY);
		EXPECT_EQ(interrupts[i], stats_of(FD).interrupts);
	}
	EXPECT_EQ(-SIGKILL, reap(child));
}

static void *hog(void *until)
{
	set_fifo(50);
	while (now_ns() < *(uint64_t *)until)
		;
	return NULL;
}

/* On PREEMPT_RT the hog starves the softirq thread, in which the hrtimer would run. */
TEST_F(alarm, with_a_driver_it_is_not_held_up_by_a_lower_priority)
{
	uint64_t until = now_ns() + 100 * MS;
	pthread_t thread;
	int i;

	start_driver(FD);
	ASSERT_EQ(0, pthread_create(&thread, NULL, hog, &until));
	for (i = 0; i < 50; i++)
		ASSERT_LE(ring_in(self, MS), LATENCY);
	pthread_join(thread, NULL);
}

/* Other wheels of the user have so much to do that an ordinary timer must queue. */
TEST_F(alarm, is_not_rationed)
{
	struct ktwheel_op dense = { .flags = KTWHEEL_ARM_EXACT,
				    .deadline_ns = now_ns() + SECOND };
	int rationed = open_wheel(0), i;

	for (i = 0; i < 24; i++) {
		int busy = open_wheel(0);

		ASSERT_EQ(0, CONFIGURE(busy, KTWHEEL_SET_BUDGET,
				       .budget = KTWHEEL_BUDGET_MAX));
		ASSERT_EQ(0, arm_many(busy, 0, 30000, dense, 201));
	}
	sleep_ns(dense.deadline_ns + 10 * MS - now_ns());
	ASSERT_EQ(0, arm_in(rationed, 0, 100 * US));
	/* One burst of their passes can be in the way. */
	EXPECT_LE(ring_in(self, MS), 2 * MS);
	EXPECT_EQ(0, stats_of(rationed).expiries);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
