/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The main() of the C++ tests, since the kselftest harness is not valid C++. It
 * runs every test on every backend, and prints TAP. TEST_BACKENDS and TEST_CASE in
 * the environment choose among them.
 */
#ifndef SELFTESTS_LIB_HARNESS_HPP
#define SELFTESTS_LIB_HARNESS_HPP

#include <ktwheel.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <vector>

#define REQUIRE(...)                                                       \
	do {                                                               \
		if (!(__VA_ARGS__)) {                                      \
			printf("# line %d: %s\n", __LINE__, #__VA_ARGS__); \
			abort();                                           \
		}                                                          \
	} while (0)

struct test_case {
	const char *name;
	void (*run)();
};

static std::vector<test_case> test_cases;

/* The options for a wheel on the backend under test. */
static ktw_options backend_options;

#define TEST(name)                                             \
	static void name();                                    \
	static const bool name##_listed =                      \
		(test_cases.push_back({ #name, name }), true); \
	static void name()

/* Runs a function in a child process, and returns its status as waitpid() does. */
template <class Function>
static int status_of(Function function)
{
	const pid_t child = fork();
	int status;

	if (!child) {
		/* Only there to end a hang. */
		alarm(300);
		function();
		exit(0);
	}
	REQUIRE(waitpid(child, &status, 0) == child);
	return status;
}

/* Returns the errno of the std::system_error that a function throws, or 0. */
template <class Function>
static int error_of(Function function)
{
	try {
		function();
	} catch (const std::system_error &error) {
		REQUIRE(error.code().category() == std::generic_category());
		return error.code().value();
	}
	return 0;
}

int main()
{
	const char *wanted = getenv("TEST_BACKENDS");
	const char *only = getenv("TEST_CASE");
	int number = 0, failed = 0;

	setvbuf(stdout, nullptr, _IOLBF, 0);
	puts("TAP version 13");
	for (auto backend :
	     { KTW_BACKEND_KERNEL, KTW_BACKEND_TIMERFD, KTW_BACKEND_MANUAL }) {
		const char *name = ktw_backend_name(backend);

		if (wanted && !strstr(wanted, name))
			continue;
		backend_options.backend = backend;
		for (const auto &test : test_cases) {
			if (only && *only && strcmp(only, test.name))
				continue;

			const bool ok = !status_of(test.run);

			printf("%sok %d %s.%s\n", ok ? "" : "not ", ++number,
			       name, test.name);
			failed += !ok;
		}
	}
	printf("1..%d\n", number);
	printf("# Totals: pass:%d fail:%d xfail:0 xpass:0 skip:0 error:0\n",
	       number - failed, failed);
	return failed != 0;
}

#endif /* SELFTESTS_LIB_HARNESS_HPP */
