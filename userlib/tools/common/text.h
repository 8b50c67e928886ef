/* SPDX-License-Identifier: MIT */
/* Output and messages, in which text from outside cannot act as anything else. */
#ifndef TEXT_H
#define TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/param.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(number) (1U << (number))
#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* The subcommand being run, or NULL. */
extern const char *command_name;

/* Whether it goes to a terminal that understands escape sequences. */
bool is_terminal(FILE *out);

/* Writes what a terminal would not simply display as \xNN. */
void put_text(FILE *out, const char *text);

/* Writes a JSON string, in ASCII, to standard output; null for NULL. */
void put_json(const char *text);

/* A time to three figures, as "12.3 us". It lasts until the end of the block. */
#define PRETTY_NS(ns) format_ns((char[32]){ 0 }, ns)
const char *format_ns(char buffer[32], uint64_t ns);

/* Writes a bar for @count of @most, padded to @width; empty only for 0. */
void put_bar(uint64_t count, uint64_t most, int width);

/* Returns a string to free. */
PRINTF_LIKE char *format(const char *pattern, ...);

/* Reads a small file into @buffer, less a last newline; NULL on failure. */
char *read_text(const char *path, char *buffer, size_t size);

/* Writes a message to standard error. */
PRINTF_LIKE void notice(const char *pattern, ...);

/* These then exit with status 1 and 2. */
PRINTF_LIKE _Noreturn void die(const char *pattern, ...);
PRINTF_LIKE _Noreturn void usage_error(const char *pattern, ...);

/* Dies if anything written to standard output was lost. */
void flush_output(void);

#endif /* TEXT_H */
