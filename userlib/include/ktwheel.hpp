/* SPDX-License-Identifier: MIT */
/*
 * Owning C++17 types for libktwheel. Each member function is the C call of the
 * same name, which libktwheel(3) describes, and throws std::system_error where
 * that returns an error.
 *
 * Wheels and timers can be moved but not copied, and destroyed in any order, also
 * by a callback. A timer that has been moved from, or whose wheel is gone, is not
 * pending, and arming it throws.
 *
 * The file has four parts: converting durations to nanoseconds, the types for
 * times, converting between clocks, and the owning types.
 */
#ifndef KTWHEEL_HPP
#define KTWHEEL_HPP

#include <ktwheel.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <ratio>
#include <system_error>
#include <type_traits>
#include <utility>

namespace ktwheel
{

namespace detail
{

/* This is out of line so that a call which succeeds pays only for the test. */
[[noreturn, gnu::cold, gnu::noinline]] inline void fail(int error,
							const char *call)
{
	throw std::system_error(-error, std::generic_category(), call);
}

inline int check(int result, const char *call)
{
	if (result < 0)
		fail(result, call);
	return result;
}

/* Part 1: converting durations to nanoseconds. */

/* The library treats every time from this one upwards as never. */
constexpr std::int64_t never = INT64_MAX;

constexpr std::uint64_t at_least_zero(std::int64_t ns)
{
	return ns < 0 ? 0 : static_cast<std::uint64_t>(ns);
}

/* This is out of line so that a sum which does not overflow pays for one branch. */
[[gnu::cold, gnu::noinline]] constexpr std::int64_t limit(bool negative)
{
	return negative ? INT64_MIN : never;
}

constexpr std::int64_t saturating_add(std::int64_t a, std::int64_t b)
{
	std::int64_t sum = 0;

	if (__builtin_expect(__builtin_add_overflow(a, b, &sum), false))
		return limit(b < 0);
	return sum;
}

/* An unsigned integer that holds the product of any count and any unit. */
class wide
{
public:
	constexpr wide(std::uint64_t value = 0)
		: words_{ static_cast<std::uint32_t>(value),
			  static_cast<std::uint32_t>(value >> 32) }
	{
	}

	/* @value is a whole number of any arithmetic type, and is not negative. */
	template <class Number>
	static constexpr wide from(Number value)
	{
		const auto base = static_cast<Number>(UINT64_C(1) << 32);
		Number weight = 1;
		wide result;
		int i = 0;

		for (; value / weight >= base; i++)
			weight *= base;
		for (; i >= 0; i--, weight /= base) {
			result.words_[i] =
				static_cast<std::uint32_t>(value / weight);
			value -= static_cast<Number>(result.words_[i]) * weight;
		}
		return result;
	}

	constexpr std::uint64_t low() const
	{
		return std::uint64_t{ words_[1] } << 32 | words_[0];
	}

	friend constexpr bool operator<(const wide &a, const wide &b)
	{
		int i = size - 1;

		while (i > 0 && a.words_[i] == b.words_[i])
			i--;
		return a.words_[i] < b.words_[i];
	}

	friend constexpr wide operator+(wide a, const wide &b)
	{
		a.add(b, 1, 0);
		return a;
	}

	friend constexpr wide operator-(wide a, const wide &b)
	{
		std::uint64_t borrow = 0;

		for (int i = 0; i < size; i++) {
			const std::uint64_t word =
				a.words_[i] - borrow - b.words_[i];

			a.words_[i] = static_cast<std::uint32_t>(word);
			borrow = word >> 63;
		}
		return a;
	}

	friend constexpr wide operator*(const wide &a, const wide &b)
	{
		wide product;

		for (int i = 0; i < size; i++)
			if (b.words_[i])
				product.add(a, b.words_[i], i);
		return product;
	}

	friend constexpr wide operator/(wide a, const wide &b)
	{
		const wide native = UINT64_MAX;
		wide quotient;

		if (a < native && b < native)
			return a.low() / b.low();
		/* Each turn takes away a multiple of @b, which is never too large. */
		while (!(a < b)) {
			const double share = a.roughly() / b.roughly();
			const wide part = from(share * (1 - 0x1p-40));
			const wide step = part < 1 ? 1 : part;

			quotient = quotient + step;
			a = a - b * step;
		}
		return quotient;
	}

	friend constexpr wide operator%(const wide &a, const wide &b)
	{
		return a - b * (a / b);
	}

private:
	enum {
		size = 8
	};

	/* Adds @other times @factor, moved up by @shift words. */
	constexpr void add(const wide &other, std::uint64_t factor, int shift)
	{
		std::uint64_t carry = 0;

		for (int i = shift; i < size; i++) {
			carry += words_[i] + other.words_[i - shift] * factor;
			words_[i] = static_cast<std::uint32_t>(carry);
			carry >>= 32;
		}
	}

	constexpr double roughly() const
	{
		double value = 0;

		for (int i = size - 1; i >= 0; i--)
			value = value * 0x1p32 + words_[i];
		return value;
	}

	std::uint32_t words_[size];
};

/*
 * A time of ns + numerator / denominator - eras * 2^63 nanoseconds. A time too late
 * for ns is never. One that is too early has eras, and a negative ns, so that it can
 * still give a periodic timer its phase.
 */
struct exact_time {
	std::int64_t ns = 0;
	std::uint32_t numerator = 0;
	std::uint32_t denominator = 1;
	std::uint64_t eras = 0;

	constexpr std::int64_t rounded_up() const
	{
		return eras ? INT64_MIN : saturating_add(ns, numerator != 0);
	}

	constexpr exact_time plus(std::int64_t offset) const
	{
		exact_time sum = *this;

		if (ns == never)
			return sum;
		if (__builtin_add_overflow(ns, offset, &sum.ns)) {
			if (offset > 0)
				return { never };
			sum.ns += INT64_MIN;
			sum.eras++;
		} else if (sum.eras && sum.ns >= 0) {
			sum.ns += INT64_MIN;
			sum.eras--;
		}
		return sum;
	}
};

template <class Integer>
struct fraction {
	Integer numerator, denominator;
};

/*
 * Returns the least fraction with a 32-bit denominator that is not below @value,
 * which lies between 0 and 1. Its first 2^32 multiples round up to the same whole
 * numbers as those of @value.
 *
 * Two bounds close in on @value. Adding the numerator and denominator of one to those
 * of the other gives a fraction between them. A gap is a bound's distance from @value
 * times both their denominators.
 */
constexpr fraction<std::uint64_t> narrow(const fraction<wide> &value)
{
	fraction<std::uint64_t> bounds[2] = { { 0, 1 }, { 1, 1 } };
	wide gaps[2] = { value.numerator, value.denominator - value.numerator };

	if (value.denominator < UINT32_MAX)
		return { value.numerator.low(), value.denominator.low() };
	while (0 < gaps[1]) {
		/* Only the upper bound may reach @value. */
		const bool upper = !(gaps[1] < gaps[0]);
		fraction<std::uint64_t> &moved = bounds[upper];
		const fraction<std::uint64_t> &other = bounds[!upper];
		const wide wanted = (gaps[upper] - !upper) / gaps[!upper];
		const std::uint64_t room =
			(UINT32_MAX - moved.denominator) / other.denominator;
		const std::uint64_t steps = wanted < room ? wanted.low() : room;

		if (!steps)
			break;
		moved.numerator += steps * other.numerator;
		moved.denominator += steps * other.denominator;
		gaps[upper] = gaps[upper] - gaps[!upper] * steps;
	}
	return bounds[1];
}

/* Converts @count units of @num / @den seconds, or their negative. */
[[gnu::noinline]] constexpr exact_time scale(bool negative,
					     const fraction<wide> &count,
					     std::uint64_t num,
					     std::uint64_t den)
{
	const wide era = UINT64_C(1) << 63;
	const wide total = count.numerator * num * KTW_SEC;
	const wide parts = count.denominator * den;
	wide whole = total / parts;
	const wide rest = total - parts * whole;
	exact_time time;

	if (0 < rest) {
		const auto part =
			narrow({ negative ? parts - rest : rest, parts });
		const bool is_one = part.numerator == part.denominator;

		if (negative != is_one)
			whole = whole + 1;
		if (!is_one) {
			time.numerator =
				static_cast<std::uint32_t>(part.numerator);
			time.denominator =
				static_cast<std::uint32_t>(part.denominator);
		}
	}
	if (!negative) {
		if (!(whole < never))
			return { never };
		time.ns = static_cast<std::int64_t>(whole.low());
	} else if (0 < whole) {
		whole = whole - 1;
		time.ns = -1 - static_cast<std::int64_t>(whole.low() & never);
		if (!(whole < era))
			time.eras = whole < era * era ? (whole / era).low() :
							never;
	}
	return time;
}

/*
 * Returns the fraction with the least denominator that is within half a step of
 * @steps / @one, where a step is 1 / @one. It is found along the continued fraction.
 * A gap is a fraction's distance from the value, in steps, times its denominator.
 */
template <class Integer>
constexpr fraction<Integer> simplest(Integer steps, Integer one)
{
	fraction<Integer> before = { 1, 0 }, last = { steps / one, 1 };
	Integer gap_before = one, gap = steps % one;

	while (!(gap * 2 < last.denominator)) {
		const Integer most = gap_before / gap;
		const Integer enough = (gap_before * 2 - before.denominator) /
					       (gap * 2 + last.denominator) +
				       1;
		const Integer times = enough < most ? enough : most;
		const Integer next_gap = gap_before - gap * times;
		const fraction<Integer> next = {
			before.numerator + last.numerator * times,
			before.denominator + last.denominator * times
		};

		before = last;
		gap_before = gap;
		last = next;
		gap = next_gap;
	}
	return last;
}

template <class Integer>
constexpr fraction<wide> widen(const fraction<Integer> &value)
{
	if constexpr (std::is_same_v<Integer, wide>)
		return value;
	else
		return { wide::from(value.numerator),
			 wide::from(value.denominator) };
}

/*
 * Returns the number that a program meant by the floating-point value @steps / @one.
 * That is the simplest fraction that rounds to it, unless a decimal does so with no
 * more places than twice the digits of that denominator, as 0.123456789 does.
 */
template <class Integer>
constexpr fraction<wide> meant(Integer steps, Integer one)
{
	const fraction<Integer> simple = simplest(steps, one);
	Integer digits = steps / one, rest = steps % one;

	for (Integer power = 1; power / simple.denominator < simple.denominator;
	     power = power * 10) {
		const bool up = one < rest * 2;

		if ((up ? one - rest : rest) * 2 < power)
			return widen<Integer>({ digits + up, power });
		digits = digits * 10 + rest * 10 / one;
		rest = rest * 10 % one;
	}
	return widen(simple);
}

/* The properties of a floating-point type. The library may not know __float128's. */
template <class Rep>
using float_limits = std::numeric_limits<std::conditional_t<
	std::numeric_limits<Rep>::is_specialized, Rep, long double>>;

template <class Rep>
constexpr fraction<wide> float_to_fraction(long double steps)
{
	const long double all_digits = 1 / float_limits<Rep>::epsilon();
	long double one = 1;

	for (; steps * 256 < all_digits; steps *= 256)
		one *= 256;
	for (; steps < all_digits; steps *= 2)
		one *= 2;
	/* The narrowest type that leaves room for ten times these is the quickest. */
	if (steps < 0x1p58L && one < 0x1p58L)
		return meant(static_cast<std::uint64_t>(steps),
			     static_cast<std::uint64_t>(one));
#ifdef __SIZEOF_INT128__
	if (steps < 0x1p122L && one < 0x1p122L)
		return meant(static_cast<__uint128_t>(steps),
			     static_cast<__uint128_t>(one));
#endif
	return meant(wide::from(steps), wide::from(one));
}

/*
 * Returns @count, or a large number in place of an infinite one, and throws for a NaN.
 * With -ffast-math a compiler assumes that neither exists, so this reads the bits.
 */
template <class Rep>
long double finite(Rep count)
{
	/* Storing it drops the extra digits that a register has on 32-bit x86. */
	const volatile Rep rounded = count;
	const volatile double stored = static_cast<double>(rounded);
	const double value = stored;
	const std::uint64_t infinite = UINT64_C(0x7ff) << 53;
	std::uint64_t bits;

	std::memcpy(&bits, &value, sizeof(bits));
	if (bits << 1 > infinite)
		fail(-EDOM, "a duration is not a number");
	if (bits << 1 >= UINT64_C(0x500) << 53)
		return bits >> 63 ? -0x1p256L : 0x1p256L;
	return static_cast<long double>(rounded);
}

/* What a few floating-point operations can tell about a duration. */
struct estimate {
	long double count = 0;
	long double size_ns = 0; /* without the sign */
	std::int64_t rounded_up = 0;
	bool certain = false; /* rounded_up is right */
	bool whole = false; /* and it needed no rounding */

	template <class Rep, class Period>
	constexpr explicit estimate(std::chrono::duration<Rep, Period> value)
		: count(static_cast<long double>(value.count()))
	{
		if (!__builtin_is_constant_evaluated() ||
		    !(count <= 0 || count > 0))
			count = finite(value.count());
		const long double ns =
			count * (1e9L * Period::num / Period::den);

		size_ns = ns < 0 ? -ns : ns;
		if (size_ns >= 0x1p62L)
			return;
		const auto nearest = static_cast<std::int64_t>(
			ns < 0 ? ns - 0.5L : ns + 0.5L);
		const long double rest = ns - static_cast<long double>(nearest);
		const long double error =
			size_ns * (float_limits<Rep>::epsilon() +
				   2 * float_limits<long double>::epsilon());
		const bool near = -error <= rest && rest <= error;

		whole = near && error < 0x1p-10L;
		certain = whole || !near;
		rounded_up = nearest + (rest > error);
	}
};

/* The length of @Period is num / den nanoseconds, provided that it is regular. */
template <class Period>
struct unit {
	enum : std::int64_t {
		shared = std::gcd(Period::den, std::nano::den),
		factor = std::nano::den / shared,
		den = Period::den / shared,
		regular = den < UINT32_MAX &&
			  Period::num <= never / factor / den,
		num = regular ? Period::num * factor : 1,
	};
};

template <class Rep, class Period>
constexpr exact_time to_exact(std::chrono::duration<Rep, Period> value)
{
	if constexpr (std::is_floating_point_v<Rep>) {
		const estimate rough(value);
		const bool negative = rough.count < 0;

		if (rough.whole)
			return { rough.rounded_up };
		if (rough.size_ns < 0x1p-33L)
			return { 0, !negative, UINT32_MAX };
		if (rough.size_ns >= 0x1p100L)
			return { negative ? INT64_MIN : never };
		return scale(negative,
			     float_to_fraction<Rep>(negative ? -rough.count :
							       rough.count),
			     Period::num, Period::den);
	} else {
		using count_type = std::common_type_t<Rep, std::int64_t>;
		constexpr std::int64_t num = unit<Period>::num;
		constexpr std::int64_t den = unit<Period>::den;
		const count_type count = value.count();
		const bool negative = count < count_type{};

		if (unit<Period>::regular && !negative &&
		    count / den < never / num) {
			const auto whole =
				static_cast<std::int64_t>(count / den);
			const auto rest =
				static_cast<std::int64_t>(count % den);

			return { whole * num + rest * num / den,
				 static_cast<std::uint32_t>(rest * num % den),
				 static_cast<std::uint32_t>(den) };
		}
		return scale(negative,
			     { negative ? wide::from(-(count + 1)) + 1 :
					  wide::from(count),
			       1 },
			     Period::num, Period::den);
	}
}

/* Whether every value of such a duration is a whole number of nanoseconds. */
template <class Rep, class Period>
using is_whole = std::bool_constant<!std::is_floating_point_v<Rep> &&
				    unit<Period>::den == 1>;

/* This is to_exact(value).rounded_up(), but quicker. */
template <class Rep, class Period>
constexpr std::int64_t to_ns(std::chrono::duration<Rep, Period> value)
{
	if constexpr (std::is_floating_point_v<Rep>) {
		const estimate rough(value);

		if (rough.certain)
			return rough.rounded_up;
	} else if constexpr (is_whole<Rep, Period>::value &&
			     unit<Period>::regular != 0) {
		std::int64_t ns = 0;

		if (__builtin_expect(__builtin_mul_overflow(
					     value.count(),
					     std::int64_t{ unit<Period>::num },
					     &ns),
				     false))
			return limit(value.count() < Rep{});
		return ns;
	}
	return to_exact(value).rounded_up();
}

/* Part 2: the types for times. */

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

/* Part 3: converting between clocks. */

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

template <class Handle, void (*destroy)(Handle *)>
class owner;

} // namespace detail

/* Part 4: the owning types. */

class wheel
{
public:
	wheel() : wheel(ktw_options{})
	{
	}

	explicit wheel(const ktw_options &options) : clock_(options)
	{
		detail::check(ktw_open(&wheel_, &options), "ktw_open");
	}

	wheel(wheel &&other) noexcept
		: wheel_(std::exchange(other.wheel_, nullptr)),
		  clock_(other.clock_)
	{
	}

	wheel &operator=(wheel &&other) noexcept
	{
		ktw *const taken = std::exchange(other.wheel_, nullptr);
		const detail::wheel_clock clock = other.clock_;

		ktw_close(wheel_);
		wheel_ = taken;
		clock_ = clock;
		return *this;
	}

	~wheel()
	{
		ktw_close(wheel_);
	}

	/*
	 * These four return the number of callbacks that ran. A wait that a signal
	 * handler ends returns 0. An exception from a callback passes through them,
	 * and the timers that were still due run in the next call.
	 */
	int wait()
	{
		return wait_until_ns(KTW_NEVER);
	}

	int wait_until(detail::deadline until)
	{
		return wait_until_ns(clock_.convert(until, wheel_));
	}

	int wait_for(detail::delay timeout)
	{
		return wait_until_ns(ktw_now(wheel_) +
				     detail::at_least_zero(timeout.ns));
	}

	int dispatch(unsigned int max = 0)
	{
		return detail::check(ktw_dispatch(wheel_, max), "ktw_dispatch");
	}

	int fd()
	{
		return detail::check(ktw_fd(wheel_), "ktw_fd");
	}

	time_point now() const noexcept
	{
		return detail::to_time_point(ktw_now(wheel_));
	}

	/* How long a loop may sleep before it dispatches; empty if for ever. */
	std::optional<std::chrono::nanoseconds> timeout() noexcept
	{
		const std::int64_t ns = ktw_timeout_ns(wheel_);

		if (ns < 0)
			return std::nullopt;
		return std::chrono::nanoseconds(ns);
	}

	int timeout_ms() noexcept
	{
		return ktw_timeout_ms(wheel_);
	}

	void clear() noexcept
	{
		ktw_clear(wheel_);
	}

	void trim()
	{
		detail::check(ktw_trim(wheel_), "ktw_trim");
	}

	void set_time(detail::deadline time)
	{
		detail::check(ktw_set_time(wheel_,
					   detail::at_least_zero(time.ns)),
			      "ktw_set_time");
	}

	/* For the other C calls. This object still owns the wheel. */
	ktw *native_handle() const noexcept
	{
		return wheel_;
	}

private:
	template <class Handle, void (*destroy)(Handle *)>
	friend class detail::owner;

	/* A callback may destroy this object, so nothing uses it after the call. */
	int wait_until_ns(std::uint64_t until)
	{
		const int ran = ktw_wait(wheel_, until < detail::never ?
							 until :
							 KTW_NEVER);

		return ran == -EINTR ? 0 : detail::check(ran, "ktw_wait");
	}

	ktw *wheel_ = nullptr;
	detail::wheel_clock clock_;
};

namespace detail
{

inline expiry to_expiry(const ktw_expiry *from) noexcept
{
	return { to_time_point(from->deadline_ns),
		 to_time_point(from->fired_ns), from->count };
}

/*
 * A timer or retry holds one reference to its state, and a running callback holds
 * another. So a callable that destroys its own timer keeps its captures until it
 * returns.
 */
struct counted {
	virtual ~counted() = default;

	std::atomic<unsigned int> references{ 1 };
};

struct drop_reference {
	void operator()(counted *state) const noexcept
	{
		if (--state->references == 0)
			delete state;
	}
};

using reference = std::unique_ptr<counted, drop_reference>;

template <class Function>
using bool_operator = decltype(std::declval<Function &>().operator bool());

template <class Function>
using not_operator = decltype(std::declval<Function &>().operator!());

template <template <class> class Operator, class Function, class = void>
struct has : std::false_type {
};

template <template <class> class Operator, class Function>
struct has<Operator, Function, std::void_t<Operator<Function>>>
	: std::true_type {
};

/*
 * Whether a callable says that it has nothing to call. A class says so by an operator
 * for that purpose. A conversion to a number, to a pointer as a lambda has, or to any
 * type at all means something else.
 */
template <class Function>
bool is_null(Function &callable)
{
	struct any_type {
	};

	if constexpr (std::is_pointer_v<Function> ||
		      std::is_member_pointer_v<Function>)
		return callable == nullptr;
	else if constexpr (std::is_convertible_v<Function &, any_type>)
		return false;
	else if constexpr (has<bool_operator, Function>::value)
		return !callable.operator bool();
	else if constexpr (has<not_operator, Function>::value)
		if constexpr (std::is_same_v<not_operator<Function>, bool>)
			return !callable;
	return false;
}

template <class Function>
bool is_null(std::reference_wrapper<Function> &callable)
{
	return is_null(callable.get());
}

/* The C structures and the callable, in memory that does not move. */
template <class Storage, class Function>
struct state final : counted {
	explicit state(Function &&from) : callable(std::move(from))
	{
		if (is_null(callable))
			fail(-EINVAL, "a callback is empty");
	}

	/* Passes the expiry after the other arguments, if the callable takes it. */
	template <class... Arguments>
	void call(const ktw_expiry *why, Arguments... arguments)
	{
		references++;
		const reference running(this);

		if constexpr (std::is_invocable_v<Function &, Arguments...,
						  expiry>)
			std::invoke(callable, arguments..., to_expiry(why));
		else
			callable(arguments...);
	}

	Storage storage{};
	Function callable;
};

struct retry_storage {
	ktw_retry retry;
	ktw_retry_policy policy;
};

/*
 * The library takes this for a destroyed timer or retry. It is not an inline variable,
 * because GCC gives one a kind of symbol that keeps a plug-in loaded for good.
 */
[[gnu::weak, gnu::visibility("hidden")]] ktw_retry no_handle;

inline ktw *wheel_of(const ktw_timer *timer) noexcept
{
	return ktw_timer_wheel(timer);
}

/* A retry begins with its timer. */
inline ktw *wheel_of(const ktw_retry *retry) noexcept
{
	return ktw_timer_wheel(reinterpret_cast<const ktw_timer *>(retry));
}

/* What timer and retry share: they own a state, or else are empty. */
template <class Handle, void (*destroy)(Handle *)>
class owner
{
public:
	/* For the other C calls. This object still owns the structure. */
	Handle *native_handle() const noexcept
	{
		return handle_ ? handle_ :
				 reinterpret_cast<Handle *>(&no_handle);
	}

protected:
	owner() noexcept = default;

	owner(owner &&other) noexcept
		: handle_(std::exchange(other.handle_, nullptr)),
		  clock_(std::exchange(other.clock_, {})),
		  state_(std::move(other.state_))
	{
	}

	owner &operator=(owner &&other) noexcept
	{
		owner taken(std::move(other));

		/* The old state ends with @taken, so its captures find this object whole. */
		stop();
		std::swap(handle_, taken.handle_);
		std::swap(clock_, taken.clock_);
		state_.swap(taken.state_);
		taken.handle_ = nullptr;
		return *this;
	}

	~owner()
	{
		stop();
	}

	void adopt(const wheel &on, Handle *handle, counted *state) noexcept
	{
		handle_ = handle;
		clock_ = on.clock_;
		state_.reset(state);
	}

	std::uint64_t convert(deadline time) const noexcept
	{
		if (time.from == source::wheel)
			return at_least_zero(time.ns);
		return clock_.convert(time, wheel_of(native_handle()));
	}

	/* It is null when empty: no_handle may belong to a plug-in that is unloaded. */
	Handle *handle_ = nullptr;
	wheel_clock clock_;

private:
	/*
	 * Destroys the C structure, which waits for a running callback. That callback may
	 * meanwhile assign to this object, and so drop the state or bring a new one.
	 */
	void stop() noexcept
	{
		while (Handle *const handle = handle_) {
			state_->references++;
			const reference waiting(state_.get());

			destroy(handle);
			if (handle == handle_)
				break;
		}
	}

	reference state_;
};

} // namespace detail

class timer : public detail::owner<ktw_timer, ktw_timer_destroy>
{
public:
	timer() noexcept = default;

	/*
	 * @callable takes a ktwheel::expiry or no argument, and need not be
	 * copyable. @flags may be KTW_EXACT. Only this and attach() allocate.
	 */
	template <class Function>
	timer(wheel &on, Function callable, unsigned int flags = 0)
	{
		using state = detail::state<ktw_timer, Function>;

		static_assert(std::is_invocable_v<Function &> ||
				      std::is_invocable_v<Function &, expiry>,
			      "a timer calls f() or f(ktwheel::expiry)");
		auto created = std::make_unique<state>(std::move(callable));
		ktw_timer *const handle = &created->storage;
		ktw_callback *const callback =
			[](ktw_timer *, const ktw_expiry *why, void *data) {
				static_cast<state *>(data)->call(why);
			};

		detail::check(ktw_timer_init(handle, on.native_handle(), flags,
					     callback, created.get()),
			      "ktw_timer_init");
		adopt(on, handle, created.release());
	}

	void arm_in(detail::delay delay)
	{
		detail::check(
			clock_.is_direct(delay.ns) ?
				ktw_arm_in(handle_, static_cast<std::uint64_t>(
							    delay.ns)) :
				ktw_arm_in(native_handle(),
					   detail::at_least_zero(delay.ns)),
			"ktw_arm_in");
	}

	void arm_at(detail::deadline time)
	{
		detail::check(arm<ktw_arm_at>(time), "ktw_arm_at");
	}

	void arm_by(detail::deadline time)
	{
		detail::check(arm<ktw_arm_by>(time), "ktw_arm_by");
	}

	/* Deadlines before the zero of the wheel's clock are left out. */
	void arm_every(detail::first_deadline first, duration period)
	{
		detail::check(is_plain(first) && !period.exact_.numerator ?
				      ktw_arm_every(handle_,
						    static_cast<std::uint64_t>(
							    first.exact_.ns),
						    period.ns()) :
				      arm_fraction(first, period.exact_),
			      "ktw_arm_every");
	}

	void arm_rate(detail::first_deadline first, std::uint32_t count,
		      std::uint32_t seconds = 1)
	{
		detail::check(is_plain(first) ?
				      ktw_arm_rate(handle_, first.ns(), count,
						   seconds) :
				      arm_fraction(first,
						   period_of(count, seconds)),
			      "ktw_arm_rate");
	}

	void set_slack(detail::delay slack)
	{
		detail::check(ktw_timer_set_slack(native_handle(),
						  detail::at_least_zero(
							  slack.ns)),
			      "ktw_timer_set_slack");
	}

	bool cancel() noexcept
	{
		return handle_ && ktw_cancel(handle_);
	}

	bool cancel_sync() noexcept
	{
		return ktw_cancel_sync(native_handle());
	}

	bool pending() const noexcept
	{
		return ktw_pending(native_handle());
	}

	/* This is time_point::max() where C has KTW_NEVER. */
	time_point deadline() const noexcept
	{
		return detail::to_time_point(ktw_deadline(native_handle()));
	}

	void detach()
	{
		detail::check(ktw_timer_detach(native_handle()),
			      "ktw_timer_detach");
	}

	void attach(wheel &to)
	{
		detail::check(ktw_timer_attach(native_handle(),
					       to.native_handle()),
			      "ktw_timer_attach");
	}

private:
	template <int (*call)(ktw_timer *, std::uint64_t)>
	int arm(detail::deadline time) noexcept
	{
		if (clock_.is_direct(time.ns, time.from))
			return call(handle_,
				    static_cast<std::uint64_t>(time.ns));
		return convert_and_arm<call>(time.ns, time.from);
	}

	template <int (*call)(ktw_timer *, std::uint64_t)>
	[[gnu::noinline]] int convert_and_arm(std::int64_t ns,
					      detail::source from) noexcept
	{
		return call(native_handle(), convert({ ns, from }));
	}

	/* Whether the C calls can take @first as it is. */
	bool is_plain(const instant &first) const noexcept
	{
		return clock_.is_direct(first.exact_.ns, first.source_) &&
		       !first.exact_.numerator;
	}

	static ktw_fraction period_of(std::uint32_t count,
				      std::uint32_t seconds)
	{
		const std::uint64_t span = seconds * KTW_SEC;

		if (!count || span < count)
			detail::fail(-EDOM, "ktw_arm_rate");
		return { span / count, static_cast<std::uint32_t>(span % count),
			 count };
	}

	[[gnu::noinline]] int arm_fraction(instant first,
					   ktw_fraction period) noexcept
	{
		ktw_timer *const handle = native_handle();
		const detail::exact_time time = first.exact_.plus(
			clock_.offset(first, detail::wheel_of(handle)));
		const ktw_fraction start =
			time.ns < 0 ?
				detail::skip_to_epoch(time, period) :
				ktw_fraction{ detail::at_least_zero(time.ns),
					      time.numerator,
					      time.denominator };

		return ktw_arm_fraction(handle, &start, &period);
	}
};

/* A schedule of retransmissions; see ktw_retry_policy(3). */
struct retry_policy {
	duration first = {};
	duration max = {};
	double factor = 2;
	double jitter = 0;
	std::uint32_t max_attempts = 0;
	std::uint32_t seed = 0;
	duration total = {};
	double random_factor = 1;
};

enum class retry_event {
	resend = KTW_RETRY_RESEND,
	give_up = KTW_RETRY_GIVE_UP,
};

class retry : public detail::owner<ktw_retry, ktw_retry_destroy>
{
public:
	retry() noexcept = default;

	/*
	 * @policy is copied. @callable takes a ktwheel::retry_event, and after it
	 * optionally a ktwheel::expiry.
	 */
	template <class Function>
	retry(wheel &on, const retry_policy &policy, Function callable)
	{
		using state = detail::state<detail::retry_storage, Function>;

		static_assert(
			std::is_invocable_v<Function &, retry_event> ||
				std::is_invocable_v<Function &, retry_event,
						    expiry>,
			"a retry calls f(event) or f(event, ktwheel::expiry)");
		auto created = std::make_unique<state>(std::move(callable));
		detail::retry_storage &storage = created->storage;
		ktw_retry_callback *const callback =
			[](ktw_retry *, ktw_retry_event event,
			   const ktw_expiry *why, void *data) {
				static_cast<state *>(data)->call(
					why, static_cast<retry_event>(event));
			};

		storage.policy.first_ns = policy.first.ns();
		storage.policy.max_ns = policy.max.ns();
		storage.policy.factor = policy.factor;
		storage.policy.jitter = policy.jitter;
		storage.policy.max_attempts = policy.max_attempts;
		storage.policy.seed = policy.seed;
		storage.policy.total_ns = policy.total.ns();
		storage.policy.random_factor = policy.random_factor;
		detail::check(ktw_retry_init(&storage.retry, on.native_handle(),
					     &storage.policy, callback,
					     created.get()),
			      "ktw_retry_init");
		adopt(on, &storage.retry, created.release());
	}

	void start()
	{
		detail::check(ktw_retry_start(native_handle()),
			      "ktw_retry_start");
	}

	/* @first replaces the policy's first wait for this start, unless it is zero. */
	void start(detail::delay first)
	{
		start_with(first, 0);
	}

	/* The retry gives up at @deadline, whatever the policy's total. */
	void start(detail::delay first, detail::deadline deadline)
	{
		const std::uint64_t ns = convert(deadline);

		/* The C call takes 0 for no deadline. */
		start_with(first, ns ? ns : 1);
	}

	void set_slack(detail::delay slack)
	{
		detail::check(ktw_retry_set_slack(native_handle(),
						  detail::at_least_zero(
							  slack.ns)),
			      "ktw_retry_set_slack");
	}

	bool ack() noexcept
	{
		return ktw_retry_ack(native_handle());
	}

	unsigned int attempts() const noexcept
	{
		return ktw_retry_attempts(native_handle());
	}

	void detach()
	{
		detail::check(ktw_retry_detach(native_handle()),
			      "ktw_retry_detach");
	}

	void attach(wheel &to)
	{
		detail::check(ktw_retry_attach(native_handle(),
					       to.native_handle()),
			      "ktw_retry_attach");
	}

private:
	void start_with(detail::delay first, std::uint64_t deadline)
	{
		detail::check(ktw_retry_start_with(native_handle(),
						   detail::at_least_zero(
							   first.ns),
						   deadline),
			      "ktw_retry_start_with");
	}
};

} // namespace ktwheel

#endif /* KTWHEEL_HPP */
