/* SPDX-License-Identifier: MIT */
/* How the timerfd backend sleeps until a time on the wheel's clock. */
#ifndef KTW_SLEEP_H
#define KTW_SLEEP_H

#include "../wheel.h"

/* Returns a timerfd for times on @clock, or an error. */
int sleep_create_timerfd(clockid_t clock);

/*
 * Makes such a timerfd readable at @when. For CLOCK_TAI it also becomes readable if the
 * clock is stepped before then.
 */
int sleep_set_timerfd(int fd, clockid_t clock, uint64_t when);

/**
 * struct thread_slack - what was last learnt of the sleeping thread's timer slack
 * @none_until: until this time it is assumed to have none
 */
struct thread_slack {
	uint64_t none_until;
};

/* The sleep of ktw_wait(). Only @when or a signal handler ends it. */
int sleep_until(struct ktw *wheel, struct thread_slack *known, uint64_t when);

/**
 * struct sleeper - the sleep of one of the library's threads
 * @timer_fd: follows the wheel's clock through steps and suspends
 * @wake_fd: an eventfd by which other threads end the sleep
 * @fds: a set of descriptors with room for both
 */
struct sleeper {
	int timer_fd;
	int wake_fd;
	unsigned long *fds;
};

/* sleeper_close() must follow even a failure. */
int sleeper_open(struct sleeper *sleeper, clockid_t clock);
void sleeper_close(struct sleeper *sleeper);

/* Sleeps until @when. Returns how many system calls it made, or a negative errno. */
int sleeper_sleep(struct sleeper *sleeper, clockid_t clock, uint64_t when);

/* Ends the present sleep, or else the next. */
int sleeper_wake(const struct sleeper *sleeper);

#endif /* KTW_SLEEP_H */
