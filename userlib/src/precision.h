/* SPDX-License-Identifier: MIT */
/*
 * Precision waiting: sleep until a margin before the deadline, and then spin. The
 * margin is learnt from how late recent sleeps have ended.
 */
#ifndef KTW_PRECISION_H
#define KTW_PRECISION_H

#include "backends/backend.h"

/* Makes one sleep or one spin. The caller repeats it until something is due. */
int precision_wait_may_unlock(struct ktw *wheel, unsigned int max,
			      uint64_t until);

/* Calls the backend's wait_may_unlock(), with precision waiting if that is on. */
static inline int wheel_wait_may_unlock(struct ktw *wheel, unsigned int max,
					uint64_t until)
{
	if (wheel->max_margin)
		return precision_wait_may_unlock(wheel, max, until);
	return wheel->backend->wait_may_unlock(wheel, max, until, false);
}

#endif /* KTW_PRECISION_H */
