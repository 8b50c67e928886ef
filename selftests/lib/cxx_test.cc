// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan tsan module */
/* The types of <ktwheel.hpp>. */
#include <fcntl.h>
#include <ktwheel.hpp>
#include <signal.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <future>
#include <stdexcept>
#include <thread>

#include "harness.hpp"

using namespace std::chrono_literals;

static constexpr ktwheel::time_point never = ktwheel::time_point::max();

static ktwheel::wheel open_wheel(std::uint32_t flags = 0)
{
	ktw_options options = backend_options;

	options.flags = flags;
	return ktwheel::wheel(options);
}

static void nothing()
{
}

TEST(callable_may_take_the_expiry_or_nothing_and_be_move_only)
{
	ktwheel::wheel wheel = open_wheel();
	const auto deadline = wheel.now() + 1ms;
	ktwheel::expiry seen = {};
	int sum = 0;
	ktwheel::timer plain(wheel, [&sum, owned = std::make_unique<int>(
						   7)]() mutable {
		sum += (*owned)++;
	});
	ktwheel::timer told(
		wheel, [&](const ktwheel::expiry &expiry) { seen = expiry; },
		KTW_EXACT);

	for (int round = 0; round < 2; round++) {
		plain.arm_in(100us);
		REQUIRE(plain.pending() && wheel.timeout());
		REQUIRE(wheel.wait() == 1 && !plain.pending());
	}
	REQUIRE(sum == 15 && !wheel.timeout() && wheel.timeout_ms() == -1);
	told.arm_at(deadline + 1h);
	told.arm_by(deadline);
	told.arm_by(deadline + 1s);
	REQUIRE(told.deadline() == deadline && wheel.wait() == 1);
	REQUIRE(seen.deadline == deadline && seen.fired >= deadline);
	REQUIRE(seen.count == 1 && told.deadline() == never);

	told.arm_every(deadline, 1h);
	REQUIRE(wheel.wait() == 1 && told.deadline() == deadline + 1h);
	told.arm_rate(deadline, 1, 7200);
	REQUIRE(wheel.wait() == 1 && told.deadline() == deadline + 2h);
	REQUIRE(told.cancel() && !told.cancel_sync());
	REQUIRE(wheel.wait_for(1ms) == 0 && wheel.now() >= deadline + 1ms);
}

TEST(errors_are_system_errors)
{
	ktw_options options = backend_options;

	options.tick_ns = 1;
	REQUIRE(error_of([&] { ktwheel::wheel{ options }; }) == EINVAL);
	options.tick_ns = 0;
	options.max_timers = 1;
	ktwheel::wheel wheel(options);
	void (*const null)() = nullptr;

	REQUIRE(error_of([&] { ktwheel::timer(wheel, null); }) == EINVAL);
	REQUIRE(error_of([&] { ktwheel::retry(wheel, {}, [](auto) {}); }) ==
		EINVAL);
	ktwheel::timer timer(wheel, nothing);

	REQUIRE(error_of([&] { ktwheel::timer(wheel, nothing); }) == ENOSPC);
	REQUIRE(error_of([&] { timer.arm_every(wheel.now(), -1s); }) == EINVAL);
	REQUIRE(error_of([&] { open_wheel(KTW_THREAD).wait(); }) == EBUSY);
}

static constexpr ktwheel::retry_policy three_attempts = { 1ms, 1s, 2, 0, 3 };

TEST(wheel_timer_and_retry_may_be_destroyed_in_any_order)
{
	std::array<int, 3> order = { 0, 1, 2 };

	do {
		for (const std::uint32_t flags : { 0U, KTW_THREAD }) {
			const auto token = std::make_shared<int>();
			auto wheel = std::make_unique<ktwheel::wheel>(
				open_wheel(flags));
			auto timer =
				std::make_unique<ktwheel::timer>(*wheel,
								 [token] {});
			auto retry = std::make_unique<ktwheel::retry>(
				*wheel, three_attempts, [token](auto) {});

			timer->arm_every(wheel->now(), 1ms);
			retry->start();
			for (const int next : order)
				next == 0 ? wheel.reset() :
				next == 1 ? timer.reset() :
					    retry.reset();
			REQUIRE(token.use_count() == 1);
		}
	} while (std::next_permutation(order.begin(), order.end()));
}

static void require_empty(ktwheel::timer &timer)
{
	REQUIRE(!timer.pending() && !timer.cancel());
	REQUIRE(timer.deadline() == never);
	REQUIRE(error_of([&] { timer.arm_in(1s); }) == EINVAL);
	REQUIRE(error_of([&] { timer.arm_at(never); }) == EINVAL);
}

TEST(timer_without_a_wheel_is_idle_and_cannot_be_armed)
{
	ktwheel::timer timer;
	ktwheel::retry retry;
	int fd;

	require_empty(timer);
	{
		ktwheel::wheel wheel = open_wheel();

		fd = wheel.fd();
		timer = ktwheel::timer(wheel, nothing);
		retry = ktwheel::retry(wheel, three_attempts, [](auto) {});
		timer.arm_in(1h);
		retry.start();
	}
	REQUIRE(fcntl(fd, F_GETFD) == -1);
	require_empty(timer);
	REQUIRE(!retry.ack() && error_of([&] { retry.start(); }) == EINVAL);
}

TEST(pending_timers_and_their_wheel_may_be_moved)
{
	ktwheel::wheel first = open_wheel(), second = open_wheel();
	ktwheel::timer orphan(second, nothing);
	std::vector<ktwheel::timer> timers;
	int runs = 0;

	for (int i = 0; i < 100; i++)
		timers.emplace_back(first, [&] { runs++; }).arm_in(1ms);
	timers.erase(timers.begin());
	std::swap(timers[0], timers[0]);
	second = std::move(first);
	require_empty(orphan);
	REQUIRE(error_of([&] { first.wait(); }) == EINVAL);
	while (second.timeout())
		second.wait();
	REQUIRE(runs == 99);
}

TEST(exception_reaches_the_caller_and_loses_no_timer)
{
	const auto token = std::make_shared<int>();
	ktwheel::wheel wheel = open_wheel();
	int runs = 0;
	ktwheel::timer thrower, bystander(
					wheel, [&] { runs++; }, KTW_EXACT);

	thrower = ktwheel::timer(
		wheel,
		[&, token] {
			if (runs)
				thrower = {};
			throw std::system_error(EPIPE, std::generic_category());
		},
		KTW_EXACT);
	for (int round = 0; round < 2; round++) {
		thrower.arm_at(ktwheel::time_point());
		bystander.arm_at(ktwheel::time_point());
		REQUIRE(error_of([&] { wheel.wait(); }) == EPIPE);
		REQUIRE(runs == round && wheel.dispatch() == 1);
	}
	REQUIRE(token.use_count() == 1);
}

TEST(exception_on_a_timer_thread_calls_terminate)
{
	const int status = status_of([] {
		ktwheel::wheel wheel = open_wheel(KTW_THREAD);
		ktwheel::timer timer(wheel,
				     [] { throw std::runtime_error("lost"); });

		std::set_terminate([] { _exit(42); });
		timer.arm_in(0s);
		std::this_thread::sleep_for(1h);
	});

	REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 42);
}

TEST(callback_may_destroy_its_timer_and_wheel_and_keeps_its_captures)
{
	for (const std::uint32_t flags : { 0U, KTW_THREAD }) {
		for (const bool wheel_first : { false, true }) {
			auto wheel = std::make_unique<ktwheel::wheel>(
				open_wheel(flags));
			auto timer = std::make_unique<ktwheel::timer>();
			ktwheel::timer bystander(*wheel, nothing);
			std::promise<long> promise;
			auto owners = promise.get_future();
			std::promise<void> armed;
			auto token = std::make_shared<int>();
			const std::weak_ptr<int> watcher = token;

			*timer = ktwheel::timer(
				*wheel, [&, token = std::move(token),
					 result = std::move(promise),
					 go = armed.get_future()]() mutable {
					go.wait();
					if (wheel_first)
						wheel.reset();
					timer.reset();
					wheel.reset();
					result.set_value(watcher.use_count());
				});
			timer->arm_in(0s);
			armed.set_value();
			REQUIRE(flags || wheel->wait() == 1);
			REQUIRE(owners.get() == 1);
			require_empty(bystander);
			while (!watcher.expired())
				std::this_thread::yield();
		}
	}
}

TEST(destructor_waits_for_a_callback_that_arms_its_timer_again)
{
	ktwheel::wheel wheel = open_wheel(KTW_THREAD);
	std::atomic<int> started = 0, ended = 0;

	{
		ktwheel::timer timer(wheel, [&] {
			started++;
			std::this_thread::sleep_for(2ms);
			timer.arm_in(0s);
			ended++;
		});

		timer.arm_in(0s);
		while (started < 2)
			std::this_thread::yield();
	}
	REQUIRE(started == ended);
}

TEST(child_of_fork_may_destroy_its_copies_in_any_order)
{
	auto wheel = std::make_unique<ktwheel::wheel>(open_wheel());
	auto before = std::make_unique<ktwheel::timer>(*wheel, nothing);
	ktwheel::timer after(*wheel, nothing);
	const int error =
		backend_options.backend == KTW_BACKEND_MANUAL ? 0 : ECHILD;

	after.arm_in(1ms);
	REQUIRE(!status_of([&] {
		REQUIRE(error_of([&] { after.arm_in(1h); }) == error);
		before.reset();
		wheel.reset();
		after = {};
	}));
	REQUIRE(wheel->wait() == 1);
}

TEST(signal_handler_ends_a_wait_without_an_exception)
{
	const itimerval every_5ms = { { 0, 5000 }, { 0, 5000 } }, off = {};
	ktwheel::wheel wheel = open_wheel();

	signal(SIGALRM, [](int) {});
	setitimer(ITIMER_REAL, &every_5ms, nullptr);
	REQUIRE(wheel.wait_for(1h) == 0);
	setitimer(ITIMER_REAL, &off, nullptr);
}

TEST(timer_and_retry_may_change_wheels)
{
	ktwheel::wheel to = open_wheel();
	auto from = std::make_unique<ktwheel::wheel>(open_wheel());
	std::vector<ktwheel::retry_event> events;
	bool fired = false;
	ktwheel::timer timer(*from, [&] { fired = true; });
	ktwheel::retry retry(*from, three_attempts,
			     [&](ktwheel::retry_event event, ktwheel::expiry) {
				     events.push_back(event);
			     });

	timer.arm_in(1ms);
	retry.start();
	timer.detach();
	retry.detach();
	from.reset();
	timer.attach(to);
	retry.attach(to);
	while (to.timeout())
		to.wait();
	REQUIRE(fired && retry.attempts() == 3);
	REQUIRE(events == std::vector{ ktwheel::retry_event::resend,
				       ktwheel::retry_event::resend,
				       ktwheel::retry_event::give_up });
}
