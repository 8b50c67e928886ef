// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <ktwheel.h>

#include "args.h"
#include "duration.h"
#include "text.h"

#define MAX_OPTIONS 32

bool want_json;

void args_help(const struct args *args)
{
	fputs(args->help, stdout);
	flush_output();
	exit(0);
}

static _Noreturn void bad_option(const char *word, const struct option *known)
{
	for (; known->name; known++)
		if (known->val == optopt)
			usage_error("--%s %s", known->name,
				    known->has_arg ? "needs a value" :
						     "takes no value");
	if (optopt)
		usage_error("unknown option '-%c'", optopt);
	usage_error("unknown or ambiguous option '%s'", word);
}

int args_next(const struct args *args)
{
	struct option options[MAX_OPTIONS] = {
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "help", no_argument, NULL, OPTION_HELP },
		{ "version", no_argument, NULL, 'V' },
	};
	struct option *end = options;

	while (end->name)
		end++;
	for (const struct option *own = args->options; own && own->name; own++)
		*end++ = *own;

	for (;;) {
		int option = getopt_long(args->argc, args->argv, args->letters,
					 options, NULL);

		switch (option) {
		case OPTION_JSON:
			want_json = true;
			break;
		case 'h':
			/* A command may give -h another meaning when it has a value. */
			optarg = strstr(args->letters, "h::") ?
					 (char *)args_optional(args) :
					 NULL;
			if (optarg)
				return option;
			args_help(args);
		case OPTION_HELP:
			args_help(args);
		case 'V':
			printf("ktwheel %s\n", ktw_version());
			flush_output();
			exit(0);
		case ':':
		case '?':
			bad_option(args->argv[optind - 1], options);
		default:
			return option;
		}
	}
}

void args_end(const struct args *args)
{
	if (optind < args->argc)
		usage_error("unexpected argument '%s'", args->argv[optind]);
}

const char *args_optional(const struct args *args)
{
	const char *next = args->argv[optind];

	/* No option is a digit, so "-1" is a value, although a wrong one. */
	if (optarg || !next ||
	    (next[0] == '-' && !isdigit((unsigned char)next[1])))
		return optarg;
	return args->argv[optind++];
}

uint64_t args_number(const char *name, const char *text, uint64_t min,
		     uint64_t max)
{
	uint64_t value;

	errno = 0;
	value = strtoull(text, NULL, 10);
	if (!*text || text[strspn(text, "0123456789")] || errno ||
	    value < min || value > max)
		usage_error("%s '%s': give a whole number from %" PRIu64
			    " to %" PRIu64,
			    name, text, min, max);
	return value;
}

char *args_item(char **list)
{
	char *item = strsep(list, ","), *end = item + strlen(item);

	while (end > item && end[-1] == ' ')
		*--end = '\0';
	return item + strspn(item, " ");
}

unsigned int args_set(const char *list,
		      unsigned int (*number_of)(const char *item))
{
	char *copy = format("%s", list), *rest = copy;
	unsigned int set = 0;

	while (rest)
		set |= BIT(number_of(args_item(&rest)));
	free(copy);
	return set;
}

char *args_with_unit(const struct args *args)
{
	const char *next = args->argv[optind];

	if (next && duration_is_unit(next))
		return format("%s %s", optarg, args->argv[optind++]);
	return format("%s", optarg);
}

uint64_t args_time(const char *name, const char *text, uint64_t bare_ns,
		   uint64_t min_ns, uint64_t max_ns)
{
	uint64_t ns;
	const char *fault = duration_parse(text, bare_ns, &ns);

	if (fault)
		usage_error("%s '%s': %s", name, text, fault);
	if (ns < min_ns || ns > max_ns)
		usage_error("%s '%s': %s is not between %s and %s", name, text,
			    PRETTY_NS(ns), PRETTY_NS(min_ns),
			    PRETTY_NS(max_ns));
	return ns;
}

uint64_t args_duration(const struct args *args, const char *name,
		       uint64_t bare_ns, uint64_t min_ns, uint64_t max_ns)
{
	char *text = args_with_unit(args);
	uint64_t ns = args_time(name, text, bare_ns, min_ns, max_ns);

	free(text);
	return ns;
}
