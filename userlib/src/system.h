/* SPDX-License-Identifier: MIT */
/* Calls to the system that several parts of the library make in the same way. */
#ifndef KTW_SYSTEM_H
#define KTW_SYSTEM_H

#include <pthread.h>

/*
 * Starts a thread with the caller's priority and CPUs, and with every signal
 * blocked but those that a fault raises. Returns 0 or a negative errno.
 */
int system_start_thread(pthread_t *thread, const pthread_attr_t *attributes,
			void *(*function)(void *), void *arg);

/* Initialises a mutex whose holder runs at the priority of any higher thread that waits. */
void system_init_lock(pthread_mutex_t *lock);

/* Sleeps for a while, before a call that was refused is tried again. */
void system_pause(void);

/* Returns an eventfd that does not block, or a negative errno. */
int system_create_event(void);

/* These make an eventfd readable and not readable. Neither is a cancellation point. */
int system_post_event(int fd);
int system_clear_event(int fd);

#endif /* KTW_SYSTEM_H */
