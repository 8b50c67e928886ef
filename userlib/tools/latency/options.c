// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/args.h"
#include "common/cpus.h"
#include "common/duration.h"
#include "common/text.h"
#include "options.h"

#define DEFAULT_DURATION_NS (10 * KTW_SEC)
#define MAX_THREADS 1024

static const char help[] =
	"Usage: ktwheel latency [OPTION...]\n"
	"\n"
	"Measures how late ktwheel, timerfd and clock_nanosleep wake a thread.\n"
	"Ctrl-C ends the run and still prints the results.\n"
	"\n"
	"  -i, --interval TIME  between wake-ups (1ms); a bare number is microseconds\n"
	"  -D, --duration TIME  of the run (10s; 0 for ever); a bare number is seconds\n"
	"  -l, --loops N        stop after N samples of each method\n"
	"  -p, --priority N     run under SCHED_FIFO at priority 1 to 99\n"
	"  -t, --threads [N]    measure on N threads (1); without N, one for each CPU\n"
	"  -a, --affinity [SET] put the threads on these CPUs in turn, such as 0,2-3\n"
	"  -S, --smp            the same as -t -a\n"
	"  -d, --distance TIME  lengthen each further thread's interval by this (0)\n"
	"  -h, --histogram N    print only a histogram up to N us, as cyclictest does\n"
	"  -c, --clock NAME     monotonic (or 0), realtime (or 1), boottime or tai\n"
	"  -b, --breaktrace TIME\n"
	"                       stop tracing, and the run, at a wake-up later than this;\n"
	"                       a bare number is microseconds\n"
	"  -m, --mlockall       lock the program's memory\n"
	"  -q, --quiet          show no progress\n"
	"      --default-system do not hold /dev/cpu_dma_latency at 0\n"
	"      --background N   keep N other timers running on the wheel\n"
	"      --spin TIME      also measure precision waiting, spinning at most TIME\n"
	"      --epoll          also measure epoll, with and without a driver thread\n"
	"      --methods A,B    measure only these, named as in the results\n"
	"      --backend NAME   auto, kernel or timerfd\n"
	"      --csv FILE       write the histogram as CSV; - for standard output\n"
	"      --json           print the results as JSON\n"
	"\n"
	"A TIME is a number and a unit: 250us, 1.5ms, 2 min.\n";

enum {
	OPTION_BACKGROUND = FIRST_LONG_OPTION,
	OPTION_SPIN,
	OPTION_EPOLL,
	OPTION_METHODS,
	OPTION_BACKEND,
	OPTION_CSV,
	OPTION_DEFAULT_SYSTEM,
};

static const struct option options[] = {
	{ "interval", required_argument, NULL, 'i' },
	{ "duration", required_argument, NULL, 'D' },
	{ "loops", required_argument, NULL, 'l' },
	{ "priority", required_argument, NULL, 'p' },
	{ "threads", optional_argument, NULL, 't' },
	{ "affinity", optional_argument, NULL, 'a' },
	{ "smp", no_argument, NULL, 'S' },
	{ "distance", required_argument, NULL, 'd' },
	{ "histogram", required_argument, NULL, 'h' },
	{ "nanosleep", no_argument, NULL, 'n' },
	{ "default-system", no_argument, NULL, OPTION_DEFAULT_SYSTEM },
	{ "clock", required_argument, NULL, 'c' },
	{ "breaktrace", required_argument, NULL, 'b' },
	{ "mlockall", no_argument, NULL, 'm' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "background", required_argument, NULL, OPTION_BACKGROUND },
	{ "spin", required_argument, NULL, OPTION_SPIN },
	{ "epoll", no_argument, NULL, OPTION_EPOLL },
	{ "methods", required_argument, NULL, OPTION_METHODS },
	{ "backend", required_argument, NULL, OPTION_BACKEND },
	{ "csv", required_argument, NULL, OPTION_CSV },
	{},
};

/* cyclictest calls the first two 0 and 1. */
static const struct clock_choice clocks[] = {
	{ "monotonic", CLOCK_MONOTONIC, 0 },
	{ "realtime", CLOCK_REALTIME, KTW_REALTIME },
	{ "boottime", CLOCK_BOOTTIME, KTW_BOOTTIME },
	{ "tai", CLOCK_TAI, KTW_TAI },
};

/* Sets of methods, with a bit for each: those of --methods, and those added. */
static unsigned int named_methods, added_methods;

static enum ktw_backend parse_backend(const char *name)
{
	for (int backend = 0; backend < KTW_BACKEND_MANUAL; backend++)
		if (!strcasecmp(name, ktw_backend_name(backend)))
			return backend;
	usage_error("--backend '%s': give auto, kernel or timerfd", name);
}

static const struct clock_choice *parse_clock(const char *text)
{
	const char *name = text + (strncasecmp(text, "CLOCK_", 6) ? 0 : 6);

	if (!strcmp(text, "0") || !strcmp(text, "1"))
		return &clocks[*text - '0'];
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
		if (!strcasecmp(name, clocks[i].name))
			return &clocks[i];
	usage_error(
		"--clock '%s': give monotonic (or 0), realtime (or 1), boottime or tai",
		text);
}

static unsigned int parse_method(const char *name)
{
	for (int method = 0; method < METHODS; method++)
		if (!strcasecmp(name, method_name(method)))
			return method;
	usage_error(
		"--methods '%s': give ktwheel, ktwheel-spin, ktwheel-epoll, ktwheel-driver, timerfd or clock_nanosleep",
		name);
}

static void parse_cpus(struct run *run, const char *text)
{
	if (!text)
		run->cpus = cpus_current();
	else if (!cpus_parse(text, &run->cpus))
		usage_error(
			"--affinity '%s': give CPUs from 0 to %d, in a list such as 0,2-3",
			text, CPU_SETSIZE - 1);
}

/* Returns 0, which stands for a thread on each CPU, if there is no number. */
static unsigned int parse_threads(const char *text)
{
	return text ? args_number("--threads", text, 1, MAX_THREADS) : 0;
}

static void parse_option(struct run *run, const struct args *args, int option)
{
	switch (option) {
	case 'i':
		run->settings.interval_ns = args_duration(args, "--interval",
							  KTW_USEC, KTW_USEC,
							  60 * KTW_SEC);
		break;
	case 'D':
		run->duration_ns = args_duration(args, "--duration", KTW_SEC, 0,
						 DURATION_MAX);
		break;
	case 'l':
		run->loops = args_number("--loops", optarg, 0, UINT32_MAX);
		break;
	case 'p':
		run->priority = args_number("--priority", optarg, 0, 99);
		break;
	case 'a':
		parse_cpus(run, args_optional(args));
		break;
	case 't':
		run->thread_count = parse_threads(args_optional(args));
		break;
	case 'S':
		if (!CPU_COUNT(&run->cpus))
			parse_cpus(run, NULL);
		run->thread_count = parse_threads(NULL);
		break;
	case 'd':
		run->distance_ns = args_duration(args, "--distance", KTW_USEC,
						 0, 60 * KTW_SEC);
		break;
	case 'h':
		run->settings.microseconds =
			args_number("--histogram", optarg, 1, 1000000);
		break;
	case 'n':
		/* Older cyclictests need this for clock_nanosleep, which is measured anyway. */
		break;
	case OPTION_DEFAULT_SYSTEM:
		run->default_system = true;
		break;
	case 'c':
		run->settings.clock = parse_clock(optarg);
		break;
	case 'b':
		run->breaktrace_ns = args_duration(args, "--breaktrace",
						   KTW_USEC, 0, DURATION_MAX);
		break;
	case 'm':
		run->lock_memory = true;
		break;
	case 'q':
		run->quiet = true;
		break;
	case OPTION_BACKGROUND:
		run->settings.background =
			args_number("--background", optarg, 0, 100000000);
		break;
	case OPTION_SPIN:
		run->settings.spin_ns =
			args_duration(args, "--spin", 0, 0, KTW_SEC);
		break;
	case OPTION_EPOLL:
		added_methods |= BIT(METHOD_EPOLL) | BIT(METHOD_DRIVER);
		break;
	case OPTION_METHODS:
		named_methods = args_set(optarg, parse_method);
		break;
	case OPTION_BACKEND:
		run->settings.backend = parse_backend(optarg);
		break;
	case OPTION_CSV:
		run->csv_path = optarg;
		break;
	}
}

static void choose_methods(struct run *run)
{
	bool has_timerfd = run->settings.clock->id != CLOCK_TAI;
	unsigned int methods = named_methods;

	if (methods & BIT(METHOD_TIMERFD) && !has_timerfd)
		usage_error("the method timerfd does not have the clock tai");
	if (methods & BIT(METHOD_SPIN) && !run->settings.spin_ns)
		usage_error("the method ktwheel-spin needs --spin");
	if (!methods)
		methods = BIT(METHOD_WAIT) | BIT(METHOD_NANOSLEEP) |
			  (has_timerfd ? BIT(METHOD_TIMERFD) : 0);
	methods |= added_methods |
		   (run->settings.spin_ns ? BIT(METHOD_SPIN) : 0);
	for (int method = 0; method < METHODS; method++)
		if (methods & BIT(method))
			run->methods[run->method_count++] = method;
}

void options_parse(struct run *run, int argc, char **argv)
{
	struct args args = { argc, argv, ":i:D:l:p:t::a::c:b:d:h::SnmqV",
			     options, help };
	bool limited = false;
	int option;

	run->settings.interval_ns = KTW_MSEC;
	run->settings.clock = clocks;
	run->thread_count = 1;
	while ((option = args_next(&args)) != -1) {
		parse_option(run, &args, option);
		limited |= option == 'D' || option == 'l';
	}
	args_end(&args);
	choose_methods(run);
	if (!run->thread_count) {
		cpu_set_t cpus = CPU_COUNT(&run->cpus) ? run->cpus :
							 cpus_current();

		run->thread_count = CPU_COUNT(&cpus);
	}
	if (run->csv_path && !strcmp(run->csv_path, "-") && want_json)
		usage_error("--csv - and --json cannot share standard output");
	if (run->settings.microseconds &&
	    (want_json || (run->csv_path && !strcmp(run->csv_path, "-"))))
		usage_error(
			"--histogram cannot share standard output with --json or --csv -");
	if (!limited)
		run->duration_ns = DEFAULT_DURATION_NS;
	if (run->duration_ns && run->duration_ns < run->settings.interval_ns)
		usage_error("a run of %s is shorter than its interval of %s",
			    PRETTY_NS(run->duration_ns),
			    PRETTY_NS(run->settings.interval_ns));
}
