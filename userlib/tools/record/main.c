// SPDX-License-Identifier: MIT
/*
 * ktwheel record: turns the kernel's timer calls into a trace. It arms no timer
 * and writes no file while the tracer is on, so as not to record itself.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/args.h"
#include "common/commands.h"
#include "common/memory.h"
#include "common/text.h"
#include "callbacks.h"
#include "decode.h"
#include "ending.h"
#include "merge.h"
#include "probes.h"

/* An earlier trace stays in the file until there is a new one to write. */
static FILE *open_output(const char *path)
{
	FILE *out = strcmp(path, "-") ? fopen(path, "ae") : stdout;

	if (!out)
		die("cannot write '%s': %s", path, strerror(errno));
	return out;
}

static struct written write_output(FILE *out, const char *path,
				   const struct rows *rows, uint64_t lost)
{
	const char *partial = decode_lacks_probes() ? "no-probes" :
			      lost		    ? "lost-events" :
						      "";
	struct written written;

	/* EINVAL means a pipe or a device, which has nothing to cut. */
	if (out != stdout && ftruncate(fileno(out), 0) && errno != EINVAL)
		die("cannot write '%s': %s", path, strerror(errno));
	written = rows_write(rows, partial, out);
	if (fflush(out) || ferror(out) || (out != stdout && fclose(out)))
		die("cannot write '%s': %s", path, strerror(errno));
	return written;
}

static void read_until_the_end(const struct cpu_buffers *buffers, int ending_fd,
			       struct converter *converter)
{
	struct pollfd *polled = allocate(buffers->count + 1, sizeof(*polled));

	polled[0] = (struct pollfd){ .fd = ending_fd, .events = POLLIN };
	for (size_t i = 0; i < buffers->count; i++)
		polled[i + 1] = (struct pollfd){ .fd = buffers->of[i].fd,
						 .events = POLLIN };
	for (;;) {
		if (poll(polled, buffers->count + 1, -1) < 0 && errno != EINTR)
			die("cannot wait for events: %s", strerror(errno));
		if (polled[0].revents && ending_has_come())
			break;
		/* A CPU without a buffer would end every wait at once. */
		for (size_t i = 1; i <= buffers->count; i++)
			if (polled[i].revents & ~POLLIN)
				polled[i].fd = -1;
		merge_some(buffers, converter);
	}
	free(polled);
}

/* Returns the number of events that were lost. */
static uint64_t record(const struct record_options *options, int output_fd,
		       struct converter *converter)
{
	int ending_fd = ending_prepare();
	const struct cpu_buffers *buffers =
		instance_create(options->buffer_kib);
	uint64_t end, lost;

	probes_remove_abandoned();
	decode_list_tracepoints(instance_enable);
	converter->clocks = clocks_measure();
	if (!options->command && is_terminal(stderr))
		notice("recording; press Ctrl-C to stop");
	ending_after(options->duration_ns);
	instance_switch(true);
	if (options->command)
		ending_with(options->command, output_fd);
	read_until_the_end(buffers, ending_fd, converter);
	instance_switch(false);

	end = clocks_now(&converter->clocks);
	merge_rest(buffers, converter);
	convert_end(converter, end);
	lost = instance_lost_events();
	instance_remove();
	return lost;
}

static void summarise(const struct converter *converter,
		      const struct written *written, uint64_t lost)
{
	if (want_json)
		printf("{\"operations\":%" PRIu64 ",\"timers\":%" PRIu32
		       ",\"duration_ns\":%" PRIu64 ",\"expiries\":%" PRIu64
		       ",\"lost_events\":%" PRIu64 ",\"probes\":%s}\n",
		       written->operations, converter->timers,
		       written->duration_ns, converter->expiries, lost,
		       decode_lacks_probes() ? "false" : "true");
	else
		notice("recorded %" PRIu64 " operations on %" PRIu32
		       " timers in %s, with %" PRIu64 " expiries",
		       written->operations, converter->timers,
		       PRETTY_NS(written->duration_ns), converter->expiries);
}

static void warn(const struct record_options *options, uint64_t lost)
{
	for (size_t i = 0; i < options->callbacks.count; i++)
		if (!options->callbacks.pattern[i].matched)
			notice("no timer's function matched '%s'",
			       options->callbacks.pattern[i].text);
	if (decode_lacks_probes())
		notice("this kernel allows no probes, so the trace lacks the calls that reach no tracepoint, and a replay will not rank it");
	if (probes_missed())
		notice("the probes missed %" PRIu64
		       " calls that interrupted them; of those, the trace lacks any that reached no tracepoint",
		       probes_missed());
	if (lost)
		notice("%" PRIu64
		       " events were lost, so the trace has gaps; give a larger --buffer than %" PRIu64,
		       lost, options->buffer_kib);
	if (ending_status())
		notice("'%s' ended with status %d", options->command[0],
		       ending_status());
}

int record_main(int argc, char **argv)
{
	static struct record_options options;
	static struct converter converter;
	struct written written;
	uint64_t lost;
	FILE *out;

	record_parse_options(&options, argc, argv);
	decode_prepare(&options);
	out = open_output(options.path);
	callbacks_prepare(&options);
	lost = record(&options,
		      want_json || out == stdout ? STDERR_FILENO :
						   STDOUT_FILENO,
		      &converter);
	written = write_output(out, options.path, &converter.rows, lost);
	summarise(&converter, &written, lost);
	warn(&options, lost);
	return lost || ending_status();
}
