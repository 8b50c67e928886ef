/* SPDX-License-Identifier: MIT */
/* Part of <ktwheel.hpp>: turning errors into exceptions. */
#ifndef KTWHEEL_ERROR_HPP
#define KTWHEEL_ERROR_HPP

#include <system_error>

namespace ktwheel::detail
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

} // namespace ktwheel::detail

#endif /* KTWHEEL_ERROR_HPP */
