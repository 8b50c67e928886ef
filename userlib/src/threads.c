// SPDX-License-Identifier: MIT
/*
 * The threads of KTW_THREAD are all alike. One that is free runs the next callback of the
 * due queue. If that is empty, one of them acts as the timer thread: it collects, or
 * sleeps until it can. So a thread that has found a timer due runs it without waiting
 * for another, and none collects while there are callbacks to run.
 *
 * Everything is under the wheel's lock, which is dropped to sleep and to run a callback.
 */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arm.h"
#include "backends/backend.h"
#include "fallback.h"
#include "runner.h"
#include "storage.h"
#include "system.h"
#include "threads.h"
#include "unload.h"
#include "wake.h"

/* The timer thread releases the lock after collecting about this many timers. */
#define BATCH 256

static bool can_run(const struct ktw *wheel)
{
	return due_can_run(wheel) &&
	       wheel->threads->running < (wheel->threads->workers ?: 1);
}

static bool can_collect(const struct ktw *wheel)
{
	return !due_can_run(wheel) && !wheel->threads->collecting;
}

/* Runs the next callback. If that forks, this returns false in the child. */
static bool run_next_may_unlock(struct runner *runner)
{
	struct ktw *wheel = runner->wheel;
	struct threads *threads = wheel->threads;
	struct timer *timer = due_take(wheel);
	ktw_callback *callback = timer->callback;
	void *data = timer->data;
	struct ktw_expiry expiry;

	if (timer->runner) {
		timer_hold(timer);
		return true;
	}
	wheel_read_clock(wheel);
	timer_start_callback(timer, &expiry);
	timer->runner = runner - threads->runners + 1;
	runner->timer = timer;
	runner->in_callback = true;
	threads->running++;
	/* This callback may be slow, so another thread must see to the other timers. */
	if (can_run(wheel) || can_collect(wheel))
		pthread_cond_signal(&threads->needed);

	wheel_unlock(wheel);
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
	callback((struct ktw_timer *)timer, &expiry, data);
	/* A cancellation that is meant for this callback must not end a later one. */
	pthread_testcancel();
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	if (wheel_is_parents(wheel))
		return false;
	wheel_relock(wheel);
	runner_finish_callback(runner);
	return true;
}

static void collect_may_unlock(struct ktw *wheel)
{
	int err;

	wheel->threads->collecting = true;
	err = wake_wait_may_unlock(wheel, BATCH, KTW_NEVER);
	if (unlikely(err))
		err = fallback_after_error_may_unlock(wheel, err);
	wheel->threads->collecting = false;
	if (!err || err == -EINTR)
		return;
	wheel_unlock(wheel);
	/* A seccomp filter may refuse the call. Do not spin on such an error. */
	system_pause();
	wheel_relock(wheel);
}

static void serve(struct runner *runner)
{
	struct ktw *wheel = runner->wheel;
	struct threads *threads = wheel->threads;

	wheel_relock(wheel);
	runner->tid = syscall(SYS_gettid);
	while (!threads->stopping) {
		if (can_collect(wheel))
			collect_may_unlock(wheel);
		else if (!can_run(wheel))
			pthread_cond_wait(&threads->needed, &wheel->lock);
		else if (!run_next_may_unlock(runner))
			break;
	}
	wheel_unlock(wheel);
}

static void run_thread(void *arg);

static int start_runner(struct runner *runner)
{
	return spawn_thread(&runner->thread,
			    runner->wheel->threads->stack_bytes, run_thread,
			    runner);
}

/* Starts a thread in place of the caller, and returns true, unless the wheel is being closed. */
static bool start_successor_may_unlock(struct runner *runner)
{
	struct ktw *wheel = runner->wheel;

	while (!wheel->threads->stopping) {
		if (!start_runner(runner)) {
			unload_wait_for_thread();
			return true;
		}
		wheel_unlock(wheel);
		system_pause();
		wheel_relock(wheel);
	}
	return false;
}

/* Ends one hold on a closed wheel, and releases the lock. Returns whether it was the last. */
static bool drop_hold_and_unlock(struct ktw *wheel)
{
	struct threads *threads = wheel->threads;
	bool last = !--threads->holders;

	if (last)
		wheel->threads = NULL;
	wheel_unlock(wheel);
	if (last)
		free(threads);
	return last;
}

/* Runs when a thread ends, also if a callback exits or is cancelled. */
static void end_thread(void *arg)
{
	struct runner *runner = arg;
	struct ktw *wheel = runner->wheel;
	threads_free_fn *free_wheel = wheel->threads->free_wheel;
	bool replaced = false;

	if (!wheel_is_parents(wheel)) {
		wheel_relock(wheel);
		runner_finish_callback(runner);
		replaced = start_successor_may_unlock(runner);
	}
	if (replaced || runner->lingers)
		pthread_detach(pthread_self());
	unload_thread_ending(replaced || runner->lingers);
	if (!runner->lingers)
		wheel_unlock(wheel);
	else if (drop_hold_and_unlock(wheel))
		free_wheel(wheel);
}

static void run_thread(void *arg)
{
	struct runner *runner = arg;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	unload_thread_began(&runner->lingers);
	pthread_cleanup_push(end_thread, runner);
	serve(runner);
	pthread_cleanup_pop(1);
}

int threads_start(struct ktw *wheel, unsigned int workers, size_t stack_bytes,
		  threads_free_fn *free_wheel)
{
	struct threads *threads;
	int err = 0;

	threads = calloc(1, sizeof(*threads) +
				    (workers + 1) * sizeof(struct runner));
	if (!threads)
		return -ENOMEM;
	pthread_cond_init(&threads->needed, NULL);
	threads->free_wheel = free_wheel;
	threads->stack_bytes = stack_bytes;
	threads->limit = wheel->limit;
	threads->workers = workers;

	wheel_relock(wheel);
	wheel->threads = threads;
	while (!err && threads->started <= workers) {
		struct runner *runner = &threads->runners[threads->started];

		runner->wheel = wheel;
		err = start_runner(runner);
		threads->started += !err;
	}
	wheel_unlock(wheel);
	return err;
}

#define for_each_runner(runner, threads)    \
	for ((runner) = (threads)->runners; \
	     (runner) < (threads)->runners + (threads)->started; (runner)++)

/* Leaves a thread that is still in a callback to end by itself. */
static void let_linger(struct runner *runner)
{
	runner->lingers = true;
	runner->wheel->threads->holders++;
	unload_wait_for_thread();
}

/* A child of fork() has at most the one thread whose callback forked. */
static void stop_in_child(struct ktw *wheel)
{
	struct runner *runner;

	storage_close(wheel);
	wheel->threads->holders = 1;
	for_each_runner(runner, wheel->threads)
		if (runner->in_callback && runner_is_caller(runner))
			let_linger(runner);
}

static void join_may_unlock(struct ktw *wheel)
{
	struct threads *threads = wheel->threads;
	struct runner *runner;
	int state;

	wheel_unlock(wheel);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	for_each_runner(runner, threads)
		if (!runner->lingers)
			pthread_join(runner->thread.handle, NULL);
	pthread_setcancelstate(state, NULL);
	wheel_relock(wheel);
}

/*
 * The callbacks that are waited for can still use their timers. Some of them may close the
 * wheel too, and then whichever call finishes waiting first does the rest.
 */
static void stop_may_unlock(struct ktw *wheel)
{
	struct threads *threads = wheel->threads;
	struct runner *runner;

	threads->holders++;
	threads->stopping = true;
	wheel->backend->wake(wheel);
	pthread_cond_broadcast(&threads->needed);
	for_each_runner(runner, threads)
		runner_wait_may_unlock(runner);
	if (wheel->closed)
		return;
	for_each_runner(runner, threads) {
		runner_let_go(runner);
		if (runner->in_callback)
			let_linger(runner);
	}
	storage_close(wheel);
	join_may_unlock(wheel);
}

bool threads_stop(struct ktw *wheel)
{
	bool was_open;

	wheel_relock(wheel);
	was_open = !wheel->closed;
	if (was_open && wheel->threads) {
		if (wheel_access(wheel) == ACCESS_FORKED)
			stop_in_child(wheel);
		else
			stop_may_unlock(wheel);
		return drop_hold_and_unlock(wheel);
	}
	if (was_open)
		storage_close(wheel);
	wheel_unlock(wheel);
	return was_open;
}

const struct thread *threads_get(const struct ktw *wheel, unsigned int index)
{
	if (!wheel->threads || index >= wheel->threads->started)
		return NULL;
	return &wheel->threads->runners[index].thread;
}
