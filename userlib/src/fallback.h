/* SPDX-License-Identifier: MIT */
/* Carrying on when the module refuses an open wheel. These calls need the lock. */
#ifndef KTW_FALLBACK_H
#define KTW_FALLBACK_H

#include "wheel.h"

/* Takes back the timers that the module holds, and gives it no more. Needs both locks. */
void fallback_stop_sharing(struct ktw *wheel);

/*
 * Follows a sleep that has failed with @err, as it does once the program has closed the
 * descriptor. If the wheel can do without the module, it changes to the timerfd backend,
 * whose sleeps need no descriptor, and this returns 0. Otherwise it returns @err.
 */
int fallback_after_error_may_unlock(struct ktw *wheel, int err);

#endif /* KTW_FALLBACK_H */
