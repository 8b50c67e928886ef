// SPDX-License-Identifier: MIT
/*
 * On PREEMPT_RT a timerfd wakes its reader from a softirq thread, behind every
 * real-time task. The time-out of a real-time task's own sleep is a hard
 * interrupt instead. So every sleep here has a time-out, even if a timerfd would end it.
 */
#include <limits.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "../system.h"
#include "sleep.h"

#define LONG_BITS (sizeof(long) * CHAR_BIT)

/* Timer slack of this much does no harm. */
#define HARMLESS_SLACK_NS 1

/* A thread that had no timer slack is not asked again for this long. */
#define RECHECK_SLACK_NS (10 * KTW_MSEC)

/* A time beyond what time_t holds is as good as never. */
static struct timespec to_timespec(uint64_t ns)
{
	uint64_t most = sizeof(time_t) == 4 ? INT32_MAX : INT64_MAX / KTW_SEC;

	return (struct timespec){ (time_t)min_u64(ns / KTW_SEC, most),
				  (long)(ns % KTW_SEC) };
}

/* There is no timerfd on CLOCK_TAI, so CLOCK_REALTIME stands in for it. */
int sleep_create_timerfd(clockid_t clock)
{
	int fd = timerfd_create(clock == CLOCK_TAI ? CLOCK_REALTIME : clock,
				TFD_CLOEXEC | TFD_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

static int set_timerfd(int fd, int flags, uint64_t when)
{
	struct itimerspec value = { 0 };

	/* A time of zero would disarm the timerfd. */
	if (when < KTWHEEL_END_OF_TIME)
		value.it_value = to_timespec(when ?: 1);
	return timerfd_settime(fd, TFD_TIMER_ABSTIME | flags, &value, NULL) ?
		       -errno :
		       0;
}

/* How far CLOCK_TAI is ahead of CLOCK_REALTIME, which is whole seconds. */
static uint64_t tai_offset(void)
{
	uint64_t before, tai, after;

	do {
		before = read_clock(CLOCK_REALTIME);
		tai = read_clock(CLOCK_TAI);
		after = read_clock(CLOCK_REALTIME);
	} while (after - before >= KTW_SEC);
	return (tai - before) / KTW_SEC * KTW_SEC;
}

/*
 * A leap second changes the offset, and also steps CLOCK_REALTIME. With
 * TFD_TIMER_CANCEL_ON_SET that step makes the descriptor readable, so the program wakes
 * and sets it again with the new offset. The first such setting fails with ECANCELED.
 */
static int set_timerfd_on_tai(int fd, uint64_t when)
{
	int err;

	do {
		err = set_timerfd(fd, TFD_TIMER_CANCEL_ON_SET,
				  when - min_u64(when, tai_offset()));
	} while (err == -ECANCELED);
	return err;
}

int sleep_set_timerfd(int fd, clockid_t clock, uint64_t when)
{
	if (unlikely(clock == CLOCK_TAI) && when < KTWHEEL_END_OF_TIME)
		return set_timerfd_on_tai(fd, when);
	return set_timerfd(fd, 0, when);
}

/*
 * The kernel may prolong an ordinary thread's sleep by its timer slack, 50
 * microseconds by default, so that is taken away for the time of the sleep.
 */
int sleep_until(struct ktw *wheel, struct thread_slack *known, uint64_t when)
{
	struct timespec until = to_timespec(when);
	uint64_t now = wheel_time(wheel);
	int slack = 0, err;

	if (known->none_until - now > RECHECK_SLACK_NS) {
		slack = prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);
		known->none_until =
			slack > HARMLESS_SLACK_NS ? 0 : now + RECHECK_SLACK_NS;
		wheel->syscalls += slack > HARMLESS_SLACK_NS ? 3 : 1;
	}
	wheel->syscalls++;
	if (slack > HARMLESS_SLACK_NS)
		prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
	err = clock_nanosleep(wheel->clock, TIMER_ABSTIME, &until, NULL);
	if (slack > HARMLESS_SLACK_NS)
		prctl(PR_SET_TIMERSLACK, (unsigned long)slack, 0UL, 0UL, 0UL);
	return -err;
}

static int highest_fd(const struct sleeper *sleeper)
{
	return sleeper->timer_fd > sleeper->wake_fd ? sleeper->timer_fd :
						      sleeper->wake_fd;
}

int sleeper_open(struct sleeper *sleeper, clockid_t clock)
{
	*sleeper = (struct sleeper){ .wake_fd = -1 };
	sleeper->timer_fd = sleep_create_timerfd(clock);
	if (sleeper->timer_fd < 0)
		return sleeper->timer_fd;
	sleeper->wake_fd = system_create_event();
	if (sleeper->wake_fd < 0)
		return sleeper->wake_fd;
	sleeper->fds = calloc(highest_fd(sleeper) / LONG_BITS + 1,
			      sizeof(*sleeper->fds));
	return sleeper->fds ? 0 : -ENOMEM;
}

void sleeper_close(struct sleeper *sleeper)
{
	if (sleeper->timer_fd >= 0)
		close(sleeper->timer_fd);
	if (sleeper->wake_fd >= 0)
		close(sleeper->wake_fd);
	free(sleeper->fds);
}

/* FD_SET() cannot be used, since a descriptor may be FD_SETSIZE or higher. */
static void add_fd(struct sleeper *sleeper, int fd)
{
	sleeper->fds[fd / LONG_BITS] |= 1UL << fd % LONG_BITS;
}

/* This uses pselect(), because a sandbox's RLIMIT_NOFILE of 0 fails ppoll(). */
int sleeper_sleep(struct sleeper *sleeper, clockid_t clock, uint64_t when)
{
	int err = sleep_set_timerfd(sleeper->timer_fd, clock, when);
	uint64_t now = read_clock(clock);
	struct timespec timeout = to_timespec(when > now ? when - now : 0);
	int wake_fd = sleeper->wake_fd;

	if (err)
		return err;
	add_fd(sleeper, sleeper->timer_fd);
	add_fd(sleeper, wake_fd);
	if (pselect(highest_fd(sleeper) + 1, (fd_set *)sleeper->fds, NULL, NULL,
		    when < KTWHEEL_END_OF_TIME ? &timeout : NULL, NULL) < 0)
		return -errno;
	if (!(sleeper->fds[wake_fd / LONG_BITS] >> wake_fd % LONG_BITS & 1))
		return 2;
	system_clear_event(wake_fd);
	return 3;
}

int sleeper_wake(const struct sleeper *sleeper)
{
	return system_post_event(sleeper->wake_fd);
}
