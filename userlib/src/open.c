// SPDX-License-Identifier: MIT
/* A wheel's life, its choice of backend, and questions about it. */
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

#define MAX_WORKERS 1024
#define MAX_TIMERS (1U << 28)

const char *ktw_version(void)
{
	return KTWHEEL_VERSION;
}

const char *ktw_backend_name(enum ktw_backend backend)
{
	static const char *const names[] = {
		[KTW_BACKEND_AUTO] = "auto",
		[KTW_BACKEND_KERNEL] = "kernel",
		[KTW_BACKEND_TIMERFD] = "timerfd",
		[KTW_BACKEND_MANUAL] = "manual",
	};

	return (unsigned int)backend <= KTW_BACKEND_MANUAL ? names[backend] :
							     NULL;
}

static bool budget_valid(unsigned int budget)
{
	return budget >= KTWHEEL_BUDGET_MIN && budget <= KTWHEEL_BUDGET_MAX;
}

static bool options_valid(const struct ktw_options *options)
{
	uint64_t tick = options->tick_ns ?: KTWHEEL_TICK_DEFAULT_NS;

	return ktw_backend_name(options->backend) &&
	       !(options->flags & ~(KTW_BOOTTIME | KTW_THREAD)) &&
	       tick >= KTWHEEL_TICK_MIN_NS && tick <= KTWHEEL_TICK_MAX_NS &&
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
	       error == EACCES || error == EPERM;
}

static int open_backend(struct ktw *wheel, const struct ktw_options *options)
{
	int backend = (int)options->backend ?: backend_from_environment();

	if (backend < 0)
		return backend;
	if (backend == KTW_BACKEND_AUTO || backend == KTW_BACKEND_KERNEL) {
		int fd = open(KTWHEEL_DEVICE, O_RDWR | O_CLOEXEC);

		if (fd >= 0) {
			wheel->info.backend = KTW_BACKEND_KERNEL;
			return kernel_open(wheel, fd, options);
		}
		if (backend == KTW_BACKEND_KERNEL || !absent_or_denied(errno))
			return -errno;
		wheel->info.fallback_errno = errno;
		backend = KTW_BACKEND_TIMERFD;
	}
	wheel->info.backend = backend;
	return local_open(wheel, options);
}

/* The kernel wipes the gate's page in a child, so noticing a fork is a load. */
static int open_gate(struct ktw *wheel, bool threaded)
{
	void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return -errno;
	wheel->gate = page;
	wheel->gate->state = threaded ? GATE_LOCKED : GATE_OPEN;
	return madvise(page, 1, MADV_WIPEONFORK) ? -errno : 0;
}

/* A real-time timer thread must not wait on a preempted holder of the lock. */
static void init_lock(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
}

int ktw_open(struct ktw **wheel, const struct ktw_options *options)
{
	static const struct ktw_options defaults;
	struct ktw *self;
	int err;

	*wheel = NULL;
	options = options ?: &defaults;
	if (!options_valid(options))
		return -EINVAL;
	if (options->max_timers > MAX_TIMERS)
		return -E2BIG;
	self = calloc(1, sizeof(*self));
	if (!self)
		return -ENOMEM;

	self->fd = -1;
	self->clock = options->flags & KTW_BOOTTIME ? CLOCK_BOOTTIME :
						      CLOCK_MONOTONIC;
	self->first_free = NO_ID;
	self->first_deferred = NO_ID;
	if (options->backend != KTW_BACKEND_MANUAL)
		self->max_margin = options->spin_ns;
	self->info.margin_ns = min_u64(self->max_margin, KTW_MSEC);
	init_lock(&self->lock);

	err = open_gate(self, options->flags & KTW_THREAD);
	if (!err)
		err = open_backend(self, options);
	if (!err && options->flags & KTW_THREAD)
		err = threads_start(self, options->workers);
	if (err)
		ktw_close(self);
	else
		*wheel = self;
	return err;
}

void wheel_free(struct ktw *wheel)
{
	if (wheel->threads)
		threads_free(wheel);
	if (wheel->backend)
		wheel->backend->close(wheel);
	if (wheel->fd >= 0)
		close(wheel->fd);
	if (wheel->gate)
		munmap(wheel->gate, 1);
	free(wheel->state);
	free(wheel->slots);
	free(wheel);
}

void ktw_close(struct ktw *wheel)
{
	if (!wheel)
		return;
	if (wheel->dispatching)
		wheel->closed = true;
	else if (!wheel->threads || threads_stop(wheel))
		wheel_free(wheel);
}

uint64_t ktw_now(struct ktw *wheel)
{
	struct timespec now;

	if (wheel->info.backend == KTW_BACKEND_MANUAL)
		return __atomic_load_n(&wheel->manual_now, __ATOMIC_RELAXED);
	clock_gettime(wheel->clock, &now);
	return (uint64_t)now.tv_sec * KTW_SEC + now.tv_nsec;
}

int ktw_flush(struct ktw *wheel)
{
	int err = wheel_lock(wheel);

	if (err)
		return err;
	err = wheel->backend->flush(wheel);
	wheel_unlock(wheel);
	return err;
}

int ktw_set_budget(struct ktw *wheel, unsigned int budget)
{
	int err = budget_valid(budget) ? wheel_lock(wheel) : -EINVAL;

	if (err)
		return err;
	err = wheel->backend->set_budget(wheel, budget);
	if (!err)
		wheel->info.budget = budget;
	wheel_unlock(wheel);
	return err;
}

int ktw_get_info(struct ktw *wheel, struct ktw_info *info)
{
	int err = wheel_lock(wheel);

	if (err)
		return err;
	*info = wheel->info;
	info->pending = wheel->gate->pending;
	wheel_unlock(wheel);
	return 0;
}

int ktw_get_stats(struct ktw *wheel, struct ktw_stats *stats)
{
	struct ktwheel_stats raw = { 0 };
	int err = wheel_lock(wheel);

	if (err)
		return err;
	err = wheel->backend->stats(wheel, &raw);
	*stats = (struct ktw_stats){
		.live = raw.live,
		.ready = raw.ready,
		.arms = raw.arms,
		.cancels = raw.cancels,
		.expiries = raw.expiries,
		.moves = raw.moves,
		.passes = raw.passes,
		.passes_over_budget = raw.passes_over_budget,
		.interrupts = raw.interrupts,
		.kernel_bytes = raw.bytes,
		.syscalls = wheel->syscalls,
	};
	memcpy(stats->lateness, raw.lateness, sizeof(stats->lateness));
	wheel_unlock(wheel);
	return err;
}
