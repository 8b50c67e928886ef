// SPDX-License-Identifier: GPL-2.0-only
/* libktwheel on each backend, in ktw_wait() and in an event loop. */
#include <ktwheel.h>

#include "epoll-loop.h"

#define SPIN_NS (500 * USEC)

static __thread struct ktw *wheel;

/* Threads share these. A timer is on the wheel of one of them at a time. */
static struct ktw_timer *timers;
static struct setup wanted;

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
	timers = setup->memory	?:
			 timers ?:
				  calloc(setup->timers, sizeof(*timers));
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

/* The first thread opens the wheel, and the others use the same one. */
static int open_shared(const struct setup *setup, enum ktw_backend backend)
{
	static struct ktw *shared;
	int err = 0;

	wheel = shared;
	if (!shared)
		err = open_on(setup, backend, KTW_THREAD, 0);
	shared = wheel;
	return err;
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

static int library_arm_by(uint32_t id, uint64_t deadline)
{
	return ktw_arm_by(&timers[id], deadline);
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

static int library_detach(uint32_t id)
{
	return ktw_timer_detach(&timers[id]);
}

/* The timer has kept its deadline. */
static int library_attach(uint32_t id, uint64_t deadline)
{
	return ktw_timer_attach(&timers[id], wheel);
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

/* The wheel's own thread runs the timers, so the loop has only its socket. */
static int shared_loop(int socket, bool (*receive)(void))
{
	return no_subject->loop(socket, receive);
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

/* Only a @wait opens this. Beside a @loop it would be a needless second watcher. */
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

static uint64_t library_interrupts(void)
{
	struct ktw_stats stats = {};

	ktw_get_stats(wheel, &stats);
	return stats.interrupts;
}

#define LIBRARY_SUBJECT(variable, ...)                                        \
	SUBJECT(variable, .create = library_create, .cancel = library_cancel, \
		.flush = library_flush, .syscalls = library_syscalls,         \
		.interrupts = library_interrupts,                             \
		.timer_bytes = sizeof(struct ktw_timer), __VA_ARGS__)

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
		 .suits = FOR_WAITING | FOR_PACING, .arm = library_arm,
		 .wait = library_wait);
ON_BOTH_BACKENDS(by, "-by", "ktw_arm_by(), which never postpones", open_plain,
		 .suits = FOR_OPS, .arm = library_arm_by);
ON_BOTH_BACKENDS(spin, "-spin", "ktw_wait() with precision waiting",
		 open_spinning, .suits = FOR_PROBE, .arm = library_arm,
		 .wait = library_wait);

ON_BOTH_BACKENDS(fd, "-fd", "epoll; dispatches when ktw_fd() is readable",
		 open_plain, .suits = FOR_REPLAY, .arm = library_arm,
		 .loop = fd_loop);
ON_BOTH_BACKENDS(turn, "-turn", "epoll; dispatches on every turn", open_plain,
		 .suits = FOR_REPLAY | FOR_THREADS, .arm = library_arm,
		 .detach = library_detach, .attach = library_attach,
		 .loop = turn_loop);
ON_BOTH_BACKENDS(before, "-before", "as -turn, but before the turn's packets",
		 open_plain, .suits = FOR_REPLAY, .arm = library_arm,
		 .loop = before_loop);
ON_BOTH_BACKENDS(timeout, "-timeout", "epoll_pwait2 until ktw_next()",
		 open_plain, .suits = FOR_REPLAY | FOR_THREADS,
		 .arm = library_arm, .detach = library_detach,
		 .attach = library_attach, .loop = next_loop);
ON_BOTH_BACKENDS(shared, "-shared", "one KTW_THREAD wheel for all threads",
		 open_shared, .suits = FOR_THREADS, .shared = true,
		 .arm = library_arm, .loop = shared_loop);

ON_BOTH_BACKENDS(epoll, "-epoll",
		 "exact timers through ktw_fd(), with no driver",
		 open_no_driver, .suits = FOR_LATENESS, .arm = library_arm,
		 .arm_every = library_arm_every, .wait = epoll_wait_once,
		 .loop = fd_loop);
ON_BOTH_BACKENDS(driver, "-driver", "ktw_fd() with a driver thread",
		 open_with_driver, .suits = FOR_LATENESS, .arm = library_arm,
		 .arm_every = library_arm_every, .wait = epoll_wait_once,
		 .loop = fd_loop);
ON_BOTH_BACKENDS(pwait2, "-pwait2", "exact timers through ktw_timeout_ns()",
		 open_plain, .suits = FOR_LATENESS, .arm = library_arm,
		 .arm_every = library_arm_every, .wait = pwait2_wait_once,
		 .loop = pwait2_loop);
