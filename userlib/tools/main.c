// SPDX-License-Identifier: MIT
/* The ktwheel command; see ktwheel(1). */
#include <locale.h>
#include <string.h>

#include "common/args.h"
#include "common/commands.h"
#include "common/text.h"

static const char help[] =
	"Usage: ktwheel COMMAND [OPTION...]\n"
	"\n"
	"  check       say whether the kernel backend is usable, and if not, why\n"
	"  latency     measure wake-ups beside timerfd and clock_nanosleep\n"
	"  record      write the running kernel's timer traffic to a trace\n"
	"  replay FILE run a trace, and report its cost and lateness\n"
	"  stat [PID]  show the counters of open wheels\n"
	"\n"
	"Every command takes --json, --help and --version. See ktwheel(1).\n";

/* rules.mk leaves a command out if a library that it needs is missing. */
#ifdef RECORD_NEEDS
int record_main(int argc, char **argv)
{
	die("this build has no 'record'; install " RECORD_NEEDS
	    ", and build it again");
}
#endif

#ifdef REPLAY_NEEDS
int replay_main(int argc, char **argv)
{
	die("this build has no 'replay'; install " REPLAY_NEEDS
	    ", and build it again");
}
#endif

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "check", check_main },   { "latency", latency_main },
	{ "record", record_main }, { "replay", replay_main },
	{ "stat", stat_main },
};

int main(int argc, char **argv)
{
	struct args args = { argc, argv, "+:hV", NULL, help };

	/* Not LC_NUMERIC: JSON and CSV need a decimal point. */
	setlocale(LC_CTYPE, "");
	args_next(&args);
	if (optind >= argc)
		usage_error(
			"no command: give check, latency, record, replay or stat");
	if (!strcmp(argv[optind], "help"))
		args_help(&args);

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		int first = optind, status;

		if (strcmp(argv[first], commands[i].name))
			continue;
		command_name = commands[i].name;
		optind = 0;
		status = commands[i].run(argc - first, argv + first);
		flush_output();
		return status;
	}
	usage_error("unknown command '%s'", argv[optind]);
}
