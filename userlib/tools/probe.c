// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "probe.h"
#include "text.h"

#define BACKGROUND_PERIOD_NS (60 * KTW_SEC)

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * KTW_SEC + now.tv_nsec;
}

static struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ ns / KTW_SEC, ns % KTW_SEC };
}

static int sleep_nanosleep(struct probe *probe, uint64_t deadline_ns)
{
	struct timespec until = to_timespec(deadline_ns);
	int err = clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);

	probe->woke_ns = clock_ns(CLOCK_MONOTONIC);
	return -err;
}

void probe_open_nanosleep(struct probe *probe)
{
	probe->name = "clock_nanosleep";
	probe->sleep = sleep_nanosleep;
}

static int sleep_timerfd(struct probe *probe, uint64_t deadline_ns)
{
	struct itimerspec setting = { .it_value = to_timespec(deadline_ns) };
	uint64_t count;

	if (timerfd_settime(probe->timerfd, TFD_TIMER_ABSTIME, &setting,
			    NULL) ||
	    read(probe->timerfd, &count, sizeof(count)) < 0)
		return -errno;
	probe->woke_ns = clock_ns(CLOCK_MONOTONIC);
	return 0;
}

void probe_open_timerfd(struct probe *probe)
{
	probe->name = "timerfd";
	probe->sleep = sleep_timerfd;
	probe->timerfd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (probe->timerfd < 0)
		die("cannot create a timerfd: %s", strerror(errno));
}

/* Not expiry->fired_ns, which leaves out the way back to the program. */
static void on_deadline(struct ktw_timer *timer,
			const struct ktw_expiry *expiry, void *data)
{
	struct probe *probe = data;

	probe->woke_ns = clock_ns(CLOCK_MONOTONIC);
}

static void on_background(struct ktw_timer *timer,
			  const struct ktw_expiry *expiry, void *data)
{
}

static int sleep_wheel(struct probe *probe, uint64_t deadline_ns)
{
	int result = ktw_arm_at(&probe->timer, deadline_ns);

	probe->woke_ns = 0;
	while (result >= 0 && !probe->woke_ns)
		result = ktw_wait(probe->wheel, KTW_NEVER);
	return result;
}

void probe_open_wheel(struct probe *probe, const struct ktw_options *options,
		      uint32_t background)
{
	int err = ktw_open(&probe->wheel, options);

	if (err)
		die("cannot open a wheel: %s; 'ktwheel check' says why",
		    strerror(-err));
	probe->name = options->spin_ns ? "ktwheel-spin" : "ktwheel";
	probe->sleep = sleep_wheel;
	probe->background = calloc(background, sizeof(struct ktw_timer));
	if (background && !probe->background)
		die("no memory for %u background timers", background);

	err = ktw_timer_init(&probe->timer, probe->wheel, KTW_EXACT,
			     on_deadline, probe);
	for (uint32_t i = 0; !err && i < background; i++)
		err = ktw_timer_init(&probe->background[i], probe->wheel, 0,
				     on_background, NULL);
	if (err)
		die("cannot create %u timers: %s", background + 1,
		    err == -ENOSPC ? "a wheel does not hold so many" :
				     strerror(-err));
}

void probe_start(struct probe *probe, uint32_t background)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	int err = 0;

	if (!probe->wheel)
		return;
	for (uint32_t i = 0; !err && i < background; i++)
		err = ktw_arm_every(&probe->background[i],
				    now + BACKGROUND_PERIOD_NS / background *
						    (i + 1),
				    BACKGROUND_PERIOD_NS);
	err = err ?: ktw_flush(probe->wheel);
	if (err)
		die("cannot arm the background timers: %s", strerror(-err));
}

void probe_sample(struct probe *probe, uint64_t deadline_ns)
{
	uint64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	int err = probe->sleep(probe, deadline_ns);

	if (err == -EINTR)
		return;
	if (err < 0)
		die("%s failed: %s", probe->name, strerror(-err));
	if (probe->woke_ns < deadline_ns)
		die("%s woke %s early", probe->name,
		    PRETTY_NS(deadline_ns - probe->woke_ns));
	probe->cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
	histogram_add(&probe->lateness, probe->woke_ns - deadline_ns);
}

void probe_close(struct probe *probe)
{
	if (probe->sleep == sleep_timerfd)
		close(probe->timerfd);
	ktw_close(probe->wheel);
	free(probe->background);
}
