// SPDX-License-Identifier: GPL-2.0-only
/*
 * The timerfd that drives a heap, list or wheel in user space. It is set only
 * before the thread sleeps, so arming a timer makes no system call.
 */
#include <sys/timerfd.h>
#include <unistd.h>

#include "../subject.h"

static int fd;
static uint64_t set_for = NEVER, syscalls;

int alarm_open(void)
{
	fd = timerfd_create(CLOCK_MONOTONIC, 0);
	return or_errno(fd);
}

int alarm_sleep(uint64_t next, uint64_t until)
{
	uint64_t time = min_u64(next, until), ticks;
	struct itimerspec setting = { .it_value = to_timespec(time) };

	if (time <= now_ns())
		return 0;
	if (timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL))
		return -errno;
	return or_errno(read(fd, &ticks, sizeof(ticks)));
}

/* An event loop need not read this, because setting a timerfd also clears it. */
int alarm_fd(void)
{
	return fd;
}

static __attribute__((noinline)) int alarm_set(uint64_t time)
{
	struct itimerspec setting = { .it_value = to_timespec(time) };

	set_for = time;
	syscalls++;
	return or_errno(timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL));
}

/* Makes it ring at @time or earlier. @rang says that it has just rung. */
int alarm_advance(uint64_t time, bool rang)
{
	return rang || time < set_for ? alarm_set(time) : 0;
}

/* Makes it ring at @time and no earlier. */
int alarm_move(uint64_t time, bool rang)
{
	return rang || time != set_for ? alarm_set(time) : 0;
}

/* Counts the system calls of the two functions above. */
uint64_t alarm_syscalls(void)
{
	return syscalls;
}
