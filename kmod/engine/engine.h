/* SPDX-License-Identifier: GPL-2.0-only */
/* A wheel with a lock, a clock and an hrtimer. */
#ifndef _KTWHEEL_ENGINE_H
#define _KTWHEEL_ENGINE_H

#include <linux/hrtimer.h>
#include <linux/jiffies.h>
#include <linux/list.h>
#include <linux/spinlock.h>

#include "wheel/wheel.h"

/*
 * The least time between two runs of an hrtimer. Without it unfinished work
 * would continue inside the same interrupt, and nothing else would run.
 */
#define KTWHEEL_MIN_GAP_NS 10000

struct ktwheel_clock {
	struct hrtimer timer;
	struct ktwheel_engine *engine;
	clockid_t id;
	enum tk_offsets base; /* unless it is CLOCK_MONOTONIC */
	bool steps; /* it can be set back */
	s64 offset; /* of the creator's time namespace */
};

/**
 * struct ktwheel_engine - what the device and the in-kernel API share
 * @lock: guards the rest, and every timer's node. It is raw so that timers can
 *	be armed from any context, and is only ever held for a bounded time.
 * @budget: timers handled in one pass
 * @clock: the one of @clocks in use; also read without @lock
 * @programmed: when the hrtimer will run, %KTWHEEL_NEVER if it will not, or 0
 *	to keep it from being set: while it runs, and after the engine stops
 * @not_before: the hrtimer is not set for any earlier time
 * @recent: the last reading of the clock under @lock
 * @recent_jiffies: a jiffy in which it was taken, or after
 * @cascader: if not NULL, the only thread that cascades ahead of time
 * @stopped: the engine is being destroyed
 * @mode: the hrtimers' mode; constant
 * @clocks: an hrtimer for each clock, so that switching waits for no callback
 * @link: in the list of all engines, under that list's lock
 * @wheel: the timers
 */
struct ktwheel_engine {
	raw_spinlock_t lock;
	unsigned int budget;
	struct ktwheel_clock *clock;
	u64 programmed;
	u64 not_before;
	u64 recent;
	unsigned long recent_jiffies;
	struct task_struct *cascader;
	bool stopped;
	enum hrtimer_mode mode;
	struct ktwheel_clock clocks[4];
	struct list_head link;
	struct ktwheel_wheel wheel;
};

/*
 * An engine that serves a process keeps the time of the caller's namespace, and
 * runs @fn as a plain hrtimer. One that serves the kernel runs it in a softirq.
 * @fn brackets its work with ktwheel_engine_enter() and ktwheel_engine_leave().
 */
void ktwheel_engine_init(struct ktwheel_engine *engine, bool for_process,
			 enum hrtimer_restart (*fn)(struct hrtimer *));

/* Waits for the hrtimer, which then never runs again. Call without the lock. */
void ktwheel_engine_stop(struct ktwheel_engine *engine);

/* All the calls below that take a non-const engine need its lock. */

/* Applies all of @config but the capacity, or nothing. */
int ktwheel_engine_configure(struct ktwheel_engine *engine,
			     const struct ktwheel_config *config);

/* Returns false if the engine has stopped; there is then nothing to leave. */
bool ktwheel_engine_enter(struct ktwheel_engine *engine);

/*
 * Ends a run of the hrtimer that took @cost, and keeps the next run as far from
 * @now as that, or as @pause. The caller then schedules that run.
 */
void ktwheel_engine_leave(struct ktwheel_engine *engine, u64 now, u64 cost,
			  u64 pause);

/* Keeps a run of the hrtimer from following a thread's pass with no gap. */
void ktwheel_engine_keep_gap(struct ktwheel_engine *engine);

void ktwheel_engine_program(struct ktwheel_engine *engine, u64 when);

/*
 * Sleeps until @when on @clock, or until woken. The task's state is already
 * set, and the lock is not held.
 */
void ktwheel_clock_sleep(const struct ktwheel_clock *clock, u64 when);

/* Makes the hrtimer run by @when; with KTWHEEL_NEVER, stops it. */
static inline void ktwheel_engine_schedule(struct ktwheel_engine *engine,
					   u64 when)
{
	/* Running early is harmless, and cheaper than moving it. */
	if (unlikely(when < engine->programmed || when == KTWHEEL_NEVER))
		ktwheel_engine_program(engine, when);
}

/* Keeps the hrtimer from running up to @when, for which a thread is awake. */
static inline void ktwheel_engine_stop_until(struct ktwheel_engine *engine,
					     u64 when)
{
	if (engine->programmed <= when)
		ktwheel_engine_program(engine, KTWHEEL_NEVER);
}

/* The wheel's time at a recent reading of CLOCK_MONOTONIC. It needs no lock. */
static inline u64 ktwheel_engine_time(const struct ktwheel_engine *engine,
				      u64 monotonic)
{
	const struct ktwheel_clock *clock = READ_ONCE(engine->clock);

	if (likely(clock->id == CLOCK_MONOTONIC))
		return clock->offset + monotonic;
	return clock->offset + ktime_mono_to_any(monotonic, clock->base);
}

static inline u64 ktwheel_engine_now(const struct ktwheel_engine *engine)
{
	return ktwheel_engine_time(engine, ktime_get_ns());
}

void ktwheel_engine_step_back(struct ktwheel_engine *engine, u64 now);

/* As ktwheel_engine_time(), and follows the clock if it has been set back. */
static inline u64 ktwheel_engine_observe(struct ktwheel_engine *engine,
					 u64 monotonic)
{
	u64 now = ktwheel_engine_time(engine, monotonic);

	if (unlikely(now < engine->recent))
		ktwheel_engine_step_back(engine, now);
	engine->recent = now;
	return now;
}

/* The only way to get a time for the wheel's own functions. */
static inline u64 ktwheel_engine_read(struct ktwheel_engine *engine)
{
	return ktwheel_engine_observe(engine, ktime_get_ns());
}

/*
 * A time to arm @deadline at. Only an overdue timer needs the exact time, so for
 * a distant one the last reading of this jiffy will do, unless the clock steps.
 */
static inline u64 ktwheel_engine_now_for(struct ktwheel_engine *engine,
					 u64 deadline)
{
	unsigned long jiffy = jiffies;

	if (engine->recent_jiffies == jiffy &&
	    deadline >= engine->recent + 4 * TICK_NSEC)
		return engine->recent;
	engine->recent_jiffies = engine->clock->steps ? jiffy - 1 : jiffy;
	return ktwheel_engine_read(engine);
}

/* Runs one pass if there is work for it. Returns what is left of @budget. */
static inline int ktwheel_engine_pass(struct ktwheel_engine *engine, u64 now,
				      int budget, ktwheel_visit_fn *visit)
{
	lockdep_assert_held(&engine->lock);
	if (now < engine->wheel.next)
		return budget;
	engine->wheel.expire_only = engine->cascader &&
				    engine->cascader != current;
	budget = ktwheel_wheel_advance(&engine->wheel, now, budget, visit);
	if (in_task())
		ktwheel_engine_keep_gap(engine);
	return budget;
}

static inline struct ktwheel_engine *ktwheel_engine_of(struct hrtimer *timer)
{
	return container_of(timer, struct ktwheel_clock, timer)->engine;
}

#endif /* _KTWHEEL_ENGINE_H */
