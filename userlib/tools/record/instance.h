/* SPDX-License-Identifier: MIT */
/* A tracefs instance of this process's own, so that no other tracing is upset. */
#ifndef RECORD_INSTANCE_H
#define RECORD_INSTANCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* @fd gives pages of records, and polls readable when the buffer is filling. */
struct cpu_buffer {
	int cpu;
	int fd;
};

struct cpu_buffers {
	struct cpu_buffer *of;
	size_t count;
};

/* Makes the instance, switched off. exit() removes it. */
const struct cpu_buffers *instance_create(uint64_t buffer_kib);

void instance_enable(const char *group, const char *name);

void instance_switch(bool on);

/* How many records found no room, or were overwritten before they were read. */
uint64_t instance_lost_events(void);

void instance_remove(void);

#endif /* RECORD_INSTANCE_H */
