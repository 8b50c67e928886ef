// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/text.h"
#include "plot.h"

#define PERMILLE_STEP 5

static bool has_suffix(const char *path, const char *suffix)
{
	return !strcasecmp(strrchr(path, '.') ?: "", suffix);
}

/* Runs gnuplot from one file to another. No name reaches it, or a shell. */
static void run_gnuplot(FILE *script, FILE *picture)
{
	char *const arguments[] = { "gnuplot", "--default-settings", NULL };
	posix_spawn_file_actions_t actions;
	int err, status;
	pid_t child;

	rewind(script);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fileno(script), 0);
	posix_spawn_file_actions_adddup2(&actions, fileno(picture), 1);
	err = posix_spawnp(&child, "gnuplot", &actions, NULL, arguments,
			   environ);
	posix_spawn_file_actions_destroy(&actions);
	if (err)
		die("cannot run gnuplot: %s; install it, or give --plot a name that ends in .gp and draw that elsewhere",
		    strerror(err));
	if (waitpid(child, &status, 0) < 0 || status)
		die("gnuplot failed");
}

static FILE *temporary_file(void)
{
	FILE *file = tmpfile();

	if (!file)
		die("cannot make a temporary file: %s", strerror(errno));
	return file;
}

void plot_prepare(const char *path)
{
	char *copy = format("%s", path);

	if (has_suffix(path, ".svg") || has_suffix(path, ".png")) {
		FILE *nothing = temporary_file();

		run_gnuplot(nothing, nothing);
		fclose(nothing);
	} else if (!has_suffix(path, ".gp")) {
		usage_error("--plot '%s': end the name in .svg, .png or .gp",
			    path);
	}
	if (access(path, W_OK) &&
	    (errno != ENOENT || access(dirname(copy), W_OK)))
		die("cannot write '%s': %s", path, strerror(errno));
	free(copy);
}

/*
 * Every byte but a letter or a space becomes an octal escape. Digits do too, because gnuplot 5 and 6
 * differ on whether one that follows an escape belongs to it.
 * In SVG, gnuplot takes "&#x" for markup, so an ampersand is given in that form.
 */
static void put_quoted(FILE *script, const char *text, bool is_svg)
{
	char *printable = NULL;
	size_t size;
	FILE *stream = open_memstream(&printable, &size);

	if (!stream)
		die("out of memory");
	put_text(stream, text);
	if (fclose(stream))
		die("out of memory");
	fputc('"', script);
	for (size_t i = 0; i < size; i++) {
		unsigned char byte = printable[i];

		if (byte == '&' && is_svg)
			fputs("&#x26;", script);
		else if (isalpha(byte) || byte == ' ')
			fputc(byte, script);
		else
			fprintf(script, "\\%03o", byte);
	}
	fputc('"', script);
	free(printable);
}

/* The number of the first run on the same timer system as this one. */
static unsigned int first_of_system(const struct replay *replay,
				    unsigned int number)
{
	unsigned int first = 0;

	while (strcmp(replay->runs[first]->system,
		      replay->runs[number]->system))
		first++;
	return first;
}

/* A logarithmic axis has no zero, so nothing is drawn as less than 1 ns late. */
static uint64_t lateness_at(const struct run *run, unsigned int permille)
{
	return MAX(histogram_quantile(&run->lateness, permille), 1);
}

static void put_lateness_data(FILE *script, const struct run *run,
			      unsigned int number)
{
	fprintf(script, "$late%u << END\n%" PRIu64 " 0\n", number,
		MAX(run->lateness.min, 1));
	for (unsigned int permille = PERMILLE_STEP;
	     run->lateness.count && permille <= 1000; permille += PERMILLE_STEP)
		fprintf(script, "%" PRIu64 " %.1f\n",
			lateness_at(run, permille), permille / 10.0);
	fputs("END\n", script);
}

static void put_lateness_plot(FILE *script, const struct replay *replay)
{
	fputs("set xlabel 'lateness'\n"
	      "set ylabel 'callbacks that were no later (%)'\n"
	      "set yrange [0:100]\n"
	      "plot",
	      script);
	for (unsigned int i = 0; i < replay->run_count; i++)
		fprintf(script, "%s $late%u with lines ls %u notitle",
			i ? "," : "", i, i + 1);
	fputc('\n', script);
}

/* The manual clock measures no cost, so wake-ups stand in for it. */
static double cost_of(const struct replay *replay, const struct run *run)
{
	if (run->cost_ns == NOT_MEASURED)
		return run->wakeups;
	return (double)run->cost_ns / MAX(replay->script.mix.operations, 1);
}

/* Each line is a run's lateness, cost and spread. */
static void put_cost_data(FILE *script, const struct replay *replay)
{
	fputs("$cost << END\n", script);
	for (unsigned int i = 0; i < replay->run_count; i++) {
		const struct run *run = replay->runs[i];

		fprintf(script, "%" PRIu64 " %f %f\n", lateness_at(run, 990),
			cost_of(replay, run),
			(double)MAX(run->spread_ns, 0) /
				MAX(replay->script.mix.operations, 1));
	}
	fputs("END\n", script);
}

/* The points of each system, which a line joins. */
static void put_system_data(FILE *script, const struct replay *replay,
			    unsigned int first)
{
	fprintf(script, "$system%u << END\n", first);
	for (unsigned int i = first; i < replay->run_count; i++)
		if (first_of_system(replay, i) == first)
			fprintf(script, "%" PRIu64 " %f\n",
				lateness_at(replay->runs[i], 990),
				cost_of(replay, replay->runs[i]));
	fputs("END\n", script);
}

static void put_cost_plot(FILE *script, const struct replay *replay)
{
	double lowest = 0, highest = 1;

	for (unsigned int i = 0; i < replay->run_count; i++) {
		lowest = MIN(lowest, cost_of(replay, replay->runs[i]));
		highest = MAX(highest, cost_of(replay, replay->runs[i]));
	}
	fprintf(script,
		"set xlabel '99th percentile of lateness'\n"
		"set ylabel '%s'\n"
		"set yrange [%f:%f]\n"
		"set key at screen 0.99, 0.9 right top Left reverse\n"
		"plot",
		replay->runs[0]->cost_ns == NOT_MEASURED ?
			"wake-ups" :
			"CPU time for each operation (ns)",
		1.1 * lowest, 1.1 * highest);
	for (unsigned int i = 0; i < replay->run_count; i++) {
		const struct run *run = replay->runs[i];

		if (i)
			fputc(',', script);
		if (first_of_system(replay, i) == i)
			fprintf(script,
				" $system%u with lines ls %u lc 'gray' notitle,",
				i, i + 1);
		fprintf(script,
			" $cost every ::%u::%u with yerrorlines ls %u title '%s, %s'",
			i, i, i + 1, run->system, TICK_NAME(run));
	}
	fputc('\n', script);
}

static void put_script(FILE *script, const struct replay *replay)
{
	static const int marks[] = { 7, 4, 9, 12, 11, 14, 5, 6 };
	bool is_svg = !has_suffix(replay->plot_path, ".png");
	char *title = format("%s, backend %s", replay->path,
			     replay_backend_name(replay));
	uint64_t least = UINT64_MAX, most = 1;

	fprintf(script,
		"set terminal %s size 1200, 450 noenhanced background 'white'\n"
		"set colorsequence default\n",
		is_svg ? "svg" : "pngcairo");
	for (unsigned int i = 0; i < replay->run_count; i++) {
		const struct run *run = replay->runs[i];
		unsigned int first = first_of_system(replay, i);

		fprintf(script, "set style line %u lc %u lw 2 dt %u pt %d\n",
			i + 1, i + 1, first % 5 + 1,
			marks[first % ARRAY_SIZE(marks)]);
		put_lateness_data(script, run, i);
		if (first == i)
			put_system_data(script, replay, i);
		least = MIN(least, MAX(run->lateness.min, 1));
		most = MAX(most, run->lateness.max);
	}
	put_cost_data(script, replay);
	fprintf(script, "set xrange [%f:%f]\n", least / 4.0, most * 4.0);
	fputs("set logscale x\n"
	      "set xtics ('1 ns' 1, '10 ns' 1e1, '100 ns' 1e2, '1 us' 1e3, '10 us' 1e4, '100 us' 1e5, '1 ms' 1e6, '10 ms' 1e7, '100 ms' 1e8, '1 s' 1e9) rotate by -45\n"
	      "set grid\n"
	      "set multiplot layout 1, 2 margins 0.07, 0.78, 0.2, 0.9 spacing 0.09 title ",
	      script);
	put_quoted(script, title, is_svg);
	fputc('\n', script);
	put_lateness_plot(script, replay);
	put_cost_plot(script, replay);
	fputs("unset multiplot\n", script);
	free(title);
}

void plot_draw(const struct replay *replay)
{
	const char *path = replay->plot_path;
	FILE *out = fopen(path, "we");

	if (!out)
		die("cannot write '%s': %s", path, strerror(errno));
	if (has_suffix(path, ".gp")) {
		put_script(out, replay);
	} else {
		FILE *script = temporary_file();

		put_script(script, replay);
		if (fflush(script))
			die("cannot write a temporary file: %s",
			    strerror(errno));
		run_gnuplot(script, out);
		fclose(script);
	}
	if (ferror(out) || fclose(out))
		die("cannot write '%s': %s", path, strerror(errno));
}
