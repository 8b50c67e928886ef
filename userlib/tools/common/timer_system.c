// SPDX-License-Identifier: MIT
#include <strings.h>
#include <time.h>

#include "args.h"
#include "timer_system.h"
#include "text.h"

const char *const timer_system_names[TIMER_SYSTEMS] = {
	[SYSTEM_KTWHEEL] = "ktwheel",
	[SYSTEM_HRTIMER] = "hrtimer",
	[SYSTEM_TIMER_LIST] = "timer_list",
};

static unsigned int parse_system(const char *name)
{
	for (int system = 0; system < TIMER_SYSTEMS; system++)
		if (!strcasecmp(name, timer_system_names[system]))
			return system;
	usage_error("--systems '%s': give ktwheel, hrtimer or timer_list",
		    name);
}

unsigned int timer_systems_parse(const char *list)
{
	return args_set(list, parse_system);
}

/* The coarse clocks move once a jiffy. */
uint64_t jiffy_ns(void)
{
	struct timespec resolution;

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return resolution.tv_nsec;
}
