/* SPDX-License-Identifier: MIT */
/* Calls to the system that several parts of the library make in the same way. */
#ifndef KTW_SYSTEM_H
#define KTW_SYSTEM_H

#include <pthread.h>
#include <stdbool.h>

/* Whether a seccomp filter is in force, which may kill the process for an unlisted call. */
bool system_is_sandboxed(void);

/* The calling thread's timer slack in nanoseconds, or SLACK_UNKNOWN if that is refused. */
unsigned long system_timer_slack(void);

#define SLACK_UNKNOWN (-1UL)

/* Initialises a mutex whose holder runs at the priority of any higher thread that waits. */
void system_init_lock(pthread_mutex_t *lock);

/* Sleeps for a while, before a call that was refused is tried again. */
void system_pause(void);

#endif /* KTW_SYSTEM_H */
