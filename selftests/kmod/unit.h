/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The tests in this directory are KUnit suites. Debian's kernels, the PREEMPT_RT ones
 * among them, are built without KUnit, and it cannot be added as a module. For those,
 * this header supplies the few names that the suites use, and logs the same results.
 */
#ifndef _KTWHEEL_UNIT_H
#define _KTWHEEL_UNIT_H

#include <linux/module.h>

#if IS_BUILTIN(CONFIG_KUNIT)

#include <kunit/test.h>

#else

struct kunit {
	const char *name;
	bool failed;
};

struct kunit_case {
	void (*run_case)(struct kunit *test);
	const char *name;
};

struct kunit_suite {
	const char *name;
	int (*init)(struct kunit *test);
	void (*exit)(struct kunit *test);
	struct kunit_case *test_cases;
};

#define KUNIT_CASE(function)                            \
	{                                               \
		.run_case = function, .name = #function \
	}

#define kunit_info(test, format, ...) \
	pr_info("    # %s: " format, (test)->name, ##__VA_ARGS__)

static inline void unit_expect(struct kunit *test, bool holds, const char *text,
			       int line)
{
	if (!holds)
		kunit_info(test, "line %d: expected %s\n", line, text);
	test->failed |= !holds;
}

#define KUNIT_EXPECT_TRUE(test, a) unit_expect(test, a, #a, __LINE__)
#define KUNIT_EXPECT_FALSE(test, a) KUNIT_EXPECT_TRUE(test, !(a))
#define KUNIT_EXPECT_EQ(test, a, b) KUNIT_EXPECT_TRUE(test, (a) == (b))
#define KUNIT_EXPECT_LE(test, a, b) KUNIT_EXPECT_TRUE(test, (a) <= (b))
#define KUNIT_EXPECT_GE(test, a, b) KUNIT_EXPECT_TRUE(test, (a) >= (b))

static inline int unit_run_suite(const struct kunit_suite *suite)
{
	const struct kunit_case *cases = suite->test_cases;
	int count = 0, i;

	while (cases[count].run_case)
		count++;
	pr_info("    # Subtest: %s\n", suite->name);
	pr_info("    1..%d\n", count);
	for (i = 0; i < count; i++) {
		struct kunit test = { .name = cases[i].name };

		if (suite->init(&test))
			test.failed = true;
		else
			cases[i].run_case(&test);
		suite->exit(&test);
		pr_info("    %sok %d %s\n", test.failed ? "not " : "", i + 1,
			test.name);
	}
	return 0;
}

static struct kunit_suite *unit_suite;

static int __init unit_init(void)
{
	return unit_run_suite(unit_suite);
}
module_init(unit_init);

/* Without an exit function, the module could not be unloaded. */
static void __exit unit_exit(void)
{
}
module_exit(unit_exit);

#define kunit_test_suite(suite) static struct kunit_suite *unit_suite = &(suite)

#endif /* CONFIG_KUNIT */

#endif /* _KTWHEEL_UNIT_H */
