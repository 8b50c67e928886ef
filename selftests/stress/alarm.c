// SPDX-License-Identifier: GPL-2.0-only
/*
 * One thread sets the alarm of a shared wheel, and waits for it or replaces it. On the
 * other CPU, a driver comes and goes and other calls make passes. No timer expires, so
 * the wheel is readable exactly when the latest alarm has rung.
 */
#include <sys/epoll.h>

#include "device/shared.h"
#include "stress.h"

/* Only there to end a hang. */
#define PATIENCE_MS 60000

static struct shared wheel;
static atomic_bool done;

static void *drive_again_and_again(void *unused)
{
	pin_to_cpu(1);
	while (!done) {
		REQUIRE(!CALL(wheel.fd, DRIVE, 0));
		sleep_ns(2 * MS);
	}
	return NULL;
}

static void close_a_wheel_with_an_alarm(uint64_t when)
{
	int fd = open_wheel(0);

	REQUIRE(!CALL(fd, SHARE, 0) && !set_alarm(fd, when));
	close(fd);
}

static void *meddle(void *arg)
{
	uint64_t seed = *(uint64_t *)arg;

	pin_to_cpu(1);
	while (!done) {
		uint64_t soon = now_ns() + random_below(&seed, 300 * US);

		switch (random_below(&seed, 8)) {
		case 0:
			REQUIRE(!CALL(wheel.fd, DISMISS, 0));
			break;
		case 1:
			close_a_wheel_with_an_alarm(soon);
			break;
		case 2:
			REQUIRE(!shared_collect(&wheel, soon));
			break;
		case 3:
			shared_set(&wheel, 0, soon + HOUR, TICK_GRAIN);
			REQUIRE(!shared_drain(&wheel));
			break;
		default:
			sleep_ns(random_below(&seed, 300 * US));
		}
	}
	return NULL;
}

static void await_alarm(int epoll, uint64_t *seed)
{
	struct epoll_event event;
	uint64_t limit = now_ns() + PATIENCE_MS * MS;

	switch (random_below(seed, 3)) {
	case 0:
		REQUIRE(readable(wheel.fd, PATIENCE_MS));
		break;
	case 1:
		REQUIRE(epoll_wait(epoll, &event, 1, PATIENCE_MS) == 1);
		break;
	default:
		REQUIRE(!shared_collect(&wheel, limit) && now_ns() < limit);
	}
}

static void set_one(int epoll, uint64_t *seed, struct totals *totals)
{
	uint64_t when = now_ns() + random_below(seed, 600 * US) - 50 * US;
	unsigned int choice = random_below(seed, 16);

	if (choice < 2)
		when = choice ? KTWHEEL_NEVER : 0;
	REQUIRE(!set_alarm(wheel.fd, when));
	totals->operations++;
	totals->armings++;
	if (when != KTWHEEL_NEVER && random_below(seed, 2)) {
		await_alarm(epoll, seed);
		REQUIRE(now_ns() >= when && readable(wheel.fd, 0));
		totals->deliveries++;
		return;
	}
	/* The next call then comes at about the time at which this alarm rings. */
	while (when != KTWHEEL_NEVER && choice % 2 && now_ns() < when)
		;
	REQUIRE(readable(wheel.fd, 0) ? now_ns() >= when : when != 0);
	totals->cancels++;
}

void stress_alarm(uint64_t seed, uint64_t end, struct totals *totals)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	uint64_t other_seed = random_next(&seed);
	int epoll = epoll_create1(0);
	pthread_t driver, meddler;

	REQUIRE(!share(&wheel, open_wheel(0), 1));
	REQUIRE(!epoll_ctl(epoll, EPOLL_CTL_ADD, wheel.fd, &event));
	done = false;
	REQUIRE(!pthread_create(&driver, NULL, drive_again_and_again, NULL));
	REQUIRE(!pthread_create(&meddler, NULL, meddle, &other_seed));
	while (now_ns() < end)
		set_one(epoll, &seed, totals);

	done = true;
	pthread_join(meddler, NULL);
	REQUIRE(!CALL(wheel.fd, DISMISS, 0));
	pthread_join(driver, NULL);
	munmap((void *)wheel.timers, sizeof(*wheel.timers));
	munmap((void *)wheel.queues, sizeof(*wheel.queues));
	close(wheel.fd);
	close(epoll);
}
