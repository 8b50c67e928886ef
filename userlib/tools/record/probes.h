/* SPDX-License-Identifier: MIT */
/* Probes on the kernel's timer functions, for the calls that reach no tracepoint. */
#ifndef RECORD_PROBES_H
#define RECORD_PROBES_H

#include <stdbool.h>
#include <stdint.h>

enum probe_place {
	AT_ENTRY, /* has the field "timer" */
	AT_ENTRY_OF_MOD_TIMER, /* and those of a timer_list and of the call */
	AT_RETURN, /* has no field */
};

/* The group of this process's probes. */
const char *probes_group(void);

/* Adds the event @name on @function, or returns false. exit() removes it. */
bool probe_add(const char *name, const char *function, enum probe_place place);

/* Removes the probes of any process that was killed. Its instance must have gone. */
void probes_remove_abandoned(void);

/* How many calls a kprobe has missed because they interrupted another. */
uint64_t probes_missed(void);

#endif /* RECORD_PROBES_H */
