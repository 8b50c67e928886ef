// SPDX-License-Identifier: GPL-2.0-only
/* The command line: runs each workload on each subject. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define MAX_SUBJECTS 64
#define MAX_TIMERS 100000000
#define MAX_FILES (1 << 20)
#define MAX_MS 3600000

/**
 * struct workload - something to measure
 * @name: its name in options and results
 * @function: runs it on run.subject, in a process of its own
 * @family: the FOR_ bit that a subject must have
 * @summary: what it measures, for --help
 * @parameter: optional; an option whose value is added to its name in results
 * @prepare: optional; is called once before all the runs
 * @no_size: it decides the number of timers itself, and ignores --timers
 */
struct workload {
	const char *name;
	void (*function)(void);
	unsigned int family;
	const char *summary;
	const uint32_t *parameter;
	void (*prepare)(void);
	bool no_size;
};

static const struct workload workloads[] = {
	{ "replay", run_replay, FOR_REPLAY,
	  .summary = "a trace, in real time in an event loop",
	  .prepare = prepare_replay, .no_size = true },
	{ "dense", run_replay, FOR_REPLAY,
	  .summary = "ten stretches of a trace at once, beside idle timers",
	  .prepare = prepare_dense },
	{ "loops", run_loops, FOR_LOOPS,
	  .summary = "an ordinary program, with and without the module",
	  .prepare = prepare_loops, .no_size = true },
	{ "ops", run_ops, FOR_OPS,
	  .summary = "arm, postpone, bring forward, cancel and hand over" },
	{ "expire", run_expire, FOR_GENERAL,
	  .summary = "cascade, expire and deliver" },
	{ "latency", run_latency, FOR_PROBE,
	  .summary = "lateness of an exact timer that is armed every 1 ms" },
	{ "busy", run_busy, FOR_PROBE,
	  .summary = "latency beside a busy SCHED_FIFO 50 task" },
	{ "cascade", run_cascade, FOR_CASCADE,
	  .summary = "latency while all the other timers cascade" },
	{ "control", run_control, FOR_CONTROL,
	  .summary = "a controller with three rates and a socket",
	  .no_size = true },
	{ "control-busy", run_control_busy, FOR_CONTROL,
	  .summary = "control beside the busy task", .no_size = true },
	{ "pacing", run_pacing, FOR_PACING,
	  .summary = "a flow on each timer, with exact deadlines",
	  .parameter = &run.rate },
	{ "send", run_send, FOR_SEND,
	  .summary = "a periodic datagram for each timer",
	  .parameter = &run.rate },
	{ "send-exact", run_send_exact, FOR_SEND,
	  .summary = "the same, with exact deadlines", .parameter = &run.rate },
	{ "send-busy", run_send_busy, FOR_SEND,
	  .summary = "their lateness beside four busy tasks" },
	{ "memory", run_memory, FOR_GENERAL,
	  .summary = "bytes a timer; needs a quiet machine" },
	{ "empty", run_empty, FOR_GENERAL,
	  .summary = "bytes an instance; needs a quiet machine" },
	{ "idle", run_idle, FOR_GENERAL,
	  .summary = "wake-ups with few timers due, or none" },
	{}
};

struct run run = {
	.samples = 2000,
	.rate = 50000,
	.limit_ns = 2 * SEC,
	.loop = "readable",
	.load = "10k",
};

static const struct subject *subjects[MAX_SUBJECTS];
static unsigned int subject_count;
static uint32_t timers = 100000;

static void usage(FILE *out)
{
	const struct subject *const *subject;
	const struct workload *workload;

	fputs("Usage: bench [OPTION...] WORKLOAD...\n\n"
	      "Prints one measurement a line: clock, kernel, workload, subject,\n"
	      "timers, metric, value, unit.\n\n"
	      "  -s, --subjects A,B  by default all that suit the workload\n"
	      "  -n, --timers N      how many timers (100000)\n"
	      "  -c, --samples N     wake-ups or datagrams to measure (2000)\n"
	      "  -r, --rate N        deadlines a second to pace or send (50000)\n"
	      "  -p, --priority N    measure lateness under SCHED_FIFO\n"
	      "  -l, --limit S       seconds of CPU that a stage may take (2)\n"
	      "  -t, --trace FILE    what to replay, from build/bench/record-quic\n"
	      "  -f, --from MS       the time in the trace to measure from (0)\n"
	      "  -d, --duration MS   how long to measure for (to the trace's end)\n"
	      "  -k, --kprobes       in a replay, count how often the clock is set\n"
	      "  -o, --loop NAME     readable (the default), turn, ms, ns, fixed,\n"
	      "                      wait, thread, spin or spin-epoll\n"
	      "  -a, --load NAME     1k, 10k (the default), 100k, exact, cancelled\n"
	      "                      or one-shots\n"
	      "\nWorkloads:\n",
	      out);
	for (workload = workloads; workload->name; workload++)
		fprintf(out, "  %-12s %s\n", workload->name, workload->summary);
	fputs("\nSubjects:\n", out);
	for (subject = __start_subjects; subject < __stop_subjects; subject++)
		fprintf(out, "  %-24s %s\n", (*subject)->name,
			(*subject)->summary);
}

static _Noreturn void unknown(const char *kind, const char *name)
{
	fprintf(stderr, "bench: no %s is called '%s'; see --help\n", kind,
		name);
	exit(2);
}

static uint32_t parse_number(const char *option, const char *text, uint32_t min,
			     uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (*text >= '0' && *text <= '9' && !*end && value >= min &&
	    value <= max)
		return value;
	fprintf(stderr,
		"bench: --%s takes a whole number from %u to %u, not '%s'\n",
		option, min, max, text);
	exit(2);
}

static uint32_t parse_count(const char *option, const char *text, uint32_t max)
{
	return parse_number(option, text, 1, max);
}

static const struct subject *find_subject(const char *name)
{
	const struct subject *const *subject;

	for (subject = __start_subjects; subject < __stop_subjects; subject++)
		if (!strcmp((*subject)->name, name))
			return *subject;
	unknown("subject", name);
}

static const struct workload *find_workload(const char *name)
{
	const struct workload *workload;

	for (workload = workloads; workload->name; workload++)
		if (!strcmp(workload->name, name))
			return workload;
	unknown("workload", name);
}

static void parse_subjects(char *list)
{
	for (subject_count = 0; list; subject_count++) {
		if (subject_count == MAX_SUBJECTS) {
			fprintf(stderr, "bench: name at most %d subjects\n",
				MAX_SUBJECTS);
			exit(2);
		}
		subjects[subject_count] = find_subject(strsep(&list, ","));
	}
}

static void parse_option(int option, char *text)
{
	switch (option) {
	case 's':
		parse_subjects(text);
		break;
	case 'n':
		timers = parse_count("timers", text, MAX_TIMERS);
		break;
	case 'c':
		run.samples = parse_count("samples", text, 10000000);
		break;
	case 'r':
		run.rate = parse_count("rate", text, 100000000);
		break;
	case 'p':
		run.priority = parse_count("priority", text, 99);
		break;
	case 'l':
		run.limit_ns = parse_count("limit", text, 3600) * SEC;
		break;
	case 't':
		run.trace = text;
		break;
	case 'f':
		run.from_ns = parse_number("from", text, 0, MAX_MS) * MSEC;
		break;
	case 'd':
		run.length_ns = parse_count("duration", text, MAX_MS) * MSEC;
		break;
	case 'k':
		run.kprobes = true;
		break;
	case 'o':
		run.loop = text;
		break;
	case 'a':
		run.load = text;
		break;
	case 'h':
		usage(stdout);
		exit(0);
	default:
		exit(2);
	}
}

/* For a timerfd per timer. Without the privilege, settle for the hard limit. */
static void allow_many_files(void)
{
	struct rlimit old, new = { MAX_FILES, MAX_FILES };

	if (getrlimit(RLIMIT_NOFILE, &old) || old.rlim_cur >= MAX_FILES ||
	    !setrlimit(RLIMIT_NOFILE, &new))
		return;
	old.rlim_cur = old.rlim_max;
	setrlimit(RLIMIT_NOFILE, &old);
}

/* A replay is named after its trace, without the directory or the suffix. */
static void set_label(const struct workload *workload)
{
	const char *trace = run.trace ?: "";

	if (strrchr(trace, '/'))
		trace = strrchr(trace, '/') + 1;
	if (workload->family == FOR_REPLAY)
		snprintf(run.label, sizeof(run.label), "%s-%.*s",
			 workload->name, (int)strcspn(trace, ". \t\n"), trace);
	else if (workload->parameter)
		snprintf(run.label, sizeof(run.label), "%s-%u", workload->name,
			 *workload->parameter);
	else
		snprintf(run.label, sizeof(run.label), "%s", workload->name);
}

static bool run_subject(const struct workload *workload,
			const struct subject *subject)
{
	int status;
	pid_t child;

	run.subject = subject;
	run.timers = workload->no_size ? 0 : timers;
	if (!(subject->suits & workload->family)) {
		report_stop("unsupported");
		return true;
	}

	/* Let the kernel clear up after the last run, or that would be counted. */
	if (run.icount)
		sleep(3);
	child = fork();
	must(or_errno(child), "cannot fork");
	if (!child) {
		workload->function();
		exit(0);
	}
	must(or_errno(waitpid(child, &status, 0)), "cannot wait for the run");
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF) {
		report_stop("too-slow");
		return true;
	}
	if (status)
		report_stop("failed");
	return !status;
}

static bool run_workload(const struct workload *workload)
{
	const struct subject *const *subject;
	unsigned int i;
	bool ok = true;

	set_label(workload);
	if (workload->prepare)
		workload->prepare();
	for (i = 0; i < subject_count; i++)
		ok &= run_subject(workload, subjects[i]);
	if (subject_count)
		return ok;
	for (subject = __start_subjects; subject < __stop_subjects; subject++)
		if ((*subject)->suits & workload->family)
			ok &= run_subject(workload, *subject);
	return ok;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "subjects", required_argument, NULL, 's' },
		{ "timers", required_argument, NULL, 'n' },
		{ "samples", required_argument, NULL, 'c' },
		{ "rate", required_argument, NULL, 'r' },
		{ "priority", required_argument, NULL, 'p' },
		{ "limit", required_argument, NULL, 'l' },
		{ "trace", required_argument, NULL, 't' },
		{ "from", required_argument, NULL, 'f' },
		{ "duration", required_argument, NULL, 'd' },
		{ "kprobes", no_argument, NULL, 'k' },
		{ "loop", required_argument, NULL, 'o' },
		{ "load", required_argument, NULL, 'a' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	bool ok = true;
	int option, i;

	while ((option = getopt_long(argc, argv, "s:n:c:r:p:l:t:f:d:ko:a:h",
				     options, NULL)) != -1)
		parse_option(option, optarg);
	if (optind == argc) {
		usage(stderr);
		return 2;
	}
	for (i = optind; i < argc; i++)
		find_workload(argv[i]);

	allow_many_files();
	report_init();
	/* Otherwise khugepaged wakes up, and its work is counted. */
	if (run.icount)
		prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	for (i = optind; i < argc; i++)
		ok &= run_workload(find_workload(argv[i]));
	return !ok;
}
