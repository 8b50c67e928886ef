/* SPDX-License-Identifier: MIT */
/* The kernel's timer systems, which can be recorded and replayed on. */
#ifndef TIMER_SYSTEM_H
#define TIMER_SYSTEM_H

#include <stdint.h>

enum timer_system {
	SYSTEM_KTWHEEL,
	SYSTEM_HRTIMER,
	SYSTEM_TIMER_LIST,
	TIMER_SYSTEMS
};

extern const char *const timer_system_names[TIMER_SYSTEMS];

/* Reads the list of --systems, and returns a bit for each. */
unsigned int timer_systems_parse(const char *list);

/* The unit of a timer_list's time. */
uint64_t jiffy_ns(void);

#endif /* TIMER_SYSTEM_H */
