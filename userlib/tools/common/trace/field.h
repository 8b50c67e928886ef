/* SPDX-License-Identifier: MIT */
/* The fields of a trace, as people and spreadsheets write them. */
#ifndef TRACE_FIELD_H
#define TRACE_FIELD_H

#include <stdbool.h>
#include <stddef.h>

#define DIGITS "0123456789"
#define SEPARATORS ",;\t|"

/* Makes no-break spaces plain, drops any at the ends, and returns the length. */
size_t field_tidy(char *text);

/* Whether the letters and digits of @text are those of @word, in either case. */
bool field_is(const char *text, const char *word);

/* Whether @text is what R, NumPy or a database writes in place of nothing. */
bool field_is_absent(const char *text);

/* The length of whichever of @choices begins @text, or 0. NULL ends the choices. */
size_t field_begins_with(const char *text, const char *const *choices);

#endif /* TRACE_FIELD_H */
