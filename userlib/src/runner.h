/* SPDX-License-Identifier: MIT */
/*
 * The threads of KTW_THREAD as others see them, and waiting for their callbacks.
 *
 * Callbacks may wait for each other, in a ring of any length and over any wheels. The wait
 * that would close the ring does not take place. Unless noted, the calls need the lock.
 */
#ifndef KTW_RUNNER_H
#define KTW_RUNNER_H

#include "wheel.h"

/**
 * struct runner - one of the threads
 * @thread: the thread
 * @tid: its id in the kernel
 * @wheel: the wheel
 * @timer: the timer whose callback it is in, unless that has left the wheel
 * @requests: those who wait for that callback to end
 * @in_callback: it is in a callback
 * @lingers: the wheel was closed during that callback, so nobody will join the thread
 */
struct runner {
	struct thread thread;
	uint32_t tid;
	struct ktw *wheel;
	struct timer *timer;
	struct request *requests;
	bool in_callback;
	bool lingers;
};

/**
 * struct threads - the threads of a wheel
 * @needed: signalled when there is work for a thread that is free
 * @free_wheel: frees the wheel, if a thread that lingers is the last to use it
 * @stack_bytes: how much stack a callback may use
 * @limit: the limit that the wheel had while it was open
 * @stopping: the wheel is being closed
 * @collecting: one of them is acting as the timer thread
 * @holders: the calls that are closing the wheel, and the threads that linger
 * @workers: how many callbacks may run at once; 0 means one, on the only thread
 * @running: how many are running
 * @started: how many of @runners have been started
 * @runners: one more than @workers, so that one is free to collect
 */
struct threads {
	pthread_cond_t needed;
	void (*free_wheel)(struct ktw *wheel);
	size_t stack_bytes;
	uint32_t limit;
	bool stopping;
	bool collecting;
	unsigned int holders, workers, running, started;
	struct runner runners[];
};

static inline bool runner_is_caller(const struct runner *runner)
{
	return pthread_equal(runner->thread.handle, pthread_self());
}

/* A change to a timer that should not overlap its callback on another thread. */
enum runner_action {
	RUNNER_NOTHING,
	RUNNER_CANCEL,
	RUNNER_DESTROY,
	RUNNER_DETACH
};

/*
 * Does @action to a timer of any wheel. If another thread is in the timer's callback, this
 * drops the lock until that has ended. Returns 1, or 0 if there was nothing to cancel or that
 * callback has destroyed or detached the timer. If it is waiting for the caller, this does
 * nothing and returns -EDEADLK.
 */
int runner_act_may_unlock(struct timer *timer, enum runner_action action);

/* Does @action after that error. The callback cannot undo it by arming the timer. */
bool runner_act_at_once(struct timer *timer, enum runner_action action);

/* Destroys a timer, after its callback on another thread unless that is waiting for the caller. */
void runner_destroy_may_unlock(struct timer *timer);

/* Whether another thread is waiting for this timer's callback. */
bool runner_is_awaited(const struct timer *timer);

/* Waits for a thread's callback to end, unless there is none or it waits for the caller. */
void runner_wait_may_unlock(struct runner *runner);

/*
 * The same without the lock, for the callback of an orphan. It takes what it needs of the
 * orphan as arguments, since that callback may free it.
 */
void runner_wait_after_close(struct ktw *wheel, uint32_t number,
			     unsigned int runner);

/* Cancels or destroys a thread's timer now, if that was asked, and never touches it again. */
void runner_let_go(struct runner *runner);

/* Follows each callback, on its thread. */
void runner_finish_callback(struct runner *runner);

#endif /* KTW_RUNNER_H */
