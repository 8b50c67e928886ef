/* SPDX-License-Identifier: MIT */
/* Part of <ktwheel.hpp>: converting durations to nanoseconds. */
#ifndef KTWHEEL_NANOSECONDS_HPP
#define KTWHEEL_NANOSECONDS_HPP

#include <ktwheel.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numeric>
#include <ratio>
#include <type_traits>

#include "error.hpp"
#include "wide.hpp"

namespace ktwheel::detail
{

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

} // namespace ktwheel::detail

#endif /* KTWHEEL_NANOSECONDS_HPP */
