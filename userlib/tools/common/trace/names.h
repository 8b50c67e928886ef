/* SPDX-License-Identifier: MIT */
/* Numbers strings from 0, in the order in which they are first seen. */
#ifndef TRACE_NAMES_H
#define TRACE_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zero is an empty table. */
struct names {
	struct name **slots;
	size_t slot_count;
	uint32_t count;
};

/* Returns the number of any @length bytes, or -1 if memory has run out. */
int64_t names_number(struct names *names, const void *bytes, size_t length);

bool names_has(const struct names *names, const void *bytes, size_t length);

void names_free(struct names *names);

#endif /* TRACE_NAMES_H */
