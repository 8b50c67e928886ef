/* SPDX-License-Identifier: MIT */
/* Whole numbers, as spreadsheets, R, NumPy and pandas write them. */
#ifndef TRACE_NUMBER_H
#define TRACE_NUMBER_H

#include <stdint.h>

/* The result of number_read() for digits that a program may have dropped. */
extern const char number_is_rounded[];

/*
 * Returns NULL, or why @text is not certainly one whole number of 64 bits. @separator is that
 * of the file's fields, and tells whether a comma can be a decimal mark.
 */
const char *number_read(const char *text, char separator, uint64_t *number);

#endif /* TRACE_NUMBER_H */
