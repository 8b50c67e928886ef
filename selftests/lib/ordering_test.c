// SPDX-License-Identifier: GPL-2.0-only
/* Groups: races */
/*
 * The library's full barrier, on which the shared wheel's protocol depends. A weak
 * barrier loses a timer so rarely that the stress test often passes. This test does
 * nothing but race the barrier. It needs two CPUs that run at once.
 */
#include "../../userlib/src/backends/ordering.h"
#include "harness.h"

#define STORES 200000
#define RACES 50

static struct side {
	/* Counts from 1 to STORES. */
	uint32_t count;
	/* The other side's count, as loaded after each store to this side's. */
	uint32_t seen[STORES + 1];
} sides[2];

static void *race(void *arg)
{
	struct side *own = arg, *other = &sides[own == sides];
	uint32_t i;

	pin_to_cpu(own - sides);
	STORE(own->count, 1, RELAXED);
	while (!LOAD(other->count, RELAXED))
		;
	for (i = 2; i <= STORES; i++)
		own->seen[i] = STORE_THEN_LOAD(own->count, i, other->count);
	return NULL;
}

/* Counts the pairs of stores after which neither side saw the other's. */
static unsigned int missed_by_both(void)
{
	unsigned int missed = 0;
	uint32_t i;

	for (i = 2; i <= STORES; i++) {
		uint32_t unseen = sides[0].seen[i] + 1;

		missed += unseen <= STORES && sides[1].seen[unseen] < i;
	}
	return missed;
}

TEST(one_of_two_racing_sides_sees_the_store_of_the_other)
{
	pthread_t thread;
	int i;

	for (i = 0; i < RACES; i++) {
		sides[0].count = 0;
		sides[1].count = 0;
		ASSERT_EQ(0, pthread_create(&thread, NULL, race, &sides[1]));
		race(&sides[0]);
		ASSERT_EQ(0, pthread_join(thread, NULL));
		ASSERT_EQ(0, missed_by_both());
	}
}

TEST_HARNESS_MAIN
