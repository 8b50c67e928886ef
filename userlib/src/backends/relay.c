// SPDX-License-Identifier: MIT
#include <sys/eventfd.h>

#include "../system.h"
#include "relay.h"

int relay_open(struct relay *relay, struct ktw *wheel)
{
	int err = sleeper_open(&relay->sleeper, wheel->clock);

	if (err)
		return err;
	system_init_lock(&relay->lock);
	relay->when = KTW_NEVER;
	wheel->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return wheel->fd < 0 ? -errno : 0;
}

void relay_close(struct relay *relay)
{
	sleeper_close(&relay->sleeper);
}

int relay_set(struct relay *relay, struct ktw *wheel, uint64_t when)
{
	bool wake;

	pthread_mutex_lock(&relay->lock);
	if (relay->readable) {
		wheel->syscalls++;
		system_clear_event(wheel->fd);
	}
	relay->readable = false;
	relay->when = when;
	wake = when < relay->sleeps_until;
	if (wake)
		relay->sleeps_until = 0;
	pthread_mutex_unlock(&relay->lock);
	wheel->syscalls += wake;
	return wake ? sleeper_wake(&relay->sleeper) : 0;
}

void relay_run(struct relay *relay, const struct ktw *wheel)
{
	pthread_mutex_lock(&relay->lock);
	while (!relay->stopping) {
		uint64_t when;
		int err;

		if (read_clock(wheel->clock) >= relay->when) {
			relay->when = KTW_NEVER;
			relay->readable = true;
			system_post_event(wheel->fd);
		}
		when = relay->when;
		relay->sleeps_until = when;
		pthread_mutex_unlock(&relay->lock);
		err = sleeper_sleep(&relay->sleeper, wheel->clock, when);
		if (err < 0 && err != -EINTR)
			system_pause();
		pthread_mutex_lock(&relay->lock);
	}
	pthread_mutex_unlock(&relay->lock);
}

void relay_stop(struct relay *relay)
{
	pthread_mutex_lock(&relay->lock);
	relay->stopping = true;
	pthread_mutex_unlock(&relay->lock);
	sleeper_wake(&relay->sleeper);
}
