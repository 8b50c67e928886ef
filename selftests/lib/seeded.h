/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A series of random programs, each with the next seed. RANDOM_SEED is the first,
 * RANDOM_PROGRAMS says how many to run in each test, and with RANDOM_SECONDS a test
 * goes on for at least that long.
 */
#ifndef SELFTESTS_SEEDED_H
#define SELFTESTS_SEEDED_H

#include "lib.h"

#define REQUIRE(condition) \
	((condition) ? (void)0 : fail_program(__FILE__, __LINE__, #condition))

static uint64_t program_seed, random_state;
static unsigned int programs_begun;

static inline void fail_program(const char *file, int line, const char *what)
{
	dprintf(STDOUT_FILENO, "# RANDOM_SEED=%llu, %s:%d: %s\n",
		(unsigned long long)program_seed, file, line, what);
	abort();
}

static inline uint64_t pick(uint64_t limit)
{
	return random_below(&random_state, limit);
}

static inline uint64_t setting(const char *name, uint64_t otherwise)
{
	return getenv(name) ? strtoull(getenv(name), NULL, 10) : otherwise;
}

/* A sanitizer calls this after its report. */
void __sanitizer_report_error_summary(const char *summary)
{
	dprintf(STDOUT_FILENO, "# RANDOM_SEED=%llu, %s\n",
		(unsigned long long)program_seed, summary);
}

/* Seeds the next program. Returns false if enough have run, by default @quick. */
static inline bool begin_program(unsigned int quick)
{
	static uint64_t end;

	program_seed = setting("RANDOM_SEED", 1) + programs_begun;
	random_state = program_seed;
	if (!programs_begun) {
		end = now_ns() + setting("RANDOM_SECONDS", 0) * SECOND;
		dprintf(STDOUT_FILENO, "# from RANDOM_SEED=%llu\n",
			(unsigned long long)program_seed);
	}
	if (programs_begun >= setting("RANDOM_PROGRAMS", quick) &&
	    now_ns() >= end)
		return false;
	programs_begun++;
	return true;
}

#endif /* SELFTESTS_SEEDED_H */
