/* SPDX-License-Identifier: MIT */
/* The command line. Whatever is wrong with it ends the program with status 2. */
#ifndef ARGS_H
#define ARGS_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	OPTION_JSON = 256,
	OPTION_HELP,
	FIRST_LONG_OPTION
};

struct args {
	int argc;
	char **argv;
	const char *letters; /* for getopt(), with a leading ':' */
	const struct option *options; /* beside the common ones; may be NULL */
	const char *help;
};

/* Whether --json was given, before the subcommand or after. */
extern bool want_json;

/* Returns the next option that is not a common one, or -1. */
int args_next(const struct args *args);

/* Refuses any operands that are left. */
void args_end(const struct args *args);

_Noreturn void args_help(const struct args *args);

/* The current option's value, which may be the next word; NULL if it has none. */
const char *args_optional(const struct args *args);

uint64_t args_number(const char *name, const char *text, uint64_t min,
		     uint64_t max);

/* Cuts the next item off a list with commas, which is NULL after the last. */
char *args_item(char **list);

/* Reads a list with commas, and sets the bit that @number_of gives for each item. */
unsigned int args_set(const char *list,
		      unsigned int (*number_of)(const char *item));

/*
 * The current option's value, to free. It includes the next word if that is a unit
 * of time, as a shell leaves it after "-i 1 ms".
 */
char *args_with_unit(const struct args *args);

/* Reads a duration; see duration_parse() for @bare_ns. */
uint64_t args_time(const char *name, const char *text, uint64_t bare_ns,
		   uint64_t min_ns, uint64_t max_ns);

/* The same for the current option's value and its unit. */
uint64_t args_duration(const struct args *args, const char *name,
		       uint64_t bare_ns, uint64_t min_ns, uint64_t max_ns);

#endif /* ARGS_H */
