// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "system.h"

#define PAUSE_NS 10000000

/* A kernel without seccomp refuses only this question. A filter may refuse any prctl(). */
bool system_is_sandboxed(void)
{
	int mode = prctl(PR_GET_SECCOMP, 0UL, 0UL, 0UL, 0UL);

	if (mode < 0 && errno == EINVAL)
		return system_timer_slack() == SLACK_UNKNOWN;
	return mode;
}

/* The C library's prctl() would cut the result to an int, which holds 2 seconds. */
unsigned long system_timer_slack(void)
{
	return syscall(SYS_prctl, PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);
}

void system_init_lock(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
}

void system_pause(void)
{
	struct timespec pause = { .tv_nsec = PAUSE_NS };
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	clock_nanosleep(CLOCK_MONOTONIC, 0, &pause, NULL);
	pthread_setcancelstate(state, NULL);
}
