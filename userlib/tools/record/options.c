// SPDX-License-Identifier: MIT
#include <string.h>

#include <ktwheel.h>

#include "common/args.h"
#include "common/duration.h"
#include "common/memory.h"
#include "common/text.h"
#include "common/timer_system.h"
#include "options.h"

#define DEFAULT_BUFFER_KIB 4096
#define MIN_BUFFER_KIB 8
#define MAX_BUFFER_KIB (4 << 20)

static const char help[] =
	"Usage: ktwheel record -o FILE [OPTION...] [[--] COMMAND [ARG...]]\n"
	"\n"
	"Writes the whole kernel's timer traffic to a trace for 'ktwheel replay', until\n"
	"COMMAND ends, the time is up or Ctrl-C is pressed. It needs root.\n"
	"\n"
	"  -o, --output FILE    where the trace goes; - for standard output\n"
	"  -D, --duration TIME  stop after this; a bare number is seconds\n"
	"      --systems A,B    of timer_list, hrtimer and ktwheel (the first two)\n"
	"      --wheel N        only the ktwheel that 'ktwheel stat' calls N\n"
	"      --callback A,B   only timers with these functions, such as 'tcp_*'\n"
	"      --exclude A,B    no timers with these functions\n"
	"      --buffer KIB     the size of the kernel's buffer for each CPU (4096)\n"
	"      --json           print the summary as JSON\n";

enum {
	OPTION_SYSTEMS = FIRST_LONG_OPTION,
	OPTION_WHEEL,
	OPTION_CALLBACK,
	OPTION_EXCLUDE,
	OPTION_BUFFER,
};

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "duration", required_argument, NULL, 'D' },
	{ "systems", required_argument, NULL, OPTION_SYSTEMS },
	{ "wheel", required_argument, NULL, OPTION_WHEEL },
	{ "callback", required_argument, NULL, OPTION_CALLBACK },
	{ "exclude", required_argument, NULL, OPTION_EXCLUDE },
	{ "buffer", required_argument, NULL, OPTION_BUFFER },
	{},
};

static void add_patterns(struct patterns *patterns, const char *name,
			 char *list)
{
	while (list) {
		const char *text = args_item(&list);

		if (!*text)
			usage_error("%s: a function's name is empty", name);
		patterns->pattern =
			make_room(patterns->pattern, &patterns->capacity,
				  patterns->count + 1, sizeof(struct pattern));
		patterns->pattern[patterns->count++] =
			(struct pattern){ .text = text };
	}
}

static void check_and_complete(struct record_options *options)
{
	if (!options->path)
		usage_error("no file for the trace: give -o FILE");
	if (want_json && !strcmp(options->path, "-"))
		usage_error("--json and -o - both need standard output");
	if (!options->systems)
		options->systems = options->wheel >= 0 ?
					   BIT(SYSTEM_KTWHEEL) :
					   BIT(SYSTEM_TIMER_LIST) |
						   BIT(SYSTEM_HRTIMER);
	if (options->wheel >= 0 && !(options->systems & BIT(SYSTEM_KTWHEEL)))
		usage_error("--wheel needs ktwheel among the --systems");
}

void record_parse_options(struct record_options *options, int argc, char **argv)
{
	const struct args args = { argc, argv, "+:o:D:hV", long_options, help };
	int option;

	*options = (struct record_options){ .wheel = -1,
					    .buffer_kib = DEFAULT_BUFFER_KIB };
	while ((option = args_next(&args)) != -1) {
		switch (option) {
		case 'o':
			options->path = optarg;
			break;
		case 'D':
			options->duration_ns =
				args_duration(&args, "--duration", KTW_SEC, 0,
					      DURATION_MAX);
			break;
		case OPTION_SYSTEMS:
			options->systems |= timer_systems_parse(optarg);
			break;
		case OPTION_WHEEL:
			options->wheel =
				args_number("--wheel", optarg, 0, UINT32_MAX);
			break;
		case OPTION_CALLBACK:
			add_patterns(&options->callbacks, "--callback", optarg);
			break;
		case OPTION_EXCLUDE:
			add_patterns(&options->excluded, "--exclude", optarg);
			break;
		case OPTION_BUFFER:
			options->buffer_kib = args_number("--buffer", optarg,
							  MIN_BUFFER_KIB,
							  MAX_BUFFER_KIB);
			break;
		}
	}
	options->command = optind < argc ? argv + optind : NULL;
	check_and_complete(options);
}
