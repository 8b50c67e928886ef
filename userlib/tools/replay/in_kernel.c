// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <linux/ktwheel.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <replay/request.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"
#include "in_kernel.h"
#include "interrupts.h"
#include "progress.h"

/**
 * struct outcome - what one request took, before anything is subtracted
 * @request: as the module filled it in
 * @interrupts: all that the CPU took during the call
 * @call_ns: how long the call lasted, with its preparations
 */
struct outcome {
	struct ktwheel_replay_request request;
	uint32_t interrupts;
	uint64_t call_ns;
};

/**
 * struct session - all the runs of one trace
 * @replay: the settings and results
 * @events: the trace's rows, and then a cancel for each timer that never expires
 * @event_count: how many
 * @baseline: the quietest replay without timers
 * @outcomes: the quietest for each of the runs
 */
struct session {
	struct replay *replay;
	struct ktwheel_replay_event *events;
	uint32_t event_count;
	struct outcome baseline;
	struct outcome outcomes[MAX_RUNS];
};

static int module_fd;

void in_kernel_prepare(void)
{
	module_fd = open(KTWHEEL_REPLAY_FILE, O_RDWR | O_CLOEXEC);
	if (module_fd >= 0)
		return;
	if (errno != ENOENT)
		die("cannot open " KTWHEEL_REPLAY_FILE ": %s%s",
		    strerror(errno), geteuid() ? "; run as root" : "");
	if (access("/sys/module/ktwheel_replay", F_OK))
		die("the replay module is not loaded; run 'modprobe ktwheel_replay' as root");
	die("there is no " KTWHEEL_REPLAY_FILE
	    "; mount debugfs on /sys/kernel/debug");
}

static void make_events(struct session *session)
{
	const struct script *script = &session->replay->script;
	const struct trace *trace = &script->trace;
	bool *endless = allocate(trace->timers, sizeof(*endless));
	struct ktwheel_replay_event *event;

	event = allocate(trace->count + trace->timers, sizeof(*event));
	session->events = event;
	for (size_t row = 0; row < trace->count; row++, event++) {
		const struct trace_op *op = &trace->ops[row];

		event->time_ns = op->time;
		event->deadline_ns = MIN(op->deadline, TRACE_MAX_TIME);
		event->timer = op->id;
		if (op->cancel)
			event->flags |= KTWHEEL_REPLAY_CANCEL;
		if (op->in_callback)
			event->flags |= KTWHEEL_REPLAY_IN_CALLBACK;
		endless[op->id] = op->deadline == KTW_NEVER;
	}
	for (uint32_t id = 0; id < trace->timers; id++)
		if (endless[id])
			*event++ = (struct ktwheel_replay_event){
				.time_ns = script->duration_ns,
				.timer = id,
				.flags = KTWHEEL_REPLAY_CANCEL,
			};
	session->event_count = event - session->events;
	free(endless);
	if (session->event_count > KTWHEEL_REPLAY_MAX_EVENTS)
		die("the kernel replays at most %d rows",
		    KTWHEEL_REPLAY_MAX_EVENTS);
}

static struct outcome request(const struct session *session,
			      enum ktwheel_replay_system system,
			      uint64_t tick_ns, const char *step)
{
	const struct replay *replay = session->replay;
	struct outcome outcome = {
		.request = {
			.events = (uintptr_t)session->events,
			.event_count = session->event_count,
			.timer_count = replay->script.trace.timers,
			.system = system,
			.hard = replay->hard,
			.tick_ns = tick_ns,
			.duration_ns = replay->script.duration_ns,
		},
	};
	char *text = format("replaying for %s %s",
			    PRETTY_NS(replay->script.duration_ns), step);
	uint32_t interrupts;
	uint64_t start;
	int err;

	progress_begin(text, 1);
	interrupts = interrupts_on(replay->cpu);
	start = clock_ns(CLOCK_MONOTONIC);
	err = ioctl(module_fd, KTWHEEL_REPLAY_RUN, &outcome.request) ? errno :
								       0;
	outcome.call_ns = clock_ns(CLOCK_MONOTONIC) - start;
	outcome.interrupts = interrupts_on(replay->cpu) - interrupts;
	progress_end();
	free(text);
	if (err == ENOTTY)
		die("the replay module is from another release than this command");
	if (err == EXDEV)
		die("the kernel runs the timers of CPU %d on another, as it does with nohz_full; choose one with --cpu",
		    replay->cpu);
	if (err)
		die("cannot replay %s: %s", step, strerror(err));
	return outcome;
}

/* What the baseline would have come to, had it lasted as long as the run. */
static int64_t scaled(uint64_t figure, uint64_t baseline_ns, uint64_t run_ns)
{
	return (double)figure * run_ns / MAX(baseline_ns, 1) + 0.5;
}

static void subtract_baseline(struct run *run, const struct outcome *outcome,
			      const struct outcome *baseline)
{
	const struct ktwheel_replay_request *with = &outcome->request;
	const struct ktwheel_replay_request *without = &baseline->request;

	run->calls_ns = with->calls_ns - without->calls_ns;
	run->cost_ns = run->calls_ns + with->interrupted_ns -
		       scaled(without->interrupted_ns, without->duration_ns,
			      with->duration_ns);
	run->interrupts = outcome->interrupts - scaled(baseline->interrupts,
						       baseline->call_ns,
						       outcome->call_ns);
}

/*
 * Follows each timer as the module did. Its armed event is the last one that was
 * made, and a callback's is made only if the one before it expired.
 */
static void count_expiries(const struct session *session, struct run *run)
{
	const struct trace *trace = &session->replay->script.trace;
	struct {
		const struct trace_op *armed;
		bool has_expired;
	} *timers = allocate(trace->timers, sizeof(*timers));

	memset(&run->lateness, 0, sizeof(run->lateness));
	run->early = 0;
	run->timers_expired = 0;
	run->overtaken = 0;
	for (size_t row = 0; row < trace->count; row++) {
		const struct trace_op *op = &trace->ops[row];
		const struct trace_op **armed = &timers[op->id].armed;
		int64_t lateness = session->events[row].lateness_ns;

		if (op->in_callback && *armed)
			continue;
		run->overtaken += *armed && (*armed)->deadline <= op->time;
		*armed = NULL;
		if (op->cancel)
			continue;
		if (lateness == KTWHEEL_REPLAY_NOT_EXPIRED)
			*armed = op;
		else
			run_count_expiry(run, lateness,
					 &timers[op->id].has_expired);
	}
	free(timers);
}

/* How much of its time a replay lost. Whatever else ran can only add to this. */
static double load_of(const struct outcome *outcome)
{
	const struct ktwheel_replay_request *done = &outcome->request;

	return (double)(done->calls_ns + done->interrupted_ns) /
	       MAX(done->duration_ns, 1);
}

static bool keep_if_quieter(struct outcome *kept, struct outcome outcome)
{
	if (kept->call_ns && load_of(kept) <= load_of(&outcome))
		return false;
	*kept = outcome;
	return true;
}

static void measure_baseline(struct session *session)
{
	keep_if_quieter(&session->baseline,
			request(session, KTWHEEL_REPLAY_NOTHING, 0,
				"without timers"));
}

static void measure_run(struct session *session, unsigned int number)
{
	static const enum ktwheel_replay_system codes[TIMER_SYSTEMS] = {
		[SYSTEM_KTWHEEL] = KTWHEEL_REPLAY_KTWHEEL,
		[SYSTEM_HRTIMER] = KTWHEEL_REPLAY_HRTIMER,
		[SYSTEM_TIMER_LIST] = KTWHEEL_REPLAY_TIMER_LIST,
	};
	struct run *run = session->replay->runs[number];
	struct outcome *kept = &session->outcomes[number];
	char *step = format("on %s, tick %s", timer_system_names[run->system],
			    TICK_NAME(run));
	uint64_t tick_ns = run->tick_ns;

	/* A wheel's finest tick is had by asking for a little more. */
	if (run->system == SYSTEM_KTWHEEL)
		tick_ns = MAX(tick_ns, KTWHEEL_TICK_MIN_NS);
	if (keep_if_quieter(kept, request(session, codes[run->system], tick_ns,
					  step)))
		count_expiries(session, run);
	if (run->system == SYSTEM_KTWHEEL) {
		run->moves = kept->request.moves;
		run->slots = kept->request.slots;
	}
	free(step);
}

static void plan_run(struct replay *replay, enum timer_system system,
		     uint64_t tick_ns)
{
	if (replay->systems & BIT(system))
		replay_add_run(replay, system, tick_ns);
}

/* A disturbed baseline would spoil every run, so one goes before and one after. */
void in_kernel_replay(struct replay *replay)
{
	struct session session = { .replay = replay };
	bool disturbed = false;

	for (unsigned int i = 0; i < replay->tick_count; i++) {
		plan_run(replay, SYSTEM_KTWHEEL, tick_in_use(replay->ticks[i]));
		plan_run(replay, SYSTEM_HRTIMER, tick_in_use(replay->ticks[i]));
	}
	plan_run(replay, SYSTEM_TIMER_LIST, jiffy_ns());

	make_events(&session);
	measure_baseline(&session);
	for (unsigned int round = 0; round < replay->rounds; round++) {
		for (unsigned int i = 0; i < replay->run_count; i++)
			measure_run(&session, i);
		measure_baseline(&session);
	}
	free(session.events);

	for (unsigned int i = 0; i < replay->run_count; i++) {
		subtract_baseline(replay->runs[i], &session.outcomes[i],
				  &session.baseline);
		disturbed |= replay->runs[i]->cost_ns < 0;
	}
	if (disturbed)
		notice("a cost is negative, so other work on CPU %d outweighs the trace; use a quieter CPU, a denser trace or --repeat",
		       replay->cpu);
}
