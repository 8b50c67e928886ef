// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/backend.h"
#include "core.h"
#include "driver.h"
#include "open.h"
#include "registry.h"
#include "share.h"
#include "system.h"
#include "threads.h"

#define CLOCK_FLAGS (KTW_BOOTTIME | KTW_TAI | KTW_REALTIME)
#define DRIVER_FLAGS (KTW_DRIVER_THREAD | KTW_NO_DRIVER_THREAD)
#define MAX_WORKERS 1024
#define MAX_TIMERS (1U << 28)
#define DEFAULT_MAX_TIMERS (1U << 22)

/* No interrupts are off here, so a pass can be longer than in the kernel. */
#define DEFAULT_BUDGET 512

/* How much of a struct ktw lies in the page that is zeroed in a child of fork(). */
#define WIPED_BYTES offsetof(struct ktw, pending)

static const struct backend *const backends[] = {
	[KTW_BACKEND_KERNEL] = &kernel_backend,
	[KTW_BACKEND_TIMERFD] = &timerfd_backend,
	[KTW_BACKEND_MANUAL] = &manual_backend,
};

static bool options_valid(const struct ktw_options *options)
{
	uint32_t clocks = options->flags & CLOCK_FLAGS;
	uint64_t tick = options->tick_ns ?: KTWHEEL_TICK_DEFAULT_NS;

	return ktw_backend_name(options->backend) &&
	       !(options->flags & ~(CLOCK_FLAGS | KTW_THREAD | DRIVER_FLAGS)) &&
	       (options->flags & DRIVER_FLAGS) != DRIVER_FLAGS &&
	       !(clocks & (clocks - 1)) && tick >= KTWHEEL_TICK_MIN_NS &&
	       tick <= KTWHEEL_TICK_MAX_NS &&
	       options->workers <=
		       (options->flags & KTW_THREAD ? MAX_WORKERS : 0) &&
	       (!options->budget || budget_valid(options->budget)) &&
	       !options->reserved0 &&
	       all_zero(options->reserved, sizeof(options->reserved));
}

/* Returns the backend that KTW_BACKEND names, or -EINVAL. */
static int backend_from_environment(void)
{
	const char *name = secure_getenv("KTW_BACKEND");
	int backend;

	if (!name || !*name)
		return KTW_BACKEND_AUTO;
	for (backend = 0; backend < KTW_BACKEND_MANUAL; backend++)
		if (!strcasecmp(name, ktw_backend_name(backend)))
			return backend;
	return -EINVAL;
}

static bool absent_or_denied(int error)
{
	return error == ENOENT || error == ENODEV || error == ENXIO ||
	       error == EACCES || error == EPERM || error == EPROTO;
}

static clockid_t clock_of(uint32_t flags)
{
	if (flags & KTW_TAI)
		return CLOCK_TAI;
	if (flags & KTW_REALTIME)
		return CLOCK_REALTIME;
	return flags & KTW_BOOTTIME ? CLOCK_BOOTTIME : CLOCK_MONOTONIC;
}

/* Returns a zeroed wheel with no backend opened yet, or NULL. */
static struct ktw *allocate(enum ktw_backend backend,
			    const struct ktw_options *options)
{
	size_t size = sizeof(struct ktw) + backends[backend]->size;
	size_t page = getpagesize();
	struct ktw *wheel;
	void *memory;

	if (posix_memalign(&memory, page, page - WIPED_BYTES + size))
		return NULL;
	wheel = memset((char *)memory + page - WIPED_BYTES, 0, size);
	wheel->backend = backends[backend];
	wheel->access = options->flags & KTW_THREAD ? ACCESS_LOCKED :
						      ACCESS_DIRECT;
	wheel->fd = -1;
	wheel->clock = backend == KTW_BACKEND_MANUAL ? MANUAL_CLOCK :
						       clock_of(options->flags);
	wheel->flags = options->flags;
	wheel->info.backend = backend;
	wheel->info.tick_ns = options->tick_ns ?: KTWHEEL_TICK_DEFAULT_NS;
	wheel->budget = (int)options->budget ?: DEFAULT_BUDGET;
	wheel->info.budget = wheel->budget;
	wheel->info.max_timers = options->max_timers ?: DEFAULT_MAX_TIMERS;
	if (!wheel_is_manual(wheel))
		wheel->max_margin = options->spin_ns;
	wheel->info.margin_ns = min_u64(wheel->max_margin, KTW_MSEC);
	system_init_lock(&wheel->lock);
	system_init_lock(&wheel->resize_lock);
	registry_add(wheel);
	return wheel;
}

static char *first_page(struct ktw *wheel)
{
	return (char *)wheel + WIPED_BYTES - getpagesize();
}

void wheel_free(struct ktw *wheel)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	registry_remove(wheel);
	driver_stop(wheel);
	wheel->backend->close(wheel);
	if (wheel->fd >= 0)
		close(wheel->fd);
	ids_destroy(&wheel->ids);
	free(wheel->threads);
	/* malloc() must not reuse the page while a fork would still zero it. */
	if (!wheel->wiped_on_fork ||
	    !madvise(first_page(wheel), 1, MADV_KEEPONFORK))
		free(first_page(wheel));
	pthread_setcancelstate(state, NULL);
}

/*
 * Opens a wheel on one backend, which the user may have @chosen by name. If the kernel
 * backend cannot use the device, it stores the errno in @refusal. A later call takes it
 * from there as the reason for falling back.
 */
static int open_on(enum ktw_backend backend, const struct ktw_options *options,
		   bool chosen, struct ktw **result, int *refusal)
{
	struct ktw *wheel = allocate(backend, options);
	int err;

	if (!wheel)
		return -ENOMEM;
	wheel->info.fallback_errno = *refusal;
	err = wheel->backend->open(wheel, options);
	*refusal = wheel->info.fallback_errno;
	core_init(wheel);
	/* A loop that sleeps by itself gains nothing from the module, unless it insists. */
	if (chosen || options->flags & KTW_THREAD)
		share_begin(wheel);
	if (!err)
		err = ids_init(&wheel->ids, wheel->info.max_timers);
	/* The registry notices fork() too, but not a bare clone() or _Fork(). */
	wheel->wiped_on_fork = !err &&
			       !madvise(first_page(wheel), 1, MADV_WIPEONFORK);
	if (!err && options->flags & KTW_DRIVER_THREAD)
		err = driver_start(wheel);
	if (!err && options->flags & KTW_THREAD)
		err = threads_start(wheel, options->workers, wheel_free);
	if (err)
		ktw_close(wheel);
	else
		*result = wheel;
	return err;
}

int ktw_open(struct ktw **wheel, const struct ktw_options *options)
{
	static const struct ktw_options defaults;
	int backend, refusal = 0, state, err;

	if (!wheel)
		return -EINVAL;
	*wheel = NULL;
	options = options ?: &defaults;
	if (!options_valid(options))
		return -EINVAL;
	if (options->max_timers > MAX_TIMERS)
		return -E2BIG;
	backend = (int)options->backend ?: backend_from_environment();
	if (backend < 0)
		return backend;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	err = open_on(backend ?: KTW_BACKEND_KERNEL, options, backend, wheel,
		      &refusal);
	if (backend == KTW_BACKEND_AUTO && absent_or_denied(refusal))
		err = open_on(KTW_BACKEND_TIMERFD, options, false, wheel,
			      &refusal);
	pthread_setcancelstate(state, NULL);
	return err;
}

/*
 * Makes sure that no more callbacks start. Returns false if the caller is in one,
 * and the wheel will be freed when that ends.
 */
static bool stop_callbacks(struct ktw *wheel)
{
	/* In a child of fork(), a dispatch by any other thread will never end. */
	if (wheel->dispatching &&
	    (wheel->access != ACCESS_FORKED || registry_in_dispatch(wheel))) {
		wheel->closed = true;
		if (wheel->access != ACCESS_FORKED)
			wheel->access = ACCESS_CLOSED;
		return false;
	}
	return !wheel->threads || threads_stop(wheel);
}

void ktw_close(struct ktw *wheel)
{
	if (wheel && stop_callbacks(wheel))
		wheel_free(wheel);
}

void ktw_close_with_timers(struct ktw *wheel)
{
	bool free_now;
	uint32_t id;

	if (!wheel)
		return;
	free_now = stop_callbacks(wheel);
	for (id = 0; id < wheel->ids.used; id++) {
		struct timer *timer = ids_entry(&wheel->ids, id)->timer;

		if (timer)
			timer_mark_destroyed(timer);
	}
	if (free_now)
		wheel_free(wheel);
}
