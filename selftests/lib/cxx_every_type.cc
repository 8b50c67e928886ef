// SPDX-License-Identifier: GPL-2.0-only
/* A plug-in that uses all of <ktwheel.hpp>. cxx_compile_test.sh reads its symbols. */
#include <ktwheel.hpp>

using namespace std::chrono_literals;
namespace chrono = std::chrono;

template <class Point, class Duration>
static void use_times(ktwheel::wheel &wheel, Point time, Duration duration)
{
	std::function<void(ktwheel::expiry)> function = [](auto) {};
	ktwheel::timer timer(wheel, std::ref(function));
	ktwheel::retry retry(wheel, { duration }, [](auto) {});

	timer.arm_in(duration);
	timer.arm_at(time + duration);
	timer.arm_by(time - duration);
	timer.arm_every(time + duration, duration);
	timer.arm_rate(time, 3);
	timer.set_slack(duration);
	retry.start(duration, time);
	retry.set_slack(duration);
	wheel.wait_for(duration);
	wheel.wait_until(time);
	wheel.set_time(time);
}

extern "C" bool use_every_type()
{
	ktwheel::wheel wheel;
	ktwheel::timer timer;
	ktwheel::retry retry;

	use_times(wheel, wheel.now(), 1ms);
	use_times(wheel, ktwheel::time_point::max(), 0.1s);
	use_times(wheel, chrono::steady_clock::now(),
		  chrono::duration<float>(1));
	use_times(wheel, chrono::system_clock::now(),
		  chrono::duration<int, std::ratio<1, 3>>(1));
	wheel = {};
	timer = ktwheel::timer(wheel, [] {});
	retry = {};
	timer.detach();
	timer.attach(wheel);
	retry.detach();
	retry.attach(wheel);
	retry.start();
	wheel.clear();
	wheel.trim();
	return wheel.wait() && wheel.dispatch() && wheel.fd() &&
	       wheel.timeout() && wheel.timeout_ms() && timer.pending() &&
	       timer.cancel() && timer.cancel_sync() &&
	       timer.deadline() > wheel.now() && retry.ack() &&
	       retry.attempts();
}
