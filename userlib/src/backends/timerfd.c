// SPDX-License-Identifier: MIT
/* The backend that needs no module. Its alarm is a timerfd. */
#include "backend.h"
#include "sleep.h"
#include "timerfd_driver.h"

/**
 * struct timerfd - the state of the backend
 * @slack: what is known of the timer slack of the thread that calls ktw_wait()
 * @sleeper: with %KTW_THREAD, the timer thread's sleep. There is no descriptor then.
 * @driver: what makes the descriptor readable, if the wheel has a driver
 * @driver_opened: @driver must be closed
 */
struct timerfd {
	struct thread_slack slack;
	struct sleeper sleeper;
	struct timerfd_driver driver;
	bool driver_opened;
};

static struct timerfd *timerfd_of(struct ktw *wheel)
{
	return (struct timerfd *)wheel->state;
}

static int timerfd_descriptor(struct ktw *wheel)
{
	return wheel->has_driver ? timerfd_of(wheel)->driver.fd : wheel->fd;
}

static int timerfd_set_alarm(struct ktw *wheel, uint64_t when)
{
	if (wheel->has_driver)
		return timerfd_driver_set(&timerfd_of(wheel)->driver, wheel,
					  when);
	wheel->syscalls++;
	return sleep_set_timerfd(wheel->fd, wheel->clock, when);
}

static int timerfd_sleep_may_unlock(struct ktw *wheel, uint64_t when)
{
	struct timerfd *self = timerfd_of(wheel);
	int result;

	if (wheel->threads) {
		wheel_unlock(wheel);
		result = sleeper_sleep(&self->sleeper, wheel->clock, when);
		wheel_lock(wheel);
	} else {
		result = sleep_until(wheel, &self->slack, when);
	}
	if (result < 0)
		return result;
	wheel->syscalls += result;
	wheel_read_clock(wheel);
	return 0;
}

static void timerfd_wake(struct ktw *wheel)
{
	wheel->syscalls++;
	sleeper_wake(&timerfd_of(wheel)->sleeper);
}

static int timerfd_open(struct ktw *wheel, const struct ktw_options *options)
{
	if (wheel->flags & KTW_THREAD)
		return sleeper_open(&timerfd_of(wheel)->sleeper, wheel->clock);
	wheel->fd = sleep_create_timerfd(wheel->clock);
	return wheel->fd < 0 ? wheel->fd : 0;
}

static void timerfd_close(struct ktw *wheel)
{
	if (wheel->flags & KTW_THREAD)
		sleeper_close(&timerfd_of(wheel)->sleeper);
	if (timerfd_of(wheel)->driver_opened)
		timerfd_driver_close(&timerfd_of(wheel)->driver);
}

static int timerfd_open_driver(struct ktw *wheel)
{
	timerfd_of(wheel)->driver_opened = true;
	return timerfd_driver_open(&timerfd_of(wheel)->driver, wheel->clock);
}

static void timerfd_run_driver(struct ktw *wheel)
{
	timerfd_driver_run(&timerfd_of(wheel)->driver, wheel);
}

static void timerfd_stop_driver(struct ktw *wheel)
{
	timerfd_driver_stop(&timerfd_of(wheel)->driver);
}

const struct backend timerfd_backend = {
	.size = sizeof(struct timerfd),
	.open = timerfd_open,
	.close = timerfd_close,
	.descriptor = timerfd_descriptor,
	.set_alarm = timerfd_set_alarm,
	.sleep_may_unlock = timerfd_sleep_may_unlock,
	.wake = timerfd_wake,
	.open_driver = timerfd_open_driver,
	.run_driver = timerfd_run_driver,
	.stop_driver = timerfd_stop_driver,
};
