// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "report.h"

#define FIGURES 18

/* @heading is NULL for a figure that only the JSON has. */
struct figure {
	const char *key;
	const char *heading;
	bool is_time;
	int64_t value;
};

struct figures {
	struct figure of[FIGURES];
};

static const struct {
	const char *name;
	unsigned int permille;
} quantiles[] = { { "p50", 500 }, { "p99", 990 }, { "max", 1000 } };

static struct figures figures_of(const struct replay *replay,
				 const struct run *run)
{
	int64_t operations = replay->script.mix.operations;
	int64_t cost_each = run->cost_ns == NOT_MEASURED || !operations ?
				    NOT_MEASURED :
				    run->cost_ns / operations;

	return (struct figures){ {
		{ "slots", NULL, false, run->slots },
		{ "expiries", "expiries", false, run->lateness.count },
		{ "timers_expired", replay->in_kernel ? NULL : "timers", false,
		  run->timers_expired },
		{ "overtaken", "overtaken", false, run->overtaken },
		{ "early", NULL, false, run->early },
		{ "lost", NULL, false, run->lost },
		{ "stray", NULL, false, run->stray },
		{ "moves", "moves", false, run->moves },
		{ "wakeups", "wake-ups", false, run->wakeups },
		{ "interrupts", "interrupts", false, run->interrupts },
		{ "syscalls", NULL, false, run->syscalls },
		{ "behind_ns", NULL, true, run->behind_ns },
		{ "calls_ns", NULL, true, run->calls_ns },
		{ "cost_ns", "cost", true, run->cost_ns },
		{ "spread_ns", "spread", true, run->spread_ns },
		{ "cost_per_operation_ns", "each", true, cost_each },
		{ "rank", "rank", false, run->rank },
	} };
}

static int64_t lateness_at(const struct run *run, unsigned int permille)
{
	if (!run->lateness.count)
		return NOT_MEASURED;
	return histogram_quantile(&run->lateness, permille);
}

static void put_cell(int width, int64_t value, bool is_time)
{
	char text[40];

	if (value == NOT_MEASURED)
		strcpy(text, "-");
	else if (is_time)
		snprintf(text, sizeof(text), "%s%s", value < 0 ? "-" : "",
			 PRETTY_NS(llabs(value)));
	else
		snprintf(text, sizeof(text), "%" PRId64, value);
	printf(" %*s", width, text);
}

/* The width of a figure's column, or 0 if it has none because no run has it. */
static int column_width(const struct replay *replay, unsigned int column)
{
	for (unsigned int i = 0; i < replay->run_count; i++) {
		struct figure figure =
			figures_of(replay, replay->runs[i]).of[column];

		if (figure.heading && figure.value != NOT_MEASURED)
			return MAX((int)strlen(figure.heading), 8);
	}
	return 0;
}

static void put_table(const struct replay *replay)
{
	struct figures first = figures_of(replay, replay->runs[0]);
	int widths[FIGURES];

	printf("%-10s %8s", "system", "tick");
	for (unsigned int column = 0; column < FIGURES; column++) {
		widths[column] = column_width(replay, column);
		if (widths[column])
			printf(" %*s", widths[column],
			       first.of[column].heading);
	}
	printf(" %8s %8s %8s\n", "late p50", "p99", "max");

	for (unsigned int i = 0; i < replay->run_count; i++) {
		const struct run *run = replay->runs[i];
		struct figures figures = figures_of(replay, run);

		printf("%-10s %8s", run->system, TICK_NAME(run));
		for (unsigned int column = 0; column < FIGURES; column++)
			if (widths[column])
				put_cell(widths[column],
					 figures.of[column].value,
					 figures.of[column].is_time);
		for (size_t q = 0; q < ARRAY_SIZE(quantiles); q++)
			put_cell(8, lateness_at(run, quantiles[q].permille),
				 true);
		putchar('\n');
	}
}

static void put_share(uint64_t count, uint64_t whole, const char *what)
{
	printf("%10" PRIu64 " %5.1f%%  %s\n", count,
	       whole ? 100.0 * count / whole : 0, what);
}

void replay_report_text(const struct replay *replay)
{
	const struct script *script = &replay->script;
	const struct mix *mix = &script->mix;
	uint64_t all = mix->operations;

	printf("%" PRIu64 " operations on %" PRIu32 " timers in %s\n", all,
	       script->trace.timers, PRETTY_NS(script->duration_ns));
	put_share(mix->starts, all, "start a timer");
	put_share(mix->postponements, all, "postpone one");
	put_share(mix->advances, all, "bring one forward");
	put_share(mix->cancels, all, "cancel one");
	put_share(mix->idle_cancels, all, "cancel one that is not pending");
	printf("Of all these,\n");
	put_share(mix->from_callbacks, all,
		  "are made by the timer's own callback");
	put_share(mix->deadlines_reached, all,
		  "set a deadline that is reached");

	printf("\nBackend %s", replay_backend_name(replay));
	if (replay->cpu >= 0)
		printf(", on CPU %d", replay->cpu);
	printf("%s:\n", replay->hard ? ", callbacks in hard interrupts" : "");
	put_table(replay);
}

static void put_member(const char *key, int64_t value)
{
	if (value == NOT_MEASURED)
		printf(",\"%s\":null", key);
	else
		printf(",\"%s\":%" PRId64, key, value);
}

static void put_run(const struct replay *replay, const struct run *run)
{
	struct figures figures = figures_of(replay, run);

	printf("{\"system\":\"%s\"", run->system);
	put_member("tick_ns", run->tick_ns);
	for (const struct figure *figure = figures.of; figure->key; figure++)
		put_member(figure->key, figure->value);
	for (size_t q = 0; q < ARRAY_SIZE(quantiles); q++) {
		char key[32];

		snprintf(key, sizeof(key), "lateness_%s_ns", quantiles[q].name);
		put_member(key, lateness_at(run, quantiles[q].permille));
	}
	putchar('}');
}

void replay_report_json(const struct replay *replay)
{
	const struct script *script = &replay->script;
	const struct mix *mix = &script->mix;

	printf("{\"backend\":\"%s\",\"hard\":%s", replay_backend_name(replay),
	       replay->hard ? "true" : "false");
	put_member("cpu", replay->cpu < 0 ? NOT_MEASURED : replay->cpu);
	printf(",\"partial\":%s", script->trace.partial ? "true" : "false");
	put_member("operations", mix->operations);
	put_member("timers", script->trace.timers);
	put_member("duration_ns", script->duration_ns);
	put_member("expiries", replay->runs[0]->lateness.count);
	printf(",\"mix\":{\"starts\":%" PRIu64, mix->starts);
	put_member("postponements", mix->postponements);
	put_member("advances", mix->advances);
	put_member("cancels", mix->cancels);
	put_member("idle_cancels", mix->idle_cancels);
	put_member("from_callbacks", mix->from_callbacks);
	put_member("deadlines_reached", mix->deadlines_reached);
	printf("},\"runs\":[");
	for (unsigned int i = 0; i < replay->run_count; i++) {
		if (i)
			putchar(',');
		put_run(replay, replay->runs[i]);
	}
	printf("]}\n");
}
