// SPDX-License-Identifier: MIT
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arm.h"
#include "runner.h"
#include "system.h"
#include "waits.h"

/**
 * struct request - a wait for a callback to end
 * @next: in the list of the thread that runs the callback
 * @wait: its place among the waits of all wheels
 * @action: what that thread is to do to the timer then
 * @futex: a priority-inheriting lock that is created as held by that thread. So the
 *	callback runs at the requester's priority if that is higher, and the kernel
 *	refuses a wait that would close a ring through such a lock of the program's.
 * @result: whether @action did anything
 * @done: the callback has ended
 */
struct request {
	struct request *next;
	struct wait wait;
	enum runner_action action;
	uint32_t futex;
	bool result;
	bool done;
};

/* Returns 0 or an errno. */
static int futex(uint32_t *word, int operation)
{
	return syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, 0,
		       NULL) ?
		       errno :
		       0;
}

static struct runner *runner_of(const struct timer *timer)
{
	return &timer->wheel->threads->runners[timer->runner - 1];
}

static bool act(struct timer *timer, enum runner_action action)
{
	if (action == RUNNER_CANCEL)
		return timer_cancel(timer);
	if (action == RUNNER_DESTROY)
		timer_destroy(timer);
	else
		timer_detach(timer);
	return true;
}

/*
 * Acts on the timer whose callback @runner is in, if that is still on the wheel. Once it has
 * left, another thread may free it without taking the lock.
 */
static bool act_on_running(struct runner *runner, enum runner_action action)
{
	struct timer *timer = runner->timer;

	if (action != RUNNER_CANCEL)
		runner->timer = NULL;
	return timer && act(timer, action);
}

static void withdraw(struct runner *runner, struct request *request)
{
	struct request **link = &runner->requests;

	while (*link != request)
		link = &(*link)->next;
	*link = request->next;
	waits_remove(&request->wait);
}

/* Returns false if the callback is waiting for the caller. Otherwise @runner may be freed. */
static bool wait_may_unlock(struct runner *runner, struct request *request)
{
	struct ktw *wheel = runner->wheel;
	int err = 0;

	if (!waits_add(&request->wait, runner->thread.handle))
		return false;
	request->futex = runner->tid;
	request->next = runner->requests;
	runner->requests = request;
	while (!request->done && err != EDEADLK) {
		wheel_unlock(wheel);
		err = futex(&request->futex, FUTEX_LOCK_PI);
		if (err && err != EDEADLK)
			system_pause();
		wheel_relock(wheel);
	}
	if (!request->done)
		withdraw(runner, request);
	return request->done;
}

int runner_act_may_unlock(struct timer *timer, enum runner_action action)
{
	struct request request = { .action = action };
	struct runner *runner;

	if (!timer->runner)
		return act(timer, action);
	runner = runner_of(timer);
	if (runner_is_caller(runner))
		return act_on_running(runner, action);
	if (wait_may_unlock(runner, &request) || !runner->timer)
		return request.result;
	return -EDEADLK;
}

bool runner_act_at_once(struct timer *timer, enum runner_action action)
{
	struct runner *runner = runner_of(timer);

	timer_mute(timer, runner->thread.handle);
	return act_on_running(runner, action);
}

void runner_destroy_may_unlock(struct timer *timer)
{
	timer_cancel(timer);
	if (runner_act_may_unlock(timer, RUNNER_DESTROY) < 0)
		runner_act_at_once(timer, RUNNER_DESTROY);
}

bool runner_is_awaited(const struct timer *timer)
{
	const struct request *request;

	for (request = timer->runner ? runner_of(timer)->requests : NULL;
	     request; request = request->next)
		if (request->action)
			return true;
	return false;
}

void runner_wait_may_unlock(struct runner *runner)
{
	if (runner->in_callback && !runner_is_caller(runner))
		wait_may_unlock(runner, &(struct request){ 0 });
}

void runner_wait_after_close(struct ktw *wheel, uint32_t number,
			     unsigned int runner)
{
	if (!runner || wheel_access(wheel) != ACCESS_LOCKED)
		return;
	wheel_relock(wheel);
	if (wheel->threads && number < wheel->threads->limit)
		runner_wait_may_unlock(&wheel->threads->runners[runner - 1]);
	wheel_unlock(wheel);
}

static void carry_out_requests(struct runner *runner)
{
	struct request *request;

	for (request = runner->requests; request; request = request->next) {
		if (request->action)
			request->result =
				act_on_running(runner, request->action);
		request->action = RUNNER_NOTHING;
	}
}

void runner_let_go(struct runner *runner)
{
	struct request *request;

	/* Nobody could wait for the callback of a timer that is detached. */
	for (request = runner->requests; request; request = request->next)
		if (request->action == RUNNER_DETACH)
			request->action = RUNNER_NOTHING;
	carry_out_requests(runner);
	runner->timer = NULL;
}

/*
 * The thread that ran the callback carries out the requests itself. Otherwise a
 * timer that arms itself could start its next callback before a requester woke.
 */
void runner_finish_callback(struct runner *runner)
{
	carry_out_requests(runner);
	while (runner->requests) {
		struct request *request = runner->requests;
		uint32_t uncontended = runner->tid;

		withdraw(runner, request);
		request->done = true;
		if (!__atomic_compare_exchange_n(&request->futex, &uncontended,
						 0, false, __ATOMIC_RELEASE,
						 __ATOMIC_RELAXED))
			futex(&request->futex, FUTEX_UNLOCK_PI);
	}
	if (runner->timer) {
		runner->timer->runner = 0;
		timer_mute(runner->timer, 0);
		timer_release_if_held(runner->timer);
		runner->timer = NULL;
	}
	runner->wheel->threads->running -= runner->in_callback;
	runner->in_callback = false;
}
