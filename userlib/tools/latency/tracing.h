/* SPDX-License-Identifier: MIT */
/* Stopping the kernel's tracer, so that its buffer ends with a late wake-up. */
#ifndef TRACING_H
#define TRACING_H

#include <stdbool.h>
#include <stdint.h>

/* Opens the tracer's files in advance. If it cannot, it prints a warning. */
void tracing_prepare(void);

/* Notes the wake-up in the trace, and returns whether it then stopped tracing. */
bool tracing_stop(const char *method, uint64_t late_ns);

#endif /* TRACING_H */
