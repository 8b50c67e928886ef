// SPDX-License-Identifier: MIT
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "system.h"

#define PAUSE_NS 10000000

int system_start_thread(pthread_t *thread, const pthread_attr_t *attributes,
			void *(*function)(void *), void *arg)
{
	/* If these were blocked, a fault would kill the process without its handler. */
	static const int faults[] = { SIGBUS,  SIGFPE, SIGILL,
				      SIGSEGV, SIGSYS, SIGTRAP };
	sigset_t blocked, saved;
	size_t i;
	int err;

	sigfillset(&blocked);
	for (i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &saved);
	err = pthread_create(thread, attributes, function, arg);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return -err;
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

int system_create_event(void)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

int system_post_event(int fd)
{
	uint64_t count = 1;

	return syscall(SYS_write, fd, &count, sizeof(count)) < 0 ? -errno : 0;
}

int system_clear_event(int fd)
{
	uint64_t count;

	return syscall(SYS_read, fd, &count, sizeof(count)) < 0 ? -errno : 0;
}
