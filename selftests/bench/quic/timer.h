/* SPDX-License-Identifier: GPL-2.0-only */
/* A simulated timer that writes each operation on it to standard output. */
#ifndef QUIC_TIMER_H
#define QUIC_TIMER_H

#include "events.h"

/* The owner sets @callback and @data, and zeroes the rest. */
struct timer {
	void (*callback)(void *data);
	void *data;
	struct event expiry;
	/* Timers are numbered from 0 in the order of their first arms. */
	unsigned int number;
	bool numbered, in_callback;
};

void timer_print_header(void);
void timer_arm(struct timer *timer, uint64_t deadline_ns);

/* This writes nothing if the timer is not pending. */
void timer_cancel(struct timer *timer);

#endif /* QUIC_TIMER_H */
