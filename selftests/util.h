/* SPDX-License-Identifier: GPL-2.0-only */
/* What the C tests share. Calls return a negative errno on failure. */
#ifndef SELFTESTS_UTIL_H
#define SELFTESTS_UTIL_H

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "random.h"

#define US 1000ULL
#define MS 1000000ULL
#define SECOND 1000000000ULL
#define HOUR (3600 * SECOND)
#define NOBODY 65534

static inline long result(long ret)
{
	return ret < 0 ? -errno : ret;
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline void sleep_ns(uint64_t ns)
{
	struct timespec left = { ns / SECOND, ns % SECOND };

	while (nanosleep(&left, &left))
		;
}

static inline bool readable(int fd, int timeout_ms)
{
	struct pollfd poller = { .fd = fd, .events = POLLIN };

	return poll(&poller, 1, timeout_ms) == 1;
}

static inline void ignore_signal(int signal)
{
}

/* Interrupts the process every few milliseconds, until stop_signals(). */
static inline void start_signals(int flags)
{
	struct sigaction action = { .sa_handler = ignore_signal };
	struct itimerval every = { { 0, 5000 }, { 0, 5000 } };

	action.sa_flags = flags;
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &every, NULL);
}

static inline void stop_signals(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

static inline int write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY), ret;

	if (fd < 0)
		return -errno;
	ret = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return ret;
}

/* Returns a buffer that the next call reuses; empty if there is no such file. */
static inline const char *read_text(const char *path)
{
	static char text[65536];
	FILE *file = fopen(path, "r");

	text[file ? fread(text, 1, sizeof(text) - 1, file) : 0] = 0;
	if (file)
		fclose(file);
	return text;
}

static inline bool counting_instructions(void)
{
	return strstr(read_text("/proc/cmdline"), "ktwheel_icount");
}

static inline bool kernel_is_preempt_rt(void)
{
	return strstr(read_text("/proc/version"), "PREEMPT_RT");
}

/* Runs the calling thread on the @n-th CPU, counting round. */
static inline int pin_to_cpu(int n)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(n % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
	return result(sched_setaffinity(0, sizeof(cpus), &cpus));
}

static inline int set_fifo(int priority)
{
	struct sched_param param = { .sched_priority = priority };

	return -pthread_setschedparam(pthread_self(), SCHED_FIFO, &param);
}

/* The calling thread stays root, and so can still open the device. */
static inline int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { 0 };

	return result(syscall(SYS_capset, &header, none));
}

/* Returns a child's exit status, or minus the signal that killed it. */
static inline int reap(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) != pid)
		return 255;
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

#endif /* SELFTESTS_UTIL_H */
