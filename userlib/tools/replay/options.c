// SPDX-License-Identifier: MIT
#include <linux/ktwheel.h>
#include <sched.h>
#include <stdlib.h>
#include <strings.h>

#include "common/args.h"
#include "common/text.h"
#include "options.h"

#define MAX_ROUNDS 1000

static const char help[] =
	"Usage: ktwheel replay [OPTION...] FILE\n"
	"\n"
	"Runs a trace of timer operations until no timer is pending. FILE is CSV with\n"
	"the columns time_ns,timer,op,deadline_ns; - is standard input.\n"
	"\n"
	"      --backend NAME  manual     on a simulated clock, at once (the default)\n"
	"                      auto, kernel, timerfd\n"
	"                                 through the library, in real time\n"
	"                      in-kernel  on ktwheel, hrtimer, timer_list and any system\n"
	"                                 of your own; needs root and ktwheel_replay\n"
	"      --tick A,B      a run for each tick: 1us to 1s, or exact\n"
	"                      (100us; on the manual clock exact,100us)\n"
	"      --systems A,B   in the kernel, only these timer systems\n"
	"      --hard          in the kernel, run callbacks in hard interrupts\n"
	"      --repeat N      in the kernel, make N tries of each run, for their spread\n"
	"      --cpu N         run on this CPU; in the kernel, the last by default\n"
	"      --plot FILE     draw the runs with gnuplot, as .svg or .png; or write\n"
	"                      the script for that, as .gp\n"
	"      --json          print the results as JSON\n";

enum {
	OPTION_BACKEND = FIRST_LONG_OPTION,
	OPTION_TICK,
	OPTION_SYSTEMS,
	OPTION_HARD,
	OPTION_REPEAT,
	OPTION_CPU,
	OPTION_PLOT,
};

static const struct option options[] = {
	{ "backend", required_argument, NULL, OPTION_BACKEND },
	{ "tick", required_argument, NULL, OPTION_TICK },
	{ "systems", required_argument, NULL, OPTION_SYSTEMS },
	{ "hard", no_argument, NULL, OPTION_HARD },
	{ "repeat", required_argument, NULL, OPTION_REPEAT },
	{ "cpu", required_argument, NULL, OPTION_CPU },
	{ "plot", required_argument, NULL, OPTION_PLOT },
	{},
};

static void parse_backend(struct replay *replay, const char *name)
{
	replay->in_kernel = !strcasecmp(name, "in-kernel");
	if (replay->in_kernel)
		return;
	for (replay->backend = 0; ktw_backend_name(replay->backend);
	     replay->backend++)
		if (!strcasecmp(name, ktw_backend_name(replay->backend)))
			return;
	usage_error(
		"--backend '%s': give manual, auto, kernel, timerfd or in-kernel",
		name);
}

static void add_tick(struct replay *replay, uint64_t tick_ns)
{
	if (replay->tick_count == MAX_TICKS)
		usage_error("--tick: give at most %d ticks", MAX_TICKS);
	replay->ticks[replay->tick_count++] = tick_ns;
}

static void parse_ticks(struct replay *replay, const struct args *args)
{
	char *list = args_with_unit(args), *rest = list;

	while (rest) {
		const char *tick = args_item(&rest);

		if (!strcasecmp(tick, "exact"))
			add_tick(replay, TICK_EXACT);
		else
			add_tick(replay, args_time("--tick", tick, 0,
						   KTWHEEL_TICK_MIN_NS,
						   KTWHEEL_TICK_MAX_NS));
	}
	free(list);
}

static void add_systems(struct replay *replay, const char *list)
{
	char *earlier = replay->systems;

	replay->systems =
		format("%s%s%s", earlier ?: "", earlier ? "," : "", list);
	free(earlier);
}

static void check_and_complete(struct replay *replay)
{
	if (!replay->in_kernel &&
	    (replay->systems || replay->hard || replay->rounds))
		usage_error(
			"--systems, --hard and --repeat need --backend in-kernel");
	for (unsigned int i = 0; i < replay->tick_count; i++)
		if (replay->in_kernel && replay->ticks[i] == TICK_EXACT)
			usage_error(
				"--backend in-kernel has no exact tick; the finest is 1us");
	if (!replay->rounds)
		replay->rounds = 1;
	if (replay->tick_count)
		return;
	if (!replay->in_kernel && replay->backend == KTW_BACKEND_MANUAL)
		add_tick(replay, TICK_EXACT);
	add_tick(replay, KTWHEEL_TICK_DEFAULT_NS);
}

void replay_parse_options(struct replay *replay, int argc, char **argv)
{
	const struct args args = { argc, argv, ":hV", options, help };
	int option;

	replay->backend = KTW_BACKEND_MANUAL;
	replay->cpu = -1;
	while ((option = args_next(&args)) != -1) {
		switch (option) {
		case OPTION_BACKEND:
			parse_backend(replay, optarg);
			break;
		case OPTION_TICK:
			parse_ticks(replay, &args);
			break;
		case OPTION_SYSTEMS:
			add_systems(replay, optarg);
			break;
		case OPTION_HARD:
			replay->hard = true;
			break;
		case OPTION_REPEAT:
			replay->rounds =
				args_number("--repeat", optarg, 1, MAX_ROUNDS);
			break;
		case OPTION_CPU:
			replay->cpu = args_number("--cpu", optarg, 0,
						  CPU_SETSIZE - 1);
			break;
		case OPTION_PLOT:
			replay->plot_path = optarg;
			break;
		}
	}
	if (optind == argc)
		usage_error("no trace: give a file, or - for standard input");
	replay->path = argv[optind++];
	args_end(&args);
	check_and_complete(replay);
}
