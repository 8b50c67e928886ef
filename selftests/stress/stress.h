/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_STRESS_H
#define SELFTESTS_STRESS_H

#include <stdatomic.h>

#include "device/calls.h"

#define REQUIRE(condition)                                                 \
	do {                                                               \
		if (!(condition)) {                                        \
			printf("not ok 1 %s:%d: %s\n", __FILE__, __LINE__, \
			       #condition);                                \
			exit(1);                                           \
		}                                                          \
	} while (0)

struct totals {
	atomic_ullong operations, armings, deliveries, cancels;
};

/* Each runs random operations until @end, then closes its ledger. */
void stress_device(uint64_t seed, uint64_t end, struct totals *totals);
void stress_alarm(uint64_t seed, uint64_t end, struct totals *totals);
void stress_library(uint64_t seed, uint64_t end, struct totals *totals);

/* Mostly soon, so that operations race with expiries and cascades. */
static inline uint64_t random_delay(uint64_t *seed)
{
	return random_below(seed, 1ULL << (8 + random_below(seed, 21)));
}

#endif /* SELFTESTS_STRESS_H */
