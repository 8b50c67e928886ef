// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <strings.h>

#include "backends/backend.h"
#include "core.h"
#include "driver.h"
#include "open.h"
#include "registry.h"
#include "send/outbox.h"
#include "share.h"
#include "storage.h"
#include "system.h"
#include "threads.h"

#define CLOCK_FLAGS (KTW_BOOTTIME | KTW_TAI | KTW_REALTIME)
#define DRIVER_FLAGS (KTW_DRIVER_THREAD | KTW_NO_DRIVER_THREAD)
#define MAX_WORKERS 1024
#define DEFAULT_MAX_TIMERS (1U << 22)

/* No interrupts are off here, so a pass can be longer than in the kernel. */
#define DEFAULT_BUDGET 512

#define DEFAULT_STACK_BYTES (1U << 20)
#define MIN_STACK_BYTES (16U << 10)
#define MAX_STACK_BYTES (1U << 30)

static const struct backend *const backends[] = {
	[KTW_BACKEND_KERNEL] = &kernel_backend,
	[KTW_BACKEND_TIMERFD] = &timerfd_backend,
	[KTW_BACKEND_MANUAL] = &manual_backend,
};

static bool stack_valid(const struct ktw_options *options)
{
	return options->flags & KTW_THREAD &&
	       options->stack_bytes >= MIN_STACK_BYTES &&
	       options->stack_bytes <= MAX_STACK_BYTES;
}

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
	       (!options->stack_bytes || stack_valid(options)) &&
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

static clockid_t clock_of(uint32_t flags)
{
	if (flags & KTW_TAI)
		return CLOCK_TAI;
	if (flags & KTW_REALTIME)
		return CLOCK_REALTIME;
	return flags & KTW_BOOTTIME ? CLOCK_BOOTTIME : CLOCK_MONOTONIC;
}

/* Returns a wheel with no backend opened yet, or NULL. */
static struct ktw *allocate(enum ktw_backend backend,
			    const struct ktw_options *options)
{
	struct ktw *wheel = storage_take(options->flags & KTW_THREAD);

	if (!wheel)
		return NULL;
	wheel->backend = backends[backend];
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
	system_init_lock(&wheel->resize_lock);
	return wheel;
}

void wheel_free(struct ktw *wheel)
{
	outbox_free(wheel);
	driver_stop(wheel);
	if (wheel->backend->close)
		wheel->backend->close(wheel);
	descriptor_close(&wheel->file);
	ids_destroy(&wheel->ids);
	storage_give_back(wheel);
}

/*
 * Opens a wheel on one backend, which the user may have @chosen by name. If that backend
 * refuses, this stores the errno in @refusal. A later call takes it from there as the
 * reason for falling back.
 */
static int open_on(enum ktw_backend backend, const struct ktw_options *options,
		   bool chosen, struct ktw **result, int *refusal)
{
	struct ktw *wheel = allocate(backend, options);
	int err;

	if (!wheel)
		return -ENOMEM;
	wheel->chosen = chosen;
	wheel->info.fallback_errno = *refusal;
	err = wheel->backend->open(wheel, options);
	*refusal = -err;
	wheel->syscalls = 0;
	registry_claim(&wheel->file);
	core_init(wheel);
	/* A loop that sleeps by itself gains nothing from the module, unless it insists. */
	if (chosen || options->flags & KTW_THREAD)
		share_begin(wheel);
	if (!err)
		err = ids_init(&wheel->ids, wheel->info.max_timers);
	if (!err && options->flags & KTW_DRIVER_THREAD)
		err = driver_start(wheel);
	if (!err && options->flags & KTW_THREAD)
		err = threads_start(wheel, options->workers,
				    options->stack_bytes ?: DEFAULT_STACK_BYTES,
				    wheel_free);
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
	if (options->max_timers > IDS_MAX)
		return -E2BIG;
	backend = (int)options->backend ?: backend_from_environment();
	if (backend < 0)
		return backend;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	err = open_on(backend ?: KTW_BACKEND_KERNEL, options, backend, wheel,
		      &refusal);
	if (backend == KTW_BACKEND_AUTO && refusal)
		err = open_on(KTW_BACKEND_TIMERFD, options, false, wheel,
			      &refusal);
	pthread_setcancelstate(state, NULL);
	return err;
}

/*
 * Makes sure that no more callbacks start, and makes orphans of the timers. Returns false if
 * the wheel is not the caller's to free, because a callback is still running.
 */
static bool shut(struct ktw *wheel)
{
	bool parents = wheel_stays_with_parent(wheel);

	if (wheel->has_lock)
		return threads_stop(wheel);
	if (wheel->closed)
		return false;
	storage_close(wheel);
	/* In a child of fork(), a dispatch by any other thread will never end. */
	return !wheel->dispatching ||
	       (parents && !wheel_dispatches_here(wheel));
}

void ktw_close(struct ktw *wheel)
{
	if (wheel && shut(wheel))
		wheel_free(wheel);
}

void ktw_close_with_timers(struct ktw *wheel)
{
	ktw_close(wheel);
}
