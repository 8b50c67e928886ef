/* SPDX-License-Identifier: MIT */
/* The tracepoints of the running kernel, and the meaning of their records. */
#ifndef RECORD_DECODE_H
#define RECORD_DECODE_H

#include "event.h"
#include "options.h"

/* Reads the formats. Dies if a system cannot be recorded. */
void decode_prepare(const struct record_options *options);

/* Calls @enable for each tracepoint that the options need. */
void decode_list_tracepoints(void (*enable)(const char *group,
					    const char *name));

/* Fills in @event, whose time and CPU are set. Returns false to leave it out. */
bool decode_record(const void *record, struct event *event);

/* The size of a long in the kernel, which need not be that in this program. */
int decode_long_size(void);

/* Whether the kernel has refused a probe, so that calls will be missing. */
bool decode_lacks_probes(void);

#endif /* RECORD_DECODE_H */
