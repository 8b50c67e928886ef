/* SPDX-License-Identifier: MIT */
/* How the timerfd backend sleeps until a time on the wheel's clock. */
#ifndef KTW_SLEEP_H
#define KTW_SLEEP_H

#include "../wheel.h"

/* Returns a timerfd for times on @clock, or an error. */
int sleep_create_timerfd(clockid_t clock);

/* Makes such a timerfd readable at @when, or on CLOCK_TAI at a step before it. */
int sleep_set_timerfd(int fd, clockid_t clock, uint64_t when);

/**
 * struct slack_memo - what was last learnt of the sleeping thread's timer slack
 * @none_until: it had none shortly before this time
 */
struct slack_memo {
	uint64_t none_until;
};

/* Sleeps until @when or a signal handler. Nothing else can end it. */
int sleep_alone(struct ktw *wheel, struct slack_memo *memo, uint64_t when);

/**
 * struct sleeper - the sleep of one of the library's threads
 * @timer_fd: follows the wheel's clock through steps and suspends
 * @wake_fd: an eventfd by which other threads end the sleep
 * @watched: a set of descriptors with room for both
 */
struct sleeper {
	int timer_fd;
	int wake_fd;
	unsigned long *watched;
};

/* After a failure too, sleeper_close() must follow. */
int sleeper_open(struct sleeper *sleeper, clockid_t clock);
void sleeper_close(struct sleeper *sleeper);

/* Sleeps until @when. Returns the system calls that it made, or an error. */
int sleeper_sleep(struct sleeper *sleeper, clockid_t clock, uint64_t when);

/* Ends the present sleep, or else the next. */
int sleeper_wake(const struct sleeper *sleeper);

#endif /* KTW_SLEEP_H */
