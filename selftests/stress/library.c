// SPDX-License-Identifier: GPL-2.0-only
/*
 * Races the library's stores against the kernel. The process works on one CPU
 * while a second thread keeps polling the descriptor on the other, which makes
 * the kernel meet the timers there. Any timer that the handshake loses is left
 * pending with nothing to deliver it.
 */
#include <ktwheel.h>

#include "stress.h"

#define TIMERS 64

static struct entry {
	struct ktw_timer timer;
	uint64_t owed; /* the deadline, or 0 if no callback may come */
} entries[TIMERS];

static struct totals *counts;
static atomic_bool stopping;

static void fired(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		  void *data)
{
	struct entry *entry = data;

	REQUIRE(expiry->deadline_ns == entry->owed && now_ns() >= entry->owed);
	entry->owed = 0;
	counts->deliveries++;
}

static void *drive(void *fd)
{
	uint64_t next;

	pin_to_cpu(1);
	while (!stopping)
		CALL((long)fd, NEXT, &next);
	return NULL;
}

static void random_operation(uint64_t *seed)
{
	struct entry *entry = &entries[random_below(seed, TIMERS)];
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
	REQUIRE(!pthread_create(&driver, NULL, drive,
				(void *)(long)ktw_fd(wheel)));
	pin_to_cpu(0);

	while (now_ns() < end) {
		for (i = random_below(&seed, 1000); i; i--) {
			random_operation(&seed);
			if (i % 50 == 0)
				REQUIRE(ktw_dispatch(wheel, i % 7) >= 0);
		}
		settle(wheel);
	}
	stopping = true;
	pthread_join(driver, NULL);
	ktw_close(wheel);
}
