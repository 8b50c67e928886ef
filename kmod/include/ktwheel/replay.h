/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How a module adds a timer system to "ktwheel replay --backend in-kernel". ktwheel, hrtimer and
 * timer_list join in the same way, and kmod/examples/heap/ is an example.
 *
 * A replay runs on one CPU. The system must expire its timers on that CPU, in an interrupt or a
 * softirq, so that their cost is measured. Times are nanoseconds on CLOCK_MONOTONIC.
 */
#ifndef _KTWHEEL_REPLAY_H
#define _KTWHEEL_REPLAY_H

#include <linux/types.h>

/**
 * struct ktwheel_replay_run - one replay on one timer system
 * @state: the system's own memory for this run, zeroed
 * @timer_count: how many timers the trace has
 * @tick_ns: how late the user lets any timer be; a power of two
 * @hard: the user has asked for expiries in hard interrupts, and not in a softirq
 * @moves: a system that cascades may count here the timers that it has moved
 * @slots: and may give here its slots on each level, or else leave 0
 */
struct ktwheel_replay_run {
	void *state;
	u32 timer_count;
	u64 tick_ns;
	bool hard;
	u64 moves;
	u32 slots;
};

/**
 * struct ktwheel_replay_ops - the calls of one timer system
 * @name: what the results call it: up to 31 small letters, digits, '_' and '-'
 * @state_size: the bytes of &ktwheel_replay_run.state
 * @timer_size: the bytes of one timer, which is zeroed and aligned as a u64
 * @own_tick_ns: if not 0, the system has this tick whatever the user asks for. It is then run only
 *	once, and may round a deadline down by less than its tick.
 * @open: begins a run, on the replay's CPU. It may sleep, and returns 0 or a negative errno.
 * @close: ends a run, after @cancel_sync of every timer. It may sleep, and must wait for whatever
 *	still uses the state or a timer.
 * @init: prepares a timer
 * @arm: arms or moves a timer, to expire from @deadline_ns on. The trace lets it be @slack_ns
 *	late, if that is more than the tick. The deadline may have passed, but @arm must not itself
 *	expire the timer.
 * @cancel: cancels a timer, which may be idle
 * @cancel_sync: the same, at the end of a run. It may sleep, and either it or @close waits for an
 *	expiry that has begun.
 *
 * @arm and @cancel are called with interrupts off, or from within ktwheel_replay_expired(). @open,
 * @close and @init may be NULL, and so may @cancel_sync if @close stops every timer. Two replays can
 * run at once, on different CPUs.
 */
struct ktwheel_replay_ops {
	const char *name;
	size_t state_size;
	size_t timer_size;
	u64 own_tick_ns;
	int (*open)(struct ktwheel_replay_run *run);
	void (*close)(struct ktwheel_replay_run *run);
	void (*init)(struct ktwheel_replay_run *run, void *timer);
	void (*arm)(struct ktwheel_replay_run *run, void *timer,
		    u64 deadline_ns, u64 slack_ns);
	void (*cancel)(struct ktwheel_replay_run *run, void *timer);
	void (*cancel_sync)(struct ktwheel_replay_run *run, void *timer);
};

/**
 * ktwheel_replay_register() - add a timer system
 * @ops: its calls, which must stay until they are unregistered
 *
 * Context: Process context; may sleep.
 * Return: 0, -EINVAL for a bad name or a missing call, -EEXIST if the name is taken, or -ENOSPC if
 * there are 16 systems.
 */
int ktwheel_replay_register(const struct ktwheel_replay_ops *ops);

/**
 * ktwheel_replay_unregister() - remove a timer system
 * @ops: what was registered
 *
 * This ends any replay on the system, and waits until that has been closed.
 *
 * Context: Process context; may sleep.
 */
void ktwheel_replay_unregister(const struct ktwheel_replay_ops *ops);

/**
 * ktwheel_replay_expired() - report that a timer has expired
 * @timer: the timer, which is no longer pending
 *
 * This may arm or cancel the timer, so the caller holds no lock that those calls take.
 *
 * Context: An interrupt or a softirq on the replay's CPU.
 */
void ktwheel_replay_expired(void *timer);

#endif /* _KTWHEEL_REPLAY_H */
