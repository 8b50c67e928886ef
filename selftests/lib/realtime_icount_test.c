// SPDX-License-Identifier: GPL-2.0-only
/*
 * Punctuality beside busy tasks of lower priority, and on clocks that are set.
 * This needs "selftests/vm/run --icount", and says most on PREEMPT_RT.
 */
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#include "lib.h"
#include "step.h"

#define LATENCY (50 * US)
#define TICK 65536

static void spin_for(uint64_t ns)
{
	uint64_t end = now_ns() + ns;

	while (now_ns() < end)
		asm volatile(".rept 400; nop; .endr");
}

static sem_t hog_may_start;

static void *hog(void *unused)
{
	set_fifo(50);
	sem_wait(&hog_may_start);
	spin_for(50 * MS);
	return NULL;
}

/* Locking a new thread's stack takes long, so this comes before the arming. */
static void prepare_hog(void)
{
	pthread_t thread;

	sem_init(&hog_may_start, 0, 0);
	if (pthread_create(&thread, NULL, hog, NULL))
		abort();
}

static uint64_t worst, periods;
static sem_t done;

static void note_lateness(struct probe *probe)
{
	uint64_t late = probe->ran_at - probe->last.deadline_ns;

	worst = late > worst ? late : worst;
	periods += probe->last.count;
	if (probe->runs == 40)
		sem_post(&done);
}

/* Opens a wheel with an exact timer that fires every @period. */
static struct ktw *start_periods(CHECKS, struct probe *probe,
				 enum ktw_backend backend, uint32_t flags,
				 uint64_t period)
{
	struct ktw *wheel;

	worst = 0;
	periods = 0;
	sem_init(&done, 0, 0);
	ASSERT_EQ(0, OPEN(&wheel, backend, flags));
	ASSERT_EQ(0, probe_init(probe, wheel, KTW_EXACT));
	probe->action = note_lateness;
	prepare_hog();
	ASSERT_EQ(0, ktw_arm_every(&probe->timer, ktw_now(wheel) + 2 * MS,
				   period));
	return wheel;
}

/*
 * Only PREEMPT_RT has a bound. Other kernels keep even a real-time thread waiting
 * while they run softirqs, or allocate and free pages.
 */
static void finish_periods(CHECKS, struct probe *probe, uint64_t bound)
{
	ktw_close(probe->wheel);
	EXPECT_GE(periods, 10);
	if (kernel_is_preempt_rt()) {
		EXPECT_EQ(probe->runs, periods);
		EXPECT_LE(worst, bound);
	}
}

static void run_through_epoll(CHECKS, struct probe *probe, unsigned int runs)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, ktw_fd(probe->wheel),
			       &event));
	while (probe->runs < runs) {
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, -1));
		ASSERT_GE(ktw_dispatch(probe->wheel, 0), 0);
	}
}

TEST_F(lib, descriptor_with_a_driver_is_prompt_beside_a_busy_task)
{
	start_periods(_metadata, &self->a, variant->backend, KTW_DRIVER_THREAD,
		      MS);
	sem_post(&hog_may_start);
	run_through_epoll(_metadata, &self->a, 40);
	finish_periods(_metadata, &self->a, LATENCY);
}

TEST_F(lib, driver_can_be_given_its_priority_later)
{
	ASSERT_EQ(0, set_fifo(10));
	start_periods(_metadata, &self->a, variant->backend, KTW_DRIVER_THREAD,
		      MS);
	ASSERT_EQ(0, set_fifo(80));
	ASSERT_EQ(0, ktw_set_thread_priority(self->a.wheel, 81));
	sem_post(&hog_may_start);
	run_through_epoll(_metadata, &self->a, 40);
	finish_periods(_metadata, &self->a, LATENCY);
}

TEST_F(lib, dispatch_runs_the_timers_that_a_starved_driver_has_left)
{
	uint64_t deadline;
	struct ktw *wheel;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_DRIVER_THREAD));
	ASSERT_EQ(0, ktw_set_thread_priority(wheel, 10));
	ASSERT_EQ(0, probe_init(&self->a, wheel, 0));
	ASSERT_EQ(0, probe_init(&self->b, wheel, 0));
	ASSERT_GE(ktw_fd(wheel), 0);
	/* They share a coarse slot, so they cannot expire without a cascade. */
	deadline = ktw_now(wheel) + 40 * MS;
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, deadline));
	ASSERT_EQ(0, ktw_arm_at(&self->b.timer, deadline));
	ASSERT_EQ(0, ktw_flush(wheel));
	sleep_ns(MS);

	spin_for(40 * MS);
	EXPECT_EQ(2, ktw_dispatch(wheel, 0));
	ktw_close(wheel);
}

TEST_F(lib, wait_is_prompt_beside_a_busy_task)
{
	start_periods(_metadata, &self->a, variant->backend, 0, MS);
	sem_post(&hog_may_start);
	while (self->a.runs < 40)
		ASSERT_EQ(1, ktw_wait(self->a.wheel, KTW_NEVER));
	finish_periods(_metadata, &self->a, LATENCY);
}

TEST_F(lib, timer_thread_is_prompt_beside_a_busy_task)
{
	start_periods(_metadata, &self->a, variant->backend, KTW_THREAD, MS);
	sem_post(&hog_may_start);
	sem_wait(&done);
	finish_periods(_metadata, &self->a, LATENCY);
}

TEST_F(lib, wait_of_an_ordinary_thread_has_no_timer_slack_and_keeps_its_setting)
{
	ASSERT_EQ(0, pthread_setschedparam(pthread_self(), SCHED_OTHER,
					   &(struct sched_param){ 0 }));
	ASSERT_EQ(0, prctl(PR_SET_TIMERSLACK, 400 * US));
	start_periods(_metadata, &self->a, variant->backend, 0, MS);
	while (self->a.runs < 10)
		ASSERT_EQ(1, ktw_wait(self->a.wheel, KTW_NEVER));
	finish_periods(_metadata, &self->a, 4 * LATENCY);
	EXPECT_EQ(400 * US, prctl(PR_GET_TIMERSLACK));
}

TEST_F(lib, audio_rate_through_epoll_merges_no_period)
{
	/* The fallback's driver needs more calls than fit in such a period. */
	uint64_t period = variant->backend == KTW_BACKEND_KERNEL ? 22676 :
								   2 * 22676;

	start_periods(_metadata, &self->a, variant->backend, KTW_DRIVER_THREAD,
		      period);
	run_through_epoll(_metadata, &self->a, 2000);
	finish_periods(_metadata, &self->a, period);
}

TEST_F(lib, timer_thread_is_on_time_while_another_creates_and_trims_a_million)
{
	struct ktw_timer *timers = calloc(1000000, sizeof(*timers));
	struct ktw *wheel;
	int i;

	wheel = start_periods(_metadata, &self->a, variant->backend, KTW_THREAD,
			      MS);
	ASSERT_EQ(0, pthread_setschedparam(pthread_self(), SCHED_OTHER,
					   &(struct sched_param){ 0 }));
	for (i = 0; i < 1000000; i++)
		ASSERT_EQ(0, ktw_timer_init(&timers[i], wheel, 0, probe_fired,
					    NULL));
	for (i = 0; i < 999000; i++)
		ktw_timer_destroy(&timers[i]);
	ASSERT_EQ(0, ktw_trim(wheel));
	EXPECT_GT(periods, 100);
	finish_periods(_metadata, &self->a, 100 * US);
}

TEST_F(lib, slack_that_was_taken_away_stays_away_after_an_overdue_run)
{
	struct ktw_timer *timer = &self->a.timer;
	uint64_t filed;

	ASSERT_EQ(0, ktw_timer_set_slack(timer, SECOND));
	ASSERT_EQ(0, ktw_arm_in(timer, 10 * MS));
	ASSERT_EQ(0, ktw_flush(self->wheel));
	filed = ktw_next(self->wheel);
	ASSERT_EQ(0, ktw_timer_set_slack(timer, 0));
	ASSERT_EQ(0, ktw_arm_at(timer, 0));
	ASSERT_EQ(1, ktw_dispatch(self->wheel, 0));

	ASSERT_EQ(0, ktw_arm_at(timer, filed + MS));
	ASSERT_EQ(1, ktw_wait(self->wheel, KTW_NEVER));
	EXPECT_LE(self->a.ran_at - (filed + MS), TICK + LATENCY);
}

static void work_for_a_moment(struct probe *probe)
{
	sem_post(&done);
	spin_for(100 * US);
}

TEST_F(lib, waiting_cancel_lends_its_priority_to_the_callback)
{
	struct ktw *wheel;
	uint64_t start;

	prepare_hog();
	sem_init(&done, 0, 0);
	ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_THREAD));
	ASSERT_EQ(0, ktw_set_thread_priority(wheel, 10));
	ASSERT_EQ(0, probe_init(&self->a, wheel, 0));
	self->a.action = work_for_a_moment;
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, 0));
	sem_wait(&done);
	sem_post(&hog_may_start);
	start = now_ns();
	EXPECT_FALSE(ktw_cancel_sync(&self->a.timer));
	EXPECT_LE(now_ns() - start, 100 * US + 2 * LATENCY);
	ktw_close(wheel);
}

static void *step_soon(void *ns)
{
	sleep_ns(10 * MS);
	return (void *)(long)step_clock(*(int64_t *)ns);
}

static void post(struct probe *probe)
{
	sem_post(&done);
}

TEST_F(lib, every_kind_of_loop_follows_a_step_either_way)
{
	static const uint32_t flags[] = { KTW_TAI, KTW_REALTIME,
					  KTW_TAI | KTW_DRIVER_THREAD,
					  KTW_TAI | KTW_THREAD };
	int64_t steps[] = { HOUR - 30 * MS, -(int64_t)(200 * MS) };
	uint64_t delays[] = { HOUR, 20 * MS };
	struct ktw *wheel;
	pthread_t thread;
	int loop, i;

	sem_init(&done, 0, 0);
	ASSERT_EQ(0, set_tai_offset());
	for (loop = 0; loop < 4; loop++) {
		ASSERT_EQ(0, OPEN(&wheel, variant->backend, flags[loop]));
		ASSERT_LT(clock_ns(loop == 1 ? CLOCK_REALTIME : CLOCK_TAI) -
				  ktw_now(wheel) + MS,
			  2 * MS);
		ASSERT_EQ(0, probe_init(&self->a, wheel, 0));
		self->a.action = post;
		for (i = 0; i < 2; i++) {
			ASSERT_EQ(0, ktw_arm_in(&self->a.timer, delays[i]));
			ASSERT_EQ(0, pthread_create(&thread, NULL, step_soon,
						    &steps[i]));
			if (loop == 0)
				ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
			if (loop == 1 || loop == 2)
				run_through_epoll(_metadata, &self->a, i + 1);
			sem_wait(&done);
			EXPECT_LE(self->a.ran_at - self->a.last.deadline_ns,
				  TICK + LATENCY);
			pthread_join(thread, NULL);
		}
		ktw_close(wheel);
	}
}

TEST_F(lib, timer_that_rang_before_a_step_back_waits_for_the_clock)
{
	struct ktw *wheel;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_REALTIME));
	ASSERT_EQ(0, probe_init(&self->a, wheel, 0));
	ASSERT_GE(ktw_fd(wheel), 0);
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 50 * MS));
	ASSERT_TRUE(readable(ktw_fd(wheel), -1));
	ASSERT_EQ(0, step_clock(-(int64_t)(20 * MS)));
	EXPECT_EQ(0, ktw_dispatch(wheel, 0));
	EXPECT_FALSE(readable(ktw_fd(wheel), 0));
	run_through_epoll(_metadata, &self->a, 1);
	EXPECT_LE(self->a.ran_at - self->a.last.deadline_ns, TICK + LATENCY);
	ktw_close(wheel);
}

TEST_F(lib, timer_armed_overdue_after_a_step_back_does_not_wait_for_the_clock)
{
	struct ktw *wheel;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_REALTIME));
	ASSERT_EQ(0, probe_init(&self->a, wheel, 0));
	ASSERT_EQ(0, probe_init(&self->b, wheel, 0));
	ASSERT_GE(ktw_fd(wheel), 0);
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, 0));
	ASSERT_EQ(0, step_clock(-(int64_t)HOUR));
	EXPECT_EQ(0, ktw_timeout_ns(wheel));
	ASSERT_EQ(0, ktw_arm_at(&self->b.timer, 0));
	EXPECT_TRUE(readable(ktw_fd(wheel), 1));
	EXPECT_EQ(2, ktw_dispatch(wheel, 0));
	ktw_close(wheel);
}

static void count_if_due(struct ktw_timer *timer,
			 const struct ktw_expiry *expiry, void *wheel)
{
	periods += ktw_now(wheel) >= expiry->deadline_ns ? 1 : 1ULL << 40;
}

TEST_F(lib, million_timers_run_once_and_never_early_through_steps)
{
	static const int64_t steps[] = { -7 * (int64_t)HOUR,
					 7 * HOUR + 3 * SECOND,
					 -2 * (int64_t)SECOND, 4 * SECOND };
	struct ktw_timer *timers = calloc(1000000, sizeof(*timers));
	struct ktw *wheel;
	uint64_t first, until;
	int i;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_TAI));
	first = ktw_now(wheel) + 2 * SECOND;
	for (i = 0; i < 1000000; i++)
		if (ktw_timer_init(&timers[i], wheel, 0, count_if_due, wheel) ||
		    ktw_arm_at(&timers[i], first + i * 4 * US))
			abort();
	for (i = 0; i < 4; i++) {
		ASSERT_EQ(0, step_clock(steps[i]));
		until = ktw_now(wheel) + 100 * MS;
		while (ktw_now(wheel) < until)
			ASSERT_GE(ktw_wait(wheel, until), 0);
		if (!i)
			EXPECT_EQ(0, periods);
	}
	ASSERT_EQ(0, step_clock(HOUR));
	ASSERT_GE(ktw_dispatch(wheel, 0), 0);
	EXPECT_EQ(1000000, periods);
	ktw_close(wheel);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
