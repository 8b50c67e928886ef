// SPDX-License-Identifier: GPL-2.0-only
/* Groups: host module */
/* C++ exceptions that leave a callback of the C interface. */
#include <fcntl.h>
#include <poll.h>

#include <stdexcept>

#include "harness.hpp"

static int runs;

static void count(ktw_timer *, const ktw_expiry *, void *)
{
	runs++;
}

static void fail(ktw_timer *, const ktw_expiry *, void *wheel_to_close)
{
	ktw_close(static_cast<ktw *>(wheel_to_close));
	throw std::runtime_error("from a callback");
}

static bool throws(ktw *wheel, bool wait)
{
	try {
		wait ? ktw_wait(wheel, KTW_NEVER) : ktw_dispatch(wheel, 0);
	} catch (const std::runtime_error &) {
		return true;
	}
	return false;
}

static ktw *open_wheel(ktw_backend backend = backend_options.backend)
{
	ktw_options options = {};
	ktw *wheel;

	options.backend = backend;
	REQUIRE(!ktw_open(&wheel, &options));
	return wheel;
}

TEST(other_timers_run_at_the_next_dispatch)
{
	ktw *wheel = open_wheel();
	pollfd descriptor = { ktw_fd(wheel), POLLIN, 0 };
	ktw_timer timers[3];

	for (int i = 0; i < 3; i++)
		REQUIRE(!ktw_timer_init(&timers[i], wheel, 0,
					i == 1 ? fail : count, nullptr));
	for (int round = 1; round <= 2; round++) {
		for (auto &timer : timers)
			REQUIRE(!ktw_arm_at(&timer, 0));
		REQUIRE(throws(wheel, round == 2) && runs == 2 * round - 1);
		REQUIRE(!ktw_pending(&timers[1]) && ktw_pending(&timers[2]));
		REQUIRE(poll(&descriptor, 1, 60000) == 1);
		REQUIRE(ktw_dispatch(wheel, 0) == 1);
		REQUIRE(poll(&descriptor, 1, 0) == 0);
	}
	ktw_close(wheel);
	REQUIRE(fcntl(descriptor.fd, F_GETFD) == -1);
}

TEST(wheel_closed_by_the_thrower_is_freed)
{
	ktw *wheel = open_wheel();
	int fd = ktw_fd(wheel);
	ktw_timer timer;

	REQUIRE(!ktw_timer_init(&timer, wheel, 0, fail, wheel) &&
		!ktw_arm_at(&timer, 0));
	REQUIRE(throws(wheel, false));
	REQUIRE(fcntl(fd, F_GETFD) == -1);
}

static ktw *outer;

static void catch_from_inner(ktw_timer *, const ktw_expiry *, void *inner)
{
	runs += throws(static_cast<ktw *>(inner), false) &&
		ktw_dispatch(outer, 0) < 0;
}

TEST(catching_in_an_outer_callback_ends_only_the_inner_dispatch)
{
	ktw *wheel = open_wheel();
	ktw *inner = open_wheel(KTW_BACKEND_MANUAL);
	ktw_timer timers[2];

	outer = wheel;
	REQUIRE(!ktw_timer_init(&timers[0], wheel, 0, catch_from_inner, inner));
	REQUIRE(!ktw_timer_init(&timers[1], inner, 0, fail, nullptr));
	REQUIRE(!ktw_arm_at(&timers[0], 0) && !ktw_arm_at(&timers[1], 0));
	REQUIRE(ktw_dispatch(wheel, 0) == 1 && runs == 1);
	REQUIRE(ktw_dispatch(inner, 0) == 0);
	ktw_close(inner);
	ktw_close(wheel);
}
