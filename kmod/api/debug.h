/* SPDX-License-Identifier: GPL-2.0-only */
/* Reports a timer that is initialised or freed while it is pending. */
#ifndef _KTWHEEL_DEBUG_H
#define _KTWHEEL_DEBUG_H

#include "handle.h"

#ifdef CONFIG_DEBUG_OBJECTS_TIMERS

/* Call these two without the lock, before initialising and before arming. */
void ktwheel_debug_check_idle(struct ktwheel_timer *timer);
void ktwheel_debug_refill(void);

/* Call these under the lock, when a timer becomes pending and when it stops being. */
void ktwheel_debug_track(struct ktwheel_timer *timer);
void ktwheel_debug_untrack(struct ktwheel_timer *timer);

/* Call this once the engine has stopped. Its timers may then be freed. */
void ktwheel_debug_untrack_all(struct ktwheel *handle);

#else

static inline void ktwheel_debug_check_idle(struct ktwheel_timer *timer)
{
}

static inline void ktwheel_debug_refill(void)
{
}

static inline void ktwheel_debug_track(struct ktwheel_timer *timer)
{
}

static inline void ktwheel_debug_untrack(struct ktwheel_timer *timer)
{
}

static inline void ktwheel_debug_untrack_all(struct ktwheel *handle)
{
}

#endif /* CONFIG_DEBUG_OBJECTS_TIMERS */

#endif /* _KTWHEEL_DEBUG_H */
