// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/text.h"
#include "report.h"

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

/* What a thread that used only this method, at this interval, would take. */
static double cpu_percent(const struct result *result)
{
	return 100.0 * result->cpu_ns / result->turns_ns;
}

/* The CPU that all the threads were kept on, or -1. */
static int only_cpu(const struct run *run)
{
	for (unsigned int i = 1; i < run->thread_count; i++)
		if (run->samplers[i].cpu != run->samplers->cpu)
			return -1;
	return run->samplers->cpu;
}

void report_progress(const struct run *run)
{
	/* With wrapping off, a narrow terminal still shows one line. */
	fprintf(stderr,
		"\033[?7l%" PRIu64 " s, worst:", run->elapsed_ns / KTW_SEC);
	for (unsigned int i = 0; i < run->method_count; i++) {
		uint64_t worst = 0;

		for (unsigned int number = 0; number < run->thread_count;
		     number++) {
			uint64_t late =
				run->samplers[number].probes[i].worst_ns;

			worst = late > worst ? late : worst;
		}
		fprintf(stderr, "  %s %s", method_name(run->methods[i]),
			PRETTY_NS(worst));
	}
	fputs("\033[?7h", stderr);
}

static void print_system(const struct run *run)
{
	int error = run->wheel.fallback_errno;
	struct utsname system;

	uname(&system);
	fputs("Linux ", stdout);
	put_text(stdout, system.release);
	if (run->wheel.backend)
		printf(", ktwheel on the %s backend",
		       ktw_backend_name(run->wheel.backend));
	putchar('\n');
	if (error)
		printf("The kernel backend is not usable (%s); run 'ktwheel check'.\n",
		       error == EPROTO ? "the module is too old" :
					 strerror(error));
}

static void print_settings(const struct run *run)
{
	printf("%s %s at an interval of %s",
	       run->interrupted ? "Interrupted after" : "Ran for",
	       PRETTY_NS(run->elapsed_ns),
	       PRETTY_NS(run->settings.interval_ns));
	if (run->settings.clock->id != CLOCK_MONOTONIC)
		printf(", on the %s clock", run->settings.clock->name);
	if (run->thread_count > 1)
		printf(", %u threads", run->thread_count);
	if (run->priority)
		printf(", priority %d", run->priority);
	if (only_cpu(run) >= 0)
		printf(", on CPU %d", only_cpu(run));
	if (run->settings.background)
		printf(", %u background timers", run->settings.background);
	if (run->holds_dma_latency)
		printf(", no deep idle states");
	putchar('\n');
}

static void print_breach(const struct breach *breach)
{
	printf("The run ended when %s woke thread %u %s late. Tracing %s.\n",
	       breach->method, breach->thread, PRETTY_NS(breach->late_ns),
	       breach->tracing_stopped ? "was stopped" :
					 "could not be stopped");
}

static void print_row(const struct result *result)
{
	printf("%-15s %8" PRIu64, result->name, result->lateness.count);
	if (result->lateness.count) {
		for (int i = 0; i < FIGURES; i++)
			printf(" %7s",
			       PRETTY_NS(figure_ns(&result->lateness, i)));
		printf(" %5.1f%% %8" PRIu64, cpu_percent(result),
		       result->overruns);
	}
	putchar('\n');
}

static void print_figures(const struct run *run)
{
	printf("\n%-15s %8s", "lateness", "samples");
	for (int i = 0; i < FIGURES; i++)
		printf(" %7s", figures[i].heading);
	printf(" %6s %8s\n", "CPU", "overruns");
	for (unsigned int i = 0; i < run->method_count; i++)
		print_row(&run->totals[i]);
}

static void print_thread(const struct sampler *sampler)
{
	printf("\nthread %u", sampler->number);
	if (sampler->cpu >= 0)
		printf(", on CPU %d", sampler->cpu);
	putchar('\n');
	for (unsigned int i = 0; i < sampler->run->method_count; i++)
		print_row(&sampler->probes[i].result);
}

static void print_spin_cost(const struct result *result)
{
	if (result->lateness.count)
		printf("\n%s spun for %s a wake-up; its margin is now %s.\n",
		       result->name,
		       PRETTY_NS(result->spun_ns / result->lateness.count),
		       PRETTY_NS(result->margin_ns));
}

static uint64_t octave_count(const struct result *result, unsigned int octave)
{
	uint64_t count = 0;

	for (unsigned int i = 0; i < HISTOGRAM_STEPS; i++)
		count += result->lateness.buckets[octave * HISTOGRAM_STEPS + i];
	return count;
}

static void print_histogram(const struct run *run)
{
	unsigned int first = HISTOGRAM_OCTAVES, last = 0, octave;
	const struct result *result;

	for (result = run->totals; result->name; result++) {
		for (octave = 0; octave < HISTOGRAM_OCTAVES; octave++) {
			if (!octave_count(result, octave))
				continue;
			first = octave < first ? octave : first;
			last = octave > last ? octave : last;
		}
	}
	if (first > last)
		return;

	printf("\n%7s", "below");
	for (result = run->totals; result->name; result++)
		printf("  %-16s", result->name);
	for (octave = first; octave <= last; octave++) {
		printf("\n%7s", PRETTY_NS(histogram_floor((octave + 1) *
							  HISTOGRAM_STEPS)));
		for (result = run->totals; result->name; result++) {
			uint64_t count = octave_count(result, octave);

			printf(" %8" PRIu64 " ", count);
			put_bar(count, result->lateness.count, 8);
		}
	}
	putchar('\n');
}

void report_text(const struct run *run)
{
	print_system(run);
	print_settings(run);
	if (run->breach.method)
		print_breach(&run->breach);
	print_figures(run);
	for (unsigned int i = 0; run->thread_count > 1 && i < run->thread_count;
	     i++)
		print_thread(&run->samplers[i]);
	for (unsigned int i = 0; i < run->method_count; i++)
		if (run->methods[i] == METHOD_SPIN)
			print_spin_cost(&run->totals[i]);
	print_histogram(run);
}

static void print_json_result(const struct result *result)
{
	const struct histogram *lateness = &result->lateness;
	const char *comma = "";

	printf("\"%s\":{\"samples\":%" PRIu64, result->name, lateness->count);
	for (int i = 0; i < FIGURES; i++) {
		printf(",\"%s\":", figures[i].key);
		if (lateness->count)
			printf("%" PRIu64, figure_ns(lateness, i));
		else
			put_json(NULL);
	}
	if (lateness->count)
		printf(",\"cpu_percent\":%.3f", cpu_percent(result));
	else
		printf(",\"cpu_percent\":null");
	printf(",\"overruns\":%" PRIu64, result->overruns);
	printf(",\"cpu_ns\":%" PRIu64 ",\"spun_ns\":%" PRIu64
	       ",\"margin_ns\":%" PRIu64 ",\"histogram\":[",
	       result->cpu_ns, result->spun_ns, result->margin_ns);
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

static void print_json_cpu(int cpu)
{
	printf("\"cpu\":");
	if (cpu >= 0)
		printf("%d", cpu);
	else
		put_json(NULL);
}

static void print_json_breach(const struct breach *breach)
{
	if (breach->method)
		printf("{\"method\":\"%s\",\"thread\":%u,\"late_ns\":%" PRIu64
		       ",\"tracing_stopped\":%s}",
		       breach->method, breach->thread, breach->late_ns,
		       breach->tracing_stopped ? "true" : "false");
	else
		put_json(NULL);
}

/* The figures of one thread, or the totals if @sampler is NULL. */
static void print_json_methods(const struct run *run,
			       const struct sampler *sampler)
{
	printf(",\"methods\":");
	for (unsigned int i = 0; i < run->method_count; i++) {
		putchar(i ? ',' : '{');
		print_json_result(sampler ? &sampler->probes[i].result :
					    &run->totals[i]);
	}
	putchar('}');
}

void report_json(const struct run *run)
{
	const struct probe_settings *settings = &run->settings;
	struct utsname system;

	uname(&system);
	printf("{\"kernel\":");
	put_json(system.release);
	printf(",\"backend\":");
	put_json(run->wheel.backend ? ktw_backend_name(run->wheel.backend) :
				      NULL);
	printf(",\"interval_ns\":%" PRIu64 ",\"duration_ns\":%" PRIu64
	       ",\"elapsed_ns\":%" PRIu64 ",\"spin_ns\":%" PRIu64
	       ",\"background\":%u,\"priority\":%d,\"interrupted\":%s,",
	       settings->interval_ns, run->duration_ns, run->elapsed_ns,
	       settings->spin_ns, settings->background, run->priority,
	       run->interrupted ? "true" : "false");
	print_json_cpu(only_cpu(run));
	printf(",\"clock\":\"%s\",\"threads\":%u,\"breaktrace_ns\":%" PRIu64
	       ",\"break\":",
	       settings->clock->name, run->thread_count, run->breaktrace_ns);
	print_json_breach(&run->breach);
	printf(",\"distance_ns\":%" PRIu64 ",\"dma_latency_held\":%s",
	       run->distance_ns, run->holds_dma_latency ? "true" : "false");
	print_json_methods(run, NULL);
	printf(",\"by_thread\":[");
	for (unsigned int i = 0; run->thread_count > 1 && i < run->thread_count;
	     i++) {
		fputs(i ? ",{" : "{", stdout);
		print_json_cpu(run->samplers[i].cpu);
		print_json_methods(run, &run->samplers[i]);
		putchar('}');
	}
	puts("]}");
}

void report_csv(const struct run *run, FILE *out)
{
	const struct result *result;

	fputs("from_ns,to_ns", out);
	for (result = run->totals; result->name; result++)
		fprintf(out, ",%s", result->name);
	fputc('\n', out);
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		uint64_t total = 0;

		for (result = run->totals; result->name; result++)
			total += result->lateness.buckets[i];
		if (!total)
			continue;
		fprintf(out, "%" PRIu64 ",%" PRIu64, histogram_floor(i),
			histogram_floor(i + 1) - 1);
		for (result = run->totals; result->name; result++)
			fprintf(out, ",%" PRIu64, result->lateness.buckets[i]);
		fputc('\n', out);
	}
}
