// SPDX-License-Identifier: GPL-2.0-only
/*
 * The hrtimer's time is only ever set here, under the engine's lock. Nothing waits
 * for it under the lock, so it may run when there is no work.
 */
#include <linux/nsproxy.h>
#include <linux/time_namespace.h>

#include "compat.h"
#include "engine.h"
#include "params.h"

/* However long a run of the hrtimer took, the next is delayed by no more than this. */
#define MAX_GAP_NS 1000000

static const struct {
	clockid_t id;
	enum tk_offsets base;
	bool steps;
} clock_kinds[] = {
	{ CLOCK_MONOTONIC },
	{ CLOCK_BOOTTIME, TK_OFFS_BOOT },
	{ CLOCK_TAI, TK_OFFS_TAI, true },
	{ CLOCK_REALTIME, TK_OFFS_REAL, true },
};

/* The index of a clock in clock_kinds, or -EINVAL. */
static int find_clock(clockid_t id)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(clock_kinds); i++)
		if (clock_kinds[i].id == id)
			return i;
	return -EINVAL;
}

/* A time namespace shifts only the first two clocks. */
static void take_namespace_offsets(struct ktwheel_engine *engine)
{
	struct timespec64 monotonic = {}, boottime = {};

	timens_add_monotonic(&monotonic);
	timens_add_boottime(&boottime);
	engine->clocks[0].offset = timespec64_to_ns(&monotonic);
	engine->clocks[1].offset = timespec64_to_ns(&boottime);
}

static void use_clock(struct ktwheel_engine *engine,
		      struct ktwheel_clock *clock)
{
	WRITE_ONCE(engine->clock, clock);
	engine->set_ahead = KTWHEEL_NEVER;
	engine->not_before = 0;
	WRITE_ONCE(engine->last_reading_jiffies, jiffies - 1);
	WRITE_ONCE(engine->last_reading, 0);
	engine->wheel.identity.clock_id = clock->id;
	engine->wheel.identity.clock_offset = clock->offset;
}

static void start_hrtimer(struct ktwheel_engine *engine)
{
	hrtimer_start(&engine->clock->timer,
		      ktwheel_clock_host_time(engine->clock,
					      engine->programmed),
		      engine->mode);
}

/* Runs on the engine's own CPU. A run that is going on sets the hrtimer itself when it ends. */
static void answer_request(void *data)
{
	struct ktwheel_engine *engine = data;
	unsigned long flags = ktwheel_engine_lock_irqsave(engine);

	engine->has_asked = false;
	if (engine->state == KTWHEEL_ENGINE_WAITING &&
	    engine->programmed != KTWHEEL_NEVER)
		start_hrtimer(engine);
	ktwheel_engine_unlock_irqrestore(engine, flags);
}

/*
 * A CPU stops being active a grace period before it goes offline, and interrupts are off here. So
 * an active one answers while its hrtimers still work, and the kernel then moves them elsewhere.
 */
static noinline bool ask_own_cpu(struct ktwheel_engine *engine)
{
	if (engine->cpu == smp_processor_id() || !cpu_active(engine->cpu))
		return false;
	if (!engine->has_asked)
		engine->has_asked =
			!smp_call_function_single_async(engine->cpu,
							&engine->request);
	return engine->has_asked;
}

/* Returns whether another CPU will set the hrtimer. */
static bool leave_to_own_cpu(struct ktwheel_engine *engine)
{
	return unlikely(engine->mode & HRTIMER_MODE_PINNED) &&
	       ask_own_cpu(engine);
}

void ktwheel_engine_init(struct ktwheel_engine *engine,
			 const struct ktwheel_engine_setup *setup)
{
	unsigned int i;

	static_assert(ARRAY_SIZE(clock_kinds) == ARRAY_SIZE(engine->clocks));
	raw_spin_lock_init(&engine->lock);
	engine->budget = READ_ONCE(ktwheel_param_budget);
	engine->programmed = KTWHEEL_NEVER;
	engine->mode = setup->mode;
	engine->cpu = setup->cpu;
	INIT_CSD(&engine->request, answer_request, engine);
	for (i = 0; i < ARRAY_SIZE(engine->clocks); i++) {
		struct ktwheel_clock *clock = &engine->clocks[i];

		clock->engine = engine;
		clock->id = clock_kinds[i].id;
		clock->base = clock_kinds[i].base;
		clock->steps = clock_kinds[i].steps;
		hrtimer_setup(&clock->timer, setup->run, clock->id,
			      engine->mode);
	}
	if (setup->in_time_namespace)
		take_namespace_offsets(engine);
	use_clock(engine, &engine->clocks[0]);
	ktwheel_wheel_init(&engine->wheel, READ_ONCE(ktwheel_param_tick_ns),
			   ktwheel_engine_read_clock(engine));
	engine->wheel.identity.callback_offset = setup->callback_offset;
	ktwheel_debugfs_add(&engine->listing, &engine->wheel, &engine->lock);
}

void ktwheel_engine_stop(struct ktwheel_engine *engine)
{
	unsigned int i;

	ktwheel_debugfs_del(&engine->listing);

	raw_spin_lock_irq(&engine->lock);
	ktwheel_engine_halt(engine);
	while (engine->has_asked) {
		raw_spin_unlock_irq(&engine->lock);
		cpu_relax();
		raw_spin_lock_irq(&engine->lock);
	}
	raw_spin_unlock_irq(&engine->lock);

	for (i = 0; i < ARRAY_SIZE(engine->clocks); i++)
		hrtimer_cancel(&engine->clocks[i].timer);
}

void ktwheel_engine_get_stats(struct ktwheel_engine *engine,
			      struct ktwheel_stats *stats)
{
	unsigned long flags = ktwheel_engine_lock_irqsave(engine);

	*stats = engine->wheel.stats;
	ktwheel_engine_unlock_irqrestore(engine, flags);
}

void ktwheel_engine_get_settings(struct ktwheel_engine *engine,
				 struct ktwheel_info *info)
{
	ktwheel_engine_lock(engine);
	info->now_ns = ktwheel_engine_now(engine);
	info->tick_ns = BIT_ULL(engine->wheel.shift);
	info->clock_id = engine->clock->id;
	info->budget = engine->budget;
	ktwheel_engine_unlock(engine);
}

/* A setting that is given must be within its bounds, and any other must be 0. */
static bool setting_valid(const struct ktwheel_config *config, u32 bit,
			  u64 value, u64 min, u64 max)
{
	return config->set & bit ? value >= min && value <= max : !value;
}

static bool config_valid(const struct ktwheel_config *config)
{
	u32 known = KTWHEEL_SET_TICK | KTWHEEL_SET_CLOCK |
		    KTWHEEL_SET_CAPACITY | KTWHEEL_SET_BUDGET;
	clockid_t id = config->clock_id;

	if (config->set & ~known ||
	    memchr_inv(config->reserved, 0, sizeof(config->reserved)))
		return false;
	if (config->set & KTWHEEL_SET_CLOCK ? find_clock(id) < 0 : id)
		return false;
	return setting_valid(config, KTWHEEL_SET_TICK, config->tick_ns,
			     KTWHEEL_TICK_MIN_NS, KTWHEEL_TICK_MAX_NS) &&
	       setting_valid(config, KTWHEEL_SET_BUDGET, config->budget,
			     KTWHEEL_BUDGET_MIN, KTWHEEL_BUDGET_MAX) &&
	       setting_valid(config, KTWHEEL_SET_CAPACITY, config->capacity, 1,
			     U32_MAX);
}

int ktwheel_engine_configure(struct ktwheel_engine *engine,
			     const struct ktwheel_config *config)
{
	struct ktwheel_wheel *wheel = &engine->wheel;

	lockdep_assert_held(&engine->lock);
	if (!config_valid(config))
		return -EINVAL;
	if (config->set & ~KTWHEEL_SET_BUDGET && wheel->stats.live)
		return -EBUSY;

	if (config->set & KTWHEEL_SET_BUDGET)
		engine->budget = config->budget;
	if (config->set & KTWHEEL_SET_CLOCK) {
		ktwheel_engine_program(engine, KTWHEEL_NEVER);
		use_clock(engine,
			  &engine->clocks[find_clock(config->clock_id)]);
	}
	if (config->set & (KTWHEEL_SET_TICK | KTWHEEL_SET_CLOCK))
		ktwheel_wheel_reset(wheel,
				    config->tick_ns ?: BIT_ULL(wheel->shift),
				    ktwheel_engine_read_clock(engine));
	return 0;
}

void ktwheel_engine_step_back(struct ktwheel_engine *engine, u64 now)
{
	engine->not_before = 0;
	ktwheel_wheel_rewind(&engine->wheel, now);
}

/*
 * The kernel reads a clock once for all the hrtimers of one interrupt. If the clock is
 * then set back, it calls an hrtimer that is set for any time before that reading at
 * once, and does so again each time that it is set, without leaving the interrupt. So
 * an early run is handed to the hrtimer on CLOCK_MONOTONIC, in a later interrupt.
 */
static bool defer_if_early(struct ktwheel_engine *engine)
{
	if (ktwheel_engine_now(engine) >= engine->programmed)
		return false;
	hrtimer_start(&engine->clocks[0].timer,
		      ktime_add_ns(ktime_get(), KTWHEEL_MIN_GAP_NS),
		      engine->mode);
	return true;
}

bool ktwheel_engine_begin_run(struct ktwheel_engine *engine,
			      const struct hrtimer *timer)
{
	lockdep_assert_held(&engine->lock);
	engine->set_ahead = KTWHEEL_NEVER;
	/* The last run may not be over, if it set this hrtimer ahead or changed the clock. */
	if (engine->state != KTWHEEL_ENGINE_WAITING)
		return false;
	/* The engine's CPU may have come back online. */
	if (leave_to_own_cpu(engine))
		return false;
	if (unlikely(engine->clock->steps) && timer == &engine->clock->timer &&
	    defer_if_early(engine))
		return false;
	engine->state = KTWHEEL_ENGINE_RUNNING;
	engine->wheel.stats.interrupts++;
	return true;
}

void ktwheel_engine_end_run(struct ktwheel_engine *engine, u64 now, u64 cost,
			    u64 pause)
{
	u64 gap = clamp_t(u64, cost, KTWHEEL_MIN_GAP_NS, MAX_GAP_NS);

	lockdep_assert_held(&engine->lock);
	engine->not_before = now + max(gap, pause);
	engine->programmed = engine->set_ahead;
	if (engine->state == KTWHEEL_ENGINE_RUNNING)
		engine->state = KTWHEEL_ENGINE_WAITING;
}

void ktwheel_engine_keep_gap(struct ktwheel_engine *engine)
{
	u64 now = ktwheel_engine_read_clock(engine);

	lockdep_assert_held(&engine->lock);
	engine->not_before = max(engine->not_before, now + KTWHEEL_MIN_GAP_NS);
	ktwheel_engine_program(engine, engine->programmed);
}

void ktwheel_engine_program(struct ktwheel_engine *engine, u64 when)
{
	lockdep_assert_held(&engine->lock);
	when = max(when, engine->not_before);
	if (engine->state != KTWHEEL_ENGINE_WAITING ||
	    when == engine->programmed)
		return;

	engine->programmed = when;
	trace_ktwheel_program(&engine->wheel.identity, when);
	if (when == KTWHEEL_NEVER)
		hrtimer_try_to_cancel(&engine->clock->timer);
	else if (!leave_to_own_cpu(engine))
		start_hrtimer(engine);
}

/*
 * Another CPU may have started the hrtimer after it fired but before this run took the lock,
 * and the time of a queued hrtimer must not be changed. A start after the lock is dropped is
 * safe: the hrtimer is then not queued a second time.
 */
static bool can_restart(const struct ktwheel_engine *engine,
			struct hrtimer *timer, u64 when)
{
	return !hrtimer_is_queued(timer) && timer == &engine->clock->timer &&
	       when != KTWHEEL_NEVER;
}

static enum hrtimer_restart restart(struct ktwheel_engine *engine,
				    struct hrtimer *timer, u64 when)
{
	trace_ktwheel_program(&engine->wheel.identity, when);
	hrtimer_set_expires(timer,
			    ktwheel_clock_host_time(engine->clock, when));
	return HRTIMER_RESTART;
}

enum hrtimer_restart ktwheel_engine_restart(struct ktwheel_engine *engine,
					    struct hrtimer *timer, u64 when)
{
	lockdep_assert_held(&engine->lock);
	if (!can_restart(engine, timer, when) ||
	    engine->state != KTWHEEL_ENGINE_WAITING) {
		ktwheel_engine_program(engine, when);
		return HRTIMER_NORESTART;
	}
	engine->programmed = max(when, engine->not_before);
	return restart(engine, timer, engine->programmed);
}

enum hrtimer_restart ktwheel_engine_set_ahead(struct ktwheel_engine *engine,
					      struct hrtimer *timer, u64 when)
{
	lockdep_assert_held(&engine->lock);
	/* A time within the gap after this run would have to be set again. */
	if (!can_restart(engine, timer, when) ||
	    when <= engine->last_reading + KTWHEEL_MIN_GAP_NS)
		return HRTIMER_NORESTART;
	engine->set_ahead = when;
	return restart(engine, timer, when);
}

void ktwheel_clock_sleep(const struct ktwheel_clock *clock, u64 when)
{
	ktime_t expires = ktwheel_clock_host_time(clock, when);

	schedule_hrtimeout_range_clock(expires == KTIME_MAX ? NULL : &expires,
				       0, HRTIMER_MODE_ABS, clock->id);
}
