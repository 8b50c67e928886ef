// SPDX-License-Identifier: GPL-2.0-only
/*
 * The random programs of schedule_programs.h, with lateness checked on the real
 * clocks. This needs "selftests/vm/run --icount".
 */
#define QUICK_PROGRAMS "40"

#include "schedule_programs.h"

TEST_HARNESS_MAIN
