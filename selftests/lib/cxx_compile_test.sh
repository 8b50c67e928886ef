#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: host
# <ktwheel.hpp> works with other compilers, standards and flags than the tests' own, draws no
# warning, and lets a plug-in be unloaded. Its manual's program runs.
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

# The arguments after the test's topic are the compiler and its further flags.
the_test_passes()
{
	"$2" -std=c++17 "${flags[@]}" "${@:3}" -o "$work/test" "selftests/lib/cxx_$1_test.cc" \
		build/libktwheel.a -pthread &&
		TEST_CASE='' TEST_BACKENDS=manual "$work/test"
}

the_test_compiles()
{
	"$2" -std=c++17 "${flags[@]}" "${@:3}" -fsyntax-only "selftests/lib/cxx_$1_test.cc"
}

# g++-multilib is not needed, because the native configuration of libstdc++ serves.
the_durations_compile_for_32_bits_with()
{
	local native

	native=/usr/include/$(g++ -print-multiarch)/c++/$(g++ -dumpversion)
	the_test_compiles duration "$1" -m32 -isystem "$native"
}

# The dynamic linker never unloads an object that defines such a symbol.
a_plug_in_has_no_unique_symbol_with()
{
	g++ "${flags[@]}" "$@" -shared -fPIC -o "$work/plug-in.so" \
		selftests/lib/cxx_every_type.cc &&
		readelf --wide --syms "$work/plug-in.so" >"$work/symbols" &&
		grep -q use_every_type "$work/symbols" && ! grep UNIQUE "$work/symbols"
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
	check the_test_passes duration $compiler -ffast-math
	check the_test_passes callable $compiler -std=c++2b
	check the_test_compiles clock $compiler -std=c++20
	[[ $(g++ -dumpmachine) != x86_64-* ]] ||
		check the_durations_compile_for_32_bits_with $compiler
done
for standard in c++17 c++20; do
	for level in -O0 -O2; do
		check a_plug_in_has_no_unique_symbol_with -std=$standard $level
	done
done
check the_program_in_the_manual_runs
finish
