#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: host
# <ktwheel.hpp> draws no warning from either compiler, and its manual's program runs.
# shellcheck disable=SC2317 # called through "check"
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Some warnings come only from the optimiser.
flags=(-O2 -Iuserlib/include -pedantic-errors -Wall -Wextra -Wshadow -Wconversion
	-Wsign-conversion -Wold-style-cast -Wnon-virtual-dtor -Wfloat-equal -Werror)

the_tests_compile_without_a_warning_with()
{
	"$1" "-std=$2" "${flags[@]}" -c -o "$work/test.o" selftests/lib/cxx_test.cc
}

the_program_in_the_manual_runs()
{
	awk '/^```/ { inside = $0 == "```cpp"; next } inside' docs/cxx.md |
		g++ -std=c++17 "${flags[@]}" -xc++ - -xnone build/libktwheel.a \
			-pthread -o "$work/program"
	KTW_BACKEND=timerfd "$work/program" | tail -n1 | grep -x 'no answer'
}

for compiler in g++ clang++; do
	for standard in c++17 c++20; do
		check the_tests_compile_without_a_warning_with $compiler $standard
	done
done
check the_program_in_the_manual_runs
finish
