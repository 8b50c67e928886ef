// SPDX-License-Identifier: GPL-2.0-only
/* The timerfd that drives a structure in user space. Arming never touches it. */
#include <sys/timerfd.h>
#include <unistd.h>

#include "../subject.h"

static int fd;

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
