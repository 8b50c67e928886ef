// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/cpus.h"
#include "common/text.h"
#include "probe.h"

#define BACKGROUND_PERIOD_NS (60 * KTW_SEC)

static void note_wake_up(struct probe *probe)
{
	probe->woke_ns = clock_ns(probe->settings->clock->id);
}

static int sleep_nanosleep(struct probe *probe, uint64_t deadline_ns)
{
	struct timespec until = to_timespec(deadline_ns);
	int err = clock_nanosleep(probe->settings->clock->id, TIMER_ABSTIME,
				  &until, NULL);

	note_wake_up(probe);
	return -err;
}

static int sleep_timerfd(struct probe *probe, uint64_t deadline_ns)
{
	struct itimerspec setting = { .it_value = to_timespec(deadline_ns) };
	uint64_t count;

	if (timerfd_settime(probe->fd, TFD_TIMER_ABSTIME, &setting, NULL) ||
	    read(probe->fd, &count, sizeof(count)) < 0)
		return -errno;
	note_wake_up(probe);
	return 0;
}

/* Not expiry->fired_ns, which leaves out the way back to the program. */
static void on_deadline(struct ktw_timer *timer,
			const struct ktw_expiry *expiry, void *probe)
{
	note_wake_up(probe);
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

static int sleep_epoll(struct probe *probe, uint64_t deadline_ns)
{
	int result = ktw_arm_at(&probe->timer, deadline_ns);
	struct epoll_event event;

	probe->woke_ns = 0;
	while (result >= 0 && !probe->woke_ns) {
		if (epoll_wait(probe->fd, &event, 1, -1) < 0)
			return -errno;
		result = ktw_dispatch(probe->wheel, 0);
	}
	return result;
}

static const struct {
	const char *name;
	/* Sets woke_ns, or returns a negative errno. */
	int (*sleep)(struct probe *probe, uint64_t deadline_ns);
} methods[METHODS] = {
	[METHOD_WAIT] = { "ktwheel", sleep_wheel },
	[METHOD_SPIN] = { "ktwheel-spin", sleep_wheel },
	[METHOD_TIMERFD] = { "timerfd", sleep_timerfd },
	[METHOD_NANOSLEEP] = { "clock_nanosleep", sleep_nanosleep },
	[METHOD_EPOLL] = { "ktwheel-epoll", sleep_epoll },
	[METHOD_DRIVER] = { "ktwheel-driver", sleep_epoll },
};

const char *method_name(enum method method)
{
	return methods[method].name;
}

static void open_timerfd(struct probe *probe)
{
	const struct clock_choice *clock = probe->settings->clock;

	probe->fd = timerfd_create(clock->id, TFD_CLOEXEC);
	if (probe->fd < 0)
		die("cannot create a timerfd on the %s clock: %s", clock->name,
		    strerror(errno));
}

static void open_wheel(struct probe *probe)
{
	const struct probe_settings *settings = probe->settings;
	struct ktw_options options = {
		.backend = settings->backend,
		.flags = settings->clock->wheel_flag,
	};
	struct ktw_info info;
	int err;

	if (probe->method == METHOD_SPIN)
		options.spin_ns = settings->spin_ns;
	if (probe->method == METHOD_EPOLL)
		options.flags |= KTW_NO_DRIVER_THREAD;
	if (probe->method == METHOD_DRIVER)
		options.flags |= KTW_DRIVER_THREAD;
	err = ktw_open(&probe->wheel, &options);
	err = err ?: ktw_get_info(probe->wheel, &info);
	err = err   ?:
		      ktw_timer_init(&probe->timer, probe->wheel, KTW_EXACT,
				     on_deadline, probe);
	if (err)
		die("cannot open a wheel on the %s clock: %s; 'ktwheel check' says why",
		    settings->clock->name, strerror(-err));
	if (settings->background >= info.max_timers)
		die("cannot create %u timers: a wheel holds at most %u",
		    settings->background + 1, info.max_timers);
}

static void watch_wheel(struct probe *probe)
{
	struct epoll_event event = { .events = EPOLLIN };

	probe->fd = epoll_create1(EPOLL_CLOEXEC);
	if (probe->fd < 0 ||
	    epoll_ctl(probe->fd, EPOLL_CTL_ADD, ktw_fd(probe->wheel), &event))
		die("cannot watch a wheel with epoll: %s", strerror(errno));
}

void probe_open(struct probe *probe, enum method method,
		const struct probe_settings *settings)
{
	probe->settings = settings;
	probe->method = method;
	probe->result.name = method_name(method);
	probe->fd = -1;
	if (method == METHOD_TIMERFD)
		open_timerfd(probe);
	else if (method != METHOD_NANOSLEEP)
		open_wheel(probe);
	if (methods[method].sleep == sleep_epoll)
		watch_wheel(probe);
}

void probe_place_driver(struct probe *probe, int priority, int cpu)
{
	cpu_set_t cpus;
	int err;

	if (probe->method != METHOD_DRIVER)
		return;
	err = priority ? ktw_set_thread_priority(probe->wheel, priority) : 0;
	if (err)
		die("cannot give a driver thread priority %d: %s", priority,
		    strerror(-err));
	if (cpu < 0)
		return;
	cpus = cpus_only(cpu);
	err = ktw_set_thread_cpus(probe->wheel, sizeof(cpus), &cpus);
	if (err)
		die("cannot run a driver thread on CPU %d: %s", cpu,
		    strerror(-err));
}

void probe_start(struct probe *probe)
{
	uint32_t count = probe->settings->background;
	uint64_t now;
	int err = 0;

	if (!probe->wheel || !count)
		return;
	probe->background = calloc(count, sizeof(struct ktw_timer));
	if (!probe->background)
		die("no memory for %u background timers", count);
	for (uint32_t i = 0; !err && i < count; i++)
		err = ktw_timer_init(&probe->background[i], probe->wheel, 0,
				     on_background, NULL);
	if (err)
		die("cannot create %u timers: %s", count + 1, strerror(-err));

	now = ktw_now(probe->wheel);
	for (uint32_t i = 0; !err && i < count; i++)
		err = ktw_arm_every(&probe->background[i],
				    now + BACKGROUND_PERIOD_NS / count *
						    (i + 1),
				    BACKGROUND_PERIOD_NS);
	err = err ?: ktw_flush(probe->wheel);
	if (err)
		die("cannot arm the background timers: %s", strerror(-err));
}

static uint64_t longer(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

uint64_t probe_sample(struct probe *probe, uint64_t deadline_ns)
{
	struct result *result = &probe->result;
	uint64_t turn = clock_ns(CLOCK_MONOTONIC);
	uint64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID), late;
	int err = methods[probe->method].sleep(probe, deadline_ns);

	if (err == -EINTR)
		return 0;
	if (err < 0)
		die("%s failed: %s", result->name, strerror(-err));
	if (probe->woke_ns < deadline_ns)
		die("%s woke %s early", result->name,
		    PRETTY_NS(deadline_ns - probe->woke_ns));
	cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
	turn = clock_ns(CLOCK_MONOTONIC) - turn;

	/* A turn lasts an interval, or longer if the thread cannot keep up. */
	result->turns_ns += longer(probe->interval_ns, longer(turn, cpu));
	result->cpu_ns += cpu;
	late = probe->woke_ns - deadline_ns;
	histogram_add(&result->lateness, late);
	result->overruns += late / probe->interval_ns;
	probe->by_microsecond[MIN(late / KTW_USEC,
				  probe->settings->microseconds)]++;
	atomic_store_explicit(&probe->worst_ns, result->lateness.max,
			      memory_order_relaxed);
	return late;
}

void probe_close(struct probe *probe)
{
	struct ktw_info info;

	if (probe->wheel && !ktw_get_info(probe->wheel, &info)) {
		probe->result.spun_ns = info.spun_ns;
		probe->result.margin_ns = info.margin_ns;
	}
	if (probe->fd >= 0)
		close(probe->fd);
	ktw_close(probe->wheel);
	free(probe->background);
}
