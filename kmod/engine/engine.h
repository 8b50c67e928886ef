/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An engine is a wheel together with a lock, a clock and an hrtimer. The device and
 * the in-kernel API each build on one. Only the files in this directory use the
 * fields of their structures; all other code calls the functions.
 */
#ifndef _KTWHEEL_ENGINE_H
#define _KTWHEEL_ENGINE_H

#include <linux/hrtimer.h>
#include <linux/jiffies.h>
#include <linux/smp.h>
#include <linux/spinlock.h>

#include "debugfs.h"
#include "wheel/wheel.h"

/*
 * The least time between two runs of an hrtimer. Without it unfinished work
 * would continue inside the same interrupt, and nothing else would run.
 */
#define KTWHEEL_MIN_GAP_NS 10000

/**
 * struct ktwheel_clock - one of the clocks that an engine can use; constant
 * @timer: the engine's hrtimer on this clock
 * @engine: the engine
 * @id: the clock
 * @base: its offset from %CLOCK_MONOTONIC, unless it is that clock
 * @steps: it can be set back
 * @offset: what the time namespace of the engine's creator adds to it
 */
struct ktwheel_clock {
	struct hrtimer timer;
	struct ktwheel_engine *engine;
	clockid_t id;
	enum tk_offsets base;
	bool steps;
	s64 offset;
};

enum ktwheel_engine_state {
	KTWHEEL_ENGINE_WAITING, /* The hrtimer may be set. */
	KTWHEEL_ENGINE_RUNNING, /* It is running, and will be set when it ends. */
	KTWHEEL_ENGINE_STOPPED, /* The engine is being destroyed. */
};

/**
 * struct ktwheel_engine - a wheel with a lock, a clock and an hrtimer
 * @lock: guards the other fields, and every timer's node. It is raw so that timers
 *	can be armed from any context, and is only ever held for a bounded time.
 * @budget: how many timers one pass may handle
 * @clock: the element of @clocks that is in use; also read without @lock
 * @programmed: between runs, the time that the hrtimer is set for, or %KTWHEEL_NEVER
 * @set_ahead: during a run, what the hrtimer is already set for, or %KTWHEEL_NEVER
 * @not_before: the hrtimer is not set for any earlier time
 * @last_reading: the last reading of the clock under @lock
 * @last_reading_jiffies: if this is the present jiffy, @last_reading is from it. Both are
 *	also read without @lock.
 * @cascader: if not NULL, the only thread that cascades ahead of time
 * @state: whether the hrtimer may be set
 * @mode: the hrtimers' mode; constant
 * @clocks: each clock has its own hrtimer, so that changing the clock does not
 *	have to wait for a callback to end
 * @cpu: if @mode is pinned, the CPU on which the hrtimer runs while that is active; constant
 * @has_asked: @request is on its way
 * @request: asks @cpu to set the hrtimer, which no other can do
 * @listing: its entry in debugfs
 * @wheel: the timers
 */
struct ktwheel_engine {
	raw_spinlock_t lock;
	unsigned int budget;
	struct ktwheel_clock *clock;
	u64 programmed;
	u64 set_ahead;
	u64 not_before;
	u64 last_reading;
	unsigned long last_reading_jiffies;
	struct task_struct *cascader;
	enum ktwheel_engine_state state;
	enum hrtimer_mode mode;
	struct ktwheel_clock clocks[4];
	unsigned int cpu;
	bool has_asked;
	call_single_data_t request;
	struct ktwheel_listing listing;
	struct ktwheel_wheel wheel;
};

/**
 * struct ktwheel_engine_setup - what the creator of an engine chooses
 * @run: the hrtimer's function, which brackets its work with
 *	ktwheel_engine_begin_run() and ktwheel_engine_end_run()
 * @mode: the hrtimer's mode, which says in what context @run is called
 * @cpu: and on which CPU, if it is a pinned mode
 * @in_time_namespace: times are as the calling process sees them
 * @callback_offset: as in &struct ktwheel_identity
 */
struct ktwheel_engine_setup {
	enum hrtimer_restart (*run)(struct hrtimer *timer);
	enum hrtimer_mode mode;
	unsigned int cpu;
	bool in_time_namespace;
	u32 callback_offset;
};

/* The calls from here to ktwheel_engine_lock() are made without the lock. */

void ktwheel_engine_init(struct ktwheel_engine *engine,
			 const struct ktwheel_engine_setup *setup);

/* Waits for the hrtimer's function to end. It will then never run again. */
void ktwheel_engine_stop(struct ktwheel_engine *engine);

/* Copies the wheel's counters. */
void ktwheel_engine_get_stats(struct ktwheel_engine *engine,
			      struct ktwheel_stats *stats);

/* Fills in the time, the tick, the clock and the budget. */
void ktwheel_engine_get_settings(struct ktwheel_engine *engine,
				 struct ktwheel_info *info);

/*
 * Sleeps until @when on @clock, or until woken. The caller has already set the
 * task's state.
 */
void ktwheel_clock_sleep(const struct ktwheel_clock *clock, u64 when);

/* Takes the time namespace's offset out of a time, saturating at both ends. */
static inline ktime_t ktwheel_clock_host_time(const struct ktwheel_clock *clock,
					      u64 when)
{
	s64 host;

	if (when >= KTWHEEL_END_OF_TIME ||
	    check_sub_overflow((s64)when, clock->offset, &host))
		return KTIME_MAX;
	return max_t(s64, host, 0);
}

static inline struct ktwheel_wheel *
ktwheel_engine_wheel(struct ktwheel_engine *engine)
{
	return &engine->wheel;
}

static inline struct ktwheel_engine *
ktwheel_engine_of_wheel(struct ktwheel_wheel *wheel)
{
	return container_of(wheel, struct ktwheel_engine, wheel);
}

static inline struct ktwheel_engine *
ktwheel_engine_of_hrtimer(struct hrtimer *timer)
{
	return container_of(timer, struct ktwheel_clock, timer)->engine;
}

/* Converts a recent reading of CLOCK_MONOTONIC to the engine's clock. */
static inline u64 ktwheel_engine_convert(const struct ktwheel_engine *engine,
					 u64 monotonic)
{
	const struct ktwheel_clock *clock = READ_ONCE(engine->clock);

	if (likely(clock->id == CLOCK_MONOTONIC))
		return clock->offset + monotonic;
	return clock->offset + ktime_mono_to_any(monotonic, clock->base);
}

/* The time on the engine's clock. To pass one to the wheel, see below. */
static inline u64 ktwheel_engine_now(const struct ktwheel_engine *engine)
{
	return ktwheel_engine_convert(engine, ktime_get_ns());
}

/*
 * Whether @deadline is known to be in the future without reading the clock. That needs a reading
 * from this jiffy, and a clock that does not step.
 */
static inline bool
ktwheel_engine_is_distant(const struct ktwheel_engine *engine, u64 deadline)
{
	unsigned long jiffy = jiffies;

	/* Pairs with ktwheel_engine_time_for_arm(), which stores the reading first. */
	return smp_load_acquire(&engine->last_reading_jiffies) == jiffy &&
	       deadline >= READ_ONCE(engine->last_reading) + 4 * TICK_NSEC;
}

/* Takes the lock, in a context that has interrupts enabled. */
static inline void ktwheel_engine_lock(struct ktwheel_engine *engine)
	__acquires(&engine->lock)
{
	raw_spin_lock_irq(&engine->lock);
}

static inline void ktwheel_engine_unlock(struct ktwheel_engine *engine)
	__releases(&engine->lock)
{
	raw_spin_unlock_irq(&engine->lock);
}

/* Takes the lock in a hard interrupt, where interrupts are off already. */
static inline void ktwheel_engine_lock_in_hardirq(struct ktwheel_engine *engine)
	__acquires(&engine->lock)
{
	raw_spin_lock(&engine->lock);
}

static inline void
ktwheel_engine_unlock_in_hardirq(struct ktwheel_engine *engine)
	__releases(&engine->lock)
{
	raw_spin_unlock(&engine->lock);
}

/* Takes the lock in any context. Returns the flags that unlocking needs. */
static inline unsigned long
ktwheel_engine_lock_irqsave(struct ktwheel_engine *engine)
	__acquires(&engine->lock)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&engine->lock, flags);
	return flags;
}

static inline void
ktwheel_engine_unlock_irqrestore(struct ktwheel_engine *engine,
				 unsigned long flags) __releases(&engine->lock)
{
	raw_spin_unlock_irqrestore(&engine->lock, flags);
}

/* All the calls below need the lock. */

/* Applies all of @config but the capacity, or returns an error and applies none. */
int ktwheel_engine_configure(struct ktwheel_engine *engine,
			     const struct ktwheel_config *config);

/* Begins a run of @timer. If it returns false, the run must do nothing. */
bool ktwheel_engine_begin_run(struct ktwheel_engine *engine,
			      const struct hrtimer *timer);

/*
 * Ends a run of the hrtimer at @now. The next will not start within @pause, nor
 * within @cost, up to a limit of a millisecond. The caller then schedules it.
 */
void ktwheel_engine_end_run(struct ktwheel_engine *engine, u64 now, u64 cost,
			    u64 pause);

/* Keeps the hrtimer from running straight after a pass that a thread has made. */
void ktwheel_engine_keep_gap(struct ktwheel_engine *engine);

/* Sets the hrtimer for @when, or stops it if that is KTWHEEL_NEVER. */
void ktwheel_engine_program(struct ktwheel_engine *engine, u64 when);

/*
 * A cheaper ktwheel_engine_program() for the function of @timer, after it has ended
 * its run. That function must then only drop the lock and return the result.
 */
enum hrtimer_restart ktwheel_engine_restart(struct ktwheel_engine *engine,
					    struct hrtimer *timer, u64 when);

/*
 * For the function of @timer, if the run goes on after that returns. It sets the hrtimer for
 * @when, so that ktwheel_engine_program() has nothing to do if the run ends by asking for that
 * time. The function must then only drop the lock and return the result.
 */
enum hrtimer_restart ktwheel_engine_set_ahead(struct ktwheel_engine *engine,
					      struct hrtimer *timer, u64 when);

/* Only for ktwheel_engine_update_time(). */
void ktwheel_engine_step_back(struct ktwheel_engine *engine, u64 now);

static inline unsigned int
ktwheel_engine_budget(const struct ktwheel_engine *engine)
{
	return engine->budget;
}

/* The first step of ktwheel_engine_stop(): no further run will begin. */
static inline void ktwheel_engine_halt(struct ktwheel_engine *engine)
{
	engine->state = KTWHEEL_ENGINE_STOPPED;
}

static inline bool ktwheel_engine_halted(const struct ktwheel_engine *engine)
{
	return engine->state == KTWHEEL_ENGINE_STOPPED;
}

/* Makes the hrtimer run by @when, or stops it if that is KTWHEEL_NEVER. */
static inline void ktwheel_engine_schedule(struct ktwheel_engine *engine,
					   u64 when)
{
	/*
	 * Running early is harmless, and cheaper than setting the hrtimer again. For
	 * KTWHEEL_NEVER the sum wraps to 0, so one comparison serves both cases.
	 */
	if (unlikely(when + 1 <= engine->programmed))
		ktwheel_engine_program(engine, when);
}

/* Stops the hrtimer if it would run by @when, because a thread will wake then. */
static inline void ktwheel_engine_stop_until(struct ktwheel_engine *engine,
					     u64 when)
{
	if (engine->programmed <= when)
		ktwheel_engine_program(engine, KTWHEEL_NEVER);
}

/*
 * Converts a fresh reading of CLOCK_MONOTONIC, and rewinds the wheel if the clock
 * has been set back. Every time that is passed to the wheel must come from here.
 */
static inline u64 ktwheel_engine_update_time(struct ktwheel_engine *engine,
					     u64 monotonic)
{
	u64 now = ktwheel_engine_convert(engine, monotonic);

	if (unlikely(now < engine->last_reading))
		ktwheel_engine_step_back(engine, now);
	WRITE_ONCE(engine->last_reading, now);
	return now;
}

static inline u64 ktwheel_engine_read_clock(struct ktwheel_engine *engine)
{
	return ktwheel_engine_update_time(engine, ktime_get_ns());
}

static inline u64
ktwheel_engine_last_reading(const struct ktwheel_engine *engine)
{
	return engine->last_reading;
}

/*
 * The present time, as exactly as arming a timer for @deadline needs it. The exact
 * time only matters if the deadline may have passed.
 */
static inline u64 ktwheel_engine_time_for_arm(struct ktwheel_engine *engine,
					      u64 deadline)
{
	unsigned long jiffy;
	u64 now;

	if (ktwheel_engine_is_distant(engine, deadline))
		return engine->last_reading;
	jiffy = jiffies - engine->clock->steps;
	now = ktwheel_engine_read_clock(engine);
	/* Whoever sees this jiffy must see its reading. */
	smp_store_release(&engine->last_reading_jiffies, jiffy);
	return now;
}

/*
 * Makes one pass if there is work for it, with at most @early_budget of @budget for cascading
 * ahead of time.
 */
static inline void ktwheel_engine_pass_within(struct ktwheel_engine *engine,
					      u64 now, int budget,
					      int early_budget,
					      ktwheel_visit_fn *visit)
{
	lockdep_assert_held(&engine->lock);
	if (now < engine->wheel.next)
		return;
	engine->wheel.early_budget =
		engine->cascader && engine->cascader != current ? 0 :
								  early_budget;
	ktwheel_wheel_advance(&engine->wheel, now, budget, visit);
	if (in_task())
		ktwheel_engine_keep_gap(engine);
}

static inline void ktwheel_engine_pass(struct ktwheel_engine *engine, u64 now,
				       int budget, ktwheel_visit_fn *visit)
{
	ktwheel_engine_pass_within(engine, now, budget, KTWHEEL_BUDGET_MAX,
				   visit);
}

#endif /* _KTWHEEL_ENGINE_H */
