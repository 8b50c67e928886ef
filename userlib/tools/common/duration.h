/* SPDX-License-Identifier: MIT */
/* Durations as people type them: 1ms, 1 ms, 1.5MS, 2 minutes. */
#ifndef DURATION_H
#define DURATION_H

#include <stdbool.h>
#include <stdint.h>

/* The longest, which can still be added to the present time. */
#define DURATION_MAX (UINT64_MAX / 4)

/*
 * Returns NULL, or what is wrong with @text. @bare_ns is the unit of a bare
 * number, or 0 if one is ambiguous. Only where that is a second does "m" mean
 * minutes, as in cyclictest; elsewhere it may as well be a slip for "ms".
 */
const char *duration_parse(const char *text, uint64_t bare_ns, uint64_t *ns);

bool duration_is_unit(const char *word);

#endif /* DURATION_H */
