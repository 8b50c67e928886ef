// SPDX-License-Identifier: MIT
/* The backend for tests, whose clock the program moves. The descriptor is an eventfd. */
#include "../system.h"
#include "backend.h"

/**
 * struct manual - the state of the backend
 * @woken: signalled to end the timer thread's sleep
 * @readable: the eventfd's count is not 0
 */
struct manual {
	pthread_cond_t woken;
	bool readable;
};

static struct manual *manual_of(struct ktw *wheel)
{
	return (struct manual *)wheel->state;
}

/* The alarm is set again whenever the clock moves, so only a time that has come matters. */
static int manual_set_alarm(struct ktw *wheel, uint64_t when)
{
	struct manual *self = manual_of(wheel);
	bool rings = when <= wheel_read_clock(wheel);

	if (!rings && !self->readable)
		return 0;
	self->readable = rings;
	wheel->syscalls++;
	return rings ? system_post_event(wheel->fd) :
		       system_clear_event(wheel->fd);
}

/* The timer thread waits for the program to move the clock. ktw_wait() moves it. */
static int manual_sleep_may_unlock(struct ktw *wheel, uint64_t when)
{
	if (wheel->threads)
		pthread_cond_wait(&manual_of(wheel)->woken, &wheel->lock);
	else if (when < KTWHEEL_END_OF_TIME)
		wheel_set_time(wheel, when);
	else
		return -EDEADLK;
	return 0;
}

static void manual_wake(struct ktw *wheel)
{
	pthread_cond_signal(&manual_of(wheel)->woken);
}

static int manual_open(struct ktw *wheel, const struct ktw_options *options)
{
	pthread_cond_init(&manual_of(wheel)->woken, NULL);
	wheel->fd = system_create_event();
	return wheel->fd < 0 ? wheel->fd : 0;
}

static void manual_close(struct ktw *wheel)
{
}

const struct backend manual_backend = {
	.size = sizeof(struct manual),
	.open = manual_open,
	.close = manual_close,
	.set_alarm = manual_set_alarm,
	.sleep_may_unlock = manual_sleep_may_unlock,
	.wake = manual_wake,
};
