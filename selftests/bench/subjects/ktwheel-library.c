// SPDX-License-Identifier: GPL-2.0-only
/* libktwheel on each backend, with and without precision waiting. */
#include <ktwheel.h>

#include "../subject.h"

#define SPIN_NS (500 * USEC)

static __thread struct ktw *wheel;
static __thread struct ktw_timer *timers;
static __thread bool exact_probe;

static int open_on(const struct setup *setup, enum ktw_backend backend,
		   uint64_t spin_ns)
{
	struct ktw_options options = {
		.backend = backend,
		.tick_ns = 1ULL << setup->tick_shift,
		.max_timers = setup->timers,
		.spin_ns = spin_ns,
	};

	exact_probe = setup->exact_probe;
	timers = calloc(setup->timers, sizeof(*timers));
	return timers ? ktw_open(&wheel, &options) : -ENOMEM;
}

static int open_kernel(const struct setup *setup)
{
	return open_on(setup, KTW_BACKEND_KERNEL, 0);
}

static int open_timerfd(const struct setup *setup)
{
	return open_on(setup, KTW_BACKEND_TIMERFD, 0);
}

static int open_kernel_spin(const struct setup *setup)
{
	return open_on(setup, KTW_BACKEND_KERNEL, SPIN_NS);
}

static int open_timerfd_spin(const struct setup *setup)
{
	return open_on(setup, KTW_BACKEND_TIMERFD, SPIN_NS);
}

static void on_expiry(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		      void *id)
{
	expired((uintptr_t)id);
}

static int library_create(uint32_t id)
{
	return ktw_timer_init(&timers[id], wheel,
			      exact_probe && id == PROBE ? KTW_EXACT : 0,
			      on_expiry, (void *)(uintptr_t)id);
}

static int library_arm(uint32_t id, uint64_t deadline)
{
	return ktw_arm_at(&timers[id], deadline);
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

static uint64_t library_syscalls(void)
{
	struct ktw_stats stats = {};

	ktw_get_stats(wheel, &stats);
	return stats.syscalls;
}

#define LIBRARY_SUBJECT(variable, ...)                                  \
	SUBJECT(variable, .per_thread = true, .create = library_create, \
		.arm = library_arm, .cancel = library_cancel,           \
		.flush = library_flush, .wait = library_wait,           \
		.syscalls = library_syscalls, __VA_ARGS__)

LIBRARY_SUBJECT(kernel, .name = "ktwheel-lib", .open = open_kernel);
LIBRARY_SUBJECT(fallback, .name = "ktwheel-timerfd", .open = open_timerfd);
LIBRARY_SUBJECT(kernel_spin, .name = "ktwheel-lib-spin", .probe_only = true,
		.open = open_kernel_spin);
LIBRARY_SUBJECT(fallback_spin, .name = "ktwheel-timerfd-spin",
		.probe_only = true, .open = open_timerfd_spin);
