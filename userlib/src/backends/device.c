// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "device.h"

/* The mapping of the timers starts with room for this many, and then doubles. */
#define FIRST_MAPPED_TIMERS 4096

static int control(const struct ktw *wheel, unsigned long request, void *arg)
{
	int ret = ioctl(wheel->fd, request, arg);

	return ret < 0 ? -errno : ret;
}

int device_call(struct ktw *wheel, unsigned long request, void *arg)
{
	wheel->syscalls++;
	return control(wheel, request, arg);
}

/*
 * An ioctl is no cancellation point, so cancellation is let in at any instruction
 * around this one. It leaves its results in the shared queues, and loses nothing.
 */
static int sleep_in_collect(struct ktw *wheel, struct ktwheel_collect *collect)
{
	int type, ret;

	wheel_unlock(wheel);
	/* NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous) */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	ret = control(wheel, KTWHEEL_IOC_COLLECT, collect);
	pthread_setcanceltype(type, NULL);
	wheel_lock(wheel);
	return ret;
}

/*
 * Whatever follows ktw_wait() calls the kernel if it finds the look overdue, so the
 * kernel may rest. Beside a timer thread, ktw_get_stats() relies on its looks.
 */
int device_collect(struct ktw *wheel, uint64_t until, bool spin)
{
	struct ktwheel_collect collect = {
		.until_ns = until,
		.flags = (spin ? KTWHEEL_WAIT_SPIN : 0) |
			 (until && !wheel->threads ? KTWHEEL_COLLECT_REST : 0),
	};
	int ret;

	wheel->syscalls++;
	ret = until ? sleep_in_collect(wheel, &collect) :
		      control(wheel, KTWHEEL_IOC_COLLECT, &collect);
	if (ret >= 0)
		wheel_set_time(wheel, collect.now_ns);
	return ret;
}

/* After any other error the module's hrtimer drives, and nothing is lost. */
void device_drive(struct ktw *wheel)
{
	while (control(wheel, KTWHEEL_IOC_DRIVE, NULL) == -EINTR)
		;
}

void device_dismiss(struct ktw *wheel)
{
	control(wheel, KTWHEEL_IOC_DISMISS, NULL);
}

int device_stats(struct ktw *wheel, struct ktwheel_stats *stats)
{
	return control(wheel, KTWHEEL_IOC_STATS, stats);
}

int device_set_budget(struct ktw *wheel, unsigned int budget)
{
	struct ktwheel_config config = {
		.set = KTWHEEL_SET_BUDGET,
		.budget = budget,
	};

	return device_call(wheel, KTWHEEL_IOC_CONFIGURE, &config);
}

/* Takes the page faults now, so that arming does not. Returns NULL and errno. */
static void *map(const struct ktw *wheel, size_t size, off_t offset)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_POPULATE, wheel->fd, offset);

	if (memory != MAP_FAILED)
		return memory;
	/* That is what a process gets at its limit of locked memory. */
	if (errno == EAGAIN)
		errno = ENOMEM;
	return NULL;
}

/*
 * A kernel without PREEMPT_RT cannot be preempted while it clears a page table, so
 * a mapping is removed in pieces of this size, which is whole pages everywhere.
 */
#define UNMAP_BYTES ((size_t)256 << 10)

/* Replaces the mapping of the timers by one for @count. Call without the lock. */
static int map_timers(struct ktw *wheel, uint32_t count)
{
	struct kernel *kernel = kernel_of(wheel);
	size_t old_size = kernel->mapped * sizeof(*kernel->timers), done;
	struct ktwheel_shared_timer *timers;
	char *old = (char *)kernel->timers;

	timers =
		map(wheel, (size_t)count * sizeof(*timers), KTWHEEL_MAP_TIMERS);
	if (!timers)
		return -errno;
	wheel_lock(wheel);
	kernel->timers = timers;
	kernel->mapped = count;
	wheel->syscalls += 1 + (old_size + UNMAP_BYTES - 1) / UNMAP_BYTES;
	wheel_unlock(wheel);
	for (done = 0; done < old_size; done += UNMAP_BYTES)
		munmap(old + done, min_u64(old_size - done, UNMAP_BYTES));
	return 0;
}

/* For a caller without the lock. */
static void count_call(struct ktw *wheel)
{
	wheel_lock(wheel);
	wheel->syscalls++;
	wheel_unlock(wheel);
}

int device_reserve(struct ktw *wheel, uint32_t end)
{
	struct kernel *kernel = kernel_of(wheel);
	struct ktwheel_reserve range = {
		.first_id = wheel->ids.usable,
		.count = end - wheel->ids.usable,
	};
	int err = control(wheel, KTWHEEL_IOC_RESERVE, &range);
	uint32_t id;

	count_call(wheel);
	if (!err && end > kernel->mapped)
		err = map_timers(wheel, min_u64(max_u64(2 * range.first_id,
							FIRST_MAPPED_TIMERS),
						wheel->info.max_timers));
	/* This takes the faults of the new pages. */
	for (id = range.first_id; !err && id < end; id++)
		STORE(kernel->timers[id].deadline_ns, KTW_NEVER, RELAXED);
	return err;
}

int device_trim(struct ktw *wheel, uint32_t end)
{
	struct ktwheel_trim range = { .first_id = end, .count = UINT32_MAX };
	int err = 0;

	/* The kernel frees no page that is mapped, so the old mapping goes first. */
	if (kernel_of(wheel)->mapped)
		err = map_timers(wheel, end ?: 1);
	count_call(wheel);
	return err ?: control(wheel, KTWHEEL_IOC_TRIM, &range);
}

static int configure(struct ktw *wheel, const struct ktw_options *options)
{
	struct ktwheel_config config = {
		.set = KTWHEEL_SET_CLOCK |
		       (options->tick_ns ? KTWHEEL_SET_TICK : 0) |
		       (options->budget ? KTWHEEL_SET_BUDGET : 0),
		.clock_id = wheel->clock,
		.tick_ns = options->tick_ns,
		.budget = options->budget,
	};
	struct ktwheel_info info;
	int err = control(wheel, KTWHEEL_IOC_INFO, &info);

	if (!err && !(info.features & KTWHEEL_FEATURE_SHARED))
		return -EPROTO;
	if (!err)
		err = control(wheel, KTWHEEL_IOC_CONFIGURE, &config);
	if (err)
		return err;
	if (options->max_timers > info.capacity)
		return -E2BIG;
	wheel->tick_shift = __fls(options->tick_ns ?: info.tick_ns);
	wheel->info.max_timers = options->max_timers ?: info.capacity;
	wheel->info.budget = options->budget ?: info.budget;
	return 0;
}

int device_open(struct ktw *wheel, const struct ktw_options *options)
{
	struct kernel *kernel = kernel_of(wheel);
	int err;

	wheel->fd = open(KTWHEEL_DEVICE, O_RDWR | O_CLOEXEC);
	if (wheel->fd < 0) {
		wheel->info.fallback_errno = errno;
		return -errno;
	}
	err = configure(wheel, options);
	if (err == -EPROTO)
		wheel->info.fallback_errno = EPROTO;
	if (!err)
		err = control(wheel, KTWHEEL_IOC_SHARE, NULL);
	if (err)
		return err;
	kernel->queues =
		map(wheel, sizeof(*kernel->queues), KTWHEEL_MAP_QUEUES);
	return kernel->queues ? 0 : -errno;
}

void device_close(struct ktw *wheel)
{
	struct kernel *kernel = kernel_of(wheel);

	if (kernel->timers)
		munmap(kernel->timers,
		       (size_t)kernel->mapped * sizeof(*kernel->timers));
	if (kernel->queues)
		munmap(kernel->queues, sizeof(*kernel->queues));
}
