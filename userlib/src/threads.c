// SPDX-License-Identifier: MIT
/*
 * The timer thread turns due timers into jobs. Workers run them, or the timer
 * thread does if there are none. Everything is under the wheel's lock, which is
 * dropped to sleep and to run a callback.
 */
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arm.h"
#include "due.h"
#include "jobs.h"
#include "precision.h"
#include "system.h"
#include "threads.h"

/* The timer thread lets others have the lock after about this many timers. */
#define BATCH 256

/**
 * struct canceller - a thread that waits for a callback to end
 * @next: in the list of the thread that runs the callback
 * @futex: a priority-inheriting lock that is created as held by that thread, so
 *	that the callback runs at the canceller's priority if that is higher
 * @release: the timer is to be destroyed then
 * @was_pending: the result
 * @done: the callback has ended
 */
struct canceller {
	struct canceller *next;
	uint32_t futex;
	bool release;
	bool was_pending;
	bool done;
};

/**
 * struct runner - one of the threads
 * @thread: its handle
 * @tid: its id in the kernel
 * @wheel: the wheel
 * @timer: the timer whose callback it is in, unless that has been destroyed
 * @cancellers: threads that wait for that callback
 * @closed_the_wheel: one of its callbacks did
 */
struct runner {
	pthread_t thread;
	uint32_t tid;
	struct ktw *wheel;
	struct timer *timer;
	struct canceller *cancellers;
	bool closed_the_wheel;
};

struct threads {
	struct jobs jobs;
	void (*free_wheel)(struct ktw *wheel);
	bool stopping;
	unsigned int workers, started;
	struct runner runners[]; /* the timer thread, then the workers */
};

static long futex(uint32_t *word, int operation)
{
	return syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, 0,
		       NULL);
}

static void release(struct runner *runner)
{
	timer_release(runner->timer);
	runner->timer = NULL;
}

bool threads_cancel_and_wait(struct timer *timer, bool destroy)
{
	struct canceller self = { .release = destroy };
	struct ktw *wheel = timer->wheel;
	struct runner *runner;

	self.was_pending = timer_cancel(timer);
	if (!timer->runner) {
		if (destroy)
			timer_release(timer);
		return self.was_pending;
	}
	runner = &wheel->threads->runners[timer->runner - 1];
	if (pthread_equal(runner->thread, pthread_self())) {
		if (destroy)
			release(runner);
		return self.was_pending;
	}

	self.futex = runner->tid;
	self.next = runner->cancellers;
	runner->cancellers = &self;
	while (!self.done) {
		wheel_unlock(wheel);
		if (futex(&self.futex, FUTEX_LOCK_PI))
			system_pause();
		wheel_lock(wheel);
	}
	return self.was_pending;
}

/* Acts for the cancellers here, so that a timer that re-arms cannot outrun them. */
static void finish_callback(struct runner *runner)
{
	while (runner->cancellers) {
		struct canceller *canceller = runner->cancellers;
		uint32_t unwaited = runner->tid;

		runner->cancellers = canceller->next;
		if (runner->timer)
			canceller->was_pending |= timer_cancel(runner->timer);
		if (runner->timer && canceller->release)
			release(runner);
		canceller->done = true;
		if (!__atomic_compare_exchange_n(&canceller->futex, &unwaited,
						 0, false, __ATOMIC_RELEASE,
						 __ATOMIC_RELAXED))
			futex(&canceller->futex, FUTEX_UNLOCK_PI);
	}
	if (runner->timer) {
		runner->timer->runner = 0;
		jobs_resume(runner->timer);
		runner->timer = NULL;
	}
}

/* Returns false in the child, if the callback forked. */
static bool run_job(struct runner *runner, struct timer *timer)
{
	struct ktw *wheel = runner->wheel;
	struct ktw_expiry expiry = timer->job.expiry;
	ktw_callback *callback = timer->callback;
	void *data = timer->data;

	jobs_retract(timer);
	timer_start_callback(wheel, timer);
	wheel_count_lateness(wheel, ktw_now(wheel) - expiry.deadline_ns);
	timer->runner = runner - wheel->threads->runners + 1;
	runner->timer = timer;

	wheel_unlock(wheel);
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
	callback((struct ktw_timer *)timer, &expiry, data);
	/* A cancellation that is meant for this callback must not end a later one. */
	pthread_testcancel();
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	if (wheel_lock(wheel))
		return false;
	finish_callback(runner);
	return true;
}

static void collect_jobs(struct ktw *wheel)
{
	int err = wheel_collect(wheel, BATCH, KTW_NEVER);
	struct timer *timer;

	while ((timer = due_take(wheel))) {
		struct ktw_expiry expiry;

		if (timer_expire(timer, &expiry))
			jobs_owe(timer, &expiry);
	}
	wheel_unlock(wheel);
	/* The program has closed the descriptor, or a filter refuses the call. */
	if (err && err != -EINTR)
		system_pause();
	wheel_lock(wheel);
}

static void serve(struct runner *runner)
{
	struct ktw *wheel = runner->wheel;
	struct threads *threads = wheel->threads;
	bool collects = runner == threads->runners;

	wheel_lock(wheel);
	runner->tid = syscall(SYS_gettid);
	while (!threads->stopping) {
		struct timer *timer = jobs_first(&threads->jobs);

		if (collects && (!timer || threads->workers))
			collect_jobs(wheel);
		else if (!timer)
			pthread_cond_wait(&threads->jobs.added, &wheel->lock);
		else if (!run_job(runner, timer))
			break;
	}
	wheel_unlock(wheel);
}

static void *run_thread(void *arg);

/* Starts a thread in place of the caller, unless the wheel is being closed. */
static void start_successor(struct runner *runner)
{
	struct ktw *wheel = runner->wheel;
	pthread_t successor;

	while (!wheel->threads->stopping) {
		if (!system_start_thread(&successor, run_thread, runner)) {
			pthread_detach(runner->thread);
			runner->thread = successor;
			return;
		}
		wheel_unlock(wheel);
		system_pause();
		wheel_lock(wheel);
	}
}

/* Runs however the thread ends, which may be from within a callback. */
static void end_thread(void *arg)
{
	struct runner *runner = arg;
	struct ktw *wheel = runner->wheel;
	bool frees = runner->closed_the_wheel;

	if (!wheel_lock(wheel)) {
		finish_callback(runner);
		start_successor(runner);
		wheel_unlock(wheel);
	}
	if (frees) {
		pthread_detach(pthread_self());
		wheel->threads->free_wheel(wheel);
	}
}

static void *run_thread(void *runner)
{
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	pthread_cleanup_push(end_thread, runner);
	serve(runner);
	pthread_cleanup_pop(1);
	return NULL;
}

int threads_start(struct ktw *wheel, unsigned int workers,
		  void (*free_wheel)(struct ktw *wheel))
{
	struct threads *threads;
	int err = 0;

	threads = calloc(1, sizeof(*threads) +
				    (workers + 1) * sizeof(struct runner));
	if (!threads)
		return -ENOMEM;
	jobs_init(&threads->jobs);
	threads->free_wheel = free_wheel;
	threads->workers = workers;
	wheel->threads = threads;
	wheel->jobs = &threads->jobs;
	wheel->watched = true;

	wheel_lock(wheel);
	while (!err && threads->started <= workers) {
		struct runner *runner = &threads->runners[threads->started];

		runner->wheel = wheel;
		err = system_start_thread(&runner->thread, run_thread, runner);
		threads->started += !err;
	}
	wheel_unlock(wheel);
	return err;
}

bool threads_stop(struct ktw *wheel)
{
	struct threads *threads = wheel->threads;
	bool forked = wheel_lock(wheel);
	struct runner *caller = NULL;
	unsigned int i;
	int state;

	if (!forked) {
		threads->stopping = true;
		wheel->backend->wake(wheel);
		pthread_cond_broadcast(&threads->jobs.added);
		wheel_unlock(wheel);
	}

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	for (i = 0; i < threads->started; i++) {
		struct runner *runner = &threads->runners[i];

		if (pthread_equal(runner->thread, pthread_self()))
			caller = runner;
		else if (!forked)
			pthread_join(runner->thread, NULL);
	}
	pthread_setcancelstate(state, NULL);
	if (caller) {
		caller->closed_the_wheel = true;
		/* The callback may go on to free its timer. */
		caller->timer = NULL;
	}
	return !caller;
}

bool threads_get(const struct ktw *wheel, unsigned int index, pthread_t *thread)
{
	if (!wheel->threads || index >= wheel->threads->started)
		return false;
	*thread = wheel->threads->runners[index].thread;
	return true;
}
