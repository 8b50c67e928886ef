/* SPDX-License-Identifier: MIT */
/* Error handling for the examples, which print a message and exit. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <err.h>
#include <string.h>

/* For calls that return a negative errno, as libktwheel's do. */
#define MUST(call) must(call, #call)

static inline int must(int result, const char *call)
{
	if (result < 0)
		errx(1, "%s: %s", call, strerror(-result));
	return result;
}

#define EXPECT(condition) \
	((condition) ? (void)0 : errx(1, "expected %s", #condition))

#endif /* EXAMPLE_H */
