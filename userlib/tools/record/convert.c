// SPDX-License-Identifier: MIT
#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "common/trace/trace.h"
#include "convert.h"

/*
 * mod_timer() traces a cancel and then an arm, as does hrtimer_start() on older
 * kernels. Only their closeness tells the pair from two calls.
 */
#define ONE_CALL_NS 50000

/**
 * struct watched - the timer at an address, or with an id
 * @callback: its function, or NULL until an event names it
 * @system: its timer system
 * @number: its name in the trace, or 0 while it has no row
 * @arm: the row of its last arm, until that expires
 * @cancel: the row that cancelled that arm, if any
 * @repeat: an unused row at its last expiry; see expire_on_wheel()
 * @deadline: that of its last arm, on its own clock
 * @period: that of its last arm, or 0
 * @clock: its clock, as far as is known
 * @clock_offset: how far a time namespace has shifted that
 * @clock_is_certain: an arm has named the clock
 * @just_expired: its last row is an arm that has expired
 * @running: its callback is running
 * @caller: where that is
 */
struct watched {
	const struct callback *callback;
	enum timer_system system;
	uint32_t number;
	size_t arm, cancel, repeat;
	uint64_t deadline, period;
	clockid_t clock;
	int64_t clock_offset;
	bool clock_is_certain;
	bool just_expired;
	bool running;
	struct context caller;
};

static bool is_pending(const struct watched *timer)
{
	return timer->arm && !timer->cancel;
}

static bool same_context(const struct context *a, const struct context *b)
{
	return a->cpu == b->cpu && a->pid == b->pid &&
	       a->interrupt == b->interrupt;
}

/* Whether its CPU's last event was of @kind, for the same timer and caller. */
static bool follows(const struct converter *converter,
		    const struct event *event, enum event_kind kind)
{
	const struct event *previous = &converter->previous[event->context.cpu];

	return previous->kind == kind &&
	       same_context(&previous->context, &event->context) &&
	       !memcmp(&previous->timer, &event->timer, sizeof(event->timer));
}

/* From the timer's own clock to the kernel's CLOCK_MONOTONIC. */
static uint64_t to_monotonic(const struct converter *converter,
			     const struct watched *timer, uint64_t time)
{
	int64_t offset = clocks_offset(&converter->clocks, timer->clock) +
			 timer->clock_offset;

	if (time > TRACE_MAX_TIME)
		return UINT64_MAX;
	return MAX((int64_t)time - offset, 0);
}

static struct row *row_at(const struct converter *converter, size_t number)
{
	return &converter->rows.row[number];
}

static size_t add_row(struct converter *converter, const struct watched *timer,
		      uint64_t time, enum row_op op, enum row_cause cause)
{
	struct row row = {
		.time = time,
		.callback = timer->callback,
		.timer = timer->number,
		.op = op,
		.cause = cause,
		.system = timer->system,
	};

	return rows_add(&converter->rows, row);
}

/* Makes a row, new or old, the timer's arm for timer->deadline. */
static void arm_in_row(struct converter *converter, struct watched *timer,
		       size_t number)
{
	struct row *row = row_at(converter, number);

	if (!timer->number)
		timer->number = ++converter->timers;
	row->timer = timer->number;
	row->op = ROW_ARM;
	row->deadline = to_monotonic(converter, timer, timer->deadline);
	timer->arm = number;
	timer->cancel = 0;
	timer->repeat = 0;
	timer->just_expired = false;
}

/*
 * A program postpones or cancels a ktwheel's timer by a store, which the kernel may
 * see only at the old deadline. That deadline must not expire in a replay either.
 */
static void keep_from_expiring(struct converter *converter,
			       const struct watched *timer, uint64_t time)
{
	struct row *row;

	if (timer->system != SYSTEM_KTWHEEL || !is_pending(timer))
		return;
	row = row_at(converter, timer->arm);
	row->deadline = MAX(row->deadline, time + 1);
}

static void cancel(struct converter *converter, struct watched *timer,
		   uint64_t time, enum row_cause cause)
{
	timer->repeat = 0;
	if (!is_pending(timer))
		return;
	keep_from_expiring(converter, timer, time);
	timer->cancel = add_row(converter, timer, time, ROW_CANCEL, cause);
}

/* What comes after this is another timer, with a name of its own. */
static void start_anew(struct converter *converter, struct watched *timer,
		       const struct event *event, clockid_t clock)
{
	cancel(converter, timer, event->time, CAUSE_NONE);
	*timer = (struct watched){
		.callback = event->callback,
		.system = event->timer.system,
		.clock = clock,
	};
}

static bool is_made_by_callback(const struct converter *converter,
				const struct watched *timer,
				const struct event *event)
{
	if (!timer->just_expired)
		return false;
	if (timer->running)
		return same_context(&timer->caller, &event->context);
	return event->may_be_restart && follows(converter, event, EVENT_RETURN);
}

static bool is_end_of_move(const struct converter *converter,
			   const struct watched *timer,
			   const struct event *event)
{
	return timer->cancel && event->traces_own_cancel &&
	       follows(converter, event, EVENT_CANCEL) &&
	       event->time <=
		       row_at(converter, timer->cancel)->time + ONE_CALL_NS;
}

static void arm(struct converter *converter, struct watched *timer,
		const struct event *event)
{
	bool by_callback = is_made_by_callback(converter, timer, event);
	size_t row = timer->cancel;

	keep_from_expiring(converter, timer, event->time);
	if (!is_end_of_move(converter, timer, event))
		row = add_row(converter, timer, event->time, ROW_ARM,
			      by_callback ? CAUSE_EXPIRY : CAUSE_NONE);
	timer->deadline = event->deadline;
	timer->period = event->period;
	timer->clock_offset = event->clock_offset;
	timer->clock_is_certain = event->clock != UNKNOWN_CLOCK;
	timer->clock = timer->clock_is_certain ?
			       event->clock :
			       clocks_guess(&converter->clocks, timer->clock,
					    event->deadline);
	arm_in_row(converter, timer, row);
}

/* The timer's clock or deadline may be better known now than at its arm. */
static void end_arm_by_expiry(struct converter *converter,
			      struct watched *timer, uint64_t time)
{
	row_at(converter, timer->arm)->deadline =
		MIN(to_monotonic(converter, timer, timer->deadline), time);
	timer->arm = 0;
	timer->cancel = 0;
	timer->just_expired = true;
	converter->expiries++;
}

/* For timer_list and hrtimer. */
static void expire(struct converter *converter, struct watched *timer,
		   const struct event *event)
{
	bool has_clock = event->kind == EVENT_EXPIRE_AND_CALL;

	if (has_clock)
		timer->clock = clocks_nearest(&converter->clocks,
					      event->clock_now - event->time);
	if (!timer->arm)
		return;
	/* That cancel was only the kernel taking the timer off its queue. */
	if (timer->cancel)
		row_at(converter, timer->cancel)->op = ROW_NONE;
	/* It was armed again between that and the start of its callback. */
	else if (has_clock && timer->deadline > event->clock_now)
		return;
	end_arm_by_expiry(converter, timer, event->time);
}

/*
 * A periodic timer's repeats trace no arm. If it was armed before the recording,
 * only its next expiry shows that it is periodic, so a row is kept for that.
 */
static void expire_on_wheel(struct converter *converter, struct watched *timer,
			    const struct event *event)
{
	if (!timer->clock_is_certain)
		timer->clock_offset = event->clock_now - event->time;
	timer->deadline = event->deadline;
	if (timer->repeat)
		arm_in_row(converter, timer, timer->repeat);
	if (is_pending(timer))
		end_arm_by_expiry(converter, timer, event->time);

	timer->repeat =
		add_row(converter, timer, event->time, ROW_NONE,
			timer->just_expired ? CAUSE_EXPIRY : CAUSE_NONE);
	if (timer->period) {
		timer->deadline += MIN(timer->period, TRACE_MAX_TIME);
		arm_in_row(converter, timer, timer->repeat);
	}
}

static void apply(struct converter *converter, struct watched *timer,
		  const struct event *event)
{
	switch (event->kind) {
	case EVENT_INIT:
		break;
	case EVENT_ARM:
		arm(converter, timer, event);
		break;
	case EVENT_CANCEL:
		cancel(converter, timer, event->time, CAUSE_NONE);
		break;
	case EVENT_CASCADE:
		timer->deadline = event->deadline;
		if (is_pending(timer))
			arm_in_row(converter, timer, timer->arm);
		break;
	case EVENT_EXPIRE:
		if (timer->system == SYSTEM_KTWHEEL)
			expire_on_wheel(converter, timer, event);
		else
			expire(converter, timer, event);
		break;
	case EVENT_EXPIRE_AND_CALL:
		expire(converter, timer, event);
		__attribute__((fallthrough));
	case EVENT_CALL:
		timer->running = true;
		timer->caller = event->context;
		break;
	case EVENT_RETURN:
		timer->running = false;
		break;
	}
}

static struct watched *find_timer(struct converter *converter,
				  const struct event *event)
{
	uint32_t known = converter->keys.count;
	int64_t number = names_number(&converter->keys, &event->timer,
				      sizeof(event->timer));
	struct watched *timer;

	if (number < 0)
		die("out of memory");
	converter->watched = make_room(converter->watched,
				       &converter->watched_capacity, number + 1,
				       sizeof(*timer));
	timer = &converter->watched[number];
	if (number == known)
		*timer = (struct watched){ .system = event->timer.system,
					   .clock = CLOCK_MONOTONIC };
	return timer;
}

static void make_room_for_cpu(struct converter *converter, uint16_t cpu)
{
	size_t known = converter->previous_capacity;

	converter->previous = make_room(converter->previous,
					&converter->previous_capacity, cpu + 1,
					sizeof(struct event));
	while (known < converter->previous_capacity)
		converter->previous[known++] = (struct event){};
}

void convert_event(struct converter *converter, const struct event *event)
{
	struct watched *timer = find_timer(converter, event);

	make_room_for_cpu(converter, event->context.cpu);
	/* Not every initialisation is traced, but another function gives it away. */
	if (event->kind == EVENT_INIT)
		start_anew(converter, timer, event, event->clock);
	else if (event->callback && event->callback != timer->callback &&
		 (event->kind == EVENT_ARM || !timer->callback))
		start_anew(converter, timer, event, timer->clock);
	if (timer->callback && timer->callback->wanted)
		apply(converter, timer, event);
	converter->previous[event->context.cpu] = *event;
}

void convert_end(struct converter *converter, uint64_t time)
{
	for (uint32_t number = 0; number < converter->keys.count; number++)
		cancel(converter, &converter->watched[number], time, CAUSE_END);
}
