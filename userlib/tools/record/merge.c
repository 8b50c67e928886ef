// SPDX-License-Identifier: MIT
/*
 * tracefs_iterate_raw_events() merges only what it finds in one call, so the
 * events of a timer that changes CPUs could come out of order between two.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <event-parse.h>
#include <kbuffer.h>
#include <unistd.h>

#include <ktwheel.h>

#include "common/memory.h"
#include "common/text.h"
#include "decode.h"
#include "merge.h"

/* An event is readable this long after its time at the latest, we assume. */
#define COMMIT_NS (100 * KTW_MSEC)

/* @serial keeps a CPU's events in order if the clock gives them one time. */
struct held_event {
	struct event event;
	uint64_t serial;
};

static struct {
	struct held_event *events;
	size_t count, capacity;
	uint64_t serial;
} held;

/* Returns the time of the page's last record. */
static uint64_t hold_page(struct kbuffer *parser, void *page, int cpu)
{
	unsigned long long time = 0;

	kbuffer_load_subbuffer(parser, page);
	for (const void *record = kbuffer_read_event(parser, &time); record;
	     record = kbuffer_next_event(parser, &time)) {
		struct event event = { .time = time, .context.cpu = cpu };

		if (!decode_record(record, &event))
			continue;
		held.events = make_room(held.events, &held.capacity,
					held.count + 1, sizeof(*held.events));
		held.events[held.count++] =
			(struct held_event){ event, held.serial++ };
	}
	return time;
}

/* Stops at @until, or a busy CPU could keep the others from being read. */
static void hold_events(const struct cpu_buffers *buffers, uint64_t until)
{
	struct kbuffer *parser =
		kbuffer_alloc(decode_long_size() == 8 ? KBUFFER_LSIZE_8 :
							KBUFFER_LSIZE_4,
			      tep_is_bigendian() ? KBUFFER_ENDIAN_BIG :
						   KBUFFER_ENDIAN_LITTLE);
	void *page = allocate(1, getpagesize());

	if (!parser)
		die("out of memory");
	for (size_t i = 0; i < buffers->count; i++) {
		const struct cpu_buffer *buffer = &buffers->of[i];
		ssize_t length;

		do {
			length = read(buffer->fd, page, getpagesize());
		} while (length > 0 &&
			 hold_page(parser, page, buffer->cpu) < until);
		if (length < 0 && errno != EAGAIN && errno != ENODEV)
			die("cannot read the events of CPU %d: %s", buffer->cpu,
			    strerror(errno));
	}
	free(page);
	kbuffer_free(parser);
}

static int compare_events(const void *a, const void *b)
{
	const struct held_event *left = a, *right = b;

	if (left->event.time != right->event.time)
		return left->event.time < right->event.time ? -1 : 1;
	return left->serial < right->serial ? -1 : 1;
}

static void pass_on(struct converter *converter, uint64_t before)
{
	size_t done = 0;

	if (!held.count)
		return;
	qsort(held.events, held.count, sizeof(*held.events), compare_events);
	while (done < held.count && held.events[done].event.time < before)
		convert_event(converter, &held.events[done++].event);
	held.count -= done;
	memmove(held.events, held.events + done,
		held.count * sizeof(*held.events));
}

void merge_some(const struct cpu_buffers *buffers, struct converter *converter)
{
	uint64_t now = clocks_now(&converter->clocks);

	hold_events(buffers, now);
	pass_on(converter, now - COMMIT_NS);
}

void merge_rest(const struct cpu_buffers *buffers, struct converter *converter)
{
	hold_events(buffers, UINT64_MAX);
	pass_on(converter, UINT64_MAX);
}
