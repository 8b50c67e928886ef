// SPDX-License-Identifier: GPL-2.0-only
/* Groups: host module */
/*
 * A thread that exits or is cancelled in a dispatch unwinds through the library. The
 * destructors of its callers run, and find that the dispatch has already ended.
 */
#include <pthread.h>

#include "harness.hpp"

static ktw *wheel;
static int dispatched_by_destructor = -1;

struct dispatch_at_exit {
	~dispatch_at_exit()
	{
		dispatched_by_destructor = ktw_dispatch(wheel, 0);
	}
};

static void do_nothing(ktw_timer *, const ktw_expiry *, void *)
{
}

static void exit_thread(ktw_timer *, const ktw_expiry *, void *)
{
	pthread_exit(PTHREAD_CANCELED);
}

static void cancel_thread(ktw_timer *, const ktw_expiry *, void *)
{
	pthread_cancel(pthread_self());
	pthread_testcancel();
}

static void *dispatch(void *)
{
	dispatch_at_exit guard;

	ktw_dispatch(wheel, 0);
	return nullptr;
}

static void *wait_while_cancelled(void *)
{
	dispatch_at_exit guard;

	pthread_cancel(pthread_self());
	ktw_wait(wheel, KTW_NEVER);
	return nullptr;
}

/* Runs @body on a thread with two timers due, and returns how many it left. */
static int left_by(void *(*body)(void *), decltype(do_nothing) *first)
{
	ktw_timer timers[2];
	pthread_t thread;
	void *result;

	REQUIRE(!ktw_open(&wheel, &backend_options));
	REQUIRE(!ktw_timer_init(&timers[0], wheel, 0, first, nullptr));
	REQUIRE(!ktw_timer_init(&timers[1], wheel, 0, do_nothing, nullptr));
	REQUIRE(!ktw_arm_at(&timers[0], 0) && !ktw_arm_at(&timers[1], 0));
	REQUIRE(!pthread_create(&thread, nullptr, body, nullptr));
	REQUIRE(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
	ktw_close(wheel);
	return dispatched_by_destructor;
}

TEST(exiting_in_a_callback_ends_the_dispatch)
{
	REQUIRE(left_by(dispatch, exit_thread) == 1);
}

TEST(cancellation_in_a_callback_ends_the_dispatch)
{
	REQUIRE(left_by(dispatch, cancel_thread) == 1);
}

TEST(cancellation_in_a_wait_ends_the_dispatch)
{
	REQUIRE(left_by(wait_while_cancelled, do_nothing) == 2);
}
