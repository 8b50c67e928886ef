// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/args.h"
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

/* Two baselines that agree by chance would hide the noise. */
#define MIN_BASELINES 3

/**
 * struct tries - the requests for one run, or for the baseline
 * @quietest: the one that lost the least of its time
 * @highest_load: the most that any lost, as a share of its time
 */
struct tries {
	struct outcome quietest;
	double highest_load;
};

/**
 * struct session - all the runs of one trace
 * @replay: the settings and results
 * @events: the trace's rows, and then a cancel for each timer that never expires
 * @event_count: how many
 * @baseline: the replays without timers
 * @tries: those of each run
 */
struct session {
	struct replay *replay;
	struct ktwheel_replay_event *events;
	uint32_t event_count;
	struct tries baseline;
	struct tries tries[MAX_RUNS];
};

static int module_fd;
static struct ktwheel_replay_list systems;
static unsigned int system_count;

static _Noreturn void die_of_other_release(void)
{
	die("the replay module is from another release than this command; reload it");
}

static void open_module(void)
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
	    ", so the replay module is from another release, or this is a container without the node");
}

static unsigned int system_number(const char *name)
{
	char *names = format("%s", "");

	for (unsigned int i = 0; i < system_count; i++) {
		char *shorter = names;

		if (!strcasecmp(name, systems.systems[i].name)) {
			free(names);
			return i;
		}
		names = format("%s%s%s", shorter, i ? ", " : "",
			       systems.systems[i].name);
		free(shorter);
	}
	usage_error("--systems '%s': the kernel has %s", name, names);
}

/* Those with a tick of their own come last, once each. */
static void plan_runs(struct replay *replay)
{
	const struct ktwheel_replay_entry *system = systems.systems;
	unsigned int wanted = BIT(system_count) - 1, i;

	if (replay->systems)
		wanted = args_set(replay->systems, system_number);
	for (unsigned int tick = 0; tick < replay->tick_count; tick++) {
		uint64_t tick_ns = tick_in_use(replay->ticks[tick]);

		for (i = 0; i < system_count; i++)
			if (wanted & BIT(i) && !system[i].own_tick_ns)
				replay_add_run(replay, system[i].name, tick_ns);
	}
	for (i = 0; i < system_count; i++)
		if (wanted & BIT(i) && system[i].own_tick_ns)
			replay_add_run(replay, system[i].name,
				       system[i].own_tick_ns);
}

/* A real-time thread that spins would keep the CPU from the threads that run softirqs. */
static void leave_real_time(void)
{
	int err = pthread_setschedparam(pthread_self(), SCHED_OTHER,
					&(struct sched_param){});

	if (err)
		die("cannot change to normal priority: %s", strerror(err));
}

void in_kernel_prepare(struct replay *replay)
{
	open_module();
	leave_real_time();
	if (ioctl(module_fd, KTWHEEL_REPLAY_LIST, &systems))
		die_of_other_release();
	while (system_count < KTWHEEL_REPLAY_MAX_SYSTEMS &&
	       systems.systems[system_count].name[0])
		system_count++;
	plan_runs(replay);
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
		event->slack_ns =
			op->deadline == KTW_NEVER ? 0 : trace_slack(trace, op);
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

static struct outcome request(const struct session *session, const char *system,
			      uint64_t tick_ns, const char *step)
{
	const struct replay *replay = session->replay;
	struct outcome outcome = {
		.request = {
			.events = (uintptr_t)session->events,
			.event_count = session->event_count,
			.timer_count = replay->script.trace.timers,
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

	snprintf(outcome.request.system, sizeof(outcome.request.system), "%s",
		 system);
	progress_begin(text, 1);
	/* The process has been stopped and continued, which spoils a run. */
	do {
		interrupts = interrupts_on(replay->cpu);
		start = clock_ns(CLOCK_MONOTONIC);
		err = ioctl(module_fd, KTWHEEL_REPLAY_RUN, &outcome.request) ?
			      errno :
			      0;
	} while (err == EINTR);
	outcome.call_ns = clock_ns(CLOCK_MONOTONIC) - start;
	outcome.interrupts = interrupts_on(replay->cpu) - interrupts;
	progress_end();
	free(text);
	if (err == ENOTTY)
		die_of_other_release();
	if (err == ENODEV)
		die("the timer system %s has been unloaded", system);
	if (err == EXDEV)
		die("this command or a timer has left CPU %d %s, so the cost is not known",
		    replay->cpu, step);
	if (err)
		die("cannot replay %s: %s", step, strerror(err));
	return outcome;
}

/* What the baseline would have come to, had it lasted as long as the run. */
static int64_t scaled(uint64_t figure, uint64_t baseline_ns, uint64_t run_ns)
{
	return (double)figure * run_ns / MAX(baseline_ns, 1) + 0.5;
}

/* How much of its time a replay lost. Whatever else ran can only add to this. */
static double load_of(const struct outcome *outcome)
{
	const struct ktwheel_replay_request *done = &outcome->request;

	return (double)(done->calls_ns + done->interrupted_ns) /
	       MAX(done->duration_ns, 1);
}

static double range_of(const struct tries *tries)
{
	return tries->highest_load - load_of(&tries->quietest);
}

/* Even on a quiet machine, a run may meet one interrupt more or less than the baseline. */
static void subtract_baseline(struct run *run, const struct tries *tries,
			      const struct tries *baselines)
{
	const struct outcome *outcome = &tries->quietest;
	const struct outcome *baseline = &baselines->quietest;
	const struct ktwheel_replay_request *with = &outcome->request;
	const struct ktwheel_replay_request *without = &baseline->request;

	run->calls_ns = with->calls_ns - without->calls_ns;
	run->cost_ns = run->calls_ns + with->interrupted_ns -
		       scaled(without->interrupted_ns, without->duration_ns,
			      with->duration_ns);
	run->interrupts = outcome->interrupts - scaled(baseline->interrupts,
						       baseline->call_ns,
						       outcome->call_ns);
	run->spread_ns =
		(range_of(tries) + range_of(baselines)) * with->duration_ns +
		0.5;
	run->spread_ns +=
		without->interrupted_ns / MAX(baseline->interrupts, 1);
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
		run->overtaken += *armed &&
				  trace_latest(trace, *armed) <= op->time;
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

/* Returns whether the try is the quietest so far. */
static bool add_try(struct tries *tries, const struct outcome *outcome)
{
	tries->highest_load = MAX(tries->highest_load, load_of(outcome));
	if (tries->quietest.call_ns &&
	    load_of(&tries->quietest) <= load_of(outcome))
		return false;
	tries->quietest = *outcome;
	return true;
}

static void measure_baseline(struct session *session)
{
	struct outcome outcome = request(session, "", 0, "without timers");

	add_try(&session->baseline, &outcome);
}

/* Whether the last request expired a timer sooner than its system may. */
static bool was_early(const struct session *session, const struct run *run)
{
	int64_t allowed =
		systems.systems[system_number(run->system)].own_tick_ns;

	for (uint32_t i = 0; i < session->event_count; i++) {
		int64_t lateness = session->events[i].lateness_ns;

		if (lateness != KTWHEEL_REPLAY_NOT_EXPIRED &&
		    lateness < -allowed)
			return true;
	}
	return false;
}

/* A try that was wrong is the one to show, and no more are made. */
static void measure_run(struct session *session, unsigned int number)
{
	struct run *run = session->replay->runs[number];
	struct outcome outcome;
	char *step;

	if (run->is_wrong)
		return;
	step = format("on %s, tick %s", run->system, TICK_NAME(run));
	outcome = request(session, run->system, run->tick_ns, step);
	free(step);
	run->lost = outcome.request.lost;
	run->stray = outcome.request.stray;
	run->is_wrong = run->lost || run->stray || was_early(session, run);
	if (!add_try(&session->tries[number], &outcome) && !run->is_wrong)
		return;
	count_expiries(session, run);
	if (outcome.request.slots) {
		run->moves = outcome.request.moves;
		run->slots = outcome.request.slots;
	}
}

/* A disturbed baseline would spoil every run, so they come before and after. */
void in_kernel_replay(struct replay *replay)
{
	static struct session session;

	session.replay = replay;
	make_events(&session);
	for (unsigned int i = MIN(replay->rounds, MIN_BASELINES - 1);
	     i < MIN_BASELINES; i++)
		measure_baseline(&session);
	for (unsigned int round = 0; round < replay->rounds; round++) {
		for (unsigned int i = 0; i < replay->run_count; i++)
			measure_run(&session, i);
		measure_baseline(&session);
	}
	free(session.events);

	for (unsigned int i = 0; i < replay->run_count; i++)
		subtract_baseline(replay->runs[i], &session.tries[i],
				  &session.baseline);
}
