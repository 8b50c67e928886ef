// SPDX-License-Identifier: GPL-2.0-only
/* The command line: runs each workload on each subject at each size. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define MAX_LIST 32
#define MAX_TIMERS 100000000

static const struct workload {
	const char *name;
	void (*function)(void);
	const char *summary;
} workloads[] = {
	{ "check", run_check, "the right timers are delivered, none early" },
	{ "ops", run_ops, "arm, postpone, bring forward and cancel" },
	{ "expire", run_expire, "cascade, expire and deliver" },
	{ "mix", run_mix, "retransmission timers, moved on every packet" },
	{ "latency", run_latency, "lateness of a 1 ms probe" },
	{ "busy", run_busy, "the same beside a busy SCHED_FIFO 50 task" },
	{ "cascade", run_cascade, "the same while all the timers cascade" },
	{ "memory", run_memory, "bytes a timer; needs a quiet machine" },
	{ "empty", run_empty, "bytes an instance; needs a quiet machine" },
	{ "idle", run_idle, "wake-ups with few timers due, or none" },
	{ "threads", run_threads,
	  "speed-up with an instance on each of two CPUs" },
	{}
};

struct run run = { .moves = 20, .samples = 2000, .limit_ns = 2 * SEC };

static const struct subject *subjects[MAX_LIST];
static uint32_t sizes[MAX_LIST] = { 100000 };
static unsigned int subject_count, size_count = 1;

static void usage(FILE *out)
{
	const struct subject *const *subject;
	const struct workload *workload;

	fputs("Usage: bench [OPTION...] WORKLOAD...\n\n"
	      "Prints one measurement a line: clock, kernel, workload, subject,\n"
	      "timers, metric, value, unit.\n\n"
	      "  -s, --subjects A,B  by default all that can wait for any timer\n"
	      "  -n, --timers N,N    sizes (100000)\n"
	      "  -m, --moves N       moves per arming in the mix (20)\n"
	      "  -c, --samples N     wake-ups to measure for lateness (2000)\n"
	      "  -p, --priority N    measure lateness under SCHED_FIFO\n"
	      "  -l, --limit S       seconds of CPU that a stage may take (2)\n"
	      "\nWorkloads:\n",
	      out);
	for (workload = workloads; workload->name; workload++)
		fprintf(out, "  %-8s %s\n", workload->name, workload->summary);
	fputs("\nSubjects:\n", out);
	for (subject = __start_subjects; subject < __stop_subjects; subject++)

		fprintf(out, "  %s%s\n", (*subject)->name,
			(*subject)->probe_only ? " (lateness only)" : "");
}

static _Noreturn void unknown(const char *kind, const char *name)
{
	fprintf(stderr, "bench: no %s is called '%s'; see --help\n", kind,
		name);
	exit(2);
}

static uint32_t parse_count(const char *option, const char *text, uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (*text >= '0' && *text <= '9' && !*end && value && value <= max)
		return value;
	fprintf(stderr,
		"bench: --%s takes a whole number from 1 to %u, not '%s'\n",
		option, max, text);
	exit(2);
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

static char *next_item(char **list, unsigned int count)
{
	if (count == MAX_LIST) {
		fprintf(stderr, "bench: a list has at most %d items\n",
			MAX_LIST);
		exit(2);
	}
	return strsep(list, ",");
}

static void parse_option(int option, char *text)
{
	switch (option) {
	case 's':
		for (subject_count = 0; text; subject_count++)
			subjects[subject_count] =
				find_subject(next_item(&text, subject_count));
		break;
	case 'n':
		for (size_count = 0; text; size_count++)
			sizes[size_count] =
				parse_count("timers",
					    next_item(&text, size_count),
					    MAX_TIMERS);
		break;
	case 'm':
		run.moves = parse_count("moves", text, 1000);
		break;
	case 'c':
		run.samples = parse_count("samples", text, 10000000);
		break;
	case 'p':
		run.priority = parse_count("priority", text, 99);
		break;
	case 'l':
		run.limit_ns = parse_count("limit", text, 3600) * SEC;
		break;
	case 'h':
		usage(stdout);
		exit(0);
	default:
		exit(2);
	}
}

/* As far towards @wanted as this user may. */
static void raise_limit(int resource, rlim_t wanted)
{
	struct rlimit old, new = { wanted, wanted };

	if (getrlimit(resource, &old) || old.rlim_cur >= wanted ||
	    !setrlimit(resource, &new))
		return;
	old.rlim_cur = old.rlim_max;
	setrlimit(resource, &old);
}

static bool run_in_child(const struct workload *workload)
{
	int status;
	pid_t child;

	if (workload->function == run_mix)
		snprintf(run.label, sizeof(run.label), "mix-%u", run.moves);
	else
		snprintf(run.label, sizeof(run.label), "%s", workload->name);
	if (run.subject->probe_only && workload->function != run_latency &&
	    workload->function != run_busy) {
		report_stop("unsupported");
		return true;
	}

	/* What the kernel does to clear up after a run would be counted. */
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
	unsigned int subject, size;
	bool ok = true;

	for (subject = 0; subject < subject_count; subject++) {
		for (size = 0; size < size_count; size++) {
			run.subject = subjects[subject];
			run.timers = sizes[size];
			ok &= run_in_child(workload);
		}
	}
	return ok;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "subjects", required_argument, NULL, 's' },
		{ "timers", required_argument, NULL, 'n' },
		{ "moves", required_argument, NULL, 'm' },
		{ "samples", required_argument, NULL, 'c' },
		{ "priority", required_argument, NULL, 'p' },
		{ "limit", required_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	const struct subject *const *subject;
	bool ok = true;
	int option, i;

	for (subject = __start_subjects; subject < __stop_subjects; subject++)
		if (!(*subject)->probe_only)
			subjects[subject_count++] = *subject;
	while ((option = getopt_long(argc, argv, "s:n:m:c:p:l:h", options,
				     NULL)) != -1)
		parse_option(option, optarg);
	if (optind == argc) {
		usage(stderr);
		return 2;
	}
	for (i = optind; i < argc; i++)
		find_workload(argv[i]);

	raise_limit(RLIMIT_NOFILE, 1 << 20);
	raise_limit(RLIMIT_SIGPENDING, 1 << 20);
	report_init();
	/* Otherwise khugepaged wakes up, and its work is counted. */
	if (run.icount)
		prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	for (i = optind; i < argc; i++)
		ok &= run_workload(find_workload(argv[i]));
	return !ok;
}
