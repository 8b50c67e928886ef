/* SPDX-License-Identifier: MIT */
/*
 * Which timers the module holds.
 *
 * It can cascade and drop a timer without waking the program, but handing the timer over
 * and back costs more than filing it in the core. So it gets only ordinary one-shots, since
 * most of those never fire; only those that are far enough away to cascade; and only while
 * the program is not dispatching anyway.
 */
#ifndef KTW_SHARE_H
#define KTW_SHARE_H

#include "backends/shared.h"

/* Whether the module may hold timers, and so has memory for every usable id. */
static inline bool share_has_begun(const struct ktw *wheel)
{
	return wheel->far != KTW_NEVER;
}

/*
 * From now on the module, if there is one and it has the memory, may hold the timers beyond
 * level 0. No other thread may be using the wheel.
 */
static inline void share_begin(struct ktw *wheel)
{
	if (!wheel->shared.queues || share_has_begun(wheel) ||
	    (wheel->ids.usable && shared_reserve(wheel, 0, wheel->ids.usable)))
		return;
	wheel->far = wheel->info.tick_ns * KTWHEEL_SLOTS;
	wheel->share_after = 0;
}

/* From now on it gets none. */
static inline void share_end(struct ktw *wheel)
{
	wheel->far = KTW_NEVER;
	wheel->share_after = KTW_NEVER;
}

/* Notes that the program has just dispatched, and so can cascade for itself. */
static inline void share_pause(struct ktw *wheel)
{
	wheel->share_after = ktwheel_add_time(wheel_time(wheel), wheel->far);
}

static inline bool share_is_paused(const struct ktw *wheel)
{
	return wheel_time(wheel) < wheel->share_after;
}

/* Whether the module should hold an ordinary one-shot that is not filed in the core. */
static __always_inline bool share_suits(struct ktw *wheel, uint64_t deadline)
{
	if (share_is_paused(wheel) || !share_has_begun(wheel) ||
	    deadline >= KTWHEEL_END_OF_TIME)
		return false;
	/* The last reading may be old, which matters only if a system call is at stake. */
	if (likely(deadline >= wheel_time(wheel) + wheel->far &&
		   LOAD(wheel->shared.queues->look_ns, RELAXED) <= deadline))
		return true;
	return deadline >= wheel_read_clock(wheel) + wheel->far;
}

#endif /* KTW_SHARE_H */
