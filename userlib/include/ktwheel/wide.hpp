/* SPDX-License-Identifier: MIT */
/* Part of <ktwheel.hpp>: integers of 256 bits. */
#ifndef KTWHEEL_WIDE_HPP
#define KTWHEEL_WIDE_HPP

#include <cstdint>

namespace ktwheel::detail
{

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

} // namespace ktwheel::detail

#endif /* KTWHEEL_WIDE_HPP */
