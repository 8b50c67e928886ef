/* SPDX-License-Identifier: MIT */
/* How the timerfd backend sleeps until a time on the wheel's clock. */
#ifndef KTW_SLEEP_H
#define KTW_SLEEP_H

#include "../wheel.h"

/* Opens a timerfd for times on @clock. */
int sleep_open_timerfd(struct descriptor *descriptor, clockid_t clock);

/* Makes such a timerfd readable at @when. For CLOCK_TAI it may become readable sooner. */
int sleep_set_timerfd(int fd, clockid_t clock, uint64_t when);

/* The sleep of ktw_wait(). Only @when or a signal handler ends it. */
int sleep_until(struct ktw *wheel, uint64_t when);

/**
 * struct sleeper - the sleep of one of the library's threads; zero when it is new
 * @woken: a futex by which other threads end the sleep. Unlike a descriptor, the program
 *	cannot close it.
 */
struct sleeper {
	uint32_t woken;
};

/* Sleeps until @when or less. Returns how many system calls it made, or a negative errno. */
int sleeper_sleep(struct sleeper *sleeper, clockid_t clock, uint64_t when);

/* Ends the present sleep, or else the next. */
void sleeper_wake(struct sleeper *sleeper);

#endif /* KTW_SLEEP_H */
