// SPDX-License-Identifier: GPL-2.0-only
/*
 * The calling thread spins on the clock between events. Whenever two readings lie far
 * apart, something else has had the CPU in between: an interrupt, a softirq or another
 * task. The sum of those gaps and of the time in the calls is the system's whole cost,
 * once the caller has subtracted the same sum for a replay with no timers.
 */
#include <linux/bottom_half.h>
#include <linux/export.h>
#include <linux/sched/signal.h>
#include <linux/timekeeping.h>
#include <linux/vmalloc.h>

#include "play.h"

#define NO_EVENT U32_MAX

/* With times below this, about 146 years, no sum with the present time wraps. */
#define MAX_TIME_NS (S64_MAX / 2)

/* Timers are lost if none expires for this long, plus an eighth of the trace as timer_list needs. */
#define PATIENCE_NS (3 * NSEC_PER_SEC)

/**
 * struct timer_state - a timer of the trace
 * @replay: the replay
 * @armed_by: the event for which it is pending, or %NO_EVENT
 * @timer: the system's own timer
 */
struct timer_state {
	struct replay *replay;
	u32 armed_by;
	u64 timer[];
};

/**
 * struct replay - one replay
 * @request: what was asked, and the results so far
 * @system: the timer system, or NULL for the baseline
 * @ops: its calls
 * @run: what those are given
 * @events: a copy of the caller's
 * @follow_ups: for each event, the next for the same timer if a callback is to make
 *	that, or else %NO_EVENT
 * @timers: the timers
 * @stride: the bytes from one of them to the next
 * @start: time 0 of the trace, on %CLOCK_MONOTONIC
 * @turn_ns: how long one turn of the spinning loop takes if nothing interrupts it
 * @pending: how many timers are armed
 * @expiries: how many there have been
 * @cpu: the CPU of the calling thread
 * @moved: a callback has run on another CPU
 * @ending: callbacks are to arm no more timers
 *
 * The thread makes its events with interrupts off, on the CPU on which the callbacks
 * run, so no lock is needed. If the kernel moves a timer to another CPU, its cost is not
 * measured, so the replay fails. Every index that is read is still valid then.
 */
struct replay {
	struct ktwheel_replay_request *request;
	const struct replay_system *system;
	const struct ktwheel_replay_ops *ops;
	struct ktwheel_replay_run run;
	struct ktwheel_replay_event *events;
	u32 *follow_ups;
	void *timers;
	size_t stride;
	u64 start;
	u64 turn_ns;
	atomic_t pending;
	u64 expiries;
	int cpu;
	bool moved;
	bool ending;
};

static void arm_nothing(struct ktwheel_replay_run *run, void *timer,
			u64 deadline_ns, u64 slack_ns)
{
}

static void cancel_nothing(struct ktwheel_replay_run *run, void *timer)
{
}

static const struct ktwheel_replay_ops baseline_ops = {
	.arm = arm_nothing,
	.cancel = cancel_nothing,
};

static struct timer_state *timer_at(const struct replay *replay, u32 id)
{
	return replay->timers + id * replay->stride;
}

/* Records for which event a timer is now pending, and returns the one before. */
static u32 set_armed_by(struct replay *replay, struct timer_state *state,
			u32 index)
{
	u32 before = xchg(&state->armed_by, index);

	atomic_add((index != NO_EVENT) - (before != NO_EVENT),
		   &replay->pending);
	return before;
}

/* No timer is armed for before @earliest, a time on CLOCK_MONOTONIC. */
static void make_event(struct replay *replay, u32 index, u64 earliest)
{
	const struct ktwheel_replay_event *event = &replay->events[index];
	struct timer_state *state = timer_at(replay, event->timer);

	if (event->flags & KTWHEEL_REPLAY_CANCEL) {
		set_armed_by(replay, state, NO_EVENT);
		replay->ops->cancel(&replay->run, state->timer);
	} else {
		set_armed_by(replay, state, index);
		replay->ops->arm(&replay->run, state->timer,
				 max(replay->start + event->deadline_ns,
				     earliest),
				 event->slack_ns);
	}
}

void ktwheel_replay_expired(void *timer)
{
	struct timer_state *state = timer - offsetof(struct timer_state, timer);
	struct replay *replay = state->replay;
	u32 index = set_armed_by(replay, state, NO_EVENT);
	u64 now = ktime_get_ns();

	if (unlikely(raw_smp_processor_id() != replay->cpu))
		WRITE_ONCE(replay->moved, true);
	if (unlikely(index == NO_EVENT)) {
		replay->request->stray++;
		return;
	}
	WRITE_ONCE(replay->expiries, replay->expiries + 1);
	replay->events[index].lateness_ns =
		now - replay->start - replay->events[index].deadline_ns;
	/* A chain of overdue hrtimers would otherwise all run in one interrupt. */
	if (replay->follow_ups[index] != NO_EVENT && !READ_ONCE(replay->ending))
		make_event(replay, replay->follow_ups[index], now);
}
EXPORT_SYMBOL_GPL(ktwheel_replay_expired);

/*
 * Checks the events, and links each that a callback is to make to the arm before it.
 * Without such an arm, no callback would run, so the thread makes the event itself.
 */
static int link_events(struct replay *replay)
{
	u64 time = 0;
	u32 i;

	for (i = 0; i < replay->request->event_count; i++) {
		struct ktwheel_replay_event *event = &replay->events[i];
		u32 *last_arm;

		if (event->timer >= replay->request->timer_count ||
		    event->flags & ~(KTWHEEL_REPLAY_CANCEL |
				     KTWHEEL_REPLAY_IN_CALLBACK) ||
		    event->time_ns < time || event->time_ns > MAX_TIME_NS)
			return -EINVAL;
		time = event->time_ns;
		event->lateness_ns = KTWHEEL_REPLAY_NOT_EXPIRED;
		replay->follow_ups[i] = NO_EVENT;
		/* For the results, a deadline that never comes is the same as a cancel. */
		if (event->deadline_ns > MAX_TIME_NS ||
		    event->slack_ns > MAX_TIME_NS - event->deadline_ns)
			event->flags |= KTWHEEL_REPLAY_CANCEL;

		last_arm = &timer_at(replay, event->timer)->armed_by;
		if (*last_arm == NO_EVENT)
			event->flags &= ~KTWHEEL_REPLAY_IN_CALLBACK;
		if (event->flags & KTWHEEL_REPLAY_IN_CALLBACK)
			replay->follow_ups[*last_arm] = i;
		*last_arm = event->flags & KTWHEEL_REPLAY_CANCEL ? NO_EVENT : i;
		cond_resched();
	}
	return 0;
}

/* One turn of the spinning loop, which began at @before. Returns when it ended. */
static noinline u64 spin_once(struct replay *replay, u64 before)
{
	u64 now;

	cond_resched();
	now = ktime_get_ns();
	if (now - before > 8 * replay->turn_ns)
		replay->request->interrupted_ns +=
			now - before - replay->turn_ns;
	return now;
}

/* Takes the quickest of several runs of turns, since others may be interrupted. */
static void measure_turn(struct replay *replay)
{
	u64 quickest = U64_MAX;
	unsigned int run, turn;

	replay->turn_ns = NSEC_PER_SEC;
	for (run = 0; run < 32; run++) {
		u64 start = ktime_get_ns(), now = start;

		for (turn = 0; turn < 32; turn++)
			now = spin_once(replay, now);
		quickest = min(quickest, now - start);
	}
	replay->turn_ns = quickest / turn + 1;
}

/* Whether the thread or a callback has left the CPU on which the replay began. */
static bool has_moved(const struct replay *replay)
{
	return READ_ONCE(replay->moved) ||
	       raw_smp_processor_id() != replay->cpu;
}

/* Returns 0, or why the replay cannot go on. */
static int reason_to_stop(const struct replay *replay)
{
	if (signal_pending(current))
		return -EINTR;
	if (replay->system && READ_ONCE(replay->system->leaving))
		return -ENODEV;
	return has_moved(replay) ? -EXDEV : 0;
}

/* Follows the last event, which was made at @now. Time that the thread did not have is not waited. */
static int wait_for_the_end(struct replay *replay, u64 now)
{
	struct ktwheel_replay_request *request = replay->request;
	u64 patience = PATIENCE_NS + request->duration_ns / 7;
	u64 expiries = 0, waited = 0;
	u32 pending;
	bool early;

	do {
		u64 before = now, expiries_before = expiries;
		int err = reason_to_stop(replay);

		if (err)
			return err;
		/* These are read before the clock, so that the last expiry's time is counted. */
		pending = replay->system ? atomic_read(&replay->pending) : 0;
		expiries = READ_ONCE(replay->expiries);
		now = spin_once(replay, now);
		early = now - replay->start < request->duration_ns;
		if (early || expiries != expiries_before)
			waited = 0;
		else
			waited += min_t(u64, now - before, NSEC_PER_MSEC);
	} while (early || (pending && waited <= patience));

	request->lost = pending;
	request->duration_ns = now - replay->start;
	return has_moved(replay) ? -EXDEV : 0;
}

/*
 * Makes an event from the thread at @before, and returns the time after it. On PREEMPT_RT the thread
 * may have preempted an expiry, which must end first.
 */
static u64 make_own_event(struct replay *replay, u32 index, u64 before)
{
	u64 now;

	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		local_bh_disable();
	local_irq_disable();
	make_event(replay, index, 0);
	now = ktime_get_ns();
	local_irq_enable();
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		local_bh_enable();
	replay->request->calls_ns += now - before;
	return now;
}

static int play(struct replay *replay)
{
	struct ktwheel_replay_request *request = replay->request;
	u64 now;
	u32 i;

	measure_turn(replay);
	request->calls_ns = 0;
	request->interrupted_ns = 0;
	request->lost = 0;
	request->stray = 0;
	now = ktime_get_ns();
	replay->start = now;
	for (i = 0; i < request->event_count; i++) {
		if (replay->events[i].flags & KTWHEEL_REPLAY_IN_CALLBACK)
			continue;
		do {
			int err = reason_to_stop(replay);

			if (err)
				return err;
			now = spin_once(replay, now);
		} while (now - replay->start < replay->events[i].time_ns);

		now = make_own_event(replay, i, now);
	}
	return wait_for_the_end(replay, now);
}

static int set_up_and_play(struct replay *replay)
{
	const struct ktwheel_replay_ops *ops = replay->ops;
	struct ktwheel_replay_run *run = &replay->run;
	int err;
	u32 i;

	for (i = 0; i < run->timer_count; i++) {
		timer_at(replay, i)->armed_by = NO_EVENT;
		cond_resched();
	}
	err = link_events(replay);
	if (!err && ops->open)
		err = ops->open(run);
	if (err)
		return err;
	for (i = 0; i < run->timer_count; i++) {
		timer_at(replay, i)->replay = replay;
		timer_at(replay, i)->armed_by = NO_EVENT;
		if (ops->init)
			ops->init(run, timer_at(replay, i)->timer);
		cond_resched();
	}

	err = play(replay);

	/* A callback arms only its own timer, which cancel_sync allows for. */
	WRITE_ONCE(replay->ending, true);
	for (i = 0; ops->cancel_sync && i < run->timer_count; i++) {
		ops->cancel_sync(run, timer_at(replay, i)->timer);
		cond_resched();
	}
	if (ops->close)
		ops->close(run);
	replay->request->moves = run->moves;
	replay->request->slots = run->slots;
	return err;
}

/* A trace that is too large for the machine fails, and gets nobody killed. */
void *replay_alloc_array(u32 count, size_t size)
{
	return __vmalloc(array_size(count, size) ?: 1,
			 GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NORETRY |
				 __GFP_NOWARN);
}

int replay_play(struct ktwheel_replay_request *request,
		struct ktwheel_replay_event *events,
		const struct replay_system *system)
{
	const struct ktwheel_replay_ops *ops = system ? system->ops :
							&baseline_ops;
	struct replay replay = {
		.request = request,
		.system = system,
		.ops = ops,
		.run.timer_count = request->timer_count,
		.run.tick_ns = rounddown_pow_of_two(request->tick_ns ?: 1),
		.run.hard = request->hard,
		.events = events,
		.stride = sizeof(struct timer_state) +
			  round_up(ops->timer_size, sizeof(u64)),
		.cpu = raw_smp_processor_id(),
	};
	int err = -ENOMEM;

	replay.run.state = replay_alloc_array(1, ops->state_size);
	replay.follow_ups = replay_alloc_array(request->event_count,
					       sizeof(*replay.follow_ups));
	replay.timers = replay_alloc_array(request->timer_count, replay.stride);
	if (replay.run.state && replay.follow_ups && replay.timers)
		err = set_up_and_play(&replay);
	vfree(replay.timers);
	vfree(replay.follow_ups);
	vfree(replay.run.state);
	return err;
}
