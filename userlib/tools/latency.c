// SPDX-License-Identifier: MIT
/* ktwheel latency: one thread wakes at an interval, by each method in turn. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "args.h"
#include "commands.h"
#include "duration.h"
#include "latency.h"
#include "text.h"

#define DEFAULT_DURATION_NS (10 * KTW_SEC)
#define PROGRESS_NS (250 * KTW_MSEC)
#define ERASE_LINE "\r\033[K"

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
	"  -a, --affinity CPU   run on this CPU\n"
	"  -m, --mlockall       lock the program's memory\n"
	"  -q, --quiet          show no progress\n"
	"      --background N   keep N other timers running on the wheel\n"
	"      --spin TIME      also measure precision waiting, spinning at most TIME\n"
	"      --backend NAME   auto, kernel or timerfd\n"
	"      --csv FILE       write the histogram as CSV; - for standard output\n"
	"      --json           print the results as JSON\n"
	"\n"
	"A TIME is a number and a unit: 250us, 1.5ms, 2 min.\n";

enum {
	OPTION_BACKGROUND = FIRST_LONG_OPTION,
	OPTION_SPIN,
	OPTION_BACKEND,
	OPTION_CSV,
};

static const struct option options[] = {
	{ "interval", required_argument, NULL, 'i' },
	{ "duration", required_argument, NULL, 'D' },
	{ "loops", required_argument, NULL, 'l' },
	{ "priority", required_argument, NULL, 'p' },
	{ "affinity", required_argument, NULL, 'a' },
	{ "mlockall", no_argument, NULL, 'm' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "background", required_argument, NULL, OPTION_BACKGROUND },
	{ "spin", required_argument, NULL, OPTION_SPIN },
	{ "backend", required_argument, NULL, OPTION_BACKEND },
	{ "csv", required_argument, NULL, OPTION_CSV },
	{},
};

static volatile sig_atomic_t stopped;

static enum ktw_backend parse_backend(const char *name)
{
	for (int backend = 0; backend < KTW_BACKEND_MANUAL; backend++)
		if (!strcasecmp(name, ktw_backend_name(backend)))
			return backend;
	usage_error("--backend '%s': give auto, kernel or timerfd", name);
}

static void parse_option(struct run *run, const struct args *args, int option)
{
	switch (option) {
	case 'i':
		run->interval_ns = args_duration(args, "--interval", KTW_USEC,
						 KTW_USEC, 60 * KTW_SEC);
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
		run->cpu =
			args_number("--affinity", optarg, 0, CPU_SETSIZE - 1);
		break;
	case 'm':
		run->lock_memory = true;
		break;
	case 'q':
		run->quiet = true;
		break;
	case OPTION_BACKGROUND:
		run->background =
			args_number("--background", optarg, 0, 100000000);
		break;
	case OPTION_SPIN:
		run->spin_ns = args_duration(args, "--spin", 0, 0, KTW_SEC);
		break;
	case OPTION_BACKEND:
		run->backend = parse_backend(optarg);
		break;
	case OPTION_CSV:
		run->csv_path = optarg;
		break;
	}
}

static void parse(struct run *run, int argc, char **argv)
{
	struct args args = { argc, argv, ":i:D:l:p:a:mqhV", options, help };
	bool limited = false;
	int option;

	run->interval_ns = KTW_MSEC;
	run->cpu = -1;
	while ((option = args_next(&args)) != -1) {
		parse_option(run, &args, option);
		limited |= option == 'D' || option == 'l';
	}
	args_end(&args);
	if (!limited)
		run->duration_ns = DEFAULT_DURATION_NS;
	if (run->duration_ns && run->duration_ns < run->interval_ns)
		usage_error("a run of %s is shorter than its interval of %s",
			    PRETTY_NS(run->duration_ns),
			    PRETTY_NS(run->interval_ns));
}

static FILE *open_csv(const char *path)
{
	FILE *csv;

	if (!path)
		return NULL;
	csv = strcmp(path, "-") ? fopen(path, "we") : stdout;
	if (!csv)
		die("cannot write '%s': %s", path, strerror(errno));
	if (csv == stdout && want_json)
		usage_error("--csv - and --json cannot share standard output");
	return csv;
}

static void open_probes(struct run *run)
{
	struct ktw_options wheel = { .backend = run->backend };

	probe_open_wheel(&run->probes[run->count++], &wheel, run->background);
	wheel.spin_ns = run->spin_ns;
	if (wheel.spin_ns)
		probe_open_wheel(&run->probes[run->count++], &wheel,
				 run->background);
	probe_open_timerfd(&run->probes[run->count++]);
	probe_open_nanosleep(&run->probes[run->count++]);
}

static void prepare_thread(const struct run *run)
{
	struct sched_param param = { .sched_priority = run->priority };
	cpu_set_t cpus;

	if (run->cpu >= 0) {
		CPU_ZERO(&cpus);
		CPU_SET(run->cpu, &cpus);
		if (sched_setaffinity(0, sizeof(cpus), &cpus))
			die("cannot run on CPU %d: it is absent, offline or not allowed",
			    run->cpu);
	}
	if (run->lock_memory && mlockall(MCL_CURRENT | MCL_FUTURE))
		die("cannot lock memory: %s; run as root or raise 'ulimit -l'",
		    strerror(errno));
	/* The default slack of 50 us would handicap clock_nanosleep alone. */
	prctl(PR_SET_TIMERSLACK, 1UL);
	if (run->priority && sched_setscheduler(0, SCHED_FIFO, &param))
		die("cannot take priority %d: %s; run as root or raise 'ulimit -r'",
		    run->priority, strerror(errno));
}

static void on_signal(int number)
{
	stopped = true;
}

/* Without SA_RESTART, so that a long sleep ends at once. */
static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

/* In a fixed order, one method could meet the scheduler's tick every time. */
static void shuffle(struct probe **order, struct run *run)
{
	for (unsigned int i = 0; i < run->count; i++) {
		unsigned int other = random() % (i + 1);

		order[i] = order[other];
		order[other] = &run->probes[i];
	}
}

static void measure(struct run *run)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC), next_progress = 0;
	bool progress = !run->quiet && is_terminal(stderr);
	struct probe *order[MAX_PROBES] = {};

	for (uint64_t turn = 0; !stopped; turn++) {
		uint64_t offset = clock_ns(CLOCK_MONOTONIC) - start;

		/* Deadlines that have passed are skipped, as by cyclictest. */
		offset += run->interval_ns - offset % run->interval_ns;
		if ((run->duration_ns && offset > run->duration_ns) ||
		    (run->loops && turn == run->loops * run->count))
			break;
		if (turn % run->count == 0)
			shuffle(order, run);
		probe_sample(order[turn % run->count], start + offset);

		run->elapsed_ns = clock_ns(CLOCK_MONOTONIC) - start;
		if (progress && run->elapsed_ns >= next_progress) {
			fputs(ERASE_LINE, stderr);
			report_progress(run);
			next_progress = run->elapsed_ns + PROGRESS_NS;
		}
	}
	run->interrupted = stopped;
	if (progress)
		fputs(ERASE_LINE, stderr);
}

int latency_main(int argc, char **argv)
{
	static struct run run;
	struct probe *probe;
	FILE *csv;

	parse(&run, argc, argv);
	open_probes(&run);
	prepare_thread(&run);
	catch_signals();
	csv = open_csv(run.csv_path);
	for (probe = run.probes; probe->name; probe++)
		probe_start(probe, run.background);
	measure(&run);

	if (want_json)
		report_json(&run);
	else if (csv != stdout)
		report_text(&run);
	if (csv)
		report_csv(&run, csv);
	if (csv && csv != stdout && (ferror(csv) || fclose(csv)))
		die("cannot write '%s': %s", run.csv_path, strerror(errno));
	for (probe = run.probes; probe->name; probe++)
		probe_close(probe);
	return 0;
}
