// SPDX-License-Identifier: MIT
/* ktwheel stat: show the counters of open wheels, once or like top. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/args.h"
#include "common/clock.h"
#include "common/commands.h"
#include "common/text.h"
#include "snapshot.h"

#define CLEAR_SCREEN "\033[H\033[J"
#define LAST_BUCKET (KTW_LATENESS_BUCKETS - 1)

static const char help[] =
	"Usage: ktwheel stat [OPTION...] [PID]\n"
	"\n"
	"Lists the kernel wheels that processes have open. With a PID, shows all the\n"
	"counters of that process's wheels. They count only the timers that the module\n"
	"holds; the library keeps most of its timers in the process.\n"
	"\n"
	"  -w, --watch       refresh every second, and show rates\n"
	"  -d, --delay TIME  refresh at this interval, such as 500ms or 2s\n"
	"  -n, --count N     stop after N reports\n"
	"      --json        print each report as one line of JSON\n";

static const struct option options[] = {
	{ "watch", no_argument, NULL, 'w' },
	{ "delay", required_argument, NULL, 'd' },
	{ "count", required_argument, NULL, 'n' },
	{},
};

struct view {
	int pid; /* 0 for all */
	uint64_t delay_ns;
	uint64_t reports;
	struct snapshot now, before;
};

/* A counter's rise in a second, or -1 if the wheel has not been seen before. */
static double rate(const struct view *view, const struct wheel *wheel,
		   enum field field)
{
	for (size_t i = 0; i < view->before.count; i++) {
		const struct wheel *old = &view->before.wheels[i];

		if (old->fields[FIELD_WHEEL] == wheel->fields[FIELD_WHEEL] &&
		    old->fields[field] <= wheel->fields[field])
			return (wheel->fields[field] - old->fields[field]) *
			       1e9 /
			       (view->now.taken_ns - view->before.taken_ns);
	}
	return -1;
}

static uint64_t total_expiries(const struct wheel *wheel)
{
	uint64_t total = 0;

	for (int i = 0; i <= LAST_BUCKET; i++)
		total += wheel->lateness[i];
	return total;
}

static void print_bucket(int bucket)
{
	if (bucket == LAST_BUCKET)
		printf("> %7s", PRETTY_NS(UINT64_C(1) << (bucket - 1)));
	else
		printf("< %7s", PRETTY_NS(UINT64_C(1) << bucket));
}

static void print_p99(const struct wheel *wheel)
{
	uint64_t total = total_expiries(wheel), seen = 0;

	for (int i = 0; total && i <= LAST_BUCKET; i++) {
		seen += wheel->lateness[i];
		if (seen >= total - total / 100) {
			print_bucket(i);
			return;
		}
	}
	printf("%9s", "-");
}

static void print_counter(const struct view *view, const struct wheel *wheel,
			  enum field field)
{
	double per_second = rate(view, wheel, field);

	if (view->reports == 1)
		printf(" %10" PRIu64, wheel->fields[field]);
	else if (per_second < 0)
		printf(" %10s", "-");
	else
		printf(" %10.0f", per_second);
}

static void print_table(const struct view *view)
{
	bool rates = view->reports != 1;

	printf("%7s %4s %8s %6s %10s %10s  %9s  %s\n", "PID", "FD", "LIVE",
	       "READY", rates ? "ARMS/s" : "ARMS",
	       rates ? "EXPIRIES/s" : "EXPIRIES", "P99 LATE", "COMMAND");
	for (size_t i = 0; i < view->now.count; i++) {
		const struct wheel *wheel = &view->now.wheels[i];

		printf("%7d %4d %8" PRIu64 " %6" PRIu64, wheel->pid, wheel->fd,
		       wheel->fields[FIELD_LIVE], wheel->fields[FIELD_READY]);
		print_counter(view, wheel, FIELD_ARMS);
		print_counter(view, wheel, FIELD_EXPIRIES);
		fputs("  ", stdout);
		print_p99(wheel);
		fputs("  ", stdout);
		put_text(stdout, wheel->command);
		putchar('\n');
	}
}

static const char *clock_name(uint64_t id)
{
	switch (id) {
	case CLOCK_REALTIME:
		return "CLOCK_REALTIME";
	case CLOCK_BOOTTIME:
		return "CLOCK_BOOTTIME";
	case CLOCK_TAI:
		return "CLOCK_TAI";
	default:
		return "CLOCK_MONOTONIC";
	}
}

static void print_details(const struct view *view, const struct wheel *wheel)
{
	const uint64_t *fields = wheel->fields;

	put_text(stdout, wheel->command);
	printf(" (%d), fd %d: wheel %" PRIu64 ", %s, tick %s, budget %" PRIu64
	       "\n",
	       wheel->pid, wheel->fd, fields[FIELD_WHEEL],
	       clock_name(fields[FIELD_CLOCKID]),
	       PRETTY_NS(fields[FIELD_TICK_NS]), fields[FIELD_BUDGET]);
	for (int i = FIELD_LIVE; i < FIELDS; i++) {
		double per_second = rate(view, wheel, i);

		printf("  %-18s %12" PRIu64, field_names[i], fields[i]);
		if (i >= FIELD_ARMS && i <= FIELD_INTERRUPTS && per_second >= 0)
			printf(" %10.0f/s", per_second);
		putchar('\n');
	}
	for (int i = 0; i <= LAST_BUCKET; i++) {
		if (!wheel->lateness[i])
			continue;
		fputs("  lateness ", stdout);
		print_bucket(i);
		printf(" %12" PRIu64 " ", wheel->lateness[i]);
		put_bar(wheel->lateness[i], total_expiries(wheel), 40);
		putchar('\n');
	}
}

static void print_text(const struct view *view)
{
	if (!view->now.count)
		puts("No kernel wheel is open. Wheels on the timerfd backend do not show here.");
	else if (!view->pid)
		print_table(view);
	for (size_t i = 0; view->pid && i < view->now.count; i++) {
		fputs(i ? "\n" : "", stdout);
		print_details(view, &view->now.wheels[i]);
	}
	if (view->now.count)
		puts("\nTimers that the library keeps in the process are not counted.");
	if (view->now.denied)
		printf("Processes that you may not inspect: %u.\n",
		       view->now.denied);
}

static void print_json(const struct snapshot *snapshot)
{
	printf("{\"time_ns\":%" PRIu64 ",\"denied\":%u,\"wheels\":[",
	       snapshot->taken_ns, snapshot->denied);
	for (size_t i = 0; i < snapshot->count; i++) {
		const struct wheel *wheel = &snapshot->wheels[i];

		printf("%s{\"pid\":%d,\"fd\":%d,\"command\":", i ? "," : "",
		       wheel->pid, wheel->fd);
		put_json(wheel->command);
		for (int j = 0; j < FIELDS; j++)
			printf(",\"%s\":%" PRIu64, field_names[j],
			       wheel->fields[j]);
		printf(",\"lateness\":");
		for (int j = 0; j <= LAST_BUCKET; j++)
			printf("%c%" PRIu64, j ? ',' : '[', wheel->lateness[j]);
		printf("]}");
	}
	puts("]}");
}

static void parse(struct view *view, int argc, char **argv)
{
	struct args args = { argc, argv, ":wd:n:hV", options, help };
	bool watch = false;
	int option;

	while ((option = args_next(&args)) != -1) {
		watch = true;
		if (option == 'd')
			view->delay_ns = args_duration(&args, "--delay", 0,
						       KTW_MSEC,
						       3600 * KTW_SEC);
		if (option == 'n')
			view->reports =
				args_number("--count", optarg, 1, UINT32_MAX);
	}
	if (optind < argc)
		view->pid = args_number("PID", argv[optind++], 1, INT_MAX);
	args_end(&args);
	if (!view->reports)
		view->reports = watch ? UINT64_MAX : 1;
}

int stat_main(int argc, char **argv)
{
	struct view view = { .delay_ns = KTW_SEC };
	struct timespec delay;

	parse(&view, argc, argv);
	delay = to_timespec(view.delay_ns);
	for (uint64_t i = 0; i < view.reports; i++) {
		int err;

		if (i)
			nanosleep(&delay, NULL);
		free(view.before.wheels);
		view.before = view.now;
		err = snapshot_take(&view.now, view.pid);
		if (err == -ESRCH && i)
			break;
		if (err)
			die("cannot inspect process %d: %s", view.pid,
			    strerror(-err));

		if (want_json) {
			print_json(&view.now);
		} else {
			if (view.reports > 1 && is_terminal(stdout))
				fputs(CLEAR_SCREEN, stdout);
			else if (i)
				putchar('\n');
			print_text(&view);
		}
		flush_output();
	}
	free(view.before.wheels);
	free(view.now.wheels);
	return 0;
}
