// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: irqoff TIMERS
 *
 * Puts a plain wheel and a shared one through each job that takes the lock, with
 * ktwheel_irqoff.ko watching, and prints "JOB NANOSECONDS" for the longest
 * interrupt delay.
 */
#include "irqoff_jobs.h"

static void print(const struct jobs *jobs, const char *job, long longest)
{
	printf("%s%s %ld\n", job, jobs->exact ? "-exact" : "", longest);
}

int main(int argc, char **argv)
{
	struct jobs jobs = { .report = print };
	int exact;

	jobs.timers = argc == 2 ? atoi(argv[1]) : 0;
	if (jobs.timers < 3 * ENTRIES)
		errx(2, "usage: irqoff TIMERS, of which at least %d",
		     3 * ENTRIES);
	need(!mlockall(MCL_CURRENT), "mlockall");

	irqoff_begin();
	spin_until(now_ns() + 20 * MS);
	end_job(&jobs, "nothing");
	for (exact = 0; exact < 2; exact++) {
		jobs.exact = exact;
		run_plain_jobs(&jobs);
		run_shared_jobs(&jobs);
	}
	return 0;
}
