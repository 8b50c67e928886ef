// SPDX-License-Identifier: MIT
/*
 * The threads of KTW_THREAD are all alike. One that is free runs the next callback of the
 * due queue. If that is empty, one of them acts as the timer thread: it collects, or
 * sleeps until it can. So a thread that has found a timer due runs it without waiting
 * for another, and none collects while there are callbacks to run.
 *
 * Everything is under the wheel's lock, which is dropped to sleep and to run a callback.
 */
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arm.h"
#include "backends/backend.h"
#include "system.h"
#include "threads.h"
#include "wake.h"

/* The timer thread releases the lock after collecting about this many timers. */
#define BATCH 256

/**
 * struct request - an action on a timer that waits for its callback to end
 * @next: in the list of the thread that runs the callback
 * @action: what that thread is to do then
 * @futex: a priority-inheriting lock that is created as held by that thread, so
 *	that the callback runs at the requester's priority if that is higher
 * @result: what @action returned
 * @done: the callback has ended
 */
struct request {
	struct request *next;
	timer_action_fn *action;
	uint32_t futex;
	bool result;
	bool done;
};

/**
 * struct runner - one of the threads
 * @thread: its handle
 * @tid: its id in the kernel
 * @wheel: the wheel
 * @timer: the timer whose callback it is in, unless that has left the wheel
 * @requests: the actions on @timer that wait for that callback to end
 * @in_callback: it is in a callback
 * @closed_the_wheel: its callback has closed the wheel, so it must free that
 */
struct runner {
	pthread_t thread;
	uint32_t tid;
	struct ktw *wheel;
	struct timer *timer;
	struct request *requests;
	bool in_callback;
	bool closed_the_wheel;
};

/**
 * struct threads - the threads of a wheel
 * @needed: signalled when there is work for a thread that is free
 * @free_wheel: frees a wheel that a callback has closed
 * @stopping: the wheel is being closed
 * @collecting: one of them is acting as the timer thread
 * @workers: how many callbacks may run at once; 0 means one, on the only thread
 * @running: how many are running
 * @started: how many of @runners have been started
 * @runners: one more than @workers, so that one is free to collect
 */
struct threads {
	pthread_cond_t needed;
	void (*free_wheel)(struct ktw *wheel);
	bool stopping;
	bool collecting;
	unsigned int workers, running, started;
	struct runner runners[];
};

static long futex(uint32_t *word, int operation)
{
	return syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, 0,
		       NULL);
}

/* Acts on the timer whose callback @runner is in, if that is still on the wheel. */
static bool act_on_running(struct runner *runner, timer_action_fn *action)
{
	bool result;

	if (!runner->timer)
		return false;
	result = action(runner->timer);
	if (!runner->timer->wheel)
		runner->timer = NULL;
	return result;
}

bool threads_act_may_unlock(struct timer *timer, timer_action_fn *action)
{
	struct request self = { .action = action };
	struct ktw *wheel = timer->wheel;
	struct runner *runner;

	if (!timer->runner)
		return action(timer);
	runner = &wheel->threads->runners[timer->runner - 1];
	if (pthread_equal(runner->thread, pthread_self()))
		return act_on_running(runner, action);

	self.futex = runner->tid;
	self.next = runner->requests;
	runner->requests = &self;
	while (!self.done) {
		wheel_unlock(wheel);
		if (futex(&self.futex, FUTEX_LOCK_PI))
			system_pause();
		wheel_lock(wheel);
	}
	return self.result;
}

bool threads_callback_awaited(const struct timer *timer)
{
	return timer->runner &&
	       timer->wheel->threads->runners[timer->runner - 1].requests;
}

/*
 * The thread that ran the callback carries out the requests itself. Otherwise a
 * timer that arms itself could start its next callback before a requester woke.
 */
static void finish_callback(struct runner *runner)
{
	while (runner->requests) {
		struct request *request = runner->requests;
		uint32_t uncontended = runner->tid;

		runner->requests = request->next;
		request->result = act_on_running(runner, request->action);
		request->done = true;
		if (!__atomic_compare_exchange_n(&request->futex, &uncontended,
						 0, false, __ATOMIC_RELEASE,
						 __ATOMIC_RELAXED))
			futex(&request->futex, FUTEX_UNLOCK_PI);
	}
	if (runner->timer) {
		runner->timer->runner = 0;
		timer_release_if_held(runner->timer);
		runner->timer = NULL;
	}
	runner->wheel->threads->running -= runner->in_callback;
	runner->in_callback = false;
}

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
	if (wheel_lock(wheel))
		return false;
	finish_callback(runner);
	return true;
}

static void collect_may_unlock(struct ktw *wheel)
{
	int err;

	wheel->threads->collecting = true;
	err = wake_wait_may_unlock(wheel, BATCH, KTW_NEVER);
	wheel->threads->collecting = false;
	if (!err || err == -EINTR)
		return;
	wheel_unlock(wheel);
	/*
	 * The program may have closed the descriptor, or a seccomp filter may refuse
	 * the call. Do not spin on such an error.
	 */
	system_pause();
	wheel_lock(wheel);
}

static void serve(struct runner *runner)
{
	struct ktw *wheel = runner->wheel;
	struct threads *threads = wheel->threads;

	wheel_lock(wheel);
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

static void *run_thread(void *arg);

/* Starts a thread in place of the caller, unless the wheel is being closed. */
static void start_successor_may_unlock(struct runner *runner)
{
	struct ktw *wheel = runner->wheel;
	pthread_t successor;

	while (!wheel->threads->stopping) {
		if (!system_start_thread(&successor, NULL, run_thread,
					 runner)) {
			pthread_detach(runner->thread);
			runner->thread = successor;
			return;
		}
		wheel_unlock(wheel);
		system_pause();
		wheel_lock(wheel);
	}
}

/* Runs when a thread ends, also if a callback exits or is cancelled. */
static void end_thread(void *arg)
{
	struct runner *runner = arg;
	struct ktw *wheel = runner->wheel;
	bool frees = runner->closed_the_wheel;

	if (!wheel_lock(wheel)) {
		finish_callback(runner);
		start_successor_may_unlock(runner);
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
	pthread_cond_init(&threads->needed, NULL);
	threads->free_wheel = free_wheel;
	threads->workers = workers;
	wheel->threads = threads;

	wheel_lock(wheel);
	while (!err && threads->started <= workers) {
		struct runner *runner = &threads->runners[threads->started];

		runner->wheel = wheel;
		err = system_start_thread(&runner->thread, NULL, run_thread,
					  runner);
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
		pthread_cond_broadcast(&threads->needed);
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
		/* The callback may free its timer next, so do not touch that again. */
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
