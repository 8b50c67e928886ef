/* SPDX-License-Identifier: MIT */
/* The wheels that processes have open, from /proc/PID/fdinfo. */
#ifndef SNAPSHOT_H
#define SNAPSHOT_H

#include <stddef.h>

#include <ktwheel.h>

enum field {
	FIELD_WHEEL,
	FIELD_CLOCKID,
	FIELD_TICK_NS,
	FIELD_BUDGET,
	FIELD_LIVE,
	FIELD_READY,
	FIELD_ARMS,
	FIELD_CANCELS,
	FIELD_EXPIRIES,
	FIELD_MOVES,
	FIELD_PASSES,
	FIELD_PASSES_OVER_BUDGET,
	FIELD_INTERRUPTS,
	FIELD_BYTES,
	FIELDS
};

/* As in fdinfo, less "ktwheel-" and with underscores for hyphens. */
extern const char *const field_names[FIELDS];

struct wheel {
	int pid, fd;
	char command[64];
	uint64_t fields[FIELDS];
	uint64_t lateness[KTW_LATENESS_BUCKETS];
};

struct snapshot {
	uint64_t taken_ns;
	struct wheel *wheels; /* to free */
	size_t count, capacity;
	unsigned int denied; /* processes that could not be inspected */
};

/* Looks at one process, or at all for a @pid of 0. Returns 0 or -errno. */
int snapshot_take(struct snapshot *snapshot, int pid);

#endif /* SNAPSHOT_H */
