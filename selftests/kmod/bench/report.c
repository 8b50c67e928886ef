// SPDX-License-Identifier: GPL-2.0-only
/* Collects lines of "METRIC VALUE" in the module's parameter "results". */
#include <linux/module.h>

#include "bench.h"

static char results[1024];
module_param_string(results, results, sizeof(results), 0444);

void bench_report(const char *format, ...)
{
	size_t length = strlen(results);
	va_list args;

	va_start(args, format);
	vscnprintf(results + length, sizeof(results) - length, format, args);
	va_end(args);
}

/* Reports each timer's share of a cost. */
void bench_report_each(const char *metric, u64 total_ns)
{
	u64 tenths = total_ns * 10 / bench_timers;

	bench_report("%s %llu.%llu\n", metric, tenths / 10, tenths % 10);
}
