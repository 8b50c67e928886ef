/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include "kselftest_harness.h"
#include "util.h"

/* Only there to end a hang: an emulated KASAN kernel is very slow. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

/*
 * After a test has ended, the kernel frees its memory and wheels in the background,
 * which would delay the timers of the next. So under instruction counting, where idle
 * time costs next to nothing, each test first waits this long.
 */
#define SETTLING_TIME (6 * SECOND)

/* For helpers that use the harness's assertions. */
#define CHECKS struct __test_metadata *_metadata

static pid_t harness_pid;

/* The harness forks once for each test. */
static inline void before_fork(void)
{
	if (getpid() == harness_pid)
		sleep_ns(SETTLING_TIME);
}

/*
 * Runs the tests that the environment chooses, as lib/harness.hpp and tap.sh do.
 * TEST_BACKENDS names the backends to use, and TEST_CASE the only test to run.
 */
static inline int run_chosen_tests(int argc, char **argv)
{
	static char *const backends[] = { "kernel", "timerfd", "manual" };
	char *wanted = getenv("TEST_BACKENDS"), *name = getenv("TEST_CASE");
	char *args[argc + 9];
	int count = 0, i;

	args[count++] = argv[0];
	/* To kselftest's harness, a capital option means "leave out". */
	for (i = 0; wanted && i < 3; i++) {
		if (strstr(wanted, backends[i]))
			continue;
		args[count++] = "-V";
		args[count++] = backends[i];
	}
	if (name && *name) {
		args[count++] = "-t";
		args[count++] = name;
	}
	memcpy(&args[count], &argv[1], argc * sizeof(*argv));

	if (counting_instructions()) {
		harness_pid = getpid();
		pthread_atfork(before_fork, NULL, NULL);
	}
	return test_harness_run(count + argc - 1, args);
}

#define test_harness_run run_chosen_tests

/* The main() of tests that upset the whole machine. */
static inline int run_in_guest_only(int argc, char **argv)
{
	if (!getenv("KTWHEEL_GUEST"))
		ksft_exit_fail_msg("use selftests/vm/run\n");
	return test_harness_run(argc, argv);
}

#endif /* SELFTESTS_HARNESS_H */
