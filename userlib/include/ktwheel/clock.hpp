/* SPDX-License-Identifier: MIT */
/* Part of <ktwheel.hpp>: converting between clocks. */
#ifndef KTWHEEL_CLOCK_HPP
#define KTWHEEL_CLOCK_HPP

#include "times.hpp"

namespace ktwheel::detail
{

/* The clock of a wheel. A timer keeps a copy, since all its wheels have one clock. */
class wheel_clock
{
public:
	/* This is for an object that has no wheel. */
	wheel_clock() noexcept = default;

	explicit wheel_clock(const ktw_options &options) noexcept
		: kind_(options.backend == KTW_BACKEND_MANUAL ? manual :
			options.flags & KTW_BOOTTIME	      ? boottime :
			options.flags & KTW_TAI		      ? tai :
			options.flags & KTW_REALTIME	      ? realtime :
								monotonic)
	{
		if (kind_ == monotonic || kind_ == manual)
			direct_below_ = UINT64_C(1) << 63;
	}

	/*
	 * One comparison tells that there is a wheel, that @ns is not negative, and that
	 * times of steady_clock need no conversion.
	 */
	bool is_direct(std::int64_t ns,
		       source from = source::wheel) const noexcept
	{
		return __builtin_expect(static_cast<std::uint64_t>(ns) <
						direct_below_,
					true) &&
		       from != source::system;
	}

	/* Returns what to add to @time to put it on the clock of @wheel. */
	[[gnu::noinline]] std::int64_t offset(deadline time,
					      ktw *wheel) const noexcept
	{
		if (time.from == source::steady)
			return steady_offset(time.ns, wheel);
		if (time.from == source::system)
			return system_offset(time.ns, wheel);
		return 0;
	}

	std::uint64_t convert(deadline time, ktw *wheel) const noexcept
	{
		return at_least_zero(
			exact_time{ time.ns }.plus(offset(time, wheel)).ns);
	}

private:
	enum kind : std::uint8_t {
		monotonic,
		boottime,
		tai,
		realtime,
		manual
	};

	template <class Clock>
	static std::int64_t now() noexcept
	{
		return to_ns(Clock::now().time_since_epoch());
	}

	static std::int64_t now(ktw *wheel) noexcept
	{
		return static_cast<std::int64_t>(ktw_now(wheel));
	}

	/*
	 * The wheel's clock is read second, so an error can only make a timer late. The
	 * best of three leaves out a reading that was interrupted.
	 */
	template <class Clock>
	static std::int64_t measure_offset(ktw *wheel) noexcept
	{
		std::int64_t best = never;

		for (int i = 0; i < 3; i++) {
			const std::int64_t other = now<Clock>();
			const std::int64_t offset = now(wheel) - other;

			best = offset < best ? offset : best;
		}
		return best;
	}

	static constexpr std::int64_t years(std::int64_t count)
	{
		return count * 365 * 86400 * std::nano::den;
	}

	std::int64_t steady_offset(std::int64_t ns, ktw *wheel) const noexcept
	{
		using std::chrono::steady_clock;

		if (kind_ == monotonic || kind_ == manual)
			return 0;
		/* A date has this type once it has been through a time_point_cast. */
		if (ns > years(10) && ns > now(wheel) - years(1) &&
		    ns - years(10) > now<steady_clock>())
			return 0;
		return measure_offset<steady_clock>(wheel);
	}

	std::int64_t system_offset(std::int64_t ns, ktw *wheel) const noexcept
	{
		if (kind_ == realtime)
			return 0;
		/* A test that makes up its dates keeps them on the manual clock. */
		if (kind_ == manual &&
		    (now(wheel) > years(10) || ns < years(10)))
			return 0;
		const std::int64_t offset =
			measure_offset<std::chrono::system_clock>(wheel);

		/* TAI is ahead of the wall clock by whole seconds. */
		return kind_ == tai ? offset - offset % std::nano::den : offset;
	}

	std::uint64_t direct_below_ = 0;
	kind kind_ = monotonic;
};

} // namespace ktwheel::detail

#endif /* KTWHEEL_CLOCK_HPP */
