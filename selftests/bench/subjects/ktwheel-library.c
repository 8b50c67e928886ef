// SPDX-License-Identifier: GPL-2.0-only
/* libktwheel on each backend, in ktw_wait() and in an event loop. */
#include <ktwheel.h>

#include "epoll-loop.h"

#define SPIN_NS (500 * USEC)

static struct ktw *wheel;
static struct ktw_timer *timers;
static struct setup wanted;

static int open_on(const struct setup *setup, enum ktw_backend backend,
		   uint32_t flags, uint64_t spin_ns)
{
	struct ktw_options options = {
		.backend = backend,
		.flags = flags,
		.tick_ns = TICK_NS,
		.max_timers = setup->timers,
		.spin_ns = spin_ns,
	};

	wanted = *setup;
	timers = calloc(setup->timers, sizeof(*timers));
	return timers ? ktw_open(&wheel, &options) : -ENOMEM;
}

static int open_plain(const struct setup *setup, enum ktw_backend backend)
{
	return open_on(setup, backend, 0, 0);
}

static int open_spinning(const struct setup *setup, enum ktw_backend backend)
{
	return open_on(setup, backend, 0, SPIN_NS);
}

static int open_no_driver(const struct setup *setup, enum ktw_backend backend)
{
	return open_on(setup, backend, KTW_NO_DRIVER_THREAD, 0);
}

static int open_with_driver(const struct setup *setup, enum ktw_backend backend)
{
	int err;

	/* The workload has its priority before ktw_fd(), which starts the driver. */
	if (setup->priority && setup->preempt_rt)
		return open_plain(setup, backend);
	err = open_on(setup, backend, KTW_DRIVER_THREAD, 0);
	if (err || !setup->priority)
		return err;
	return ktw_set_thread_priority(wheel, setup->priority);
}

static int open_shared(const struct setup *setup, enum ktw_backend backend)
{
	return open_on(setup, backend, KTW_THREAD, 0);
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

/* The timer keeps its deadline. */
static int library_hand_over(uint32_t id, uint64_t deadline)
{
	return ktw_timer_detach(&timers[id]) ?:
		       ktw_timer_attach(&timers[id], wheel);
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

static int before_loop(int socket, bool (*receive)(void))
{
	const struct loop_timers joined = {
		.fd = ktw_fd(wheel),
		.events = EPOLLIN | EPOLLET,
		.before_packets = dispatch_always,
	};

	return epoll_loop(socket, receive, joined);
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

/* This opens its own epoll, which beside a @loop would be a needless watcher. */
static int epoll_wait_once(uint64_t until)
{
	static int epoll;
	int result;

	if (!epoll) {
		epoll = epoll_create1(0);
		if (epoll < 0 || loop_watch(epoll, ktw_fd(wheel),
					    EPOLLIN | EPOLLET, WOKEN_BY_TIMERS))
			return -errno;
	}
	result = loop_wait(epoll, timeout_until(until));
	return result < 0 ? result : dispatch_if_readable(result);
}

static uint64_t library_syscalls(void)
{
	struct ktw_stats stats = {};

	ktw_get_stats(wheel, &stats);
	return stats.syscalls;
}

static uint64_t library_interrupts(void)
{
	struct ktw_stats stats = {};

	ktw_get_stats(wheel, &stats);
	return stats.interrupts;
}

#define LIBRARY_SUBJECT(variable, ...)                                    \
	SUBJECT(variable, .create = library_create, .arm = library_arm,   \
		.arm_every = library_arm_every, .cancel = library_cancel, \
		.flush = library_flush, .syscalls = library_syscalls,     \
		.interrupts = library_interrupts, __VA_ARGS__)

/* Adds ktwheel-lib@suffix, on the module, and ktwheel-timerfd@suffix, without it. */
#define ON_BOTH_BACKENDS(variable, suffix, text, opener, ...)                 \
	static int open_kernel_##variable(const struct setup *setup)          \
	{                                                                     \
		return opener(setup, KTW_BACKEND_KERNEL);                     \
	}                                                                     \
	static int open_timerfd_##variable(const struct setup *setup)         \
	{                                                                     \
		return opener(setup, KTW_BACKEND_TIMERFD);                    \
	}                                                                     \
	LIBRARY_SUBJECT(kernel_##variable, .name = "ktwheel-lib" suffix,      \
			.summary = "on the module: " text,                    \
			.open = open_kernel_##variable, __VA_ARGS__);         \
	LIBRARY_SUBJECT(timerfd_##variable, .name = "ktwheel-timerfd" suffix, \
			.summary = "no module: " text,                        \
			.open = open_timerfd_##variable, __VA_ARGS__)

ON_BOTH_BACKENDS(wait, "", "ktw_arm_at() and ktw_wait()", open_plain,
		 .suits = FOR_COSTS | FOR_PROBE | FOR_CASCADE | FOR_PACING,
		 .hand_over = library_hand_over, .wait = library_wait);
ON_BOTH_BACKENDS(shared, "-shared", "a KTW_THREAD wheel, which has a mutex",
		 open_shared, .suits = FOR_OPS);
ON_BOTH_BACKENDS(spin, "-spin", "ktw_wait() with precision waiting",
		 open_spinning, .suits = FOR_PROBE, .wait = library_wait);

ON_BOTH_BACKENDS(fd, "-fd", "epoll; dispatches when ktw_fd() is readable",
		 open_plain, .suits = FOR_REPLAY, .loop = fd_loop);
ON_BOTH_BACKENDS(turn, "-turn", "epoll; dispatches on every turn", open_plain,
		 .suits = FOR_REPLAY, .loop = turn_loop);
ON_BOTH_BACKENDS(before, "-before", "as -turn, but before the turn's packets",
		 open_plain, .suits = FOR_REPLAY, .loop = before_loop);
ON_BOTH_BACKENDS(timeout, "-timeout", "epoll_pwait2 until ktw_next()",
		 open_plain, .suits = FOR_REPLAY, .loop = next_loop);

ON_BOTH_BACKENDS(epoll, "-epoll",
		 "exact timers through ktw_fd(), with no driver",
		 open_no_driver, .suits = FOR_LATENESS, .wait = epoll_wait_once,
		 .loop = fd_loop);
ON_BOTH_BACKENDS(driver, "-driver", "ktw_fd() with a driver thread",
		 open_with_driver, .suits = FOR_LATENESS,
		 .wait = epoll_wait_once, .loop = fd_loop);
ON_BOTH_BACKENDS(pwait2, "-pwait2", "exact timers through ktw_timeout_ns()",
		 open_plain, .suits = FOR_CONTROL, .loop = pwait2_loop);
