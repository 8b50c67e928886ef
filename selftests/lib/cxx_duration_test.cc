// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan */
/* Durations and time points of every precision in <ktwheel.hpp>. */
#include <ktwheel.hpp>

#include <array>
#include <cmath>
#include <random>

#include "harness.hpp"

using namespace std::chrono_literals;
namespace chrono = std::chrono;

using ktwheel::time_point;
using std::int64_t;

static constexpr time_point never = time_point::max();

static void nothing()
{
}

template <class Rep, class Period = std::ratio<1>>
static constexpr std::uint64_t ns_of(Rep count)
{
	return ktwheel::duration(chrono::duration<Rep, Period>(count)).ns();
}

static_assert(ns_of<int, std::milli>(3) == 3000000);
static_assert(ns_of<int, std::pico>(1) == 1);
static_assert(ns_of<int, std::pico>(1000) == 1);
static_assert(ns_of<int, std::pico>(1001) == 2);
static_assert(ns_of<int, std::ratio<1, 3>>(4) == 1333333334);
static_assert(ns_of<std::int64_t, std::ratio<1, 3>>(27000000001) ==
	      9000000000333333334);
static_assert(ns_of<std::uint64_t, std::pico>(UINT64_MAX) == 18446744073709552);
static_assert(ns_of<std::int8_t>(127) == 127000000000);
static_assert(ns_of<std::int64_t>(9223372036) == 9223372036000000000);
static_assert(ns_of<std::int64_t>(9223372037) >= INT64_MAX);
static_assert(ns_of<std::int64_t>(18446744074) >= INT64_MAX);
static_assert(ns_of<std::int64_t>(INT64_MIN) == 0);
static_assert(ns_of<double, std::nano>(0.25) == 1);
static_assert(ns_of<double>(1.5) == 1500000000);
static_assert(ns_of<float>(-0.5F) == 0);
static_assert(!std::is_convertible_v<int, ktwheel::duration>);
static_assert(!std::is_convertible_v<chrono::seconds, ktwheel::instant>);
static_assert(!std::is_convertible_v<ktwheel::instant, ktwheel::duration>);
static_assert(ns_of<double>(0.1) == 100000000);
static_assert(ns_of<float>(0.1F) == 100000000);
static_assert(ns_of<long double>(0.1L) == 100000000);
static_assert(ns_of<double>(1.0 / 3) == 333333334);
static_assert(ns_of<int, std::exa>(1) >= INT64_MAX);

/* With -ffast-math, an infinity or a NaN can only arise while the program runs. */
TEST(huge_times_never_come_and_negative_ones_are_due_now)
{
	using seconds = chrono::duration<double>;
	ktwheel::wheel wheel(backend_options);
	ktwheel::timer timer(wheel, nothing);
	const std::array<ktwheel::duration, 5> huge = {
		chrono::hours::max(), chrono::nanoseconds::max(),
		chrono::duration<std::uint64_t, std::nano>::max(),
		seconds(1e30), seconds(strtod("inf", nullptr))
	};

	REQUIRE(wheel.wait_for(1ms) == 0);
	for (const auto delay : huge) {
		timer.arm_in(delay);
		REQUIRE(timer.pending() && timer.deadline() == never);
		REQUIRE(wheel.wait_for(-1s) == 0);
	}
	timer.arm_at(
		chrono::time_point<chrono::steady_clock, chrono::hours>::max());
	REQUIRE(timer.deadline() == never);
	timer.arm_in(chrono::hours::min());
	REQUIRE(error_of([&] {
			timer.arm_in(seconds(strtod("nan", nullptr)));
		}) == EDOM);
	REQUIRE(timer.deadline() <= wheel.now());
	REQUIRE(wheel.wait_for(chrono::hours::max()) == 1);
	timer.arm_at(ktwheel::time_point::min());
	REQUIRE(wheel.wait() == 1);
}

template <std::intmax_t num, std::intmax_t den = 1>
using units = chrono::duration<int64_t, std::ratio<num, den>>;

template <class Rep>
using seconds_in = chrono::duration<Rep>;

template <class Duration>
static auto steady_at(Duration since_epoch)
{
	return chrono::time_point<chrono::steady_clock, Duration>(since_epoch);
}

static time_point at(int64_t ns)
{
	return time_point(chrono::nanoseconds(ns));
}

/* A timer on a manual clock, which counts its periods. */
struct bench {
	static ktw_options options()
	{
		ktw_options manual = {};

		manual.backend = KTW_BACKEND_MANUAL;
		return manual;
	}

	/* Returns the next deadline once the clock has reached @now. */
	time_point next_after(time_point now)
	{
		wheel.set_time(now);
		wheel.dispatch();
		return timer.deadline();
	}

	std::uint64_t periods = 0;
	ktwheel::wheel wheel{ options() };
	ktwheel::timer timer{ wheel, [this](ktwheel::expiry expiry) {
				     periods += expiry.count;
			     } };
};

/* Whether exactly @count periods last @ns, and so do a million times as many. */
static bool keeps_time(ktwheel::duration period, std::uint64_t count,
		       int64_t ns)
{
	bench b;

	b.timer.arm_every(at(0), period);
	for (const int64_t times : { 1, 2, 1000000 }) {
		b.next_after(at(ns * times - 1));
		if (b.timer.deadline() != at(ns * times))
			return false;
		b.next_after(at(ns * times));
		if (b.periods != count * static_cast<std::uint64_t>(times) + 1)
			return false;
	}
	return true;
}

static constexpr int64_t second = 1000000000;

TEST(integer_periods_do_not_drift)
{
	REQUIRE(keeps_time(units<1, 3>(1), 3, second));
	REQUIRE(keeps_time(units<1, 44100>(1), 44100, second));
	REQUIRE(keeps_time(units<1001, 30000>(1), 30000, 1001 * second));
	REQUIRE(keeps_time(units<1, 1000000000000>(1500), 2, 3));
	REQUIRE(keeps_time(units<1, 1000000000000>(1), 1000, 1));
	REQUIRE(keeps_time(chrono::duration<int, std::atto>(1), second, 1));
	REQUIRE(keeps_time(units<1, INT64_C(1) << 32>(1), 1 << 23, 1953125));
	REQUIRE(keeps_time(units<7, INT64_MAX>(INT64_MAX / 49), 7, second));
}

template <class Rep>
static void check_floating_periods()
{
	const auto ratio = [](int num, int den) {
		/* Otherwise -ffast-math would multiply by the reciprocal. */
		const volatile Rep divisor = static_cast<Rep>(den);

		return seconds_in<Rep>(static_cast<Rep>(num) / divisor);
	};

	for (const int den :
	     { 3, 7, 10, 60, 1000, 44100, 48000, 1000000, 1000000000 })
		REQUIRE(keeps_time(ratio(1, den),
				   static_cast<unsigned int>(den), second));
	for (int num = 1; num < 300; num++) {
		REQUIRE(keeps_time(ratio(num, 7), 7, num * second));
		REQUIRE(keeps_time(ratio(num, 1000), 1, num * 1000000));
	}
	REQUIRE(keeps_time(chrono::duration<Rep, std::nano>(Rep{ 1 } / 10), 10,
			   1));
	REQUIRE(keeps_time(chrono::duration<Rep, std::ratio<60>>(Rep{ 1 } / 7),
			   7, 60 * second));
}

TEST(floating_periods_are_the_simplest_fraction)
{
	check_floating_periods<float>();
	check_floating_periods<double>();
	check_floating_periods<long double>();
	REQUIRE(keeps_time(seconds_in<double>(1001.0 / 30000), 30000,
			   1001 * second));
}

TEST(decimals_with_many_digits_are_taken_as_written)
{
	std::mt19937_64 random;

	REQUIRE(keeps_time(seconds_in<double>(0.123456789), 1, 123456789));
	REQUIRE(keeps_time(seconds_in<float>(0.12345F), 1, 123450000));
	for (int i = 0; i < 10000; i++) {
		const std::uint64_t ns = random() % (2000 * KTW_SEC) >> i % 40;

		REQUIRE(ns_of(static_cast<double>(ns) / 1e9) == ns);
	}
}

TEST(one_shots_and_periods_agree_on_any_floating_value)
{
	std::mt19937_64 random;
	bench b;
	const auto check = [&](auto value, long double error) {
		const long double ns = value.count() * 1e9L;

		b.timer.arm_in(value);
		const int64_t got =
			b.timer.deadline().time_since_epoch().count();

		REQUIRE(got >= ns * (1 - error) && got < ns * (1 + error) + 1);
		b.timer.arm_every(steady_at(value), 1s);
		REQUIRE(b.timer.deadline() == at(got));
	};

	for (int i = 0; i < 3000; i++) {
		const long double value =
			std::ldexp(static_cast<long double>(random()),
				   -32 - i % 90);

		check(seconds_in<float>(static_cast<float>(value)), 0x1p-22L);
		check(seconds_in<double>(static_cast<double>(value)), 0x1p-51L);
		check(seconds_in<long double>(value), 0x1p-51L);
	}
}

TEST(period_too_fine_for_the_library_is_rounded_up_too_little_to_tell)
{
	using irregular = units<6700417, INT64_C(2305843009213693951)>;
	bench b;

	/* This is four billion times the exact period, rounded up. */
	b.timer.arm_every(at(0), irregular(344134));
	REQUIRE(b.next_after(at(3999997041715 - 1)) == at(3999997041715));
	REQUIRE(b.periods == 4000000000);
	const time_point now = b.wheel.now();

	b.timer.arm_every(now + 1ns, seconds_in<double>(1e-300));
	REQUIRE(b.next_after(now + 5ns) == now + 6ns);
}

TEST(every_call_takes_a_tenth_as_a_tenth)
{
	const seconds_in<float> tenth(0.1F);
	bench b;
	ktwheel::retry retry(b.wheel, { tenth }, [](auto) {});

	b.timer.arm_in(tenth);
	REQUIRE(b.timer.deadline() == time_point(100ms));
	b.timer.arm_at(steady_at(tenth));
	REQUIRE(b.timer.deadline() == time_point(100ms) && b.timer.cancel());
	b.wheel.set_time(steady_at(tenth));
	REQUIRE(b.wheel.now() == time_point(100ms));
	REQUIRE(!b.wheel.wait_for(tenth) && b.wheel.now() == time_point(200ms));
	retry.start();
	REQUIRE(b.wheel.wait() == 1 && b.wheel.now() == time_point(300ms));
}

TEST(sum_with_a_time_point_loses_no_digits_and_does_not_overflow)
{
	const time_point date = at(1800000000 * second + 1);
	bench b;
	const auto deadline_for = [&](auto time) {
		b.timer.arm_at(time);
		return b.timer.deadline();
	};
	auto sum = date + seconds_in<double>(0.25);

	REQUIRE(deadline_for(date + seconds_in<float>(0.1F)) == date + 100ms);
	REQUIRE(deadline_for(0.1s + date - 1h) == date - 1h + 100ms);
	REQUIRE(deadline_for(date - units<1, 44100>(1)) == date - 22675ns);
	REQUIRE(deadline_for(date + units<1, 3>(1) + units<1, 6>(1)) ==
		date + 500ms);
	REQUIRE(deadline_for(sum += 1s) == date + 1250ms);
	REQUIRE(deadline_for(sum -= 500.0ms) == date + 750ms);
	REQUIRE(deadline_for(sum = date) == date);
	REQUIRE(deadline_for(date + chrono::hours::max()) == never);
	REQUIRE(deadline_for(date - chrono::hours::min()) == never);
	REQUIRE(at(5) + units<1, 3>(3) - at(5) == 1s);
}

TEST(first_deadline_keeps_its_fraction)
{
	const auto check = [](auto first) {
		bench b;

		b.timer.arm_every(first, units<1, 3>(1));
		REQUIRE(b.timer.deadline() == at(333333334));
		REQUIRE(b.next_after(at(700000000)) == at(second));
		b.timer.arm_rate(first, 3);
		REQUIRE(b.next_after(at(1700000000)) == at(2 * second));
	};

	check(steady_at(units<1, 3>(1)));
	check(steady_at(seconds_in<float>(1.0F / 3)));
	check(at(0) + seconds_in<double>(1.0 / 3));
	check(at(second) - units<1, 3>(2));
}

TEST(first_deadline_before_the_epoch_keeps_its_phase)
{
	bench b;
	const auto first_of = [&](auto first, auto period) {
		b.timer.arm_every(first, period);
		return b.timer.deadline();
	};

	REQUIRE(first_of(time_point(-250ms), 1s) == time_point(750ms));
	REQUIRE(first_of(time_point(-2s), 1s) == at(0));
	REQUIRE(first_of(steady_at(-0.1s), 1s) == time_point(900ms));
	REQUIRE(first_of(steady_at(units<1, 3>(-4)), units<1, 3>(1)) == at(0));
	REQUIRE(first_of(time_point::min(), 1s) == at(145224192));
	/* 2^63 is one more than a multiple of 7. */
	REQUIRE(first_of(steady_at(chrono::hours::min()), 7h) ==
		time_point(6h));
	REQUIRE(first_of(at(5) + seconds_in<double>(-0x1p63), 7s) ==
		at(5) + 6s);
	REQUIRE(first_of(time_point(-1s), chrono::hours::max()) == at(0));
	REQUIRE(error_of([&] { first_of(time_point(-1s), 0s); }) == EINVAL);
	REQUIRE(error_of([&] { b.timer.arm_rate(time_point(-1s), 0); }) ==
		EDOM);
	b.timer.arm_rate(time_point(-1500ms), 3);
	REQUIRE(b.timer.deadline() == at(166666667));
	REQUIRE(b.next_after(at(166666667)) == time_point(500ms));
}
