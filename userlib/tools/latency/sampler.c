// SPDX-License-Identifier: MIT
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/cpus.h"
#include "common/text.h"
#include "report.h"
#include "sampler.h"
#include "tracing.h"

#define PROGRESS_NS (250 * KTW_MSEC)
#define WAKE_AGAIN_NS (10 * KTW_MSEC)
#define ERASE_LINE "\r\033[K"

/* The stacks are small because --mlockall locks them. */
#define STACK_BYTES (256 * 1024)

/* A thread sends the first when it has finished, and the second ends its sleep. */
#define SIGNAL_FINISHED SIGUSR1
#define SIGNAL_WAKE SIGUSR2

static pthread_t main_thread;
static sigset_t main_signals;
static pthread_barrier_t ready;
static uint64_t start_ns;
static atomic_bool stopping;
static atomic_uint finished;

/* In a fixed order, one method could meet the scheduler's tick every time. */
static void shuffle(struct probe **order, struct sampler *self,
		    unsigned int *seed)
{
	for (unsigned int i = 0; i < self->run->method_count; i++) {
		unsigned int other = rand_r(seed) % (i + 1);

		order[i] = order[other];
		order[other] = &self->probes[i];
	}
}

/*
 * Returns the next deadline as a time since the start. Deadlines that have passed
 * are skipped, as by cyclictest. The threads are spread evenly over the interval,
 * so that two on one CPU do not wait for each other.
 */
static uint64_t next_offset(const struct sampler *self)
{
	uint64_t interval = self->probes->interval_ns;
	uint64_t lead = interval * self->number / self->run->thread_count;
	uint64_t offset = clock_ns(CLOCK_MONOTONIC) - start_ns;

	return offset + interval - (offset + lead) % interval;
}

/* The schedule is kept on CLOCK_MONOTONIC, so that it survives a step of @clock. */
static uint64_t time_on(clockid_t clock, uint64_t monotonic_ns)
{
	if (clock == CLOCK_MONOTONIC)
		return monotonic_ns;
	monotonic_ns -= clock_ns(CLOCK_MONOTONIC);
	return monotonic_ns + clock_ns(clock);
}

static void note_breach(struct sampler *self, const char *method,
			uint64_t late_ns)
{
	if (atomic_exchange(&stopping, true))
		return;
	self->run->breach = (struct breach){
		.tracing_stopped = tracing_stop(method, late_ns),
		.method = method,
		.thread = self->number,
		.late_ns = late_ns,
	};
}

static void take_samples(struct sampler *self)
{
	const struct run *run = self->run;
	unsigned int count = run->method_count, seed = self->number + 1;
	struct probe *order[METHODS] = {}, *probe;

	for (uint64_t turn = 0; !stopping; turn++) {
		uint64_t offset = next_offset(self), late;

		if ((run->duration_ns && offset > run->duration_ns) ||
		    (run->loops && turn == run->loops * count))
			break;
		if (turn % count == 0)
			shuffle(order, self, &seed);
		probe = order[turn % count];
		late = probe_sample(probe, time_on(run->settings.clock->id,
						   start_ns + offset));
		if (run->breaktrace_ns && late > run->breaktrace_ns)
			note_breach(self, probe->result.name, late);
	}
	self->elapsed_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
}

static void *sampler_main(void *self)
{
	pthread_barrier_wait(&ready);
	take_samples(self);
	finished++;
	pthread_kill(main_thread, SIGNAL_FINISHED);
	return NULL;
}

static void on_wake(int number)
{
}

/* Without SA_RESTART, so that a long sleep ends at once. */
static void prepare_signals(void)
{
	struct sigaction action = { .sa_handler = on_wake };
	sigset_t wake;

	sigaction(SIGNAL_WAKE, &action, NULL);
	sigemptyset(&wake);
	sigaddset(&wake, SIGNAL_WAKE);
	pthread_sigmask(SIG_UNBLOCK, &wake, NULL);

	main_thread = pthread_self();
	sigemptyset(&main_signals);
	sigaddset(&main_signals, SIGINT);
	sigaddset(&main_signals, SIGTERM);
	sigaddset(&main_signals, SIGNAL_FINISHED);
	pthread_sigmask(SIG_BLOCK, &main_signals, NULL);
}

static void place(struct sampler *sampler)
{
	const struct run *run = sampler->run;
	struct sched_param param = { .sched_priority = run->priority };
	int err = 0;

	if (sampler->cpu >= 0) {
		cpu_set_t cpus = cpus_only(sampler->cpu);

		err = pthread_setaffinity_np(sampler->thread, sizeof(cpus),
					     &cpus);
	}
	if (err)
		die("cannot run on CPU %d: %s", sampler->cpu, strerror(err));
	if (run->priority)
		err = pthread_setschedparam(sampler->thread, SCHED_FIFO,
					    &param);
	if (err)
		die("cannot take priority %d: %s; run as root or raise 'ulimit -r'",
		    run->priority, strerror(err));
	for (unsigned int i = 0; i < run->method_count; i++)
		probe_place_driver(&sampler->probes[i], run->priority,
				   sampler->cpu);
}

void samplers_create(struct run *run)
{
	struct sched_param param;
	pthread_attr_t attributes;
	int policy, err;

	prepare_signals();
	pthread_barrier_init(&ready, NULL, run->thread_count + 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	for (unsigned int i = 0; i < run->thread_count; i++) {
		struct sampler *sampler = &run->samplers[i];

		err = pthread_create(&sampler->thread, &attributes,
				     sampler_main, sampler);
		if (err)
			die("cannot start %u threads: %s", run->thread_count,
			    strerror(err));
		place(sampler);
	}
	pthread_attr_destroy(&attributes);

	/* The priority may have been inherited, as from chrt(1). */
	if (!pthread_getschedparam(run->samplers->thread, &policy, &param))
		run->priority = param.sched_priority;
}

/* Returns whether SIGINT or SIGTERM came. A time-out of 0 is none. */
static bool await_signal(long timeout_ns)
{
	struct timespec timeout = { .tv_nsec = timeout_ns };
	int number =
		sigtimedwait(&main_signals, NULL, timeout_ns ? &timeout : NULL);

	return number == SIGINT || number == SIGTERM;
}

static void watch(struct run *run)
{
	bool progress = !run->quiet && is_terminal(stderr);

	do {
		if (progress) {
			run->elapsed_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
			fputs(ERASE_LINE, stderr);
			report_progress(run);
		}
		run->interrupted = await_signal(progress ? PROGRESS_NS : 0);
	} while (!run->interrupted && !stopping &&
		 finished < run->thread_count);
	if (progress)
		fputs(ERASE_LINE, stderr);
}

/* A thread misses a signal that comes just before it sleeps, so it is repeated. */
static void stop_all(struct run *run)
{
	stopping = true;
	while (finished < run->thread_count) {
		for (unsigned int i = 0; i < run->thread_count; i++)
			pthread_kill(run->samplers[i].thread, SIGNAL_WAKE);
		await_signal(WAKE_AGAIN_NS);
	}
}

void samplers_run(struct run *run)
{
	start_ns = clock_ns(CLOCK_MONOTONIC);
	pthread_barrier_wait(&ready);
	watch(run);
	stop_all(run);
	run->elapsed_ns = 0;
	for (unsigned int i = 0; i < run->thread_count; i++) {
		pthread_join(run->samplers[i].thread, NULL);
		if (run->samplers[i].elapsed_ns > run->elapsed_ns)
			run->elapsed_ns = run->samplers[i].elapsed_ns;
	}
}
