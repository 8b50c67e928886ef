// SPDX-License-Identifier: GPL-2.0-only
/* The busy task: a real-time process that takes most of the measuring CPU. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bench.h"

#define PRIORITY 50
#define PERIOD_NS (6 * MSEC)
#define BUSY_NS (5 * MSEC)

static _Noreturn void keep_busy(void)
{
	struct timespec rest = to_timespec(PERIOD_NS - BUSY_NS);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	set_priority(PRIORITY);
	for (;;) {
		uint64_t end = now_ns() + BUSY_NS;
		int i;

		while (now_ns() < end)
			for (i = 0; i < 100; i++)
				burn();
		nanosleep(&rest, NULL);
	}
}

/* Call this before opening the subject, so that its threads share the one CPU. */
void busy_task_prepare(void)
{
	cpu_set_t cpus;

	if (run.priority <= PRIORITY)
		fail("needs a --priority above 50", 0);
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	must(or_errno(sched_setaffinity(0, sizeof(cpus), &cpus)),
	     "cannot keep to one CPU");
}

/* Raises the caller to run.priority, and starts the task, which ends when it does. */
void busy_task_start(void)
{
	pid_t child;

	set_priority(run.priority);
	child = fork();
	must(or_errno(child), "cannot fork");
	if (!child)
		keep_busy();
}
