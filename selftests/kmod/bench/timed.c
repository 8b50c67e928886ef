// SPDX-License-Identifier: GPL-2.0-only
/* What each call and a timer's whole life cost in real time, in User-Mode Linux. */
#include "bench.h"

static void time_calls(const char *metric, const struct subject *subject,
		       void (*call)(struct item *item, u64 time),
		       unsigned int from_s, unsigned int to_s)
{
	bench_plan(from_s * NSEC_PER_SEC, (to_s - from_s) * NSEC_PER_SEC);
	bench_report_each(metric, bench_sweep(subject, call));
}

static int time_life(const struct subject *subject)
{
	u64 arm, expire = 0;

	bench_plan(LIFE_FIRST_NS, LIFE_SPAN_NS);
	bench_expect_expiries();
	arm = bench_sweep(subject, subject->arm);
	while (bench_waiting())
		expire += bench_pass_time(20 * NSEC_PER_MSEC);
	bench_report_each("life", arm + expire);
	bench_report_each("expire", expire);
	return bench_check_expiries();
}

int bench_timed(const struct subject *subject)
{
	int round, err = 0;

	for (round = 0; round < ROUNDS && !err; round++) {
		time_calls("arm", subject, subject->arm, 10, 20);
		time_calls("later", subject, subject->arm, 20, 30);
		time_calls("earlier", subject, subject->arm, 1, 10);
		time_calls("cancel", subject, subject->cancel, 0, 0);
		err = time_life(subject);
	}
	return err;
}
