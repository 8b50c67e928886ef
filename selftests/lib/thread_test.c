// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan tsan module */
/* The timer thread and its workers. */
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio_ext.h>

#include "lib.h"

struct task {
	struct ktw_timer timer;
	struct ktw *wheel;
	void (*action)(struct task *task);
	sem_t started, go;
	atomic_uint inside, runs;
	atomic_ullong periods;
};

static void task_fired(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		       void *data)
{
	struct task *task = data;

	if (task->inside++ || ktw_now(task->wheel) < expiry->deadline_ns)
		abort();
	task->periods += expiry->count;
	sem_post(&task->started);
	if (task->action)
		task->action(task);
	task->runs++;
	task->inside--;
}

static int task_init(struct task *task, struct ktw *wheel,
		     void (*action)(struct task *))
{
	*task = (struct task){ .wheel = wheel, .action = action };
	sem_init(&task->started, 0, 0);
	sem_init(&task->go, 0, 0);
	return ktw_timer_init(&task->timer, wheel, 0, task_fired, task);
}

static struct task a, b;

FIXTURE(pool)
{
	struct ktw *wheel;
};

FIXTURE_VARIANT(pool)
{
	enum ktw_backend backend;
};

FIXTURE_VARIANT_ADD(pool, kernel){ KTW_BACKEND_KERNEL };
FIXTURE_VARIANT_ADD(pool, timerfd){ KTW_BACKEND_TIMERFD };
FIXTURE_VARIANT_ADD(pool, manual){ KTW_BACKEND_MANUAL };

FIXTURE_SETUP(pool)
{
	ASSERT_EQ(0, OPEN(&self->wheel, variant->backend, .flags = KTW_THREAD,
			  .workers = 3));
}

FIXTURE_TEARDOWN(pool)
{
	ktw_close(self->wheel);
}

static void block(struct task *task)
{
	sem_wait(&task->go);
}

TEST_F(pool, timer_thread_runs_callbacks_itself_by_default)
{
	struct ktw *wheel;
	int i;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, .flags = KTW_THREAD,
			  .max_timers = 2, .spin_ns = 20 * US));
	ASSERT_EQ(0, task_init(&a, wheel, NULL));
	ASSERT_EQ(0, task_init(&b, wheel, NULL));
	EXPECT_EQ(-EBUSY, ktw_dispatch(wheel, 0));
	EXPECT_EQ(-EBUSY, ktw_fd(wheel));
	/* It is asleep for this one, and must wake for each earlier one. */
	ASSERT_EQ(0, ktw_arm_in(&b.timer, HOUR));
	for (i = 0; i < 1000; i++) {
		ASSERT_EQ(0, ktw_arm_in(&a.timer, 100 * US));
		ktw_set_time(wheel, ktw_now(wheel) + MS);
		sem_wait(&a.started);
	}
	ktw_close(wheel);
	EXPECT_EQ(1000, a.runs);
}

TEST_F(pool, slow_callback_delays_no_other_timer)
{
	ASSERT_EQ(0, task_init(&a, self->wheel, block));
	ASSERT_EQ(0, task_init(&b, self->wheel, NULL));
	ASSERT_EQ(0, ktw_arm_at(&a.timer, 0));
	sem_wait(&a.started);
	ASSERT_EQ(0, ktw_arm_at(&b.timer, 0));
	sem_wait(&b.started);
	EXPECT_EQ(0, a.runs);
	sem_post(&a.go);
}

TEST_F(pool, periods_missed_during_a_callback_come_as_one_later)
{
	ASSERT_EQ(0, task_init(&a, self->wheel, block));
	ASSERT_EQ(0, ktw_arm_every(&a.timer, ktw_now(self->wheel), MS));
	sem_wait(&a.started);
	elapse(self->wheel, 10 * MS);
	sem_post(&a.go);
	sem_wait(&a.started);
	EXPECT_GE(a.periods, 8);
	EXPECT_TRUE(ktw_cancel(&a.timer));
	sem_post(&a.go);
	EXPECT_FALSE(ktw_cancel_sync(&a.timer));
	EXPECT_EQ(2, a.runs);
}

TEST_F(pool, expired_timer_that_has_not_started_can_be_cancelled)
{
	ASSERT_EQ(0, task_init(&a, self->wheel, block));
	ASSERT_EQ(0, ktw_arm_at(&a.timer, 0));
	sem_wait(&a.started);
	ASSERT_EQ(0, ktw_arm_at(&a.timer, 0));
	while (wheel_stats(self->wheel).live)
		sleep_ns(MS);
	EXPECT_TRUE(ktw_pending(&a.timer));
	EXPECT_TRUE(ktw_cancel(&a.timer));
	sem_post(&a.go);
	sleep_ns(20 * MS);
	ktw_cancel_sync(&a.timer);
	EXPECT_EQ(1, a.runs);
}

TEST_F(pool, asking_for_statistics_takes_no_wake_up_from_the_timer_thread)
{
	int i;

	ASSERT_EQ(0, task_init(&a, self->wheel, NULL));
	for (i = 0; i < 10; i++) {
		/* By now the timer thread sleeps with nothing to wake for. */
		sleep_ns(5 * MS);
		ASSERT_EQ(0, ktw_arm_in(&a.timer, 2 * MS));
		wheel_stats(self->wheel);
		elapse(self->wheel, 2 * MS);
		sem_wait(&a.started);
	}
	ktw_cancel_sync(&a.timer);
	EXPECT_EQ(10, a.runs);
}

static void dawdle_and_rearm(struct task *task)
{
	sleep_ns(5 * MS);
	ktw_arm_at(&task->timer, 0);
}

TEST_F(pool, waiting_cancel_outlasts_a_callback_that_rearms)
{
	int i;

	ASSERT_EQ(0, task_init(&a, self->wheel, dawdle_and_rearm));
	for (i = 0; i < 10; i++) {
		ASSERT_EQ(0, ktw_arm_at(&a.timer, 0));
		sem_wait(&a.started);
		ASSERT_TRUE(ktw_cancel_sync(&a.timer));
		ASSERT_EQ(0, a.inside);
		ASSERT_FALSE(ktw_pending(&a.timer));
		while (!sem_trywait(&a.started))
			;
	}
}

static void cancel_and_free(struct ktw_timer *timer,
			    const struct ktw_expiry *expiry, void *done)
{
	if (!ktw_cancel_sync(timer))
		abort();
	ktw_timer_destroy(timer);
	free(timer);
	sem_post(done);
}

TEST_F(pool, callback_may_wait_for_and_free_its_own_timer)
{
	static sem_t done;
	int i;

	sem_init(&done, 0, 0);
	for (i = 0; i < 200; i++) {
		struct ktw_timer *timer = malloc(sizeof(*timer));

		ASSERT_EQ(0, ktw_timer_init(timer, self->wheel, 0,
					    cancel_and_free, &done));
		ASSERT_EQ(0, ktw_arm_every(timer, 0, US));
	}
	while (i--)
		sem_wait(&done);
	EXPECT_EQ(0, wheel_info(self->wheel).timers);
}

static void close_wheel(struct task *task)
{
	ktw_close(task->wheel);
}

TEST_F(pool, callback_may_close_the_wheel)
{
	int threads = count_threads();

	ASSERT_EQ(0, task_init(&a, self->wheel, close_wheel));
	ASSERT_EQ(0, ktw_arm_at(&a.timer, 0));
	self->wheel = NULL;
	while (count_threads() > threads - 4)
		sleep_ns(MS);
	EXPECT_EQ(1, a.runs);
}

static void close_and_unmap(struct ktw_timer *timer,
			    const struct ktw_expiry *expiry, void *wheel)
{
	ktw_close(wheel);
	munmap(timer, sizeof(*timer));
}

TEST_F(pool, callback_may_close_the_wheel_and_then_free_its_timer)
{
	struct ktw_timer *timer = mmap(NULL, sizeof(*timer),
				       PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int threads = count_threads();

	ASSERT_EQ(0, ktw_timer_init(timer, self->wheel, 0, close_and_unmap,
				    self->wheel));
	ASSERT_EQ(0, ktw_arm_at(timer, 0));
	self->wheel = NULL;
	while (count_threads() > threads - 4)
		sleep_ns(MS);
}

static void clear_for_a_while(struct task *task)
{
	int i;

	for (i = 0; i < 20; i++)
		ktw_clear(task->wheel);
}

TEST_F(pool, close_returns_while_callbacks_clear)
{
	struct ktw *wheel;
	int i;

	for (i = 0; i < 100; i++) {
		ASSERT_EQ(0, OPEN(&wheel, variant->backend, .flags = KTW_THREAD,
				  .workers = 1));
		ASSERT_EQ(0, task_init(&a, wheel, clear_for_a_while));
		ASSERT_EQ(0, ktw_arm_at(&a.timer, 0));
		sem_wait(&a.started);
		ktw_close(wheel);
		ASSERT_EQ(1, a.runs);
	}
}

static void free_soon(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		      void *started)
{
	sem_post(started);
	/* The other thread's destroy cancels the timer, and then waits. */
	while (ktw_pending(timer))
		sleep_ns(MS);
	ktw_timer_destroy(timer);
	memset(timer, 0xff, sizeof(*timer));
	free(timer);
}

TEST_F(pool, destroy_may_wait_for_a_callback_that_frees_the_timer)
{
	struct ktw_timer *timer = malloc(sizeof(*timer));
	static sem_t started;

	sem_init(&started, 0, 0);
	ASSERT_EQ(0,
		  ktw_timer_init(timer, self->wheel, 0, free_soon, &started));
	ASSERT_EQ(0, ktw_arm_every(timer, ktw_now(self->wheel), HOUR));
	sem_wait(&started);
	ktw_timer_destroy(timer);
	EXPECT_EQ(0, wheel_info(self->wheel).timers);
}

static void start_afresh(struct task *task)
{
	while (ktw_pending(&task->timer))
		sleep_ns(MS);
	ktw_timer_destroy(&task->timer);
	ktw_timer_init(&task->timer, task->wheel, 0, task_fired, task);
	ktw_arm_in(&task->timer, HOUR);
}

TEST_F(pool, waiting_cancel_spares_a_new_timer_in_the_same_place)
{
	ASSERT_EQ(0, task_init(&a, self->wheel, start_afresh));
	ASSERT_EQ(0, ktw_arm_every(&a.timer, ktw_now(self->wheel), HOUR));
	sem_wait(&a.started);
	EXPECT_TRUE(ktw_cancel_sync(&a.timer));
	EXPECT_TRUE(ktw_pending(&a.timer));
}

static int child_status;

static void fork_and_return(struct task *task)
{
	pid_t child = fork();

	if (!child) {
		/* Its last thread ends with exit(), which would flush this. */
		__fpurge(stdout);
		if (task == &b)
			ktw_close(task->wheel);
		return;
	}
	child_status = reap(child);
	sem_post(&task->go);
}

TEST_F(pool, child_forked_by_a_callback_ends_with_it)
{
	struct task *task;

	/*
	 * Both threads have started by the time of the callback. One that was
	 * still starting could hold a lock of AddressSanitizer's across the fork.
	 */
	ktw_close(self->wheel);
	ASSERT_EQ(0, OPEN(&self->wheel, variant->backend, .flags = KTW_THREAD,
			  .workers = 1));
	for (task = &a; task; task = task == &a ? &b : NULL) {
		child_status = -1;
		ASSERT_EQ(0, task_init(task, self->wheel, fork_and_return));
		ASSERT_EQ(0, ktw_arm_at(&task->timer, 0));
		sem_wait(&task->go);
		EXPECT_EQ(0, child_status);
	}
}

static sem_t trapped;

static void note_trap(int signal)
{
	sem_post(&trapped);
}

static void trap(struct task *task)
{
	raise(SIGTRAP);
	sem_post(&task->go);
}

TEST_F(pool, fault_in_a_callback_reaches_the_programs_handler)
{
	sem_init(&trapped, 0, 0);
	signal(SIGTRAP, note_trap);
	ASSERT_EQ(0, task_init(&a, self->wheel, trap));
	ASSERT_EQ(0, ktw_arm_at(&a.timer, 0));
	sem_wait(&a.go);
	EXPECT_EQ(0, sem_trywait(&trapped));
}

TEST_F(pool, signals_go_to_the_programs_own_threads)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	ASSERT_EQ(0, pthread_sigmask(SIG_BLOCK, &set, NULL));
	ASSERT_EQ(0, kill(getpid(), SIGUSR1));
	sleep_ns(5 * MS);
	EXPECT_EQ(SIGUSR1, sigwaitinfo(&set, NULL));
}

#define THREADS 4
#define TASKS 16

static struct task tasks[THREADS][TASKS];

/* Each thread keeps a ledger of its own timers, and pesters the others'. */
static void *churn(void *arg)
{
	struct task *own = arg, *task;
	uint64_t seed = (own - tasks[0]) / TASKS;
	unsigned int owed[TASKS] = { 0 }, i;

	for (i = 0; i < 500; i++) {
		unsigned int n = random_below(&seed, TASKS);

		task = &own[n];
		owed[n] -= i % 4 ? ktw_cancel(&task->timer) :
				   ktw_cancel_sync(&task->timer);
		ktw_arm_in(&task->timer, random_below(&seed, 200 * US));
		owed[n]++;
		ktw_pending(&tasks[i % THREADS][n].timer);
		ktw_set_time(task->wheel, ktw_now(task->wheel) + 10 * US);
		if (i % 16 == 0)
			sleep_ns(100 * US);
	}
	for (i = 0; i < TASKS; i++) {
		owed[i] -= ktw_cancel_sync(&own[i].timer);
		if (own[i].runs != owed[i])
			return own;
	}
	return NULL;
}

TEST_F(pool, armings_from_many_threads_each_end_once)
{
	pthread_t threads[THREADS];
	void *failed;
	int i;

	for (i = 0; i < THREADS * TASKS; i++)
		ASSERT_EQ(0, task_init(&tasks[i / TASKS][i % TASKS],
				       self->wheel, NULL));
	for (i = 0; i < THREADS; i++)
		ASSERT_EQ(0,
			  pthread_create(&threads[i], NULL, churn, tasks[i]));
	for (i = 0; i < THREADS; i++) {
		pthread_join(threads[i], &failed);
		EXPECT_EQ(NULL, failed);
	}
	EXPECT_GT(wheel_stats(self->wheel).expiries, 100);
}

static atomic_uint resends;

static void count_resend(struct ktw_retry *retry, enum ktw_retry_event event,
			 const struct ktw_expiry *expiry, void *data)
{
	resends++;
}

static int start_and_await_resend(struct ktw_retry *retry, struct ktw *wheel)
{
	unsigned int before = resends;
	int err = ktw_retry_start(retry);

	while (!err && resends == before)
		elapse(wheel, 20 * US);
	return err;
}

TEST_F(pool, acknowledgement_from_another_thread_stops_a_retry)
{
	static const struct ktw_retry_policy policy = { US, .factor = 1 };
	static struct ktw_retry retry;
	int i;

	ASSERT_EQ(0, ktw_retry_init(&retry, self->wheel, &policy, count_resend,
				    NULL));
	for (i = 0; i < 300; i++) {
		ASSERT_EQ(0, start_and_await_resend(&retry, self->wheel));
		ASSERT_TRUE(ktw_retry_ack(&retry));
		ASSERT_EQ(0, wheel_info(self->wheel).pending);
	}
	ktw_retry_destroy(&retry);
}

TEST_F(pool, clear_from_another_thread_stops_a_retry)
{
	static const struct ktw_retry_policy policy = { 1, .factor = 1 };
	static struct ktw_retry retry;
	int i;

	ASSERT_EQ(0, ktw_retry_init(&retry, self->wheel, &policy, count_resend,
				    NULL));
	for (i = 0; i < 300; i++) {
		ASSERT_EQ(0, start_and_await_resend(&retry, self->wheel));
		ktw_clear(self->wheel);
		ASSERT_EQ(0, wheel_info(self->wheel).pending);
		ASSERT_FALSE(ktw_retry_ack(&retry));
	}
	ktw_retry_destroy(&retry);
}

TEST_HARNESS_MAIN
