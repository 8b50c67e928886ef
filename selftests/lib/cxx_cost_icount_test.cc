// SPDX-License-Identifier: GPL-2.0-only
/*
 * What arming costs in C++, and with ktw_arm_by(), beside ktw_arm_at() in C. This
 * needs "selftests/vm/run --icount", where an instruction takes a nanosecond.
 */
#include <ktwheel.hpp>

#include <algorithm>
#include <new>

#include "harness.hpp"

using namespace std::chrono_literals;

static std::size_t allocations;

[[gnu::noinline]] void *operator new(std::size_t size)
{
	void *memory = malloc(size);

	REQUIRE(memory);
	allocations++;
	return memory;
}

[[gnu::noinline]] void operator delete(void *memory) noexcept
{
	free(memory);
}

void operator delete(void *memory, std::size_t) noexcept
{
	operator delete(memory);
}

TEST(arming_cancelling_and_expiring_allocate_nothing)
{
	ktwheel::wheel wheel(backend_options);
	const std::size_t at_first = allocations;
	ktwheel::timer timer(wheel, [] {});
	ktwheel::retry retry(wheel, { 1ms }, [](auto) {});

	REQUIRE(allocations == at_first + 2);
	timer.arm_in(1h);
	timer.arm_at(wheel.now() + 1min);
	timer.arm_by(wheel.now());
	REQUIRE(wheel.wait() == 1);
	timer.arm_every(wheel.now(), 1ms);
	REQUIRE(wheel.wait() == 1 && timer.cancel());
	retry.start();
	REQUIRE(wheel.wait() == 1 && retry.ack());
	REQUIRE(allocations == at_first + 2);
}

/*
 * Returns the instructions that @arm takes, with its loop, for a deadline that is
 * @step later each time. The best of several rounds has no interrupt in it. The rounds
 * span several ticks, because reading the clock costs more in the first tick of a second.
 */
template <class Arm>
[[gnu::noinline]] static long cost(const char *name, long step, Arm arm)
{
	constexpr int calls = 1000;
	ktwheel::wheel wheel(backend_options);
	ktwheel::timer timer(wheel, [] {});
	const ktwheel::time_point filed = wheel.now() + 1h;
	std::chrono::nanoseconds best = 1s;

	timer.arm_at(filed);
	REQUIRE(!ktw_flush(wheel.native_handle()));
	for (int round = 0; round < 20; round++) {
		ktwheel::time_point deadline = filed + 1h;

		usleep(1000);
		timer.arm_at(deadline);
		const auto start = std::chrono::steady_clock::now();

		for (int i = 0; i < calls; i++)
			arm(timer, deadline += step * 1ns);
		best = std::min(best, std::chrono::steady_clock::now() - start);
	}
	printf("# %s: %ld\n", name, static_cast<long>(best.count() / calls));
	return best.count() / calls;
}

/* A C caller that tests the result, as C++ does. */
template <int (*call)(ktw_timer *, std::uint64_t)>
static constexpr auto in_c = [](ktwheel::timer &timer, ktwheel::time_point at) {
	if (call(timer.native_handle(), at.time_since_epoch().count()) < 0)
		abort();
};

/* What it may take to count a negative time as zero, or to compare deadlines. */
static constexpr long allowance = 4;

TEST(arming_costs_what_it_does_in_c)
{
	REQUIRE(cost("arm_at", 1, [](auto &timer, auto at) {
			timer.arm_at(at);
		}) <= cost("ktw_arm_at", 1, in_c<ktw_arm_at>) + allowance);
	REQUIRE(cost("arm_in", 1, [](auto &timer, auto at) {
			timer.arm_in(at.time_since_epoch());
		}) <= cost("ktw_arm_in", 1, in_c<ktw_arm_in>) + allowance);
}

TEST(arm_by_costs_what_arm_at_does)
{
	REQUIRE(cost("ktw_arm_by, later", 1, in_c<ktw_arm_by>) <=
		cost("ktw_arm_at, later", 1, in_c<ktw_arm_at>) + allowance);
	REQUIRE(cost("ktw_arm_by, earlier", -1, in_c<ktw_arm_by>) <=
		cost("ktw_arm_at, earlier", -1, in_c<ktw_arm_at>) + allowance);
}
