// SPDX-License-Identifier: MIT
/* The backend that uses /dev/ktwheel for its alarm, its sleep and its driver. */
#include <fcntl.h>

#include "backend.h"
#include "shared.h"

/**
 * struct kernel - the state of the backend
 * @alarm_set: the module's alarm is set, or is ringing
 */
struct kernel {
	bool alarm_set;
};

BACKEND_STATE_FITS(struct kernel);

static struct kernel *kernel_of(struct ktw *wheel)
{
	return (struct kernel *)wheel->state;
}

static int kernel_set_alarm(struct ktw *wheel, uint64_t when)
{
	kernel_of(wheel)->alarm_set = when != KTW_NEVER;
	wheel->syscalls++;
	return shared_ioctl(wheel, KTWHEEL_IOC_ALARM, &when);
}

static int kernel_sleep_may_unlock(struct ktw *wheel, uint64_t when)
{
	struct ktwheel_collect collect = { .until_ns = when };
	int type, result = 0;

	/*
	 * A driver that was asked for is there to take the timer interrupts, so it rings the
	 * alarm in place of a time-out. Otherwise the alarm must not end the sleep too soon.
	 */
	if (wheel->flags & KTW_DRIVER_THREAD) {
		result = kernel_set_alarm(wheel, when);
		collect.until_ns = KTW_NEVER;
	} else if (kernel_of(wheel)->alarm_set) {
		result = kernel_set_alarm(wheel, KTW_NEVER);
	}
	if (result)
		return result;
	wheel->syscalls++;
	wheel_unlock(wheel);
	/*
	 * ioctl() is not a cancellation point, so allow cancellation at any instruction
	 * around it. No timer can be lost, as the results are in the shared queues.
	 */
	/* NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous) */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	result = shared_ioctl(wheel, KTWHEEL_IOC_COLLECT, &collect);
	pthread_setcanceltype(type, NULL);
	wheel_relock(wheel);
	return shared_note_collected(wheel, &collect, result);
}

/* An entry in the expiry queue would not do, because another thread may take that first. */
static void kernel_wake(struct ktw *wheel)
{
	kernel_set_alarm(wheel, 0);
}

/* If the ioctl fails otherwise, the module's hrtimers take over and nothing is lost. */
static void kernel_run_driver(struct ktw *wheel)
{
	while (shared_ioctl(wheel, KTWHEEL_IOC_DRIVE, NULL) == -EINTR)
		;
}

static void kernel_stop_driver(struct ktw *wheel)
{
	shared_ioctl(wheel, KTWHEEL_IOC_DISMISS, NULL);
}

static int configure(struct ktw *wheel, const struct ktw_options *options)
{
	struct ktwheel_config config = {
		.set = KTWHEEL_SET_CLOCK |
		       (options->tick_ns ? KTWHEEL_SET_TICK : 0),
		.clock_id = wheel->clock,
		.tick_ns = options->tick_ns,
	};
	struct ktwheel_info info;
	int err = shared_ioctl(wheel, KTWHEEL_IOC_INFO, &info);

	if (!err && !(info.features & KTWHEEL_FEATURE_ALARM))
		return -EPROTO;
	if (!err)
		err = shared_ioctl(wheel, KTWHEEL_IOC_CONFIGURE, &config);
	if (!err && options->budget)
		err = shared_set_budget(wheel, options->budget);
	if (err)
		return err;
	if (wheel->chosen && options->max_timers > info.capacity)
		return -E2BIG;
	/* By default, the timers that are too many for the module stay in the process. */
	if (!options->max_timers &&
	    (wheel->chosen || info.capacity > wheel->info.max_timers))
		wheel->info.max_timers = info.capacity;
	wheel->info.tick_ns = options->tick_ns ?: info.tick_ns;
	wheel->info.budget = options->budget ?: info.budget;
	return 0;
}

static int kernel_open(struct ktw *wheel, const struct ktw_options *options)
{
	int err = descriptor_take(&wheel->file,
				  open(KTWHEEL_DEVICE, O_RDWR | O_CLOEXEC));

	if (!err)
		err = configure(wheel, options);
	return err ?: shared_open(wheel);
}

const struct backend kernel_backend = {
	.open = kernel_open,
	.close = shared_close,
	.set_alarm = kernel_set_alarm,
	.sleep_may_unlock = kernel_sleep_may_unlock,
	.wake = kernel_wake,
	.run_driver = kernel_run_driver,
	.stop_driver = kernel_stop_driver,
};
