// SPDX-License-Identifier: GPL-2.0-only
/* libktwheel on each backend, in ktw_wait() and in an event loop. */
#include <ktwheel.h>

#include "epoll-loop.h"

#define SPIN_NS (500 * USEC)

static __thread struct ktw *wheel;
static __thread struct ktw_timer *timers;
static __thread struct setup wanted;
static int waiting_epoll;

static int open_on(const struct setup *setup, enum ktw_backend backend,
		   uint32_t flags, uint64_t spin_ns)
{
	struct ktw_options options = {
		.backend = backend,
		.flags = flags,
		.tick_ns = 1ULL << setup->tick_shift,
		.max_timers = setup->timers,
		.spin_ns = spin_ns,
	};

	wanted = *setup;
	timers = setup->memory ?: calloc(setup->timers, sizeof(*timers));
	return timers ? ktw_open(&wheel, &options) : -ENOMEM;
}

static int open_kernel(const struct setup *setup)
{
	return open_on(setup, KTW_BACKEND_KERNEL, 0, 0);
}

static int open_timerfd(const struct setup *setup)
{
	return open_on(setup, KTW_BACKEND_TIMERFD, 0, 0);
}

static int open_kernel_spin(const struct setup *setup)
{
	return open_on(setup, KTW_BACKEND_KERNEL, 0, SPIN_NS);
}

static int open_timerfd_spin(const struct setup *setup)
{
	return open_on(setup, KTW_BACKEND_TIMERFD, 0, SPIN_NS);
}

static int open_with_driver(const struct setup *setup, enum ktw_backend backend)
{
	int err = open_on(setup, backend, KTW_DRIVER_THREAD, 0);

	if (err || !setup->priority)
		return err;
	return ktw_set_thread_priority(wheel, setup->priority);
}

static int open_kernel_driver(const struct setup *setup)
{
	return open_with_driver(setup, KTW_BACKEND_KERNEL);
}

static int open_timerfd_driver(const struct setup *setup)
{
	return open_with_driver(setup, KTW_BACKEND_TIMERFD);
}

static void on_expiry(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		      void *id)
{
	expired((uintptr_t)id);
}

static void on_period(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		      void *id)
{
	periods_ended = expiry->count;
	expired((uintptr_t)id);
}

static int library_create(uint32_t id)
{
	bool exact = wanted.all_exact || (wanted.exact_probe && id == PROBE);

	return ktw_timer_init(&timers[id], wheel, exact ? KTW_EXACT : 0,
			      wanted.periodic ? on_period : on_expiry,
			      (void *)(uintptr_t)id);
}

static int library_arm(uint32_t id, uint64_t deadline)
{
	return ktw_arm_at(&timers[id], deadline);
}

static int library_arm_every(uint32_t id, uint64_t first, uint64_t period)
{
	return ktw_arm_every(&timers[id], first, period);
}

static int library_cancel(uint32_t id)
{
	ktw_cancel(&timers[id]);
	return 0;
}

static int library_flush(void)
{
	return ktw_flush(wheel);
}

static int library_wait(uint64_t until)
{
	return ktw_wait(wheel, until);
}

static int dispatch_if_readable(unsigned int woken)
{
	return woken & WOKEN_BY_TIMERS ? ktw_dispatch(wheel, 0) : 0;
}

static int dispatch_always(unsigned int woken)
{
	return ktw_dispatch(wheel, 0);
}

static uint64_t library_next(void)
{
	return ktw_next(wheel);
}

static inline __inlined int descriptor_loop(int socket, bool (*receive)(void),
					    int (*dispatch)(unsigned int))
{
	const struct loop_timers joined = {
		.fd = ktw_fd(wheel),
		.events = EPOLLIN | EPOLLET,
		.after_wait = dispatch,
	};

	return epoll_loop(socket, receive, joined);
}

static int fd_loop(int socket, bool (*receive)(void))
{
	return descriptor_loop(socket, receive, dispatch_if_readable);
}

static int turn_loop(int socket, bool (*receive)(void))
{
	return descriptor_loop(socket, receive, dispatch_always);
}

static int next_loop(int socket, bool (*receive)(void))
{
	return timeout_loop(socket, receive, library_next, dispatch_always);
}

static int64_t library_timeout(void)
{
	return ktw_timeout_ns(wheel);
}

static int pwait2_loop(int socket, bool (*receive)(void))
{
	const struct loop_timers joined = {
		.timeout = library_timeout,
		.after_wait = dispatch_always,
	};

	return epoll_loop(socket, receive, joined);
}

/* The first wait calls this, so that a loop is the descriptor's only watcher. */
static int open_waiting_epoll(bool watch_wheel)
{
	waiting_epoll = epoll_create1(0);
	if (waiting_epoll < 0 || !watch_wheel)
		return or_errno(waiting_epoll);
	return loop_watch(waiting_epoll, ktw_fd(wheel), EPOLLIN | EPOLLET,
			  WOKEN_BY_TIMERS);
}

static int epoll_wait_once(uint64_t until)
{
	int result = waiting_epoll ? 0 : open_waiting_epoll(true);

	result = result ?: loop_wait(waiting_epoll, timeout_until(until));
	return result < 0 ? result : dispatch_if_readable(result);
}

static int pwait2_wait_once(uint64_t until)
{
	int result = waiting_epoll ? 0 : open_waiting_epoll(false);
	/* As unsigned numbers, the -1 that means no limit is the longest. */
	int64_t timeout = min_u64(library_timeout(), timeout_until(until));

	if (!result && timeout)
		result = loop_wait(waiting_epoll, timeout);
	return result < 0 ? result : dispatch_always(result);
}

static uint64_t library_syscalls(void)
{
	struct ktw_stats stats = {};

	ktw_get_stats(wheel, &stats);
	return stats.syscalls;
}

static struct wheel_counts library_counts(void)
{
	struct ktw_stats stats = {};

	ktw_get_stats(wheel, &stats);
	return (struct wheel_counts){ stats.arms, stats.interrupts };
}

#define LIBRARY_SUBJECT(variable, ...)                                  \
	SUBJECT(variable, .per_thread = true, .create = library_create, \
		.arm = library_arm, .cancel = library_cancel,           \
		.flush = library_flush, .syscalls = library_syscalls,   \
		.counts = library_counts,                               \
		.timer_bytes = sizeof(struct ktw_timer), __VA_ARGS__)

LIBRARY_SUBJECT(kernel, .name = "ktwheel-lib", .open = open_kernel,
		.can_pace = true, .wait = library_wait);
LIBRARY_SUBJECT(fallback, .name = "ktwheel-timerfd", .open = open_timerfd,
		.can_pace = true, .wait = library_wait);
LIBRARY_SUBJECT(kernel_spin, .name = "ktwheel-lib-spin", .probe_only = true,
		.open = open_kernel_spin, .wait = library_wait);
LIBRARY_SUBJECT(fallback_spin, .name = "ktwheel-timerfd-spin",
		.probe_only = true, .open = open_timerfd_spin,
		.wait = library_wait);

LIBRARY_SUBJECT(kernel_fd, .name = "ktwheel-lib-fd", .open = open_kernel,
		.loop = fd_loop);
LIBRARY_SUBJECT(kernel_turn, .name = "ktwheel-lib-turn", .open = open_kernel,
		.loop = turn_loop);
LIBRARY_SUBJECT(kernel_timeout, .name = "ktwheel-lib-timeout",
		.open = open_kernel, .loop = next_loop);
LIBRARY_SUBJECT(fallback_fd, .name = "ktwheel-timerfd-fd", .open = open_timerfd,
		.loop = fd_loop);
LIBRARY_SUBJECT(fallback_turn, .name = "ktwheel-timerfd-turn",
		.open = open_timerfd, .loop = turn_loop);
LIBRARY_SUBJECT(fallback_timeout, .name = "ktwheel-timerfd-timeout",
		.open = open_timerfd, .loop = next_loop);

#define EXACT_LOOP_SUBJECT(variable, ...)                                  \
	LIBRARY_SUBJECT(variable, .lateness_only = true, .can_pace = true, \
			.arm_every = library_arm_every, __VA_ARGS__)

EXACT_LOOP_SUBJECT(kernel_epoll, .name = "ktwheel-lib-epoll",
		   .open = open_kernel, .wait = epoll_wait_once,
		   .loop = fd_loop);
EXACT_LOOP_SUBJECT(kernel_driver, .name = "ktwheel-lib-driver",
		   .open = open_kernel_driver, .wait = epoll_wait_once,
		   .loop = fd_loop);
EXACT_LOOP_SUBJECT(kernel_pwait2, .name = "ktwheel-lib-pwait2",
		   .open = open_kernel, .wait = pwait2_wait_once,
		   .loop = pwait2_loop);
EXACT_LOOP_SUBJECT(fallback_epoll, .name = "ktwheel-timerfd-epoll",
		   .open = open_timerfd, .wait = epoll_wait_once,
		   .loop = fd_loop);
EXACT_LOOP_SUBJECT(fallback_driver, .name = "ktwheel-timerfd-driver",
		   .open = open_timerfd_driver, .wait = epoll_wait_once,
		   .loop = fd_loop);
EXACT_LOOP_SUBJECT(fallback_pwait2, .name = "ktwheel-timerfd-pwait2",
		   .open = open_timerfd, .wait = pwait2_wait_once,
		   .loop = pwait2_loop);
