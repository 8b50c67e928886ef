/* SPDX-License-Identifier: MIT */
/*
 * The core is the timing wheel of kmod/wheel, running in the process. Every callback runs
 * from it, on every backend. These calls file timers there, collect those that have
 * fallen due, and keep the plan of when that is next needed. They need the wheel's lock.
 *
 * An ordinary timer that is postponed or cancelled may stay where it is filed. The pass
 * that meets it files it again or drops it.
 */
#ifndef KTW_CORE_H
#define KTW_CORE_H

#include "backends/shared.h"
#include "due.h"
#include "wheel/file.h"

/* Follows the backend's open, which may have changed the tick in &ktw.info. */
void core_init(struct ktw *wheel);

/* Files a timer for its deadline. It must be neither due nor held by the module. */
void core_file(struct ktw *wheel, struct timer *timer);

/* Takes a timer out of the core, if it is there. */
void core_remove(struct ktw *wheel, struct timer *timer);

/* Makes a plan that is stale exact again. */
void core_plan(struct ktw *wheel);

/* Only for core_collect(). */
void core_collect_filed(struct ktw *wheel, unsigned int max, uint64_t now);
int core_collect_shared(struct ktw *wheel, unsigned int max, uint64_t now);

/* Brings the plan forward, if a timer that has joined a coarse slot needs that. */
static inline void core_plan_cascades(struct ktw *wheel)
{
	struct plan *plan = &wheel->plan;

	plan->look_at = min_u64(plan->look_at, wheel->core.may_cascade);
	plan->wake_at = min_u64(plan->wake_at, wheel->core.next_cascade);
}

static __always_inline bool core_has_own_work(const struct ktw *wheel,
					      uint64_t now)
{
	return now >= wheel->plan.look_at || wheel->plan.stale ||
	       unlikely(now < wheel->core.position);
}

static __always_inline bool core_has_shared_work(const struct ktw *wheel,
						 uint64_t now)
{
	return wheel->shared.queues && unlikely(shared_has_work(wheel, now));
}

/*
 * Adds every timer whose deadline has passed at @now to the due queue, and cascades. It
 * may stop once that queue holds @max.
 */
static __always_inline int core_collect(struct ktw *wheel, unsigned int max,
					uint64_t now)
{
	if (core_has_shared_work(wheel, now))
		return core_collect_shared(wheel, max, now);
	if (core_has_own_work(wheel, now))
		core_collect_filed(wheel, max, now);
	else
		ktwheel_wheel_skip_to(&wheel->core, now);
	return 0;
}

#endif /* KTW_CORE_H */
