/* SPDX-License-Identifier: MIT */
/* Reads the buffers of all CPUs, and passes their events on in order of time. */
#ifndef RECORD_MERGE_H
#define RECORD_MERGE_H

#include "convert.h"
#include "instance.h"

/* Holds the latest events back, in case another CPU has earlier ones to come. */
void merge_some(const struct cpu_buffers *buffers, struct converter *converter);

/* Passes on all that is left, once the tracer is off. */
void merge_rest(const struct cpu_buffers *buffers, struct converter *converter);

#endif /* RECORD_MERGE_H */
