// SPDX-License-Identifier: GPL-2.0-only
/* What large programs do to a library: threads that end, forks and stalls. */
#include <semaphore.h>
#include <setjmp.h>

#include "lib.h"

static void *wait_for_ever(void *wheel)
{
	for (;;)
		ktw_wait(wheel, KTW_NEVER);
	return NULL;
}

static bool cancel_and_join(pthread_t thread)
{
	void *value;

	pthread_cancel(thread);
	return !pthread_join(thread, &value) && value == PTHREAD_CANCELED;
}

static void check_works(CHECKS, struct probe *probe)
{
	unsigned int runs = probe->runs;

	ASSERT_EQ(0, ktw_arm_in(&probe->timer, MS));
	ASSERT_EQ(1, ktw_wait(probe->wheel, KTW_NEVER));
	EXPECT_EQ(runs + 1, probe->runs);
}

TEST_F(lib, thread_cancelled_in_a_wait_leaves_the_wheel_working)
{
	struct ktw *spinning;
	pthread_t thread;
	int i;

	ASSERT_EQ(0, OPEN(&spinning, variant->backend, .spin_ns = 50 * US));
	ASSERT_EQ(0, probe_init(&self->b, spinning, KTW_EXACT));
	for (i = 0; i < 20; i++) {
		struct probe *probe = i % 2 ? &self->a : &self->b;

		ASSERT_EQ(0, pthread_create(&thread, NULL, wait_for_ever,
					    probe->wheel));
		sleep_ns(i / 2 * MS);
		ASSERT_TRUE(cancel_and_join(thread));
		check_works(_metadata, probe);
	}
	ktw_close(spinning);
}

static void close_wheel(void *wheel)
{
	ktw_close(wheel);
}

static void *wait_and_close(void *wheel)
{
	pthread_cleanup_push(close_wheel, wheel);
	wait_for_ever(wheel);
	pthread_cleanup_pop(0);
	return NULL;
}

static void *wait_once(void *wheel)
{
	return (void *)(long)ktw_wait(wheel, KTW_NEVER);
}

TEST_F(lib, descriptor_becomes_readable_after_a_cancelled_wait)
{
	struct ktw *wheel;
	pthread_t thread;
	int watched;

	for (watched = 0; watched < 2; watched++) {
		ASSERT_EQ(0, OPEN(&wheel, variant->backend));
		ASSERT_EQ(0, probe_init(&self->a, wheel, KTW_EXACT));
		if (watched)
			ASSERT_GE(ktw_fd(wheel), 0);
		ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 500 * MS));
		ASSERT_EQ(0, pthread_create(&thread, NULL, wait_once, wheel));
		sleep_ns(100 * MS);
		pthread_cancel(thread);
		pthread_join(thread, NULL);
		/* On a manual clock the wait has not slept, but has run the timer. */
		while (!self->a.runs) {
			ASSERT_TRUE(readable(ktw_fd(wheel), 60000));
			ASSERT_GE(ktw_dispatch(wheel, 0), 0);
		}
		ktw_close(wheel);
	}
}

TEST_F(lib, clean_up_handler_may_close_the_wheel)
{
	int fd = ktw_fd(self->wheel);
	pthread_t thread;

	ASSERT_EQ(0,
		  pthread_create(&thread, NULL, wait_and_close, self->wheel));
	self->wheel = NULL;
	sleep_ns(5 * MS);
	ASSERT_TRUE(cancel_and_join(thread));
	EXPECT_EQ(-EBADF, result(fcntl(fd, F_GETFD)));
}

static bool came_through;

static void *use_with_a_cancel_pending(void *backend)
{
	static const uint32_t flags[] = { 0, KTW_DRIVER_THREAD, KTW_THREAD };
	static struct probe probe;
	struct ktw *wheel;
	unsigned int i;

	pthread_cancel(pthread_self());
	for (i = 0; i < ARRAY_SIZE(flags); i++) {
		if (OPEN(&wheel, (long)backend, flags[i]) ||
		    probe_init(&probe, wheel, 0))
			return NULL;
		ktw_fd(wheel);
		ktw_arm_in(&probe.timer, HOUR);
		ktw_arm_at(&probe.timer, 0);
		ktw_dispatch(wheel, 0);
		ktw_cancel_sync(&probe.timer);
		wheel_stats(wheel);
		ktw_flush(wheel);
		ktw_clear(wheel);
		ktw_timer_destroy(&probe.timer);
		ktw_trim(wheel);
		ktw_close(wheel);
	}
	came_through = true;
	pthread_testcancel();
	return NULL;
}

TEST_F(lib, no_call_but_a_wait_is_a_cancellation_point)
{
	pthread_t thread;
	void *value;

	ASSERT_EQ(0, pthread_create(&thread, NULL, use_with_a_cancel_pending,
				    (void *)(long)variant->backend));
	pthread_join(thread, &value);
	EXPECT_TRUE(came_through);
	EXPECT_EQ(PTHREAD_CANCELED, value);
}

static void end_the_thread(struct probe *probe)
{
	pthread_exit(NULL);
}

static void dispatch_other(struct probe *probe)
{
	ktw_dispatch(probe->data, 0);
}

static void *dispatch_once(void *wheel)
{
	ktw_dispatch(wheel, 0);
	return NULL;
}

TEST_F(lib, thread_that_ends_in_nested_callbacks_leaves_the_rest_due)
{
	struct probe inner[2];
	pthread_t thread;
	struct ktw *other;

	ASSERT_EQ(0, OPEN(&other, variant->backend));
	ASSERT_EQ(0, probe_init(&inner[0], other, 0));
	ASSERT_EQ(0, probe_init(&inner[1], other, 0));
	self->a.action = dispatch_other;
	self->a.data = other;
	inner[0].action = end_the_thread;
	ASSERT_TRUE(ktw_fd(self->wheel) >= 0 && ktw_fd(other) >= 0);
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, 0) ||
			     ktw_arm_at(&self->b.timer, 0));
	ASSERT_EQ(0, ktw_arm_at(&inner[0].timer, 0) ||
			     ktw_arm_at(&inner[1].timer, 0));
	ASSERT_EQ(0, pthread_create(&thread, NULL, dispatch_once, self->wheel));
	pthread_join(thread, NULL);

	EXPECT_TRUE(readable(ktw_fd(self->wheel), 60000) &&
		    readable(ktw_fd(other), 60000));
	EXPECT_EQ(1, ktw_dispatch(self->wheel, 0));
	EXPECT_EQ(1, ktw_dispatch(other, 0));
	EXPECT_EQ(2, self->b.runs + inner[1].runs);
	ktw_close(other);
}

static jmp_buf landing;

static void jump_out(struct probe *probe)
{
	longjmp(landing, 1);
}

static void *dispatch_and_be_jumped_out(void *wheel)
{
	if (!setjmp(landing))
		ktw_dispatch(wheel, 0);
	return (void *)(long)ktw_dispatch(wheel, 0);
}

TEST_F(lib, longjmp_holds_the_wheel_until_its_thread_ends)
{
	pthread_t thread;
	void *second;

	self->a.action = jump_out;
	ASSERT_EQ(0, ktw_arm_at(&self->a.timer, 0));
	ASSERT_EQ(0, pthread_create(&thread, NULL, dispatch_and_be_jumped_out,
				    self->wheel));
	pthread_join(thread, &second);
	EXPECT_EQ(-EDEADLK, (long)second);
	check_works(_metadata, &self->b);
}

static sem_t ended;

static void post_and_end(struct probe *probe)
{
	sem_post(&ended);
	if (probe->runs % 2)
		pthread_exit(NULL);
	pthread_cancel(pthread_self());
}

TEST_F(lib, library_thread_that_a_callback_ends_is_replaced)
{
	struct ktw *wheel;
	int workers, i;

	sem_init(&ended, 0, 0);
	for (workers = 0; workers < 2; workers++) {
		ASSERT_EQ(0, OPEN(&wheel, variant->backend, .flags = KTW_THREAD,
				  .workers = workers));
		ASSERT_EQ(0, probe_init(&self->b, wheel, 0));
		self->b.action = post_and_end;
		for (i = 0; i < 10; i++) {
			ASSERT_EQ(0, ktw_arm_at(&self->b.timer, 0));
			sem_wait(&ended);
			if (i % 3 == 0)
				ASSERT_FALSE(ktw_cancel_sync(&self->b.timer));
		}
		ktw_close(wheel);
		EXPECT_EQ(10, self->b.runs);
	}
}

static void block_for_ever(struct probe *probe)
{
	sem_post(&ended);
	for (;;)
		pause();
}

TEST_F(lib, child_closes_a_wheel_that_another_thread_was_in)
{
	int fd = ktw_fd(self->wheel), in_callback;
	pthread_t thread;
	pid_t child;

	sem_init(&ended, 0, 0);
	self->a.action = block_for_ever;
	for (in_callback = 0; in_callback < 2; in_callback++) {
		if (in_callback)
			ASSERT_EQ(0, ktw_arm_at(&self->a.timer, 0));
		ASSERT_EQ(0, pthread_create(&thread, NULL, wait_for_ever,
					    self->wheel));
		if (in_callback)
			sem_wait(&ended);
		sleep_ns(20 * MS);
		child = fork();
		if (!child) {
			ktw_close(self->wheel);
			_exit(fcntl(fd, F_GETFD) != -1);
		}
		EXPECT_EQ(0, reap(child));
		ASSERT_TRUE(cancel_and_join(thread));
	}
}

TEST_F(lib, child_that_closes_leaves_the_parents_driver_running)
{
	struct ktw *wheel;
	pid_t child;

	ASSERT_EQ(0,
		  OPEN(&wheel, variant->backend, .flags = KTW_DRIVER_THREAD));
	ASSERT_EQ(0, probe_init(&self->b, wheel, 0));
	ASSERT_GE(ktw_fd(wheel), 0);
	ASSERT_EQ(0, ktw_arm_in(&self->b.timer, 20 * MS));
	child = fork();
	if (!child) {
		ktw_close(wheel);
		_exit(0);
	}
	ASSERT_EQ(0, reap(child));
	ktw_set_time(wheel, SECOND);
	while (!self->b.runs) {
		ASSERT_TRUE(readable(ktw_fd(wheel), 60000));
		ASSERT_GE(ktw_dispatch(wheel, 0), 0);
	}
	EXPECT_EQ(variant->backend == KTW_BACKEND_MANUAL ? 0 : 1,
		  count_threads() - 1);
	ktw_close(wheel);
}

static void stall(struct probe *probe)
{
	elapse(probe->wheel, 200 * MS);
}

static uint64_t late_by_200_ms(struct ktw *wheel)
{
	struct ktw_stats stats = wheel_stats(wheel);

	return stats.lateness[28] + stats.lateness[29] + stats.lateness[30] +
	       stats.lateness[31];
}

TEST_F(lib, statistics_show_a_stalled_loop_and_a_slow_callback)
{
	struct ktw_stats stats;

	ASSERT_GE(ktw_fd(self->wheel), 0);
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, MS));
	ASSERT_EQ(0, ktw_arm_in(&self->b.timer, HOUR));
	elapse(self->wheel, 200 * MS);
	stats = wheel_stats(self->wheel);
	EXPECT_EQ(2, stats.live);
	EXPECT_EQ(1, stats.ready);
	EXPECT_EQ(1, stats.expiries);
	EXPECT_EQ(0, late_by_200_ms(self->wheel));
	ASSERT_TRUE(readable(ktw_fd(self->wheel), 60000));
	ASSERT_EQ(1, ktw_dispatch(self->wheel, 0));
	EXPECT_EQ(1, late_by_200_ms(self->wheel));
	EXPECT_EQ(0, wheel_stats(self->wheel).ready);

	self->a.action = stall;
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 0));
	ASSERT_EQ(0, ktw_arm_in(&self->b.timer, 0));
	ASSERT_EQ(2, ktw_dispatch(self->wheel, 0));
	EXPECT_LE(2, late_by_200_ms(self->wheel));
	EXPECT_EQ(3, wheel_stats(self->wheel).expiries);
}

TEST_F(lib, null_wheel_is_refused_by_every_call)
{
	static const struct ktw_retry_policy policy = { MS };
	struct ktw_retry retry;
	struct ktw_stats stats;
	struct ktw_info info;
	cpu_set_t cpus;

	EXPECT_EQ(-EINVAL, ktw_open(NULL, NULL));
	EXPECT_EQ(-EINVAL, ktw_fd(NULL));
	EXPECT_EQ(-EINVAL, ktw_dispatch(NULL, 0));
	EXPECT_EQ(-EINVAL, ktw_wait(NULL, 0));
	EXPECT_EQ(-EINVAL, ktw_flush(NULL));
	EXPECT_EQ(-EINVAL, ktw_trim(NULL));
	EXPECT_EQ(-EINVAL, ktw_set_time(NULL, 0));
	EXPECT_EQ(-EINVAL, ktw_set_budget(NULL, 16));
	EXPECT_EQ(-EINVAL, ktw_set_thread_priority(NULL, 1));
	EXPECT_EQ(-EINVAL, ktw_set_thread_cpus(NULL, sizeof(cpus), &cpus));
	EXPECT_EQ(-EINVAL, ktw_get_info(NULL, &info));
	EXPECT_EQ(-EINVAL, ktw_get_info(self->wheel, NULL));
	EXPECT_EQ(-EINVAL, ktw_get_stats(NULL, &stats));
	EXPECT_EQ(-EINVAL, ktw_get_stats(self->wheel, NULL));
	EXPECT_EQ(-EINVAL, probe_init(&self->b, NULL, 0));
	EXPECT_EQ(-EINVAL,
		  ktw_retry_init(&retry, NULL, &policy, (void *)abort, NULL));
	EXPECT_EQ(0, ktw_now(NULL));
	EXPECT_EQ(KTW_NEVER, ktw_next(NULL));
	EXPECT_EQ(-1, ktw_timeout_ms(NULL));
	EXPECT_EQ(-1, ktw_timeout_ns(NULL));
	ktw_clear(NULL);
	ktw_close(NULL);
}

TEST_HARNESS_MAIN
