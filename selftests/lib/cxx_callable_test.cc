// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan */
/* Which callables the constructors of <ktwheel.hpp> refuse. */
#include <ktwheel.hpp>

#include <functional>

#include "harness.hpp"

using namespace std::chrono_literals;

/* It can be called as a timer's or as a retry's callback. */
struct callable {
	void operator()(ktwheel::retry_event = {}) const
	{
	}

	bool filled = false;
};

struct with_explicit_bool : callable {
	explicit operator bool() const
	{
		return filled;
	}
};

struct with_implicit_bool : callable {
	operator bool() const
	{
		return filled;
	}
};

/* Classes from before C++11, such as boost::function, have this. */
struct with_not : callable {
	bool operator!() const
	{
		return !filled;
	}
};

template <class To>
struct converts : callable {
	operator To() const
	{
		return {};
	}
};

struct converts_to_anything : callable {
	template <class To>
	operator To() const
	{
		return {};
	}
};

template <class Function>
static int timer_error(Function function)
{
	ktwheel::wheel wheel(backend_options);

	return error_of([&] {
		ktwheel::timer timer(wheel, std::move(function));

		timer.arm_in(0s);
		REQUIRE(wheel.wait() == 1);
	});
}

template <class Function>
static int retry_error(Function function)
{
	ktwheel::wheel wheel(backend_options);

	return error_of(
		[&] { ktwheel::retry(wheel, { 1s }, std::move(function)); });
}

template <class Function>
static bool all_give(int error, Function function)
{
	return timer_error(function) == error &&
	       retry_error(function) == error &&
	       timer_error(std::ref(function)) == error &&
	       retry_error(std::cref(function)) == error;
}

static void nothing()
{
}

TEST(empty_function_objects_are_refused)
{
	std::function<void()> function;

	REQUIRE(timer_error(function) == EINVAL);
	REQUIRE(timer_error(std::ref(function)) == EINVAL);
	REQUIRE(retry_error(std::function<void(ktwheel::retry_event)>()) ==
		EINVAL);
	function = nothing;
	REQUIRE(!timer_error(function) && !timer_error(std::ref(function)));
#ifdef __cpp_lib_move_only_function
	REQUIRE(timer_error(std::move_only_function<void()>()) == EINVAL);
	REQUIRE(!timer_error(std::move_only_function<void()>(nothing)));
#endif
}

TEST(null_pointers_are_refused)
{
	void (*function)() = nullptr;
	std::uint64_t ktwheel::expiry::*member = nullptr;

	REQUIRE(timer_error(function) == EINVAL &&
		timer_error(member) == EINVAL);
	REQUIRE(timer_error(std::ref(function)) == EINVAL);
	REQUIRE(timer_error(std::ref(member)) == EINVAL);
	REQUIRE(!timer_error(nothing) && !timer_error(std::ref(nothing)));
	REQUIRE(!timer_error(&ktwheel::expiry::count));
}

TEST(class_that_tests_false_is_refused)
{
	for (const bool filled : { false, true }) {
		const int error = filled ? 0 : EINVAL;

		REQUIRE(all_give(error, with_explicit_bool{ { filled } }));
		REQUIRE(all_give(error, with_implicit_bool{ { filled } }));
		REQUIRE(all_give(error, with_not{ { filled } }));
	}
}

TEST(other_conversions_are_no_reason_to_refuse)
{
	REQUIRE(all_give(0, callable{}) && all_give(0, converts<int>{}));
	REQUIRE(all_give(0, converts<const char *>{}));
	REQUIRE(all_give(0, converts_to_anything{}));
	REQUIRE(!timer_error([] {}) && !retry_error([](auto) {}));
}
