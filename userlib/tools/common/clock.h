/* SPDX-License-Identifier: MIT */
/* The system's clocks, in nanoseconds. */
#ifndef CLOCK_H
#define CLOCK_H

#include <time.h>

#include <ktwheel.h>

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * KTW_SEC + now.tv_nsec;
}

static inline struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ ns / KTW_SEC, ns % KTW_SEC };
}

#endif /* CLOCK_H */
