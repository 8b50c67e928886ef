// SPDX-License-Identifier: MIT
/* The results of "ktwheel latency", as text, JSON and CSV. */
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/utsname.h>

#include "latency.h"
#include "text.h"

enum figure {
	MIN,
	MEAN,
	P50,
	P99,
	P999,
	MAX,
	FIGURES
};

static const struct {
	const char *heading, *key;
} figures[FIGURES] = {
	[MIN] = { "min", "min_ns" },	 [MEAN] = { "mean", "mean_ns" },
	[P50] = { "p50", "p50_ns" },	 [P99] = { "p99", "p99_ns" },
	[P999] = { "p99.9", "p999_ns" }, [MAX] = { "max", "max_ns" },
};

static uint64_t figure_ns(const struct histogram *lateness, enum figure figure)
{
	switch (figure) {
	case MIN:
		return lateness->min;
	case MEAN:
		return lateness->sum / lateness->count;
	case P50:
		return histogram_quantile(lateness, 500);
	case P99:
		return histogram_quantile(lateness, 990);
	case P999:
		return histogram_quantile(lateness, 999);
	default:
		return lateness->max;
	}
}

/* What a loop that used only this method, at this interval, would take. */
static double cpu_percent(const struct run *run, const struct probe *probe)
{
	return 100.0 * probe->cpu_ns / probe->lateness.count / run->interval_ns;
}

static struct ktw_info wheel_info(const struct probe *probe)
{
	struct ktw_info info = {};

	if (probe->wheel)
		ktw_get_info(probe->wheel, &info);
	return info;
}

/* It may have been inherited, as from chrt(1). */
static int real_time_priority(void)
{
	struct sched_param param = {};

	sched_getparam(0, &param);
	return param.sched_priority;
}

void report_progress(const struct run *run)
{
	const struct probe *probe;

	/* With wrapping off, a narrow terminal still shows one line. */
	fprintf(stderr,
		"\033[?7l%" PRIu64 " s, worst:", run->elapsed_ns / KTW_SEC);
	for (probe = run->probes; probe->name; probe++)
		fprintf(stderr, "  %s %s", probe->name,
			PRETTY_NS(probe->lateness.max));
	fputs("\033[?7h", stderr);
}

static void print_settings(const struct run *run)
{
	struct ktw_info info = wheel_info(run->probes);
	struct utsname system;

	uname(&system);
	fputs("Linux ", stdout);
	put_text(stdout, system.release);
	printf(", ktwheel on the %s backend\n", ktw_backend_name(info.backend));
	if (info.fallback_errno)
		printf("The kernel backend is not usable (%s); run 'ktwheel check'.\n",
		       strerror(info.fallback_errno));
	printf("%s %s at an interval of %s",
	       run->interrupted ? "Interrupted after" : "Ran for",
	       PRETTY_NS(run->elapsed_ns), PRETTY_NS(run->interval_ns));
	if (real_time_priority())
		printf(", priority %d", real_time_priority());
	if (run->cpu >= 0)
		printf(", on CPU %d", run->cpu);
	if (run->background)
		printf(", %u background timers", run->background);
	puts("\n");
}

static void print_figures(const struct run *run)
{
	const struct probe *probe;

	printf("%-15s %8s", "lateness", "samples");
	for (int i = 0; i < FIGURES; i++)
		printf(" %7s", figures[i].heading);
	printf(" %6s\n", "CPU");
	for (probe = run->probes; probe->name; probe++) {
		printf("%-15s %8" PRIu64, probe->name, probe->lateness.count);
		if (probe->lateness.count) {
			for (int i = 0; i < FIGURES; i++)
				printf(" %7s",
				       PRETTY_NS(
					       figure_ns(&probe->lateness, i)));
			printf(" %5.1f%%", cpu_percent(run, probe));
		}
		putchar('\n');
	}
}

static void print_spin_cost(const struct probe *probe)
{
	struct ktw_info info = wheel_info(probe);

	if (probe->lateness.count)
		printf("\n%s spun for %s a wake-up; its margin is now %s.\n",
		       probe->name,
		       PRETTY_NS(info.spun_ns / probe->lateness.count),
		       PRETTY_NS(info.margin_ns));
}

static uint64_t octave_count(const struct probe *probe, unsigned int octave)
{
	uint64_t count = 0;

	for (unsigned int i = 0; i < HISTOGRAM_STEPS; i++)
		count += probe->lateness.buckets[octave * HISTOGRAM_STEPS + i];
	return count;
}

static void print_histogram(const struct run *run)
{
	unsigned int first = HISTOGRAM_OCTAVES, last = 0, octave;
	const struct probe *probe;

	for (probe = run->probes; probe->name; probe++) {
		for (octave = 0; octave < HISTOGRAM_OCTAVES; octave++) {
			if (!octave_count(probe, octave))
				continue;
			first = octave < first ? octave : first;
			last = octave > last ? octave : last;
		}
	}
	if (first > last)
		return;

	printf("\n%7s", "below");
	for (probe = run->probes; probe->name; probe++)
		printf("  %-16s", probe->name);
	for (octave = first; octave <= last; octave++) {
		printf("\n%7s", PRETTY_NS(histogram_floor((octave + 1) *
							  HISTOGRAM_STEPS)));
		for (probe = run->probes; probe->name; probe++) {
			uint64_t count = octave_count(probe, octave);

			printf(" %8" PRIu64 " ", count);
			put_bar(count, probe->lateness.count, 8);
		}
	}
	putchar('\n');
}

void report_text(const struct run *run)
{
	print_settings(run);
	print_figures(run);
	if (run->spin_ns)
		print_spin_cost(&run->probes[1]);
	print_histogram(run);
}

static void print_json_probe(const struct run *run, const struct probe *probe)
{
	const struct histogram *lateness = &probe->lateness;
	struct ktw_info info = wheel_info(probe);
	const char *comma = "";

	printf("\"%s\":{\"samples\":%" PRIu64, probe->name, lateness->count);
	for (int i = 0; i < FIGURES; i++) {
		printf(",\"%s\":", figures[i].key);
		if (lateness->count)
			printf("%" PRIu64, figure_ns(lateness, i));
		else
			put_json(NULL);
	}
	if (lateness->count)
		printf(",\"cpu_percent\":%.3f", cpu_percent(run, probe));
	else
		printf(",\"cpu_percent\":null");
	printf(",\"cpu_ns\":%" PRIu64 ",\"spun_ns\":%" PRIu64
	       ",\"margin_ns\":%" PRIu64 ",\"histogram\":[",
	       probe->cpu_ns, info.spun_ns, info.margin_ns);
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (!lateness->buckets[i])
			continue;
		printf("%s[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", comma,
		       histogram_floor(i), histogram_floor(i + 1) - 1,
		       lateness->buckets[i]);
		comma = ",";
	}
	printf("]}");
}

void report_json(const struct run *run)
{
	const struct probe *probe;
	struct utsname system;

	uname(&system);
	printf("{\"kernel\":");
	put_json(system.release);
	printf(",\"backend\":\"%s\",\"interval_ns\":%" PRIu64
	       ",\"duration_ns\":%" PRIu64 ",\"elapsed_ns\":%" PRIu64
	       ",\"spin_ns\":%" PRIu64
	       ",\"background\":%u,\"priority\":%d,\"interrupted\":%s,\"cpu\":",
	       ktw_backend_name(wheel_info(run->probes).backend),
	       run->interval_ns, run->duration_ns, run->elapsed_ns,
	       run->spin_ns, run->background, real_time_priority(),
	       run->interrupted ? "true" : "false");
	if (run->cpu >= 0)
		printf("%d", run->cpu);
	else
		put_json(NULL);
	printf(",\"methods\":");
	for (probe = run->probes; probe->name; probe++) {
		putchar(probe == run->probes ? '{' : ',');
		print_json_probe(run, probe);
	}
	puts("}}");
}

void report_csv(const struct run *run, FILE *out)
{
	const struct probe *probe;

	fputs("from_ns,to_ns", out);
	for (probe = run->probes; probe->name; probe++)
		fprintf(out, ",%s", probe->name);
	fputc('\n', out);
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		uint64_t total = 0;

		for (probe = run->probes; probe->name; probe++)
			total += probe->lateness.buckets[i];
		if (!total)
			continue;
		fprintf(out, "%" PRIu64 ",%" PRIu64, histogram_floor(i),
			histogram_floor(i + 1) - 1);
		for (probe = run->probes; probe->name; probe++)
			fprintf(out, ",%" PRIu64, probe->lateness.buckets[i]);
		fputc('\n', out);
	}
}
