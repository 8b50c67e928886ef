// SPDX-License-Identifier: MIT
#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "common/trace/trace.h"
#include "convert.h"

/*
 * mod_timer() traces a cancel and then an arm, as does hrtimer_start() on older
 * kernels. Without probes, only their closeness tells the pair from two calls.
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
 * @announced: the row of a mod_timer() whose tracepoints may follow
 * @deleted: the row of an EVENT_DELETE, if only its tracepoints and an initialisation have followed
 * @announcer: where either of those two was
 * @initialised: that initialisation has followed
 * @cancel_was_called: a probe has shown that @cancel is a call of its own
 * @unnamed: the last of the unused rows for its cancels while @callback was NULL
 * @slack: that of its last arm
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
	size_t announced, deleted, unnamed;
	struct context announcer;
	bool initialised, cancel_was_called;
	uint64_t deadline, period, slack;
	clockid_t clock;
	int64_t clock_offset;
	bool clock_is_certain;
	bool just_expired;
	bool running;
	struct context caller;
};

/* An EVENT_DELETE_AND_WAIT. */
struct wait {
	struct context context;
	struct timer_key timer;
};

static bool is_pending(const struct watched *timer)
{
	return timer->arm && !timer->cancel;
}

/* A task may change its CPU at any time, unless it is an idle one, which has the pid 0. */
static bool same_context(const struct context *a, const struct context *b)
{
	return a->pid == b->pid && a->interrupt == b->interrupt &&
	       (a->cpu == b->cpu || (a->pid && !a->interrupt));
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

static void use_row(struct converter *converter, struct watched *timer,
		    size_t number, enum row_op op)
{
	struct row *row = row_at(converter, number);

	if (!timer->number)
		timer->number = ++converter->timers;
	row->timer = timer->number;
	row->callback = timer->callback;
	row->op = op;
}

/* Makes a row, new or old, the timer's arm for timer->deadline. */
static void arm_in_row(struct converter *converter, struct watched *timer,
		       size_t number)
{
	struct row *row = row_at(converter, number);

	use_row(converter, timer, number, ROW_ARM);
	row->slack = timer->slack;
	row->deadline = to_monotonic(converter, timer, timer->deadline);
	timer->arm = number;
	timer->cancel = 0;
	timer->cancel_was_called = false;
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
	/* Calls that came before its function was known were made on this timer. */
	size_t unnamed = event->kind == EVENT_INIT ? 0 : timer->unnamed;

	cancel(converter, timer, event->time, CAUSE_NONE);
	*timer = (struct watched){
		.callback = event->callback,
		.system = event->timer.system,
		.clock = clock,
	};
	for (; unnamed && timer->callback->wanted;
	     unnamed = row_at(converter, unnamed)->earlier)
		use_row(converter, timer, unnamed, ROW_CANCEL);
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
	       !timer->cancel_was_called &&
	       follows(converter, event, EVENT_CANCEL) &&
	       event->time <=
		       row_at(converter, timer->cancel)->time + ONE_CALL_NS;
}

/* The row that this arm already has, because an earlier event was part of the same call; or 0. */
static size_t row_of_same_call(struct converter *converter,
			       const struct watched *timer,
			       const struct event *event)
{
	if (event->kind != EVENT_ARM)
		return 0;
	if (same_context(&timer->announcer, &event->context)) {
		if (timer->announced && timer->cancel)
			row_at(converter, timer->cancel)->op = ROW_NONE;
		if (timer->announced)
			return timer->announced;
		/* This is how the kernel sets a timerfd or a POSIX timer. */
		if (timer->deleted && timer->initialised)
			return timer->deleted;
	}
	return is_end_of_move(converter, timer, event) ? timer->cancel : 0;
}

/* The timer need not be pending, and its function may not be known yet. */
static void delete (struct converter *converter, struct watched *timer,
		    const struct event *event)
{
	bool by_callback = is_made_by_callback(converter, timer, event);
	size_t row = add_row(converter, timer, event->time, ROW_NONE,
			     by_callback ? CAUSE_EXPIRY : CAUSE_NONE);

	if (!timer->callback) {
		row_at(converter, row)->earlier = timer->unnamed;
		timer->unnamed = row;
		return;
	}
	/* Another CPU has armed it between the look at the timer and its tracepoint. */
	if (timer->system == SYSTEM_KTWHEEL && is_pending(timer))
		return;
	use_row(converter, timer, row, ROW_CANCEL);
	if (is_pending(timer))
		timer->cancel = row;
	timer->cancel_was_called = true;
	timer->just_expired = false;
	timer->announced = 0;
	timer->deleted = event->kind == EVENT_DELETE ? row : 0;
	timer->initialised = false;
	timer->announcer = event->context;
}

static void arm(struct converter *converter, struct watched *timer,
		const struct event *event)
{
	bool by_callback = is_made_by_callback(converter, timer, event);
	size_t row = row_of_same_call(converter, timer, event);

	keep_from_expiring(converter, timer, event->time);
	if (!row)
		row = add_row(converter, timer, event->time, ROW_ARM,
			      by_callback ? CAUSE_EXPIRY : CAUSE_NONE);
	if (event->kind != EVENT_MOD_TIMER_IN_VAIN || !is_pending(timer))
		timer->deadline = event->deadline;
	timer->announced = event->kind == EVENT_MOD_TIMER ? row : 0;
	timer->announcer = event->context;
	timer->deleted = 0;
	timer->slack = event->slack;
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
	timer->announced = 0;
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
	/* The caller was too late, which a replay cannot repeat. */
	if (timer->cancel && timer->cancel_was_called)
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
	case EVENT_END_OF_WAIT:
		break;
	case EVENT_DELETE:
	case EVENT_DELETE_AND_WAIT:
		delete (converter, timer, event);
		break;
	case EVENT_ARM:
	case EVENT_MOD_TIMER:
	case EVENT_MOD_TIMER_IN_VAIN:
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

/* Returns whether the event is only the inside or the end of a cancel that waits. */
static bool follow_waits(struct converter *converter, const struct event *event)
{
	struct wait *wait = converter->waits;
	size_t i = 0;

	if (event->kind < EVENT_DELETE)
		return false;
	while (i < converter->wait_count &&
	       !same_context(&wait[i].context, &event->context))
		i++;
	if (event->kind == EVENT_DELETE)
		return i < converter->wait_count &&
		       !memcmp(&wait[i].timer, &event->timer,
			       sizeof(event->timer));
	if (i < converter->wait_count)
		wait[i] = wait[--converter->wait_count];
	if (event->kind == EVENT_END_OF_WAIT)
		return true;
	converter->waits = make_room(wait, &converter->wait_capacity,
				     converter->wait_count + 1, sizeof(*wait));
	converter->waits[converter->wait_count++] =
		(struct wait){ event->context, event->timer };
	return false;
}

/* A caller that has just cancelled an hrtimer initialises it only in order to set it again. */
static void initialise(struct converter *converter, struct watched *timer,
		       const struct event *event)
{
	if (timer->system != SYSTEM_HRTIMER || !timer->deleted ||
	    timer->initialised ||
	    !same_context(&timer->announcer, &event->context)) {
		start_anew(converter, timer, event, event->clock);
		return;
	}
	timer->initialised = true;
	timer->clock = event->clock;
}

/* Not every initialisation is traced, but another function gives it away. */
static bool shows_a_new_timer(const struct watched *timer,
			      const struct event *event)
{
	return event->callback && event->callback != timer->callback &&
	       (event->kind == EVENT_ARM || event->kind == EVENT_MOD_TIMER ||
		!timer->callback);
}

void convert_event(struct converter *converter, const struct event *event)
{
	struct watched *timer;

	if (follow_waits(converter, event))
		return;
	timer = find_timer(converter, event);
	make_room_for_cpu(converter, event->context.cpu);
	if (event->kind == EVENT_INIT)
		initialise(converter, timer, event);
	else if (shows_a_new_timer(timer, event))
		start_anew(converter, timer, event, timer->clock);
	if (timer->callback ? timer->callback->wanted :
			      event->kind >= EVENT_DELETE)
		apply(converter, timer, event);
	converter->previous[event->context.cpu] = *event;
}

void convert_end(struct converter *converter, uint64_t time)
{
	for (uint32_t number = 0; number < converter->keys.count; number++)
		cancel(converter, &converter->watched[number], time, CAUSE_END);
}
