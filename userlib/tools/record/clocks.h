/* SPDX-License-Identifier: MIT */
/* How the clocks that timers run on stand to the kernel's CLOCK_MONOTONIC. */
#ifndef RECORD_CLOCKS_H
#define RECORD_CLOCKS_H

#include <stdint.h>
#include <time.h>

/* How far each is ahead of it. @own is for this process's CLOCK_MONOTONIC. */
struct clocks {
	int64_t realtime, boottime, tai, own;
};

struct clocks clocks_measure(void);

/* The kernel's CLOCK_MONOTONIC, whatever the time namespace. */
uint64_t clocks_now(const struct clocks *clocks);

int64_t clocks_offset(const struct clocks *clocks, clockid_t clock);

/* The clock whose offset is nearest to @offset. */
clockid_t clocks_nearest(const struct clocks *clocks, int64_t offset);

/* The clock of @deadline: @likely, unless a date and an uptime cannot be. */
clockid_t clocks_guess(const struct clocks *clocks, clockid_t likely,
		       uint64_t deadline);

#endif /* RECORD_CLOCKS_H */
