// SPDX-License-Identifier: GPL-2.0-only
/*
 * Races the library's half of the shared wheel's protocol against the kernel's.
 * The process works on one CPU while a second thread makes the kernel look at the
 * wheel on the other. Any timer that the protocol loses is left pending with
 * nothing to deliver it. Some rounds fill the queues, and some end by sleeping on
 * the descriptor, which only the kernel's promises can end.
 */
#include <ktwheel.h>

#include "stress.h"

#define TIMERS 1024
#define FEW_TIMERS 64

static struct entry {
	struct ktw_timer timer;
	uint64_t owed; /* the deadline, or 0 if no callback may come */
} entries[TIMERS];

static struct totals *counts;
static unsigned int in_use;
static atomic_bool stopping, resting;

static void fired(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		  void *data)
{
	struct entry *entry = data;

	REQUIRE(expiry->deadline_ns == entry->owed && now_ns() >= entry->owed);
	entry->owed = 0;
	counts->deliveries++;
}

static void *make_passes(void *fd)
{
	uint64_t next;

	pin_to_cpu(1);
	while (!stopping)
		if (resting)
			sleep_ns(100 * US);
		else
			CALL((long)fd, NEXT, &next);
	return NULL;
}

static void random_operation(uint64_t *seed)
{
	struct entry *entry = &entries[random_below(seed, in_use)];
	unsigned int choice = random_below(seed, 8);

	counts->operations++;
	counts->cancels += !!entry->owed;
	if (choice < 5)
		REQUIRE(ktw_cancel(&entry->timer) == !!entry->owed);
	entry->owed = 0;
	if (!choice)
		return;
	entry->owed = now_ns() + random_below(seed, 400 * US);
	REQUIRE(!ktw_arm_at(&entry->timer, entry->owed));
	counts->armings++;
}

/* Once the last deadline has passed, one dispatch must find them all. */
static void settle(struct ktw *wheel)
{
	int i;

	sleep_ns(500 * US);
	while (ktw_dispatch(wheel, 0))
		;
	for (i = 0; i < TIMERS; i++)
		REQUIRE(!entries[i].owed);
}

/* The same with no thread to help, and a dispatch only when it is asked for. */
static void settle_by_polling(struct ktw *wheel)
{
	int i;

	resting = true;
	for (i = 0; i < TIMERS; i++) {
		while (entries[i].owed) {
			REQUIRE(readable(ktw_fd(wheel), 60000));
			REQUIRE(ktw_dispatch(wheel, 0) >= 0);
		}
	}
	resting = false;
}

void stress_library(uint64_t seed, uint64_t end, struct totals *totals)
{
	struct ktw_options options = { KTW_BACKEND_KERNEL, .tick_ns = US };
	struct ktw *wheel;
	pthread_t driver;
	int i;

	counts = totals;
	stopping = false;
	REQUIRE(!ktw_open(&wheel, &options));
	for (i = 0; i < TIMERS; i++)
		REQUIRE(!ktw_timer_init(&entries[i].timer, wheel, i % 2, fired,
					&entries[i]));
	REQUIRE(!pthread_create(&driver, NULL, make_passes,
				(void *)(long)ktw_fd(wheel)));
	pin_to_cpu(0);

	while (now_ns() < end) {
		bool crowded = !random_below(&seed, 8);

		in_use = crowded ? TIMERS : FEW_TIMERS;
		for (i = random_below(&seed, 1000); i; i--) {
			random_operation(&seed);
			if (!crowded && i % 50 == 0)
				REQUIRE(ktw_dispatch(wheel, i % 7) >= 0);
		}
		if (random_below(&seed, 2))
			settle(wheel);
		else
			settle_by_polling(wheel);
	}
	/* Or the library kept every timer to itself, and nothing was raced. */
	REQUIRE(stats_of(ktw_fd(wheel)).arms);
	stopping = true;
	pthread_join(driver, NULL);
	ktw_close(wheel);
}
