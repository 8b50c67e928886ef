/* SPDX-License-Identifier: MIT */
/* Part of <ktwheel.hpp>: the types for times. */
#ifndef KTWHEEL_TIMES_HPP
#define KTWHEEL_TIMES_HPP

#include "nanoseconds.hpp"

namespace ktwheel
{

namespace detail
{

template <class Duration>
using steady_time =
	std::chrono::time_point<std::chrono::steady_clock, Duration>;

template <class Duration>
using system_time =
	std::chrono::time_point<std::chrono::system_clock, Duration>;

/* The clock that a time point was read from. */
enum class source : std::uint8_t {
	wheel,
	steady,
	system
};

template <class Offset>
class fine_time;
struct deadline;

} // namespace detail

/*
 * A time point of steady_clock that also knows which clock it was read from. One that
 * comes from a wheel, or is made from a duration, is on the wheel's clock. One that is
 * made from a time point of steady_clock stays on that clock. Adding and subtracting
 * keep the clock, and a step such as hours::max() saturates.
 */
class time_point : public detail::steady_time<std::chrono::nanoseconds>
{
	using base = detail::steady_time<duration>;

public:
	constexpr time_point() noexcept = default;

	constexpr explicit time_point(const duration &since_epoch) noexcept
		: base(since_epoch)
	{
	}

	template <class Rep, class Period,
		  std::enable_if_t<detail::is_whole<Rep, Period>::value, int> = 0>
	constexpr explicit time_point(
		std::chrono::duration<Rep, Period> since_epoch) noexcept
		: base(duration(detail::to_ns(since_epoch)))
	{
	}

	template <class Rep, class Period,
		  std::enable_if_t<detail::is_whole<Rep, Period>::value, int> = 0>
	constexpr time_point(
		detail::steady_time<std::chrono::duration<Rep, Period>>
			time) noexcept
		: time_point(detail::to_ns(time.time_since_epoch()), true)
	{
	}

	static constexpr time_point min() noexcept
	{
		return time_point(duration::min());
	}

	static constexpr time_point max() noexcept
	{
		return time_point(duration::max());
	}

	template <class Rep, class Period>
	friend constexpr auto operator+(time_point time,
					std::chrono::duration<Rep, Period> step)
	{
		if constexpr (detail::is_whole<Rep, Period>::value)
			return time.plus(detail::to_ns(step));
		else
			return detail::fine_time<with_sign<Rep, Period>>(time,
									 step);
	}

	template <class Rep, class Period>
	friend constexpr auto operator-(time_point time,
					std::chrono::duration<Rep, Period> step)
	{
		if constexpr (detail::is_whole<Rep, Period>::value)
			return time.minus(detail::to_ns(step));
		else
			return time + -with_sign<Rep, Period>(step);
	}

	template <class Rep, class Period>
	friend constexpr auto operator+(std::chrono::duration<Rep, Period> step,
					time_point time)
	{
		return time + step;
	}

	template <class Rep, class Period>
	constexpr time_point &
	operator+=(std::chrono::duration<Rep, Period> step)
	{
		return *this = *this + step;
	}

	template <class Rep, class Period>
	constexpr time_point &
	operator-=(std::chrono::duration<Rep, Period> step)
	{
		return *this = *this - step;
	}

private:
	friend class instant;
	friend struct detail::deadline;

	template <class Rep, class Period>
	using with_sign = std::chrono::duration<
		std::conditional_t<std::is_floating_point_v<Rep> ||
					   (sizeof(Rep) > sizeof(rep)),
				   Rep, rep>,
		Period>;

	constexpr time_point(rep ns, bool steady) noexcept
		: base(duration(ns)), steady_(steady)
	{
	}

	/* Only a step of decades is tested, so an ordinary constant one costs no more. */
	constexpr time_point plus(rep ns) const noexcept
	{
		const rep from = time_since_epoch().count();
		const rep decades = INT64_C(1) << 61;

		if (__builtin_expect(ns > -decades && ns < decades, true))
			return { from + ns, steady_ };
		return { detail::saturating_add(from, ns), steady_ };
	}

	constexpr time_point minus(rep ns) const noexcept
	{
		return ns == INT64_MIN ? plus(-(ns / 2)).plus(-(ns / 2)) :
					 plus(-ns);
	}

	constexpr detail::source source() const noexcept
	{
		return steady_ ? detail::source::steady : detail::source::wheel;
	}

	bool steady_ = false;
};

namespace detail
{

template <class Offset>
using fine_base =
	steady_time<std::common_type_t<std::chrono::nanoseconds, Offset>>;

/*
 * The sum of a time_point and a duration that need not be whole nanoseconds. It is the
 * time point that std::chrono would give, but that may lose digits or overflow. So it
 * keeps both terms as well, and a timer is armed from those.
 */
template <class Offset>
class fine_time : public fine_base<Offset>
{
	using base = fine_base<Offset>;

public:
	constexpr fine_time(ktwheel::time_point from = {}, Offset by = {})
		: base(sum(from, by)), origin_(from), offset_(by)
	{
	}

	template <class Other>
	constexpr fine_time(const fine_time<Other> &other)
		: fine_time(other.origin(), other.offset())
	{
	}

	template <class Duration>
	constexpr fine_time(steady_time<Duration> time)
		: fine_time(steady_time<std::chrono::nanoseconds>(
				    std::chrono::nanoseconds(
					    to_ns(time.time_since_epoch()))),
			    {})
	{
	}

	template <class Rep, class Period>
	friend constexpr auto operator+(const fine_time &time,
					std::chrono::duration<Rep, Period> step)
	{
		return time.plus(time.origin_ + step);
	}

	template <class Rep, class Period>
	friend constexpr auto operator-(const fine_time &time,
					std::chrono::duration<Rep, Period> step)
	{
		return time.plus(time.origin_ - step);
	}

	template <class Rep, class Period>
	friend constexpr auto operator+(std::chrono::duration<Rep, Period> step,
					const fine_time &time)
	{
		return time + step;
	}

	template <class Rep, class Period>
	constexpr fine_time &operator+=(std::chrono::duration<Rep, Period> step)
	{
		return *this = *this + step;
	}

	template <class Rep, class Period>
	constexpr fine_time &operator-=(std::chrono::duration<Rep, Period> step)
	{
		return *this = *this - step;
	}

	constexpr ktwheel::time_point origin() const
	{
		return origin_;
	}

	constexpr Offset offset() const
	{
		return offset_;
	}

private:
	/* Integers are added without a sign, so that an overflow is defined. */
	static constexpr typename base::duration sum(ktwheel::time_point from,
						     Offset by)
	{
		using rep = typename base::rep;
		using wrapping = std::chrono::duration<
			std::conditional_t<std::is_same_v<rep, std::int64_t>,
					   std::uint64_t, rep>,
			typename base::period>;

		return wrapping(from.time_since_epoch()) + wrapping(by);
	}

	/* These two add this time's offset to @time. */
	constexpr fine_time plus(ktwheel::time_point time) const
	{
		return { time, offset_ };
	}

	template <class Other>
	constexpr auto plus(const fine_time<Other> &time) const
	{
		return time.origin() + (time.offset() + offset_);
	}

	ktwheel::time_point origin_;
	Offset offset_;
};

} // namespace detail

/*
 * A parameter that accepts any std::chrono::duration, and keeps its fraction of a
 * nanosecond. A floating-point value stands for the simplest fraction that rounds to
 * it. A negative one counts as zero, one of 292 years or more means never, and a NaN
 * throws.
 */
class duration
{
public:
	constexpr duration() noexcept = default;

	template <class Rep, class Period>
	constexpr duration(std::chrono::duration<Rep, Period> value)
	{
		const detail::exact_time time = detail::to_exact(value);

		if (time.ns >= 0)
			exact_ = { detail::at_least_zero(time.ns),
				   time.numerator, time.denominator };
	}

	/* This is rounded up, so that no timer is early. */
	constexpr std::uint64_t ns() const noexcept
	{
		return exact_.ns + (exact_.numerator != 0);
	}

private:
	friend class timer;

	ktw_fraction exact_ = { 0, 0, 1 };
};

/* The same for a time point of any precision, which may lie before the epoch. */
class instant
{
public:
	constexpr instant(time_point time) noexcept
		: exact_{ time.time_since_epoch().count() },
		  source_(time.source())
	{
	}

	template <class Offset>
	constexpr instant(const detail::fine_time<Offset> &time)
		: instant(time.origin())
	{
		exact_ = detail::to_exact(time.offset()).plus(exact_.ns);
	}

	template <class Duration>
	constexpr instant(detail::steady_time<Duration> time)
		: exact_(detail::to_exact(time.time_since_epoch())),
		  source_(detail::source::steady)
	{
	}

	template <class Duration>
	constexpr explicit instant(detail::system_time<Duration> time)
		: exact_(detail::to_exact(time.time_since_epoch())),
		  source_(detail::source::system)
	{
	}

	/* The time since the epoch of its own clock, rounded up. */
	constexpr std::uint64_t ns() const noexcept
	{
		return detail::at_least_zero(exact_.rounded_up());
	}

private:
	friend class timer;
	friend struct detail::deadline;

	detail::exact_time exact_;
	detail::source source_;
};

/* Why a callback runs; see ktw_expiry(3). */
struct expiry {
	time_point deadline;
	time_point fired;
	std::uint64_t count;
};

namespace detail
{

/*
 * These three are parameters that accept every kind of duration or time point. Only a
 * periodic timer needs fractions of a nanosecond, so the first two save that work.
 */
struct delay {
	constexpr delay(duration value = {}) noexcept
		: ns(value.ns() < never ?
			     static_cast<std::int64_t>(value.ns()) :
			     never)
	{
	}

	template <class Rep, class Period>
	constexpr delay(std::chrono::duration<Rep, Period> value)
		: ns(to_ns(value))
	{
	}

	std::int64_t ns;
};

struct deadline {
	constexpr deadline(std::int64_t count, source clock) noexcept
		: ns(count), from(clock)
	{
	}

	constexpr deadline(time_point time) noexcept
		: ns(time.time_since_epoch().count()), from(time.source())
	{
	}

	constexpr deadline(const instant &time) noexcept
		: ns(time.exact_.rounded_up()), from(time.source_)
	{
	}

	template <class Offset>
	constexpr deadline(const fine_time<Offset> &time)
		: deadline(time.origin())
	{
		ns = saturating_add(ns, to_ns(time.offset()));
	}

	template <class Duration>
	constexpr deadline(steady_time<Duration> time)
		: ns(to_ns(time.time_since_epoch())), from(source::steady)
	{
	}

	template <class Duration>
	constexpr deadline(system_time<Duration> time)
		: ns(to_ns(time.time_since_epoch())), from(source::system)
	{
	}

	std::int64_t ns;
	source from;
};

struct first_deadline : instant {
	template <class Time,
		  std::enable_if_t<std::is_constructible_v<instant, const Time &>,
				   int> = 0>
	constexpr first_deadline(const Time &time) : instant(time)
	{
	}
};

inline time_point to_time_point(std::uint64_t ns) noexcept
{
	return time_point(time_point::duration(
		ns < never ? static_cast<std::int64_t>(ns) : never));
}

/*
 * Returns the first time from 0 on that is a whole number of periods after @first,
 * which is negative.
 */
[[gnu::noinline]] inline ktw_fraction skip_to_epoch(exact_time first,
						    ktw_fraction period)
{
	if (period.ns >= never || !(period.ns || period.numerator))
		return {};
	/* Counting in the period's parts of a nanosecond changes no deadline. */
	const std::uint64_t parts = period.denominator;
	const wide length = wide(period.ns) * parts + period.numerator;
	const wide whole_behind = wide(first.eras) * (UINT64_C(1) << 63) +
				  at_least_zero(-(first.ns + 1)) + 1;
	const wide behind = whole_behind * parts -
			    (first.numerator * parts + first.denominator - 1) /
				    first.denominator;
	const wide ahead = (length - behind % length) % length;

	return { (ahead / parts).low(),
		 static_cast<std::uint32_t>((ahead % parts).low()),
		 period.denominator };
}

} // namespace detail

} // namespace ktwheel

#endif /* KTWHEEL_TIMES_HPP */
