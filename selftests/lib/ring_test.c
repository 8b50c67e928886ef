// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan tsan module */
/* Callbacks that wait for each other in a ring. */
#include <stdatomic.h>

#include "modes.h"

#define MOST 3

enum wait {
	CANCEL,
	DESTROY,
	DETACH,
	CLOSE
};

struct member {
	struct ktw_timer timer;
	struct ktw *wheel;
	enum wait wait;
	struct member *next;
	atomic_int runs;
	int result;
};

static struct member ring[MOST];
static pthread_barrier_t all_running;
static sem_t returned;
static bool arm_the_next;

static void wait_for_next(struct ktw_timer *timer,
			  const struct ktw_expiry *expiry, void *data)
{
	struct member *self = data, *next = self->next;

	if (self->runs++)
		return;
	pthread_barrier_wait(&all_running);
	if (self->wait == CANCEL)
		ktw_cancel_sync(&next->timer);
	else if (self->wait == DESTROY)
		ktw_timer_destroy(&next->timer);
	else if (self->wait == DETACH)
		self->result = ktw_timer_detach(&next->timer);
	else
		ktw_close(next->wheel);
	if (arm_the_next)
		ktw_arm_in(&next->timer, HOUR);
	/* A detached timer belongs to the thread that detached it. */
	if (self->wait != DETACH)
		ktw_arm_at(timer, 0);
	sem_post(&returned);
}

/* Runs a ring until every wait has returned. It has a wheel for each timer if @apart. */
static void run_ring(CHECKS, enum ktw_backend backend, int size, bool apart,
		     enum wait first_wait, enum wait other_waits)
{
	int i;

	sem_init(&returned, 0, 0);
	pthread_barrier_init(&all_running, NULL, size + 1);
	for (i = 0; i < size; i++) {
		ring[i] = (struct member){
			.wheel = ring[0].wheel,
			.wait = i ? other_waits : first_wait,
			.next = &ring[(i + 1) % size],
		};
		if (apart || !i)
			ASSERT_EQ(0, OPEN(&ring[i].wheel, backend, KTW_THREAD,
					  .workers = apart ? 0 : size));
		ASSERT_EQ(0, ktw_timer_init(&ring[i].timer, ring[i].wheel, 0,
					    wait_for_next, &ring[i]));
	}
	for (i = 0; i < size; i++)
		ASSERT_EQ(0, ktw_arm_every(&ring[i].timer, 0, HOUR));
	pthread_barrier_wait(&all_running);
	for (i = 0; i < size; i++)
		sem_wait(&returned);
}

/* Lets the last callback end, and gives a timer that is wrongly armed time to fire. */
static void end_ring(CHECKS, int size, bool apart)
{
	bool closed[MOST] = { 0 };
	int i;

	sleep_ns(2 * MS);
	for (i = 0; i < size; i++)
		closed[apart ? (i + 1) % size : 0] |= ring[i].wait == CLOSE;
	for (i = 0; i < (apart ? size : 1); i++)
		if (!closed[i])
			ktw_close(ring[i].wheel);
	ktw_wait_for_closed();
	for (i = 0; i < size; i++) {
		ktw_timer_destroy(&ring[i].timer);
		EXPECT_EQ(1, ring[i].runs);
	}
	pthread_barrier_destroy(&all_running);
}

TEST_F(lib, every_wait_returns_and_no_timer_fires_again)
{
	static const enum wait waits[] = { CANCEL, DESTROY, CLOSE };
	int size, apart, pair, i;

	for (size = 2; size <= MOST; size++) {
		for (apart = 0; apart < 2; apart++) {
			for (pair = 0; pair < 9; pair++) {
				run_ring(_metadata, variant->backend, size,
					 apart, waits[pair / 3],
					 waits[pair % 3]);
				for (i = 0; i < size; i++)
					EXPECT_FALSE(
						ktw_pending(&ring[i].timer));
				end_ring(_metadata, size, apart);
			}
		}
	}
}

TEST_F(lib, timer_that_is_armed_after_such_a_wait_stays_armed)
{
	int i;

	arm_the_next = true;
	run_ring(_metadata, variant->backend, 2, false, CANCEL, CANCEL);
	sleep_ns(2 * MS);
	for (i = 0; i < 2; i++) {
		EXPECT_TRUE(ktw_pending(&ring[i].timer));
		EXPECT_GE(ktw_deadline(&ring[i].timer), HOUR);
	}
	end_ring(_metadata, 2, false);
}

TEST_F(lib, detaching_that_would_close_a_ring_is_refused)
{
	run_ring(_metadata, variant->backend, 2, false, DETACH, DETACH);
	EXPECT_EQ(-EDEADLK, ring[0].result + ring[1].result);
	EXPECT_EQ(!ring[0].result, !ktw_timer_wheel(&ring[1].timer));
	EXPECT_EQ(!ring[1].result, !ktw_timer_wheel(&ring[0].timer));
	end_ring(_metadata, 2, false);
}

static atomic_bool in_callback[2];

static void wait_for_the_other(struct ktw_timer *timer,
			       const struct ktw_expiry *expiry, void *data)
{
	int self = (struct member *)data - ring;

	in_callback[self] = true;
	pthread_barrier_wait(&all_running);
	ktw_cancel_sync(&ring[!self].timer);
	in_callback[self] = false;
}

/* On PREEMPT_RT this thread can come between the steps of the kernel's search for a ring. */
TEST_F(lib, thread_outside_a_ring_always_waits)
{
	struct ktw *wheel;
	cpu_set_t one = { 0 };
	int round, i;

	CPU_SET(sched_getcpu(), &one);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(one), &one));
	ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_THREAD, .workers = 2));
	pthread_barrier_init(&all_running, NULL, 3);
	for (i = 0; i < 2; i++)
		ASSERT_EQ(0, ktw_timer_init(&ring[i].timer, wheel, KTW_EXACT,
					    wait_for_the_other, &ring[i]));
	/* Without the privilege, as on most hosts, the thread stays an ordinary one. */
	set_fifo(10);
	for (round = 0; round < 2000; round++) {
		for (i = 0; i < 2; i++)
			ASSERT_EQ(0, ktw_arm_at(&ring[i].timer, 0));
		pthread_barrier_wait(&all_running);
		sleep_ns(round % 400 * US);
		for (i = 0; i < 2; i++) {
			ktw_cancel_sync(&ring[i].timer);
			ASSERT_FALSE(in_callback[i]);
		}
	}
	ktw_close(wheel);
}

TEST_HARNESS_MAIN
