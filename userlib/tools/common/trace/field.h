/* SPDX-License-Identifier: MIT */
/* The fields of a trace, as people and spreadsheets write them. */
#ifndef TRACE_FIELD_H
#define TRACE_FIELD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes no-break spaces plain, drops any at the ends, and returns the length. */
size_t field_tidy(char *text);

/* Whether the letters and digits of @text are those of @word, in either case. */
bool field_is(const char *text, const char *word);

/* Returns NULL, or why @text does not name one timer for certain. */
const char *field_check_name(const char *text);

/* Returns NULL, or why @text is not a whole number of 64 bits. */
const char *field_number(const char *text, uint64_t *number);

#endif /* TRACE_FIELD_H */
