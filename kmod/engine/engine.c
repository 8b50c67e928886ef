// SPDX-License-Identifier: GPL-2.0-only
/*
 * The hrtimer is only ever started here, under the engine's lock, and never
 * restarts itself: returning HRTIMER_RESTART would race with those starts.
 * Nothing waits for it under the lock, so it may run when there is no work.
 */
#include <linux/nsproxy.h>
#include <linux/time_namespace.h>

#include "compat.h"
#include "debugfs.h"
#include "engine.h"
#include "params.h"

/* The longest gap that a long run earns. */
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

/* The index of a clock, or -EINVAL. */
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

void ktwheel_engine_init(struct ktwheel_engine *engine, bool for_process,
			 enum hrtimer_restart (*fn)(struct hrtimer *))
{
	unsigned int i;

	static_assert(ARRAY_SIZE(clock_kinds) == ARRAY_SIZE(engine->clocks));
	raw_spin_lock_init(&engine->lock);
	engine->budget = READ_ONCE(ktwheel_param_budget);
	engine->programmed = KTWHEEL_NEVER;
	engine->mode = for_process ? HRTIMER_MODE_ABS : HRTIMER_MODE_ABS_SOFT;
	for (i = 0; i < ARRAY_SIZE(engine->clocks); i++) {
		struct ktwheel_clock *clock = &engine->clocks[i];

		clock->engine = engine;
		clock->id = clock_kinds[i].id;
		clock->base = clock_kinds[i].base;
		clock->steps = clock_kinds[i].steps;
		hrtimer_setup(&clock->timer, fn, clock->id, engine->mode);
	}
	if (for_process)
		take_namespace_offsets(engine);
	engine->clock = &engine->clocks[0];
	ktwheel_wheel_init(&engine->wheel, READ_ONCE(ktwheel_param_tick_ns),
			   ktwheel_engine_now_for(engine, 0));
	ktwheel_debugfs_add(engine);
}

void ktwheel_engine_stop(struct ktwheel_engine *engine)
{
	unsigned int i;

	ktwheel_debugfs_del(engine);

	raw_spin_lock_irq(&engine->lock);
	engine->stopped = true;
	engine->programmed = 0;
	raw_spin_unlock_irq(&engine->lock);

	for (i = 0; i < ARRAY_SIZE(engine->clocks); i++)
		hrtimer_cancel(&engine->clocks[i].timer);
}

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
		engine->not_before = 0;
		WRITE_ONCE(engine->clock,
			   &engine->clocks[find_clock(config->clock_id)]);
		engine->recent = 0;
		engine->recent_jiffies = jiffies - 1;
	}
	if (config->set & (KTWHEEL_SET_TICK | KTWHEEL_SET_CLOCK))
		ktwheel_wheel_reset(wheel,
				    config->tick_ns ?: BIT_ULL(wheel->shift),
				    ktwheel_engine_read(engine));
	return 0;
}

void ktwheel_engine_step_back(struct ktwheel_engine *engine, u64 now)
{
	engine->not_before = 0;
	ktwheel_wheel_rewind(&engine->wheel, now);
}

bool ktwheel_engine_enter(struct ktwheel_engine *engine)
{
	lockdep_assert_held(&engine->lock);
	/* Stopped, or another clock's hrtimer is running and will see to it. */
	if (!engine->programmed)
		return false;
	engine->programmed = 0;
	engine->wheel.stats.interrupts++;
	return true;
}

void ktwheel_engine_leave(struct ktwheel_engine *engine, u64 now, u64 cost,
			  u64 pause)
{
	/* A long run earns a long gap, but a jump of the clock must not. */
	u64 gap = clamp_t(u64, cost, KTWHEEL_MIN_GAP_NS, MAX_GAP_NS);

	lockdep_assert_held(&engine->lock);
	engine->not_before = now + max(gap, pause);
	if (!engine->stopped)
		engine->programmed = KTWHEEL_NEVER;
}

void ktwheel_engine_keep_gap(struct ktwheel_engine *engine)
{
	u64 now = ktwheel_engine_read(engine);

	lockdep_assert_held(&engine->lock);
	engine->not_before = max(engine->not_before, now + KTWHEEL_MIN_GAP_NS);
	ktwheel_engine_program(engine, engine->programmed);
}

/* From the wheel's time to the kernel's, saturating at both ends. */
static ktime_t host_time(const struct ktwheel_clock *clock, u64 when)
{
	s64 host;

	if (when >= KTWHEEL_END_OF_TIME ||
	    check_sub_overflow((s64)when, clock->offset, &host))
		return KTIME_MAX;
	return max_t(s64, host, 0);
}

void ktwheel_engine_program(struct ktwheel_engine *engine, u64 when)
{
	struct hrtimer *timer = &engine->clock->timer;

	lockdep_assert_held(&engine->lock);
	when = max3(when, engine->not_before, 1ULL);
	if (!engine->programmed || when == engine->programmed)
		return;

	engine->programmed = when;
	trace_ktwheel_program(engine->wheel.serial, when);
	if (when == KTWHEEL_NEVER)
		hrtimer_try_to_cancel(timer);
	else
		hrtimer_start(timer, host_time(engine->clock, when),
			      engine->mode);
}

void ktwheel_clock_sleep(const struct ktwheel_clock *clock, u64 when)
{
	ktime_t expires = host_time(clock, when);

	schedule_hrtimeout_range_clock(expires == KTIME_MAX ? NULL : &expires,
				       0, HRTIMER_MODE_ABS, clock->id);
}
