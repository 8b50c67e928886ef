// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module ktwheel_replay, which plays a trace on one timer system in real time.
 *
 * The calling thread spins on the clock between events. Whenever two readings lie far
 * apart, something else has had the CPU in between: an interrupt, a softirq or another
 * task. The sum of those gaps and of the time in the calls is the system's whole cost,
 * once the caller has subtracted the same sum for a replay with no timers.
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "systems.h"

#define NO_EVENT U32_MAX

/* With times below this, about 146 years, no sum with the present time wraps. */
#define MAX_TIME_NS (S64_MAX / 2)

/**
 * struct timer_state - a timer of the trace
 * @armed_by: the event for which it is pending, or %NO_EVENT
 * @timer: the timer itself. It is last, so that a smaller kind touches less memory.
 */
struct timer_state {
	u32 armed_by;
	struct replay_timer timer;
};

/**
 * struct replay - one replay
 * @request: what was asked, and the results so far
 * @system: the timer system
 * @events: a copy of the caller's
 * @follow_ups: for each event, the next for the same timer if a callback is to make
 *	that, or else %NO_EVENT
 * @timers: the timers
 * @start: time 0 of the trace, on %CLOCK_MONOTONIC
 * @turn_ns: how long one turn of the spinning loop takes if nothing interrupts it
 * @pending: how many timers are armed
 * @cpu: the CPU of the calling thread
 * @moved: a callback has run on another CPU
 * @ending: callbacks are to arm no more timers
 *
 * The thread makes its events with interrupts off, on the CPU on which the callbacks
 * run, so no lock is needed. If the kernel moves a timer to another CPU, its cost is not
 * measured, so the replay fails. Every index that is read is still valid then.
 */
struct replay {
	struct ktwheel_replay_request request;
	struct replay_system system;
	struct ktwheel_replay_event *events;
	u32 *follow_ups;
	struct timer_state *timers;
	u64 start;
	u64 turn_ns;
	atomic_t pending;
	int cpu;
	bool moved;
	bool ending;
};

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
	struct timer_state *state = &replay->timers[event->timer];

	if (event->flags & KTWHEEL_REPLAY_CANCEL) {
		set_armed_by(replay, state, NO_EVENT);
		replay->system.ops.cancel(&state->timer);
	} else {
		set_armed_by(replay, state, index);
		replay->system.ops.arm(&state->timer,
				       max(replay->start + event->deadline_ns,
					   earliest));
	}
}

static void expired(struct replay_timer *timer)
{
	struct timer_state *state =
		container_of(timer, struct timer_state, timer);
	struct replay *replay =
		container_of(timer->system, struct replay, system);
	u32 index = set_armed_by(replay, state, NO_EVENT);
	u64 now = ktime_get_ns();

	if (unlikely(raw_smp_processor_id() != replay->cpu))
		WRITE_ONCE(replay->moved, true);
	if (index == NO_EVENT)
		return;
	replay->events[index].lateness_ns =
		now - replay->start - replay->events[index].deadline_ns;
	/* A chain of overdue hrtimers would otherwise all run in one interrupt. */
	if (replay->follow_ups[index] != NO_EVENT && !READ_ONCE(replay->ending))
		make_event(replay, replay->follow_ups[index], now);
}

/*
 * Checks the events, and links each that a callback is to make to the arm before it.
 * Without such an arm, no callback would run, so the thread makes the event itself.
 */
static int link_events(struct replay *replay)
{
	u64 time = 0;
	u32 i;

	for (i = 0; i < replay->request.event_count; i++) {
		struct ktwheel_replay_event *event = &replay->events[i];
		u32 *last_arm;

		if (event->timer >= replay->request.timer_count ||
		    event->flags & ~(KTWHEEL_REPLAY_CANCEL |
				     KTWHEEL_REPLAY_IN_CALLBACK) ||
		    event->time_ns < time || event->time_ns > MAX_TIME_NS)
			return -EINVAL;
		time = event->time_ns;
		event->lateness_ns = KTWHEEL_REPLAY_NOT_EXPIRED;
		replay->follow_ups[i] = NO_EVENT;
		/* For the results, a deadline that never comes is the same as a cancel. */
		if (event->deadline_ns > MAX_TIME_NS)
			event->flags |= KTWHEEL_REPLAY_CANCEL;

		last_arm = &replay->timers[event->timer].armed_by;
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
		replay->request.interrupted_ns +=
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

static int play(struct replay *replay)
{
	struct ktwheel_replay_request *request = &replay->request;
	bool expires = request->system != KTWHEEL_REPLAY_NOTHING;
	u64 now, before;
	u32 i;

	replay->cpu = raw_smp_processor_id();
	measure_turn(replay);
	request->calls_ns = 0;
	request->interrupted_ns = 0;
	now = ktime_get_ns();
	replay->start = now;
	for (i = 0; i < request->event_count; i++) {
		if (replay->events[i].flags & KTWHEEL_REPLAY_IN_CALLBACK)
			continue;
		do {
			if (signal_pending(current))
				return -EINTR;
			now = spin_once(replay, now);
		} while (now - replay->start < replay->events[i].time_ns);

		before = now;
		local_irq_disable();
		make_event(replay, i, 0);
		now = ktime_get_ns();
		local_irq_enable();
		request->calls_ns += now - before;
	}
	while (now - replay->start < request->duration_ns ||
	       (expires && atomic_read(&replay->pending) > 0 &&
		!READ_ONCE(replay->moved))) {
		if (signal_pending(current))
			return -EINTR;
		now = spin_once(replay, now);
	}
	request->duration_ns = now - replay->start;
	return READ_ONCE(replay->moved) ? -EXDEV : 0;
}

static int set_up_and_play(struct replay *replay)
{
	struct replay_system *system = &replay->system;
	u32 count = replay->request.timer_count, i;
	int err;

	for (i = 0; i < count; i++)
		replay->timers[i].armed_by = NO_EVENT;
	err = link_events(replay) ?:
				    replay_system_open(system, &replay->request);
	if (err)
		return err;
	system->expired = expired;
	for (i = 0; i < count; i++) {
		replay->timers[i].armed_by = NO_EVENT;
		replay->timers[i].timer.system = system;
		system->ops.init(&replay->timers[i].timer);
		cond_resched();
	}

	err = play(replay);

	/* A callback arms only its own timer, which cancel_sync allows for. */
	WRITE_ONCE(replay->ending, true);
	for (i = 0; i < count; i++) {
		system->ops.cancel_sync(&replay->timers[i].timer);
		cond_resched();
	}
	replay_system_close(system, &replay->request);
	return err;
}

/* The events can be more than the 2 GiB that one copy allows. */
static int copy_events(struct replay *replay, bool to_user)
{
	struct ktwheel_replay_event __user *user =
		u64_to_user_ptr(replay->request.events);
	struct ktwheel_replay_event *own = replay->events;
	u32 i;

	for (i = 0; i < replay->request.event_count; i++) {
		if (to_user ?
			    put_user(own[i].lateness_ns, &user[i].lateness_ns) :
			    copy_from_user(&own[i], &user[i], sizeof(*own)))
			return -EFAULT;
		cond_resched();
	}
	return 0;
}

/* A trace that is too large for the machine fails, and gets nobody killed. */
static void *alloc_array(u32 count, size_t size)
{
	return __vmalloc(array_size(max(count, 1U), size),
			 GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NORETRY |
				 __GFP_NOWARN);
}

static long replay_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct ktwheel_replay_request __user *user = (void __user *)arg;
	struct replay replay = {};
	struct ktwheel_replay_request *request = &replay.request;
	int err = -ENOMEM;

	if (cmd != KTWHEEL_REPLAY_RUN)
		return -ENOTTY;
	if (copy_from_user(request, user, sizeof(*request)))
		return -EFAULT;
	if (request->event_count > KTWHEEL_REPLAY_MAX_EVENTS ||
	    request->timer_count > KTWHEEL_REPLAY_MAX_EVENTS ||
	    request->padding || current->nr_cpus_allowed != 1)
		return -EINVAL;

	replay.events =
		alloc_array(request->event_count, sizeof(*replay.events));
	replay.follow_ups =
		alloc_array(request->event_count, sizeof(*replay.follow_ups));
	replay.timers =
		alloc_array(request->timer_count, sizeof(*replay.timers));
	if (replay.events && replay.follow_ups && replay.timers) {
		err = copy_events(&replay, false);
		if (!err)
			err = set_up_and_play(&replay);
		if (!err)
			err = copy_events(&replay, true);
	}
	vfree(replay.timers);
	vfree(replay.follow_ups);
	vfree(replay.events);
	if (!err && copy_to_user(user, request, sizeof(*request)))
		err = -EFAULT;
	return err;
}

static const struct file_operations replay_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = replay_ioctl,
};

static struct dentry *replay_file;

static int __init replay_init(void)
{
	replay_file = debugfs_create_file(KBUILD_MODNAME, 0600, NULL, NULL,
					  &replay_fops);
	return PTR_ERR_OR_ZERO(replay_file);
}
module_init(replay_init);

static void __exit replay_exit(void)
{
	debugfs_remove(replay_file);
}
module_exit(replay_exit);

MODULE_DESCRIPTION("Replays timer traces on ktwheel, timer_list and hrtimer");
MODULE_LICENSE("GPL");
MODULE_VERSION(KTWHEEL_VERSION);
