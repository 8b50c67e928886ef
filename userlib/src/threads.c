// SPDX-License-Identifier: MIT
/*
 * The timer thread and its workers.
 *
 * The timer thread turns records into jobs on a queue. Workers run them, or the
 * timer thread does if there are none. Everything is under the wheel's lock,
 * which is dropped to sleep and to run a callback.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "internal.h"

/* One for each id. It outlives its timer, which a callback may free. */
struct job {
	TAILQ_ENTRY(job) link;
	struct timer *timer;
	struct ktw_expiry expiry; /* owed, if its count is not 0 */
	struct runner *runner; /* the thread that is in the callback */
	unsigned int cancellers; /* hold back the next callback */
	unsigned int generation; /* the timers that have had the id before */
	bool queued;
};

struct runner {
	pthread_t thread;
	struct ktw *wheel;
	struct job *job;
	uint64_t callbacks_finished;
	bool closed_the_wheel;
};

struct threads {
	TAILQ_HEAD(, job) queue;
	pthread_cond_t job_queued;
	pthread_cond_t callback_finished;
	struct job **jobs;
	uint32_t jobs_allocated;
	bool stopping;
	struct timer alarm; /* has no callback, and never counts as pending */
	unsigned int workers, started;
	struct runner runners[]; /* the timer thread, then the workers */
};

static struct job *job_of(const struct timer *timer)
{
	return timer->wheel->threads->jobs[timer->id];
}

static void enqueue_if_runnable(struct threads *threads, struct job *job)
{
	if (!job->expiry.count || job->queued || job->runner || job->cancellers)
		return;
	TAILQ_INSERT_TAIL(&threads->queue, job, link);
	job->queued = true;
	pthread_cond_signal(&threads->job_queued);
}

/* Forgets an expiry whose callback has not started. */
void threads_retract(struct timer *timer)
{
	struct job *job = job_of(timer);

	if (job->queued)
		TAILQ_REMOVE(&timer->wheel->threads->queue, job, link);
	job->queued = false;
	job->expiry.count = 0;
}

bool threads_backlog(const struct ktw *wheel)
{
	return !TAILQ_EMPTY(&wheel->threads->queue);
}

/* Makes the timer thread look at the wheel again. */
void threads_wake(struct ktw *wheel)
{
	wheel->awaited = 0;
	wheel->threads->alarm.deadline = ktw_now(wheel);
	timer_file(&wheel->threads->alarm);
}

/* Repeats a wake-up that was swept away with the timers. */
void threads_cleared(struct ktw *wheel)
{
	if (timer_pending(&wheel->threads->alarm))
		threads_wake(wheel);
}

int threads_attach(struct timer *timer)
{
	struct threads *threads = timer->wheel->threads;
	uint32_t count = timer->wheel->slots_allocated;

	if (threads->jobs_allocated < count) {
		struct job **jobs = reallocarray(threads->jobs, count,
						 sizeof(struct job *));

		if (!jobs)
			return -ENOMEM;
		threads->jobs = jobs;
		while (threads->jobs_allocated < count)
			jobs[threads->jobs_allocated++] = NULL;
	}
	if (!job_of(timer))
		threads->jobs[timer->id] = calloc(1, sizeof(struct job));
	if (!job_of(timer))
		return -ENOMEM;
	job_of(timer)->timer = timer;
	return 0;
}

/* If a callback is running, it is the caller; the id's next timer is free of it. */
void threads_detach(struct timer *timer)
{
	struct job *job = job_of(timer);

	if (job->runner)
		job->runner->job = NULL;
	job->runner = NULL;
	job->timer = NULL;
	job->generation++;
}

/*
 * Cancels a timer and waits for its callback. Returns false if that destroyed
 * the timer, whose memory and id may then belong to another.
 */
bool threads_await_callback(struct timer *timer, bool *was_pending)
{
	struct ktw *wheel = timer->wheel;
	struct job *job = job_of(timer);
	const struct runner *runner = job->runner;
	unsigned int generation = job->generation;
	uint64_t finished;

	*was_pending = timer_cancel(timer);
	if (!runner || pthread_equal(runner->thread, pthread_self()))
		return true;

	job->cancellers++;
	finished = runner->callbacks_finished;
	while (runner->callbacks_finished == finished)
		pthread_cond_wait(&wheel->threads->callback_finished,
				  &wheel->lock);
	job->cancellers--;
	if (job->generation == generation)
		*was_pending |= timer_cancel(timer);
	enqueue_if_runnable(wheel->threads, job);
	return job->generation == generation;
}

/* Returns false in the child, if the callback forked. */
static bool run_job(struct runner *runner, struct job *job)
{
	struct ktw *wheel = runner->wheel;
	struct ktw_expiry expiry = job->expiry;
	struct timer *timer = job->timer;

	threads_retract(timer);
	if (timer->state == TIMER_QUEUED) {
		timer_set_state(timer, TIMER_IDLE);
		wheel->gate->pending--;
	}
	job->runner = runner;
	runner->job = job;

	wheel_unlock(wheel);
	timer->callback((struct ktw_timer *)timer, &expiry, timer->data);
	if (wheel_lock(wheel))
		return false;

	if (runner->job) {
		job->runner = NULL;
		enqueue_if_runnable(wheel->threads, job);
	}
	runner->callbacks_finished++;
	pthread_cond_broadcast(&wheel->threads->callback_finished);
	return true;
}

static void fetch_jobs(struct ktw *wheel)
{
	uint64_t due_by = 0;
	int count = wheel_fetch(wheel, FETCH_RECORDS, KTW_NEVER, &due_by), i;

	/* Only a program that closed the descriptor gets here; no timer can run. */
	if (count < 0 && count != -EINTR)
		abort();

	for (i = 0; i < count && !wheel->threads->stopping; i++) {
		const struct ktwheel_record *record = &wheel->records[i];
		struct timer *timer = record_claim(wheel, record);
		struct job *job;

		if (timer == &wheel->threads->alarm)
			timer_set_state(timer, TIMER_IDLE);
		if (!timer || !timer->callback)
			continue;
		job = job_of(timer);
		job->expiry.deadline_ns = record->deadline_ns;
		job->expiry.fired_ns = record->fired_ns;
		job->expiry.count += record->count;
		enqueue_if_runnable(wheel->threads, job);
	}
	wheel_yield(wheel);
}

static void *run_thread(void *arg)
{
	struct runner *runner = arg;
	struct ktw *wheel = runner->wheel;
	struct threads *threads = wheel->threads;
	bool fetches = runner == threads->runners;

	wheel_lock(wheel);
	while (!threads->stopping) {
		struct job *job = TAILQ_FIRST(&threads->queue);

		if (fetches && (!job || threads->workers))
			fetch_jobs(wheel);
		else if (!job)
			pthread_cond_wait(&threads->job_queued, &wheel->lock);
		else if (!run_job(runner, job))
			break;
	}
	wheel_unlock(wheel);

	if (runner->closed_the_wheel) {
		pthread_detach(pthread_self());
		wheel_free(wheel);
	}
	return NULL;
}

/* A fault that is blocked would bypass the program's handler. */
static void block_signals(sigset_t *saved)
{
	static const int faults[] = { SIGBUS,  SIGFPE, SIGILL,
				      SIGSEGV, SIGSYS, SIGTRAP };
	sigset_t blocked;
	size_t i;

	sigfillset(&blocked);
	for (i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, saved);
}

/* The threads inherit the caller's priority and CPUs. */
int threads_start(struct ktw *wheel, unsigned int workers)
{
	struct threads *threads;
	sigset_t saved;
	int err;

	threads = calloc(1, sizeof(*threads) +
				    (workers + 1) * sizeof(struct runner));
	if (!threads)
		return -ENOMEM;
	TAILQ_INIT(&threads->queue);
	pthread_cond_init(&threads->job_queued, NULL);
	pthread_cond_init(&threads->callback_finished, NULL);
	threads->workers = workers;
	threads->alarm.wheel = wheel;
	threads->alarm.exact = true;
	wheel->threads = threads;
	wheel->watched = true;
	err = timer_attach(&threads->alarm);
	if (err)
		return err;

	block_signals(&saved);
	wheel_lock(wheel);
	while (!err && threads->started <= workers) {
		struct runner *runner = &threads->runners[threads->started];

		runner->wheel = wheel;
		err = -pthread_create(&runner->thread, NULL, run_thread,
				      runner);
		threads->started += !err;
	}
	wheel_unlock(wheel);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return err;
}

/* Returns false if the caller is one of them, and will free the wheel later. */
bool threads_stop(struct ktw *wheel)
{
	struct threads *threads = wheel->threads;
	bool all_stopped = true, forked;
	unsigned int i;

	if (!threads->started)
		return true;
	forked = wheel_lock(wheel);
	if (!forked) {
		threads->stopping = true;
		threads_wake(wheel);
		pthread_cond_broadcast(&threads->job_queued);
		wheel_unlock(wheel);
	}

	for (i = 0; i < threads->started; i++) {
		struct runner *runner = &threads->runners[i];

		if (pthread_equal(runner->thread, pthread_self())) {
			runner->closed_the_wheel = true;
			all_stopped = false;
		} else if (!forked) {
			pthread_join(runner->thread, NULL);
		}
	}
	return all_stopped;
}

void threads_free(struct ktw *wheel)
{
	struct threads *threads = wheel->threads;

	while (threads->jobs_allocated)
		free(threads->jobs[--threads->jobs_allocated]);
	free(threads->jobs);
	free(threads);
}
