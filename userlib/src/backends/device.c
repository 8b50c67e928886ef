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

int device_collect(struct ktw *wheel)
{
	struct ktwheel_collect collect = { 0 };
	int ret = device_call(wheel, KTWHEEL_IOC_COLLECT, &collect);

	if (ret >= 0)
		wheel_set_time(wheel, collect.now_ns);
	return ret;
}

int device_wait_unlocked(struct ktw *wheel, uint64_t until, bool spin)
{
	struct ktwheel_collect collect = {
		.until_ns = until,
		.flags = spin ? KTWHEEL_WAIT_SPIN : 0,
	};
	int type, ret;

	/*
	 * After ktw_wait() the kernel need not start its hrtimer, because the next
	 * dispatch calls it if a pass is overdue. With a timer thread it must, since
	 * ktw_get_stats() does not collect there and relies on the kernel's passes.
	 */
	if (!wheel->threads)
		collect.flags |= KTWHEEL_COLLECT_REST;
	wheel->syscalls++;
	wheel_unlock(wheel);
	/*
	 * ioctl() is not a cancellation point, so allow cancellation at any instruction
	 * around it. No timer can be lost, as the results are in the shared queues.
	 */
	/* NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous) */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	ret = control(wheel, KTWHEEL_IOC_COLLECT, &collect);
	pthread_setcanceltype(type, NULL);
	wheel_lock(wheel);
	if (ret >= 0)
		wheel_set_time(wheel, collect.now_ns);
	return ret;
}

/* If the ioctl fails otherwise, the module's hrtimer takes over and nothing is lost. */
void device_run_driver(struct ktw *wheel)
{
	while (control(wheel, KTWHEEL_IOC_DRIVE, NULL) == -EINTR)
		;
}

void device_stop_driver(struct ktw *wheel)
{
	control(wheel, KTWHEEL_IOC_DISMISS, NULL);
}

/* This call is not counted, so that asking for statistics does not change them. */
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

/*
 * Maps part of the device and faults it in, so that arming takes no page fault. On
 * failure it sets errno and returns NULL.
 */
static void *map(const struct ktw *wheel, size_t size, off_t offset)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_POPULATE, wheel->fd, offset);

	if (memory != MAP_FAILED)
		return memory;
	/* EAGAIN means that the process is at its limit of locked memory. */
	if (errno == EAGAIN)
		errno = ENOMEM;
	return NULL;
}

/*
 * A kernel without PREEMPT_RT cannot be preempted while it clears a page table, so
 * a mapping is removed in pieces of this size. It is a multiple of every page size.
 */
#define UNMAP_BYTES ((size_t)256 << 10)

/* Replaces the mapping of the timers by one for @count. Call without the lock. */
static int map_timers(struct ktw *wheel, uint32_t count)
{
	struct device *device = device_of(wheel);
	size_t old_size = device->mapped * sizeof(*device->timers), done;
	struct ktwheel_shared_timer *timers;
	char *old = (char *)device->timers;

	timers =
		map(wheel, (size_t)count * sizeof(*timers), KTWHEEL_MAP_TIMERS);
	if (!timers)
		return -errno;
	wheel_lock(wheel);
	device->timers = timers;
	device->mapped = count;
	wheel->syscalls += 1 + (old_size + UNMAP_BYTES - 1) / UNMAP_BYTES;
	wheel_unlock(wheel);
	for (done = 0; done < old_size; done += UNMAP_BYTES)
		munmap(old + done, min_u64(old_size - done, UNMAP_BYTES));
	return 0;
}

/* Counts a system call for a caller that does not hold the lock. */
static void count_call(struct ktw *wheel)
{
	wheel_lock(wheel);
	wheel->syscalls++;
	wheel_unlock(wheel);
}

int device_reserve(struct ktw *wheel, uint32_t end)
{
	struct device *device = device_of(wheel);
	struct ktwheel_reserve range = {
		.first_id = wheel->ids.usable,
		.count = end - wheel->ids.usable,
	};
	int err = control(wheel, KTWHEEL_IOC_RESERVE, &range);
	uint32_t id;

	count_call(wheel);
	if (!err && end > device->mapped)
		err = map_timers(wheel, min_u64(max_u64(2 * range.first_id,
							FIRST_MAPPED_TIMERS),
						wheel->info.max_timers));
	/* Write to the new pages now, so that arming takes no page fault. */
	for (id = range.first_id; !err && id < end; id++)
		STORE(device->timers[id].deadline_ns, KTW_NEVER, RELAXED);
	return err;
}

int device_trim(struct ktw *wheel, uint32_t end)
{
	struct ktwheel_trim range = { .first_id = end, .count = UINT32_MAX };
	int err = 0;

	/* The kernel frees no page that is mapped, so the old mapping goes first. */
	if (device_of(wheel)->mapped)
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
	struct device *device = device_of(wheel);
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
	device->queues =
		map(wheel, sizeof(*device->queues), KTWHEEL_MAP_QUEUES);
	return device->queues ? 0 : -errno;
}

void device_close(struct ktw *wheel)
{
	struct device *device = device_of(wheel);

	if (device->timers)
		munmap(device->timers,
		       (size_t)device->mapped * sizeof(*device->timers));
	if (device->queues)
		munmap(device->queues, sizeof(*device->queues));
}
