// SPDX-License-Identifier: GPL-2.0-only
/*
 * How many more timers two threads move than one, each on its own CPU with its
 * own instance. Every move is to an earlier time, which no subject can defer.
 */
#include <pthread.h>
#include <sched.h>

#include "../bench.h"

#define ROUNDS 5
#define ROUND_NS (100 * MSEC)

static pthread_barrier_t barrier;
static cpu_set_t allowed;

/* By round, number of threads at work less one, and thread. */
static double rates[ROUNDS][2][2];

static void keep_to_cpu(int nth)
{
	cpu_set_t cpus;
	int cpu = 0;

	while (!CPU_ISSET(cpu, &allowed) || nth--)
		cpu++;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	must(or_errno(sched_setaffinity(0, sizeof(cpus), &cpus)),
	     "cannot keep to one CPU");
}

static double move_timers(uint64_t *deadline)
{
	uint64_t start = now_ns(), moves = 0;
	int i;

	do {
		for (i = 0; i < 1024; i++)
			must(run.subject->arm(moves++ % run.timers,
					      *deadline -= USEC),
			     "cannot arm");
	} while (now_ns() < start + ROUND_NS);
	return (double)moves / (now_ns() - start);
}

static void *work(void *second)
{
	uint64_t deadline = now_ns() + 3600 * SEC;
	int self = !!second, round, others;

	keep_to_cpu(self);
	/* One after the other, as there is one meter. */
	for (round = 0; round < 2; round++) {
		if (round == self)
			open_timers((struct setup){ .timers = run.timers });
		pthread_barrier_wait(&barrier);
	}
	for (round = 0; round < ROUNDS; round++) {
		for (others = 0; others < 2; others++) {
			if (self <= others)
				rates[round][others][self] =
					move_timers(&deadline);
			pthread_barrier_wait(&barrier);
		}
	}
	return NULL;
}

void run_threads(void)
{
	double best[2] = {};
	pthread_t thread;
	int round, others;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	if (!run.subject->per_thread || CPU_COUNT(&allowed) < 2)
		stop("unsupported");
	pthread_barrier_init(&barrier, NULL, 2);
	must(-pthread_create(&thread, NULL, work, &barrier),
	     "cannot start a thread");
	work(NULL);
	pthread_join(thread, NULL);

	for (round = 0; round < ROUNDS; round++) {
		for (others = 0; others < 2; others++) {
			const double *rate = rates[round][others];

			if (rate[0] + rate[1] > best[others])
				best[others] = rate[0] + rate[1];
		}
	}
	report("speed-up", best[1] / best[0], "times");
}
