// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turns a window of a trace into the steps of a replay.
 *
 * The replay begins a little before the window, with each timer as the trace
 * had left it, so that the subject is in its steady state when it is measured.
 */
#include "traffic.h"

#define WARM_UP_NS (50 * MSEC)

/* No deadline is put further away than this, so that no sum overflows. */
#define HORIZON_NS (3600 * SEC)

/* Steps count their times from 1, since a deadline of 0 is a cancel. */
#define FIRST_TIME 1

/**
 * struct layer - one stretch of the trace
 * @origin: the time in the trace at which its warm-up begins
 * @first_id: what is added to the trace's ids
 * @latest: the last step so far, by the trace's id
 */
struct layer {
	uint64_t origin;
	uint32_t first_id;
	struct step **latest;
};

static uint64_t round_up(uint64_t time, uint64_t unit)
{
	return (time + unit - 1) / unit * unit;
}

static struct step make_step(const struct layer *layer,
			     const struct trace_op *op, uint64_t batch)
{
	uint64_t time = time_between(layer->origin, op->time);
	uint64_t deadline = min_u64(time_between(layer->origin, op->deadline),
				    time + HORIZON_NS);

	return (struct step){
		.time = FIRST_TIME + round_up(time, batch),
		.deadline = op->cancel ? 0 : FIRST_TIME + deadline,
		.id = layer->first_id + op->id,
	};
}

/* Of the operations before the origin, only each timer's last one is kept. */
static void add_op(struct schedule *schedule, const struct layer *layer,
		   const struct trace_op *op, uint64_t batch)
{
	struct step *previous = layer->latest[op->id], *step = previous;

	if (!previous || op->time >= layer->origin)
		step = &schedule->steps[schedule->count++];
	*step = make_step(layer, op, batch);
	layer->latest[op->id] = step;
	if (op->in_callback && step != previous && previous &&
	    previous->deadline) {
		previous->follow_up = step;
		step->time = NEVER;
	}
}

static void add_layer(struct schedule *schedule, const struct trace *trace,
		      const struct window *window, unsigned int number)
{
	uint64_t from = window->from + number * window->length;
	const struct trace_op *op, *end = trace->ops + trace->count;
	struct layer layer = {
		.origin = from - (schedule->begin - FIRST_TIME),
		.first_id = number * trace->timers,
		.latest = allocate(trace->timers, sizeof(*layer.latest)),
	};

	for (op = trace->ops; op < end && op->time < from + window->length;
	     op++) {
		add_op(schedule, &layer, op, window->batch);
		schedule->operations += op->time >= from;
	}
	free(layer.latest);
}

/* Steps of the same time keep their order. */
static int compare_steps(const void *a, const void *b)
{
	const struct step *left = *(struct step *const *)a;
	const struct step *right = *(struct step *const *)b;

	if (left->time != right->time)
		return left->time < right->time ? -1 : 1;
	return (left > right) - (left < right);
}

static void list_packets(struct schedule *schedule)
{
	static struct step marker = { .time = NEVER };
	struct step **packets = allocate(schedule->count + 1, sizeof(*packets));
	size_t count = 0, i;

	for (i = 0; i < schedule->count; i++)
		if (schedule->steps[i].time != NEVER)
			packets[count++] = &schedule->steps[i];
	qsort(packets, count, sizeof(*packets), compare_steps);
	packets[count] = &marker;
	schedule->packets = packets;
}

/* Returns an upper bound. An operation can also be in the warm-up of later layers. */
static size_t count_steps(const struct trace *trace,
			  const struct window *window)
{
	return trace->count * (2 + min_u64(WARM_UP_NS / window->length,
					   window->layers)) +
	       (size_t)trace->timers * window->layers;
}

struct schedule schedule_make(const struct trace *trace,
			      const struct window *window)
{
	struct schedule schedule = {
		.steps =
			calloc(count_steps(trace, window), sizeof(struct step)),
		.timers = trace->timers * window->layers,
		.begin = FIRST_TIME + min_u64(window->from, WARM_UP_NS),
	};
	unsigned int layer;

	if (!schedule.steps)
		stop("no-memory");
	schedule.end = schedule.begin + window->length;
	for (layer = 0; layer < window->layers; layer++)
		add_layer(&schedule, trace, window, layer);
	list_packets(&schedule);
	return schedule;
}

/* Turns the schedule's relative times into times of CLOCK_MONOTONIC. */
void schedule_start_at(struct schedule *schedule, uint64_t start)
{
	struct step *step, *end = schedule->steps + schedule->count;

	for (step = schedule->steps; step < end; step++) {
		if (step->time != NEVER)
			step->time += start;
		if (step->deadline)
			step->deadline += start;
	}
	schedule->begin += start;
	schedule->end += start;
}
