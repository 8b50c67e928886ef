// SPDX-License-Identifier: GPL-2.0-only
/* Groups: module */
/* Time points of one clock on a wheel with another, in <ktwheel.hpp>. */
#include <ktwheel.hpp>
#include <sched.h>

#include <condition_variable>
#include <fstream>
#include <thread>

#include "harness.hpp"

using namespace std::chrono_literals;
namespace chrono = std::chrono;

using chrono::steady_clock;
using chrono::system_clock;
using ktwheel::time_point;

static ktwheel::wheel open_wheel(std::uint32_t flags = 0)
{
	ktw_options options = backend_options;

	options.flags = flags;
	return ktwheel::wheel(options);
}

static bool is_manual()
{
	return backend_options.backend == KTW_BACKEND_MANUAL;
}

static void nothing()
{
}

/*
 * Runs @check on a wheel of each clock. It does so in a time namespace where the boot
 * clock is half an hour ahead, as after a suspend, and in one where it is behind.
 */
template <class Check>
static void on_every_clock(Check check)
{
	const auto check_all = [&] {
		for (const std::uint32_t clock :
		     { 0U, KTW_BOOTTIME, KTW_TAI, KTW_REALTIME }) {
			ktwheel::wheel wheel = open_wheel(clock);

			check(wheel, clock);
		}
	};

	for (const char *ahead : { "boottime", "monotonic" })
		REQUIRE(!status_of([&] {
			REQUIRE(!unshare(CLONE_NEWTIME));
			REQUIRE(std::ofstream("/proc/self/timens_offsets")
				<< ahead << " 1800 0" << std::flush);
			REQUIRE(!status_of(check_all));
		}));
}

/* Checks every way to arm a timer for the time that @now gives plus an hour. */
template <class Now>
static void require_an_hour(ktwheel::wheel &wheel, Now now)
{
	ktwheel::timer timer(wheel, nothing);
	const auto check = [&](auto arm) {
		const time_point before = wheel.now();

		arm(now() + 1h);
		/* A date comes nearer during the call, while a manual clock stands still. */
		REQUIRE(timer.deadline() >=
			before + (is_manual() ? 50min : 1h));
		/* A time on the wrong clock would be half an hour out, or more. */
		REQUIRE(timer.deadline() < wheel.now() + 1h + 10min);
		REQUIRE(timer.cancel());
	};

	for (int round = 0; round < 2; round++) {
		check([&](auto time) { timer.arm_at(time); });
		check([&](auto time) { timer.arm_by(time); });
		check([&](auto time) { timer.arm_at(time + 0.5s); });
		check([&](auto time) { timer.arm_every(time, 1s); });
		check([&](auto time) { timer.arm_every(time + 0.5s, 0.1s); });
		check([&](auto time) { timer.arm_rate(time, 3); });
		timer.detach();
		REQUIRE(error_of([&] { timer.arm_at(now()); }) == EINVAL);
		timer.attach(wheel);
		timer = ktwheel::timer(std::move(timer));
	}
}

TEST(time_of_the_wheel_stays_on_its_clock)
{
	on_every_clock([](ktwheel::wheel &wheel, auto) {
		const time_point start = wheel.now();
		time_point time = 2h + start - 1h;
		ktwheel::timer timer(wheel, [&](ktwheel::expiry expiry) {
			timer.arm_at(expiry.deadline + 1h);
		});

		require_an_hour(wheel, [&] { return wheel.now(); });
		timer.arm_at(start);
		REQUIRE(wheel.wait() == 1 && timer.deadline() == time);
		timer.arm_at((time += 2s) -= 1s);
		REQUIRE(timer.deadline() == start + 1h + 1s);
		timer.arm_at(time_point(start.time_since_epoch()));
		REQUIRE(timer.deadline() == start);
	});
}

TEST(time_of_steady_clock_is_converted_unless_the_clock_is_manual)
{
	on_every_clock([](ktwheel::wheel &wheel, auto) {
		ktwheel::timer timer(wheel, nothing);

		timer.arm_at(steady_clock::time_point::max());
		REQUIRE(timer.deadline() == time_point::max());
		if (is_manual()) {
			timer.arm_at(steady_clock::time_point(5s));
			REQUIRE(timer.deadline() == time_point(5s));
			return;
		}
		require_an_hour(wheel, steady_clock::now);
		require_an_hour(wheel, []() -> time_point {
			return steady_clock::now();
		});
		timer.arm_at(steady_clock::now() + 40 * 8760h);
		REQUIRE(timer.deadline() > wheel.now() + 39 * 8760h);

		auto end = steady_clock::now() + 20ms;

		REQUIRE(!wheel.wait_until(end) && steady_clock::now() >= end);
		timer.arm_at(end += 20ms);
		REQUIRE(wheel.wait() == 1 && steady_clock::now() >= end);
		timer.arm_at(steady_clock::time_point::min());
		REQUIRE(wheel.wait() == 1);
	});
}

TEST(date_is_right_on_every_wheel)
{
	on_every_clock([](ktwheel::wheel &wheel, std::uint32_t clock) {
		const auto date = system_clock::now() + 1h;
		const time_point same(date.time_since_epoch());
		ktwheel::timer timer(wheel, nothing);

		require_an_hour(wheel, system_clock::now);
		timer.arm_at(system_clock::time_point::max());
		REQUIRE(timer.deadline() == time_point::max());
		timer.arm_at(date);
		if (is_manual()) {
			wheel.set_time(date - 1s);
			timer.arm_at(date);
			REQUIRE(timer.deadline() == wheel.now() + 1s);
		} else if (clock == KTW_TAI) {
			REQUIRE((timer.deadline() - same) % 1s == 0s);
		} else if (clock == KTW_REALTIME) {
			REQUIRE(timer.deadline() == same);
			timer.arm_at(chrono::ceil<chrono::seconds>(same));
			REQUIRE(timer.deadline() ==
				chrono::ceil<chrono::seconds>(same));
		}
		timer.arm_at(system_clock::now() - 24h);
		REQUIRE(wheel.wait() == 1);
	});
}

TEST(deadline_of_a_retry_is_converted)
{
	on_every_clock([](ktwheel::wheel &wheel, auto) {
		const time_point start = wheel.now();
		time_point ended;
		ktwheel::retry retry(wheel, { 1h },
				     [&](auto, ktwheel::expiry expiry) {
					     ended = expiry.deadline;
				     });

		retry.start({}, system_clock::now() + 20ms);
		REQUIRE(wheel.wait() == 1 && !retry.ack());
		REQUIRE(is_manual() || ended >= start + 20ms);
		REQUIRE(ended < start + 10min);
	});
}

TEST(time_point_mixes_with_those_of_steady_clock)
{
	ktwheel::wheel wheel = open_wheel();
	ktwheel::timer timer(wheel, nothing);
	const steady_clock::time_point steady = wheel.now();
	time_point own = steady;
	std::condition_variable condition;
	std::mutex mutex;
	std::unique_lock lock(mutex);

	REQUIRE(own == steady && steady <= own && own - steady == 0s);
	REQUIRE(steady - own == 0s && (own > steady ? own : steady) == own);
	own = chrono::ceil<chrono::milliseconds>(own + 1ms);
	timer.arm_at(chrono::time_point_cast<chrono::microseconds>(own));
	REQUIRE(timer.deadline() == own);
	std::this_thread::sleep_until(own + 0.001s);
	REQUIRE(steady_clock::now() >= own);
	REQUIRE(!condition.wait_until(lock, own, [] { return false; }));
	REQUIRE(time_point::max() == steady_clock::time_point::max());
}
