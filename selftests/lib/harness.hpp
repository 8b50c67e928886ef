/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The main() of the C++ tests, since the kselftest harness is not valid C++. Its
 * arguments are the backends to run every test on, and it prints TAP.
 */
#ifndef SELFTESTS_LIB_HARNESS_HPP
#define SELFTESTS_LIB_HARNESS_HPP

#include <ktwheel.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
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

static ktw_backend backend_named(const char *name)
{
	for (auto backend :
	     { KTW_BACKEND_KERNEL, KTW_BACKEND_TIMERFD, KTW_BACKEND_MANUAL })
		if (!strcmp(name, ktw_backend_name(backend)))
			return backend;
	printf("Bail out! There is no backend %s\n", name);
	exit(1);
}

int main(int, char **argv)
{
	int number = 0;
	bool failed = false;

	setvbuf(stdout, nullptr, _IOLBF, 0);
	while (*++argv) {
		backend_options.backend = backend_named(*argv);
		for (const auto &test : test_cases) {
			const bool ok = !status_of(test.run);

			printf("%sok %d %s.%s\n", ok ? "" : "not ", ++number,
			       *argv, test.name);
			failed |= !ok;
		}
	}
	printf("1..%d\n", number);
	return failed;
}

#endif /* SELFTESTS_LIB_HARNESS_HPP */
