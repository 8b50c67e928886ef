// SPDX-License-Identifier: MIT
/* The backend for tests, whose clock the program moves. The descriptor is an eventfd. */
#include <fcntl.h>
#include <unistd.h>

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

BACKEND_STATE_FITS(struct manual);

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
	wheel->syscalls += DESCRIPTOR_EVENT_CALLS;
	return descriptor_set_event(&wheel->file, rings);
}

/* The timer thread waits for the program to move the clock. ktw_wait() moves it. */
static int manual_sleep_may_unlock(struct ktw *wheel, uint64_t when)
{
	if (wheel->has_lock)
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
	return descriptor_open_event(&wheel->file);
}

/* Parent and child would share the eventfd, so the child gets one of its own. */
static bool manual_reopen(struct ktw *wheel)
{
	int old = descriptor_close(&wheel->file);
	struct descriptor moved;

	if (old < 0)
		return true;
	if (descriptor_open_event(&wheel->file))
		return false;
	moved = wheel->file;
	if (wheel->watched && moved.fd != old) {
		RACY_STORE(wheel->file.fd, dup3(moved.fd, old, O_CLOEXEC));
		descriptor_close(&moved);
	}
	return !manual_of(wheel)->readable ||
	       !descriptor_set_event(&wheel->file, true);
}

const struct backend manual_backend = {
	.open = manual_open,
	.reopen = manual_reopen,
	.set_alarm = manual_set_alarm,
	.sleep_may_unlock = manual_sleep_may_unlock,
	.wake = manual_wake,
};
