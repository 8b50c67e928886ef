/* SPDX-License-Identifier: MIT */
/*
 * The timerfd backend's driver thread. It sleeps until a time that the wheel names
 * and then makes an eventfd readable, as a timerfd would but at its own priority.
 */
#ifndef KTW_RELAY_H
#define KTW_RELAY_H

#include "sleep.h"

/**
 * struct relay - what the wheel's thread and the driver share
 * @lock: guards the next four
 * @when: when to make the descriptor readable, or %KTW_NEVER
 * @sleeps_until: when the driver will look at @when again, or 0 if it is about to
 * @readable: the descriptor is
 * @stopping: the driver is to return
 * @sleeper: the driver's
 */
struct relay {
	pthread_mutex_t lock;
	uint64_t when;
	uint64_t sleeps_until;
	bool readable;
	bool stopping;
	struct sleeper sleeper;
};

/* Sets the wheel's descriptor. After a failure too, relay_close() must follow. */
int relay_open(struct relay *relay, struct ktw *wheel);
void relay_close(struct relay *relay);

/* Makes the descriptor readable at @when, and not before. */
int relay_set(struct relay *relay, struct ktw *wheel, uint64_t when);

/* The driver's work, until relay_stop(). */
void relay_run(struct relay *relay, const struct ktw *wheel);
void relay_stop(struct relay *relay);

#endif /* KTW_RELAY_H */
