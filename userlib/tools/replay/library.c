// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"
#include "library.h"
#include "progress.h"

/**
 * struct played_timer - a timer of the trace
 * @timer: the library's
 * @row: the last row that was made for it
 * @waiting: that row's deadline is still to come
 * @has_expired: its callback has run
 */
struct played_timer {
	struct ktw_timer timer;
	uint32_t row;
	bool waiting;
	bool has_expired;
};

/**
 * struct player - a run that is going on
 * @script: the trace
 * @run: the results
 * @wheel: the wheel
 * @manual: its clock is the manual one
 * @fd: otherwise, its descriptor
 * @start: when the trace begins, on that clock
 * @timers: by their ids
 * @waiting: how many of them are
 */
struct player {
	const struct script *script;
	struct run *run;
	struct ktw *wheel;
	bool manual;
	int fd;
	uint64_t start;
	struct played_timer *timers;
	uint32_t waiting;
};

static int must(int result, const char *what)
{
	if (result < 0)
		die("cannot %s: %s", what, strerror(-result));
	return result;
}

static uint64_t trace_now(const struct player *player)
{
	return ktw_now(player->wheel) - player->start;
}

static uint64_t deadline_of(const struct player *player,
			    const struct played_timer *timer)
{
	return player->script->trace.ops[timer->row].deadline;
}

/*
 * The manual clock's timers are all exact. Given a deadline that is rounded up to
 * the tick, its wheel does just what another's would with the deadline itself.
 */
static uint64_t wheel_deadline(const struct player *player, uint64_t deadline)
{
	uint64_t tick = player->run->tick_ns;

	if (deadline == KTW_NEVER)
		return KTW_NEVER;
	if (player->manual && tick != TICK_EXACT &&
	    deadline > trace_now(player))
		return (deadline + tick - 1) & -tick;
	return player->start + deadline;
}

static void set_waiting(struct player *player, struct played_timer *timer,
			bool waiting)
{
	player->waiting += waiting - timer->waiting;
	timer->waiting = waiting;
}

static void make_row(struct player *player, uint32_t row)
{
	const struct trace *trace = &player->script->trace;
	const struct trace_op *op = &trace->ops[row];
	struct played_timer *timer = &player->timers[op->id];

	timer->row = row;
	set_waiting(player, timer, !op->cancel && op->deadline != KTW_NEVER);
	if (trace->slacks && !op->cancel)
		must(ktw_timer_set_slack(&timer->timer, trace_slack(trace, op)),
		     "set a timer's slack");
	if (op->cancel)
		ktw_cancel(&timer->timer);
	else
		must(ktw_arm_at(&timer->timer,
				wheel_deadline(player, op->deadline)),
		     "arm a timer");
}

static void expired(struct ktw_timer *expired_timer,
		    const struct ktw_expiry *expiry, void *data)
{
	struct played_timer *timer = (struct played_timer *)expired_timer;
	struct player *player = data;
	uint32_t follow_up = player->script->follow_ups[timer->row];

	run_count_expiry(player->run,
			 trace_now(player) - deadline_of(player, timer),
			 &timer->has_expired);
	set_waiting(player, timer, false);
	if (follow_up)
		make_row(player, follow_up);
}

static bool is_overdue(const struct player *player, const struct trace_op *op)
{
	const struct played_timer *timer = &player->timers[op->id];
	const struct trace *trace = &player->script->trace;

	return timer->waiting &&
	       trace_latest(trace, &trace->ops[timer->row]) <= op->time;
}

/* Sleeps as an event loop does, and says whether timers ended the sleep. */
static bool sleep_until(const struct player *player, uint64_t time)
{
	struct pollfd wheel = { .fd = player->fd, .events = POLLIN };
	uint64_t now = trace_now(player);
	struct timespec timeout = to_timespec(MIN(time - now, KTW_SEC));

	return now < time && ppoll(&wheel, 1, &timeout, NULL) > 0;
}

/*
 * Rows that are due go before timers that are, so that a stall of this thread does
 * not expire what the trace cancels in time. But a row lets its own timer expire
 * first if the trace has it so.
 */
static void wait_in_real_time(struct player *player, const struct trace_op *op)
{
	uint64_t now;

	while ((now = trace_now(player)) < op->time) {
		progress_update(now);
		if (sleep_until(player, op->time) &&
		    trace_now(player) < op->time)
			must(ktw_dispatch(player->wheel, 0), "dispatch");
	}
	player->run->behind_ns =
		MAX(player->run->behind_ns, (int64_t)(now - op->time));
	while (is_overdue(player, op) &&
	       must(ktw_dispatch(player->wheel, 0), "dispatch"))
		;
}

static void wait_for_row(struct player *player, const struct trace_op *op)
{
	if (!player->manual) {
		wait_in_real_time(player, op);
		return;
	}
	while (must(ktw_wait(player->wheel, op->time), "wait"))
		;
}

static void wait_for_timers(struct player *player)
{
	if (player->manual)
		must(ktw_wait(player->wheel, KTW_NEVER), "wait");
	else if (sleep_until(player, KTW_NEVER))
		must(ktw_dispatch(player->wheel, 0), "dispatch");
}

/* Progress is in rows on the manual clock, and otherwise in time. */
static void play(struct player *player)
{
	const struct trace *trace = &player->script->trace;

	for (uint32_t row = 0; row < trace->count; row++) {
		const struct trace_op *op = &trace->ops[row];

		if (op->in_callback)
			continue;
		wait_for_row(player, op);
		player->run->overtaken += is_overdue(player, op);
		make_row(player, row);
		progress_update(player->manual ? row : op->time);
	}
	while (player->waiting) {
		wait_for_timers(player);
		if (!player->manual)
			progress_update(trace_now(player));
	}
}

static int64_t sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static void measure(struct player *player, enum ktw_backend backend)
{
	struct ktw_stats before, after;
	struct run *run = player->run;
	int64_t cpu_before, sleeps_before;

	if (!player->manual) {
		player->fd = must(ktw_fd(player->wheel), "get the descriptor");
		run->behind_ns = 0;
	}
	must(ktw_get_stats(player->wheel, &before), "read the counters");
	cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	sleeps_before = sleeps();
	player->start = ktw_now(player->wheel);
	play(player);
	must(ktw_get_stats(player->wheel, &after), "read the counters");

	run->moves = after.moves;
	if (player->manual) {
		run->wakeups = after.passes - after.passes_over_budget;
		return;
	}
	run->cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
	run->wakeups = sleeps() - sleeps_before;
	run->syscalls = after.syscalls - before.syscalls;
	if (backend == KTW_BACKEND_KERNEL)
		run->interrupts = after.interrupts;
}

static struct ktw *open_wheel(enum ktw_backend backend, uint64_t tick_ns,
			      uint32_t timers)
{
	struct ktw_options options = {
		.backend = backend,
		.tick_ns = tick_ns,
		.max_timers = timers,
	};
	struct ktw *wheel;
	int err = ktw_open(&wheel, &options);

	if (err && timers)
		die("cannot open a wheel for %" PRIu32 " timers: %s", timers,
		    err == -E2BIG ? "the module's max_timers is lower" :
				    strerror(-err));
	if (err)
		die("cannot open the %s backend: %s; run 'ktwheel check'",
		    ktw_backend_name(backend), strerror(-err));
	return wheel;
}

static void replay_with_tick(struct replay *replay, uint64_t tick_ns)
{
	const struct script *script = &replay->script;
	uint32_t timers = script->trace.timers;
	struct player player = {
		.script = script,
		.run = replay_add_run(replay, "ktwheel", tick_in_use(tick_ns)),
		.wheel = open_wheel(replay->backend, tick_ns, timers),
		.manual = replay->backend == KTW_BACKEND_MANUAL,
		.timers = allocate(timers, sizeof(*player.timers)),
	};
	char *step = format("replaying, tick %s", TICK_NAME(player.run));

	for (uint32_t id = 0; id < timers; id++)
		must(ktw_timer_init(&player.timers[id].timer, player.wheel,
				    tick_ns == TICK_EXACT ? KTW_EXACT : 0,
				    expired, &player),
		     "make the trace's timers");
	progress_begin(step, player.manual ? script->trace.count :
					     script->duration_ns + 1);
	measure(&player, replay->backend);
	progress_end();
	ktw_close(player.wheel);
	free(player.timers);
	free(step);
}

void library_prepare(struct replay *replay)
{
	struct ktw *wheel = open_wheel(replay->backend, 0, 0);
	struct ktw_info info;

	ktw_get_info(wheel, &info);
	replay->backend = info.backend;
	ktw_close(wheel);
}

void library_replay(struct replay *replay)
{
	/* The default slack would make every row up to 50 us late. */
	prctl(PR_SET_TIMERSLACK, 1UL);
	for (unsigned int i = 0; i < replay->tick_count; i++)
		replay_with_tick(replay, replay->ticks[i]);
}
