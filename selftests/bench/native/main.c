// SPDX-License-Identifier: GPL-2.0-only
/* Times the subjects, checks that they agree, and prints rows of the benchmark's results. */
#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../../random.h"
#include "native.h"

#define SUBJECTS (sizeof(subjects) / sizeof(subjects[0]))
#define MOST_TIMERS 16000000

/* The CPU's clock is read after about this many operations. */
#define STRETCH_OPS 10000

/* A subject is given up on if it takes longer than this for each operation and expiry. */
#define TOO_SLOW_NS 5000

/* A run that takes longer than this is not repeated. */
#define REPEAT_LIMIT_NS (4 * SEC)

static const struct subject *const subjects[] = {
	&ktwheel,      &heap, &lazy_heap,   &textbook_wheel,
	&hashed_wheel, &tree, &sorted_list,
};

static const char *const modes[] = { "plain", "fenced", NULL };

enum kind {
	SUBJECT,
	WORKLOAD,
	MODE,
	KINDS
};

/* For each kind, a bit for each one that the options name. None stands for all. */
static unsigned int choices[KINDS];
static unsigned long repeats = 3;

struct tally tally;
bool gave_up;

/* The memory is zeroed, which also keeps page faults out of the measurement. */
void *allocate(size_t count, size_t size)
{
	void *memory;

	if (posix_memalign(&memory, 64, count * size))
		errx(1, "out of memory");
	return memset(memory, 0, count * size);
}

static uint64_t cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * SEC + time.tv_nsec;
}

/* Whether the options have chosen the subject, workload or mode with that @index. */
static bool chosen(enum kind kind, size_t index)
{
	return !choices[kind] || choices[kind] >> index & 1;
}

/* Returns the cost of the turns from @from to before @to, or NAN if the subject is too slow. */
static double play(const struct subject *subject, const struct script *script,
		   uint32_t from, uint32_t to, bool fenced)
{
	uint64_t start = cpu_time(), fired = tally.expiries;
	const size_t *first_op = script->first_op;
	uint64_t spent = 0, ops = 0, expiries = 0;
	uint32_t turn, end, step;

	for (turn = from; turn < to; turn = end) {
		for (step = 1; step < to - turn; step *= 2)
			if (first_op[turn + step] - first_op[turn] >
			    STRETCH_OPS)
				break;
		end = step < to - turn ? turn + step : to;
		subject->play(script, turn, end, fenced);
		spent = cpu_time() - start;
		ops = first_op[end] - first_op[from];
		expiries = tally.expiries - fired;
		if (gave_up || spent > SEC + (ops + expiries) * TOO_SLOW_NS)
			return NAN;
	}
	return (double)spent / ((script->per_expiry ? expiries : ops) ?: 1);
}

/**
 * struct result - what is known of one subject on one script
 * @best: its lowest cost, or NAN if it is too slow
 * @done: it is not to be run again
 */
struct result {
	double best;
	bool done;
};

static void run(const struct subject *subject, const struct script *script,
		struct object **objects, uint32_t count, bool fenced,
		struct result *result)
{
	uint64_t start;
	double cost;

	tally = (struct tally){ .now = turn_time(0) };
	gave_up = false;
	subject->open(objects, count);
	start = cpu_time();
	cost = play(subject, script, 0, script->warm_up, fenced);
	if (!isnan(cost))
		cost = play(subject, script, script->warm_up, script->turns,
			    fenced);
	result->done = isnan(cost) || cpu_time() - start > REPEAT_LIMIT_NS;
	if (!(cost > result->best))
		result->best = cost;
	if (subject->close)
		subject->close(objects, count);
}

/* The subjects take turns, so that a noisy spell meets them all. */
static void compare(const char *name, const struct script *script,
		    struct object **objects, uint32_t count, const char *mode)
{
	const struct subject *first = NULL;
	struct result results[SUBJECTS];
	struct tally expected = {};
	size_t i;

	for (i = 0; i < SUBJECTS; i++)
		results[i] = (struct result){ INFINITY, !chosen(SUBJECT, i) };
	for (i = 0; i < repeats * SUBJECTS; i++) {
		const struct subject *subject = subjects[i % SUBJECTS];
		struct result *result = &results[i % SUBJECTS];

		if (result->done)
			continue;
		run(subject, script, objects, count, !strcmp(mode, "fenced"),
		    result);
		if (isnan(result->best))
			continue;
		if (!first) {
			first = subject;
			expected = tally;
		}
		if (memcmp(&tally, &expected, sizeof(tally)))
			errx(1, "%s: %s and %s did not fire the same timers",
			     name, first->name, subject->name);
	}
	for (i = 0; i < SUBJECTS; i++) {
		if (isinf(results[i].best))
			continue;
		printf("native\t-\t%s-%s\t%s\t%u\t", name, mode,
		       subjects[i]->name, count);
		if (isnan(results[i].best))
			puts("stopped\ttoo-slow\t-");
		else
			printf("best\t%.2f\tns\n", results[i].best);
	}
	fflush(stdout);
}

static void measure(uint32_t count)
{
	struct object **objects = allocate(count, sizeof(*objects));
	const struct workload *workload;
	uint64_t seed = count;
	uint32_t i;

	for (i = 0; i < count; i++) {
		objects[i] = calloc(1, sizeof(**objects));
		if (!objects[i])
			errx(1, "out of memory");
		objects[i]->key = random_next(&seed);
	}
	for (workload = workloads; workload->name; workload++) {
		struct script script = {};

		if (!chosen(WORKLOAD, workload - workloads))
			continue;
		workload->write(&script, objects, count);
		for (i = 0; modes[i]; i++)
			if (chosen(MODE, i))
				compare(workload->name, &script, objects, count,
					modes[i]);
		free(script.ops);
		free(script.first_op);
	}
	for (i = 0; i < count; i++)
		free(objects[i]);
	free(objects);
}

static unsigned long parse_count(const char *text, unsigned long least,
				 unsigned long most)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (*end || value < least || value > most)
		errx(2, "'%s' is not a whole number from %lu to %lu", text,
		     least, most);
	return value;
}

/* Returns NULL after the last. */
static const char *name_of(enum kind kind, size_t index)
{
	if (kind == SUBJECT)
		return index < SUBJECTS ? subjects[index]->name : NULL;
	return kind == WORKLOAD ? workloads[index].name : modes[index];
}

static void choose(enum kind kind, char *list)
{
	const char *name;
	size_t i;

	while ((name = strsep(&list, ","))) {
		for (i = 0; name_of(kind, i); i++)
			if (!strcmp(name, name_of(kind, i)))
				break;
		if (!name_of(kind, i))
			errx(2, "there is no '%s'; -h lists the names", name);
		choices[kind] |= 1U << i;
	}
}

static _Noreturn void usage(FILE *to, int status)
{
	static const char *const titles[] = { "Subjects", "Workloads",
					      "Modes" };
	enum kind kind;
	size_t i;

	fputs("Usage: native [-s SUBJECTS] [-w WORKLOADS] [-m MODES] [-r REPEATS] TIMERS...\n"
	      "Lists have commas, and the default is all.\n",
	      to);
	for (kind = 0; kind < KINDS; kind++) {
		fprintf(to, "\n%s:", titles[kind]);
		for (i = 0; name_of(kind, i); i++)
			fprintf(to, " %s", name_of(kind, i));
	}
	fputs("\n", to);
	exit(status);
}

int main(int argc, char **argv)
{
	int option;

	while ((option = getopt(argc, argv, "s:w:m:r:h")) != -1) {
		if (option == 's')
			choose(SUBJECT, optarg);
		else if (option == 'w')
			choose(WORKLOAD, optarg);
		else if (option == 'm')
			choose(MODE, optarg);
		else if (option == 'r')
			repeats = parse_count(optarg, 1, 100);
		else
			usage(option == 'h' ? stdout : stderr,
			      option == 'h' ? 0 : 2);
	}
	if (optind == argc)
		usage(stderr, 2);
	for (; optind < argc; optind++)
		measure(parse_count(argv[optind], 100, MOST_TIMERS));
	return 0;
}
