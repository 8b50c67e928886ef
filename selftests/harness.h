/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include "kselftest_harness.h"
#include "util.h"

/* Only there to end a hang: an emulated KASAN kernel is very slow. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

/* For helpers that use the harness's assertions. */
#define CHECKS struct __test_metadata *_metadata

/* The main() of tests that upset the whole machine. */
static inline int run_in_guest_only(int argc, char **argv)
{
	if (!getenv("KTWHEEL_GUEST"))
		ksft_exit_fail_msg("use selftests/vm/run\n");
	return test_harness_run(argc, argv);
}

#endif /* SELFTESTS_HARNESS_H */
