// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan tsan module races */
/*
 * The random programs of schedule_programs.h in real time, where threads race.
 * Lateness is checked only on the manual clock.
 */
#define QUICK_PROGRAMS "16"

#include "schedule_programs.h"

TEST_HARNESS_MAIN
