// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan tsan module */
/* Destroying the types of <ktwheel.hpp> while other threads use them. */
#include <ktwheel.hpp>

#include <thread>

#include "harness.hpp"

using namespace std::chrono_literals;

static constexpr int rounds = 200;

static ktwheel::wheel open_wheel()
{
	ktw_options options = backend_options;

	options.flags = KTW_THREAD;
	options.workers = 2;
	return ktwheel::wheel(options);
}

template <class Condition>
static void wait_until(Condition condition)
{
	while (!condition())
		std::this_thread::yield();
}

/* Runs @act(0) and @act(1) in the callbacks of two timers, once both have begun. */
template <class Act>
static void in_two_callbacks(Act act)
{
	auto wheel = std::make_unique<ktwheel::wheel>(open_wheel());
	const auto token = std::make_shared<int>(7);
	ktwheel::timer timers[2];
	std::atomic<int> ready = 0, ended = 0;

	for (int i = 0; i < 2; i++) {
		timers[i] = ktwheel::timer(*wheel, [&, i, token] {
			ready++;
			wait_until([&] { return ready == 3; });
			act(i, wheel, timers);
			REQUIRE(*token == 7);
			ended++;
		});
		timers[i].arm_in(0s);
	}
	ready++;
	wait_until([&] { return ended == 2; });
	wheel.reset();
	timers[0] = {};
	timers[1] = {};
	wait_until([&] { return token.use_count() == 1; });
}

TEST(callbacks_may_destroy_each_others_timers)
{
	for (int round = 0; round < rounds; round++)
		in_two_callbacks(
			[](int i, auto &, auto &timers) { timers[!i] = {}; });
}

TEST(callback_may_destroy_the_wheel_while_another_destroys_its_timer)
{
	for (int round = 0; round < rounds; round++)
		in_two_callbacks([](int i, auto &wheel, auto &timers) {
			if (i)
				wheel.reset();
			else
				timers[1] = {};
		});
}

TEST(wheel_may_be_destroyed_while_other_threads_use_its_timers)
{
	for (int round = 0; round < rounds; round++) {
		auto wheel = std::make_unique<ktwheel::wheel>(open_wheel());
		ktwheel::timer timer(*wheel, [] {});
		ktwheel::retry retry(*wheel, { 1us }, [](auto) {});
		std::atomic<bool> used = false;
		std::thread user([&] {
			const auto use = [&] {
				for (;; used = true) {
					timer.arm_in(0s);
					timer.arm_at(
						std::chrono::system_clock::now());
					retry.start(
						{},
						std::chrono::system_clock::now());
					timer.cancel_sync();
				}
			};

			REQUIRE(error_of(use) == EINVAL);
		});

		wait_until([&] { return used.load(); });
		wheel.reset();
		user.join();
	}
}

TEST(callable_outlives_a_callback_while_timer_and_wheel_are_destroyed_at_once)
{
	for (int round = 0; round < rounds; round++) {
		auto wheel = std::make_unique<ktwheel::wheel>(open_wheel());
		std::atomic<bool> running = false, closing = false;
		ktwheel::timer timer(*wheel,
				     [&, owned = std::make_unique<int>(7)] {
					     running = true;
					     for (int i = 0; i < round % 20;
						  i++)
						     std::this_thread::yield();
					     REQUIRE(*owned == 7);
					     running = false;
				     });
		std::thread closer([&] {
			wait_until([&] { return closing.load(); });
			wheel.reset();
		});

		timer.arm_in(0s);
		closing = true;
		for (int i = 0; i < round % 7; i++)
			std::this_thread::yield();
		timer = {};
		REQUIRE(!running);
		closer.join();
	}
}

TEST(callback_may_replace_its_timer_while_its_owner_waits_to_destroy_it)
{
	ktwheel::wheel wheel = open_wheel();
	const auto token = std::make_shared<int>();
	std::atomic<bool> began = false;
	ktw_info info;
	{
		ktwheel::timer timer(wheel, [&, token] {
			began = true;
			/* The destructor cancels the timer before it waits. */
			wait_until([&] { return !timer.pending(); });
			timer = ktwheel::timer(wheel, [token] {});
			timer.arm_in(1h);
		});

		timer.arm_every(wheel.now(), 1h);
		wait_until([&] { return began.load(); });
	}
	REQUIRE(!ktw_get_info(wheel.native_handle(), &info) && !info.timers);
	wait_until([&] { return token.use_count() == 1; });
}
