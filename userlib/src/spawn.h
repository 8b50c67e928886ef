/* SPDX-License-Identifier: MIT */
/* Starting one of the library's threads, with the right stack, signals and priority. */
#ifndef KTW_SPAWN_H
#define KTW_SPAWN_H

#include <pthread.h>
#include <stdbool.h>

/**
 * struct thread - a thread of the library's
 * @handle: set once it has been started
 * @function: what it runs
 * @arg: the argument of @function
 * @policy: that of the thread that started it, perhaps with SCHED_RESET_ON_FORK
 * @nice: the nice value of that thread, if it has the flag
 * @lost_priority: it was not allowed the real-time priority of that thread
 */
struct thread {
	pthread_t handle;
	void (*function)(void *arg);
	void *arg;
	int policy;
	int nice;
	bool lost_priority;
};

/*
 * Starts a thread with the caller's priority and CPUs, and with every signal blocked but
 * those that a fault raises. The program's code may use @stack_bytes of its stack.
 * Returns 0 or a negative errno.
 */
int spawn_thread(struct thread *thread, size_t stack_bytes,
		 void (*function)(void *arg), void *arg);

/* Whether the caller is SCHED_FIFO or SCHED_RR, so that a new thread would be too. */
bool spawn_is_real_time(void);

#endif /* KTW_SPAWN_H */
