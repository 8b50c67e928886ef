// SPDX-License-Identifier: MIT
/* The backend that needs no module. Its alarm is a timerfd. */
#include "backend.h"
#include "sleep.h"
#include "timerfd_driver.h"

/**
 * struct timerfd - the state of the backend
 * @sleeper: with %KTW_THREAD, the timer thread's sleep. There is no descriptor then.
 * @driver: what makes the descriptor readable, if the wheel has a driver
 */
struct timerfd {
	struct sleeper sleeper;
	struct timerfd_driver driver;
};

BACKEND_STATE_FITS(struct timerfd);

static struct timerfd *timerfd_of(struct ktw *wheel)
{
	return (struct timerfd *)wheel->state;
}

static int timerfd_set_alarm(struct ktw *wheel, uint64_t when)
{
	if (wheel->has_driver)
		return timerfd_driver_set(&timerfd_of(wheel)->driver, wheel,
					  when);
	wheel->syscalls++;
	return sleep_set_timerfd(descriptor_fd(&wheel->file), wheel->clock,
				 when);
}

static int timerfd_sleep_may_unlock(struct ktw *wheel, uint64_t when)
{
	struct timerfd *self = timerfd_of(wheel);
	int result;

	if (wheel->has_lock) {
		wheel_unlock(wheel);
		result = sleeper_sleep(&self->sleeper, wheel->clock, when);
		wheel_relock(wheel);
	} else {
		result = sleep_until(wheel, when);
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
	return wheel->has_lock ? 0 :
				 sleep_open_timerfd(&wheel->file, wheel->clock);
}

static int timerfd_open_driver(struct ktw *wheel)
{
	return timerfd_driver_open(&timerfd_of(wheel)->driver, wheel);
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
	.open = timerfd_open,
	.set_alarm = timerfd_set_alarm,
	.sleep_may_unlock = timerfd_sleep_may_unlock,
	.wake = timerfd_wake,
	.open_driver = timerfd_open_driver,
	.run_driver = timerfd_run_driver,
	.stop_driver = timerfd_stop_driver,
};
