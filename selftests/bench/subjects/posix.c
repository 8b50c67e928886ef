// SPDX-License-Identifier: GPL-2.0-only
/* POSIX timers, whose signals are read in bulk from a signalfd. */
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "../subject.h"

#define SIGNALS 256

static struct timer {
	timer_t handle;
	uint64_t deadline;
} * timers;

static int fd;

static int posix_open(const struct setup *setup)
{
	sigset_t set;

	timers = calloc(setup->timers, sizeof(*timers));
	if (!timers)
		return -ENOMEM;
	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &set, NULL);
	fd = signalfd(-1, &set, SFD_NONBLOCK);
	return or_errno(fd);
}

static int posix_create(uint32_t id)
{
	struct sigevent event = {
		.sigev_notify = SIGEV_SIGNAL,
		.sigev_signo = SIGRTMIN,
		.sigev_value.sival_int = id,
	};

	return or_errno(
		timer_create(CLOCK_MONOTONIC, &event, &timers[id].handle));
}

static int posix_arm(uint32_t id, uint64_t deadline)
{
	struct itimerspec setting = { .it_value = to_timespec(deadline) };

	timers[id].deadline = deadline;
	return or_errno(timer_settime(timers[id].handle, TIMER_ABSTIME,
				      &setting, NULL));
}

static int posix_cancel(uint32_t id)
{
	return posix_arm(id, 0);
}

static int posix_wait(uint64_t until)
{
	struct timespec left = to_timespec(time_between(now_ns(), until));
	static struct signalfd_siginfo signals[SIGNALS];
	struct pollfd ready = { fd, POLLIN, 0 };
	ssize_t bytes;
	uint64_t now;
	size_t i;

	if (ppoll(&ready, 1, until == NEVER ? NULL : &left, NULL) < 0)
		return -errno;
	bytes = ready.revents ? read(fd, signals, sizeof(signals)) : 0;
	if (bytes < 0)
		return errno == EAGAIN ? 0 : -errno;

	now = now_ns();
	for (i = 0; i < bytes / sizeof(*signals); i++) {
		struct timer *timer = &timers[signals[i].ssi_int];

		/* The timer may have been moved since the signal was sent. */
		if (timer->deadline && timer->deadline <= now) {
			timer->deadline = 0;
			expired(signals[i].ssi_int);
		}
	}
	return 0;
}

SUBJECT(posix, .name = "posix", .suits = FOR_WAITING,
	.summary = "POSIX timers, read in bulk from a signalfd", .heavy = true,
	.open = posix_open, .create = posix_create, .arm = posix_arm,
	.cancel = posix_cancel, .wait = posix_wait);
