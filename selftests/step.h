/* SPDX-License-Identifier: GPL-2.0-only */
/* Setting the wall clock, which moves CLOCK_TAI too. For guests only. */
#ifndef SELFTESTS_STEP_H
#define SELFTESTS_STEP_H

#include <sys/timex.h>

#include "util.h"

static inline int step_clock(int64_t ns)
{
	struct timex change = {
		.modes = ADJ_SETOFFSET | ADJ_NANO,
		.time = { ns / (int64_t)SECOND - (ns % (int64_t)SECOND < 0),
			  (ns % (int64_t)SECOND + SECOND) % SECOND },
	};

	return adjtimex(&change) < 0 ? -errno : 0;
}

/* Makes the two clocks differ, as they do on a machine that runs PTP. */
static inline int set_tai_offset(void)
{
	return adjtimex(&(struct timex){ .modes = ADJ_TAI, .constant = 37 }) <
			       0 ?
		       -errno :
		       0;
}

#endif /* SELFTESTS_STEP_H */
