// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan */
/* ktwheel::retry passes every setting on. retry_test.c tests what they do. */
#include <ktwheel.hpp>

#include "harness.hpp"

using namespace std::chrono_literals;

using times = std::vector<std::chrono::nanoseconds>;

/* Returns the times of a retry's callbacks on a manual clock. */
template <class Start>
static times schedule(const ktwheel::retry_policy &policy, Start start)
{
	ktw_options options = {};
	times seen;

	options.backend = KTW_BACKEND_MANUAL;
	ktwheel::wheel wheel(options);
	ktwheel::retry retry(wheel, policy, [&](auto) {
		seen.push_back(wheel.now().time_since_epoch());
	});

	start(retry);
	while (wheel.timeout())
		wheel.wait();
	return seen;
}

static void start(ktwheel::retry &retry)
{
	retry.start();
}

static constexpr ktwheel::retry_policy for_5s = { 1s, {}, 2, 0, 0, 0, 5s };

TEST(total_ends_the_schedule)
{
	REQUIRE(schedule(for_5s, start) == times{ 1s, 3s, 5s });
}

TEST(random_factor_is_drawn_once)
{
	ktwheel::retry_policy policy = { 2s, {}, 2, 0, 2, 7 };

	policy.random_factor = 1.5;
	const times seen = schedule(policy, start);

	REQUIRE(seen.size() == 2 && seen[0] > 2s && seen[0] <= 3s);
	REQUIRE(std::chrono::abs(seen[1] - 3 * seen[0]) <= 3ns);
}

TEST(start_may_have_its_own_first_wait_and_deadline)
{
	using ktwheel::time_point;

	REQUIRE(schedule(for_5s, [](auto &retry) { retry.start(1.5s); }) ==
		times{ 1500ms, 4500ms, 5s });
	REQUIRE(schedule(for_5s, [](auto &retry) {
			retry.start(2s, time_point(7s));
		}) == times{ 2s, 6s, 7s });
	REQUIRE(schedule(for_5s, [](auto &retry) {
			retry.start({}, time_point(-1s));
		}) == times{ 1ns });
}

TEST(slack_lets_a_wait_end_late)
{
	const times seen = schedule(for_5s, [](auto &retry) {
		retry.set_slack(0.1s);
		retry.start();
	});

	REQUIRE(seen[0] > 1s && seen[0] <= 1100ms);
	REQUIRE(error_of([] { ktwheel::retry().set_slack(1s); }) == EINVAL);
}
