/* SPDX-License-Identifier: MIT */
/* Precision waiting: sleep until just before the deadline, then spin. */
#ifndef KTW_PRECISION_H
#define KTW_PRECISION_H

#include "backends/backend.h"

/* The general case of wheel_collect(). */
int precision_collect(struct ktw *wheel, unsigned int max, uint64_t until);

/* The backend's collect(), with precision waiting if that is on. */
static inline int wheel_collect(struct ktw *wheel, unsigned int max,
				uint64_t until)
{
	if (until && wheel->max_margin)
		return precision_collect(wheel, max, until);
	return wheel->backend->collect(wheel, max, until, false);
}

#endif /* KTW_PRECISION_H */
