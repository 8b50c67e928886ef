/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_MODEL_H
#define SELFTESTS_MODEL_H

#include <stdio.h>
#include <stdlib.h>

#include "wheel/visit.h"
#include "wheel/wheel.h"

#define REQUIRE(condition)                                                 \
	do {                                                               \
		if (!(condition)) {                                        \
			fprintf(stderr, "# %s:%d: failed: %s\n", __FILE__, \
				__LINE__, #condition);                     \
			abort();                                           \
		}                                                          \
	} while (0)

/* Aborts unless the wheel is consistent. Returns the number of linked nodes. */
u64 check_invariants(const struct ktwheel_wheel *wheel);

/*
 * Reads any bytes as a program of operations, runs it on a wheel and on a plain
 * array, and aborts if they differ. Returns the number of deliveries.
 */
u64 model_run(const uint8_t *program, size_t size);

#endif /* SELFTESTS_MODEL_H */
