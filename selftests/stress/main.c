// SPDX-License-Identifier: GPL-2.0-only
/* Usage: stress SECONDS SEED. Prints TAP, with progress as comments. */
#include <err.h>

#include "stress.h"

#define ROUND (8 * SECOND)

static uint64_t parse_count(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);

	if (*end || end == text)
		errx(2, "'%s' is not a whole number", text);
	return value;
}

int main(int argc, char **argv)
{
	static struct totals totals;
	uint64_t start = now_ns(), length, round, seed;

	if (argc != 3)
		errx(2, "usage: stress SECONDS SEED");
	length = parse_count(argv[1]) * SECOND;
	seed = parse_count(argv[2]);
	round = length < ROUND ? length : ROUND;
	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("1..1\n# seed %s\n", argv[2]);

	do {
		stress_device(random_next(&seed), now_ns() + round / 2,
			      &totals);
		stress_alarm(random_next(&seed), now_ns() + round / 6, &totals);
		stress_library(random_next(&seed), now_ns() + round / 3,
			       &totals);
		printf("# %llu s: %llu operations; %llu armings = %llu delivered + %llu cancelled\n",
		       (now_ns() - start) / SECOND, totals.operations,
		       totals.armings, totals.deliveries, totals.cancels);
		REQUIRE(totals.armings == totals.deliveries + totals.cancels);
	} while (now_ns() - start < length);

	REQUIRE(totals.deliveries && totals.cancels);
	puts("ok 1 every arming ended once, and none early");
	return 0;
}
