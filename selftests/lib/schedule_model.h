/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A model of when callbacks run. It is told of every arming, cancel and callback,
 * and knows only the promises of docs/architecture.md and <ktwheel.h>:
 *
 * Order	No timer runs while one that fell due in an earlier tick waits, and
 *		exact timers keep the order of deadline and then of arming.
 * Starvation	A timer that is armed overdue goes behind those that were
 *		due already. An exact one may overtake them by its deadline, but only
 *		twice.
 * Lateness	The program is never idle for longer than a wake-up takes while a
 *		timer is past its limit. Stalls and overload are not idleness, so
 *		they need no allowance. This is checked only if the clock is manual
 *		or counts instructions.
 *
 * The program does all its work between model_enter() and model_leave(), which
 * hold the model's lock.
 */
#ifndef SELFTESTS_SCHEDULE_MODEL_H
#define SELFTESTS_SCHEDULE_MODEL_H

#include "loops.h"

#define MAX_TIMERS 400
#define HISTORY 4096

/*
 * The wheel may have to cascade and sort every timer before it can run one. That takes
 * about 1200 instructions for each of 400 exact timers that fall due in one stall.
 */
#define WORK_FOR_A_TIMER 2000

/* A manual clock stands still, so each moment also has a serial number. */
struct moment {
	uint64_t ns, serial;
};

#define NOT_YET ((struct moment){ KTW_NEVER, UINT64_MAX })

/**
 * struct model_timer - a timer and what is expected of it
 * @timer: the library's timer
 * @exact: it is not rounded to the tick
 * @slack: its slack
 * @pending: a callback is owed
 * @running: its callback is under way
 * @abandoned: the model no longer follows it; see model_note_race()
 * @deadline: of the callback that is owed
 * @period: its period, or 0
 * @due_from: it cannot have fallen due before this
 * @filed: it has been armed since its last callback
 * @filed_after: &model.found_due at the first of those armings, and the same for its
 *	last two callbacks
 * @armed: when it was last armed, or its period began
 * @returned: by when the library knew that its last callback had returned. Until
 *	then it cannot be queued again.
 * @thread: the thread that ran that callback
 */
struct model_timer {
	struct ktw_timer timer;
	bool exact;
	uint64_t slack;
	bool pending, running, filed, abandoned;
	uint64_t deadline, period, due_from, filed_after[3];
	struct moment armed, returned;
	pthread_t thread;
};

/**
 * struct model - the one wheel under test
 * @loop: its loop
 * @seed: of the program
 * @timed: lateness is checked
 * @runners: how many callbacks may run at once
 * @running: how many do
 * @serial: of the last moment
 * @callbacks: how many have started
 * @found_due: the latest time at which the wheel is known to have found timers due
 * @idle_since: when the program last left the model
 * @count: how many of @timers are in use
 * @timers: the timers
 * @end: just after the last that is in use
 * @history: the last events, to print after a failure
 * @events: how many there have been
 */
static struct model {
	struct loop *loop;
	uint64_t seed;
	bool timed;
	unsigned int runners, running;
	uint64_t serial, callbacks, found_due, idle_since;
	unsigned int count;
	struct model_timer timers[MAX_TIMERS], *end;
	struct event {
		const char *what;
		const struct model_timer *timer;
		uint64_t ns, value;
	} history[HISTORY];
	uint64_t events;
} model;

static pthread_mutex_t model_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t model_now(void)
{
	return loop_now(model.loop);
}

static struct moment model_moment(void)
{
	return (struct moment){ model_now(), ++model.serial };
}

static bool model_has_threads(void)
{
	return model.loop->kind == LOOP_THREAD;
}

static void model_record(const char *what, const struct model_timer *timer,
			 uint64_t value)
{
	model.history[model.events++ % HISTORY] =
		(struct event){ what, timer, model_now(), value };
}

/* Prints the last events, and the older ones that concern two timers. */
static void model_print_history(const struct model_timer *a,
				const struct model_timer *b)
{
	uint64_t i;

	for (i = later(model.events, HISTORY) - HISTORY; i < model.events;
	     i++) {
		struct event *event = &model.history[i % HISTORY];

		if (i + 40 < model.events &&
		    (!event->timer || (event->timer != a && event->timer != b)))
			continue;
		printf("# %12llu ", (unsigned long long)event->ns);
		if (event->timer)
			printf("timer %td ", event->timer - model.timers);
		printf("%s %llu\n", event->what,
		       (unsigned long long)event->value);
	}
}

static void model_print_timer(const struct model_timer *timer)
{
	printf("timer %td (%s, slack %llu, period %llu, deadline %llu)",
	       timer - model.timers, timer->exact ? "exact" : "plain",
	       (unsigned long long)timer->slack,
	       (unsigned long long)timer->period,
	       (unsigned long long)timer->deadline);
}

/* Ends the test with a sentence about one timer, or two. */
static void model_fail(const struct model_timer *timer, const char *what,
		       const struct model_timer *other)
{
	model_print_history(timer, other);
	printf("# RANDOM_SEED=%llu at %llu, %s, bound %u, tick %llu, %u at once: ",
	       (unsigned long long)model.seed, (unsigned long long)model_now(),
	       loop_name(model.loop->kind), model.loop->bound,
	       (unsigned long long)model.loop->tick, model.runners);
	if (timer)
		model_print_timer(timer);
	printf(" %s ", what);
	if (other)
		model_print_timer(other);
	printf("\n");
	fflush(stdout);
	abort();
}

/* The time by which a timer must have run, if nothing was in its way. */
static uint64_t model_limit(const struct model_timer *timer)
{
	uint64_t due = timer->deadline + timer->slack;

	if (!timer->pending || timer->running)
		return KTW_NEVER;
	if (timer->exact)
		return due;
	return later(due, timer->armed.ns) + model.loop->tick;
}

/* The timer with the earliest limit, of those armed up to @serial. */
static struct model_timer *model_first(uint64_t serial)
{
	struct model_timer *timer, *first = NULL;
	uint64_t limit = KTW_NEVER;

	for (timer = model.timers; timer < model.end; timer++) {
		if (model_limit(timer) < limit &&
		    timer->armed.serial <= serial) {
			first = timer;
			limit = model_limit(timer);
		}
	}
	return first;
}

static uint64_t model_first_limit(void)
{
	struct model_timer *first = model_first(model.serial);

	return first ? model_limit(first) : KTW_NEVER;
}

static void model_enter(void)
{
	uint64_t idle, allowed = loop_rounding(model.loop), now;

	pthread_mutex_lock(&model_lock);
	if (!model.timed || model.running == model.runners)
		return;
	now = model_now();
	if (!model.loop->manual)
		allowed += LATENCY + model.count * WORK_FOR_A_TIMER;
	if (now - model.idle_since <= allowed)
		return;
	idle = now - earlier(now, later(model.idle_since, model_first_limit()));
	if (idle > allowed) {
		model_record("end of idleness past a limit, of", NULL, idle);
		model_fail(model_first(model.serial), "is late", NULL);
	}
}

static void model_leave(void)
{
	model.idle_since = model_now();
	pthread_mutex_unlock(&model_lock);
}

/*
 * To move a timer that is filed, the library only stores the deadline. So an overdue
 * timer may count as due from its deadline, but not from before it was filed. An
 * exact one keeps the order of deadline with the timers that are found due together
 * with it, and with those of one dispatch. So it can overtake another twice.
 */
static void model_note_arming(struct model_timer *timer, uint64_t deadline,
			      uint64_t period)
{
	model_record(period ? "is periodic from" : "is armed for", timer,
		     deadline);
	timer->pending = true;
	timer->deadline = deadline;
	timer->period = period;
	if (!timer->filed)
		timer->filed_after[0] = model.found_due;
	timer->filed = true;
	timer->due_from =
		later(deadline, timer->filed_after[timer->exact ? 2 : 0]);
	timer->armed = model_moment();
}

static void model_note_cancel(struct model_timer *timer)
{
	model_record("is cancelled from", timer, timer->deadline);
	timer->pending = false;
}

/*
 * The deadline of a timer passed while it was being changed, and so another thread
 * may have started a callback for either arming. The caller cancels it for good.
 */
static void model_note_race(struct model_timer *timer)
{
	model_note_cancel(timer);
	timer->abandoned = true;
}

static bool model_fell_due_a_tick_before(const struct model_timer *waiting,
					 const struct model_timer *timer)
{
	uint64_t due = later(waiting->deadline + waiting->slack,
			     later(waiting->armed.ns, waiting->returned.ns));

	return due < timer->due_from &&
	       (due | (model.loop->tick - 1)) + 1 < timer->due_from;
}

static bool model_is_exactly_before(const struct model_timer *waiting,
				    const struct model_timer *timer)
{
	/* A thread begins a period some time before the model hears of it. */
	bool arming_known = !model_has_threads() ||
			    (!timer->period && !waiting->period);

	if (!waiting->exact || waiting->slack || !timer->exact ||
	    timer->slack || waiting->deadline > timer->deadline)
		return false;
	if (arming_known && waiting->armed.serial < timer->armed.serial &&
	    waiting->returned.serial < timer->armed.serial)
		return true;
	return waiting->deadline < timer->deadline &&
	       later(waiting->armed.ns, waiting->returned.ns) < timer->deadline;
}

/* Each other worker may have taken one timer whose callback we have not yet seen. */
static void model_check_order(const struct model_timer *timer)
{
	unsigned int unseen = model.runners - model.running;
	struct model_timer *waiting;

	for (waiting = model.timers; waiting < model.end; waiting++) {
		if (!waiting->pending || waiting == timer)
			continue;
		if (!model_fell_due_a_tick_before(waiting, timer) &&
		    !model_is_exactly_before(waiting, timer))
			continue;
		model_record("is passed, with a deadline of", waiting,
			     waiting->deadline);
		if (!unseen--)
			model_fail(timer, "runs before", waiting);
	}
}

/*
 * The timer whose callback this thread ran last. That the thread starts another is
 * the only sign that the library has finished with it.
 */
static __thread struct model_timer *model_last_run;

/* Returns false if the timer is abandoned. */
static bool model_begin_callback(struct model_timer *timer,
				 const struct ktw_expiry *expiry)
{
	if (model_last_run &&
	    pthread_equal(model_last_run->thread, pthread_self()))
		model_last_run->returned = model_moment();
	model_last_run = NULL;
	if (timer->abandoned)
		return false;

	model_record("runs, found due at", timer, expiry->fired_ns);
	if (!timer->pending || timer->running)
		model_fail(timer, "runs with no callback owed", NULL);
	if (++model.running > model.runners)
		model_fail(timer, "runs beside too many others", NULL);
	if (expiry->deadline_ns !=
		    timer->deadline + (expiry->count - 1) * timer->period ||
	    expiry->deadline_ns > expiry->fired_ns ||
	    expiry->fired_ns > model_now())
		model_fail(timer, "runs early, or for another deadline", NULL);
	model_check_order(timer);

	model.callbacks++;
	timer->pending = false;
	timer->running = true;
	timer->filed = false;
	timer->filed_after[2] = timer->filed_after[1];
	timer->filed_after[1] = timer->filed_after[0];
	timer->returned = NOT_YET;
	timer->thread = pthread_self();
	/* Periods are counted up to the callback, long after the timer was found. */
	if (!timer->period) {
		model.found_due = later(model.found_due, expiry->fired_ns);
		return true;
	}
	model_note_arming(timer, expiry->deadline_ns + timer->period,
			  timer->period);
	/* A worker filed it before it waited for the model's lock. */
	timer->filed_after[0] = 0;
	timer->due_from = timer->deadline;
	return true;
}

static void model_end_callback(struct model_timer *timer)
{
	model.running--;
	timer->running = false;
	if (model_has_threads())
		model_last_run = timer;
	else
		timer->returned = model_moment();
}

/* After a dispatch that began at @start, and claims to have left nothing due. */
static void model_check_nothing_left(struct moment start)
{
	struct model_timer *first = model_first(start.serial);

	if (first && model_limit(first) <= start.ns)
		model_fail(first, "was left by a dispatch", NULL);
}

#endif /* SELFTESTS_SCHEDULE_MODEL_H */
