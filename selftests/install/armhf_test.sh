#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: boots
# Builds for 32-bit Arm, which unwinds in a way of its own and by default has no unwind
# tables, and runs the result under QEMU's user-mode emulation.
# shellcheck disable=SC2317 # called through "check"
# shellcheck source=selftests/vm/common.sh
. selftests/vm/common.sh
# shellcheck source=selftests/vm/archive.sh
. "$vm/archive.sh"
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

target=arm-linux-gnueabihf

# Installing a cross compiler would remove gcc-multilib, which other tests need.
unpack_compiler()
{
	open_archive "$(debian_release)"
	unpack_with_dependencies "g++-$target"
	# The compiler must run on this machine's C library.
	mkdir libraries
	cp -P root/usr/lib/*/lib{*-armhf*,isl,mpc,mpfr,gmp,jansson}.so* libraries
}

on_debian || die "the compiler for Arm can be fetched only on Debian 12 or 13"
"$vm/packages" armhf || exit
tools=$(set -e && cached "armhf-$(debian_release)" unpack_compiler) || exit
root=$tools/root
mkdir -p "$tools/bin"
ln -sf "$root/usr/bin/$target"-* "$tools/bin"
export PATH=$tools/bin:$PATH LD_LIBRARY_PATH=$tools/libraries
export QEMU_LD_PREFIX=$root/usr/$target TEST_BACKENDS=timerfd,manual
cd "$(separate_tree armhf)" || exit
unset MAKEFLAGS CC CXX CPPFLAGS CFLAGS CXXFLAGS LDFLAGS

arm_make()
{
	make -s -j"$(nproc)" CROSS_COMPILE="$target-" CPPFLAGS="--sysroot=$root" \
		LDFLAGS="--sysroot=$root" "$@"
}

# Builds each test once, for both libraries.
the_tests_compile()
{
	local test

	for test in exception unwind; do
		"$target-g++" --sysroot="$root" -std=c++17 -Wno-psabi -Iuserlib/include \
			-c "selftests/lib/${test}_test.cc" -o "$test.o"
	done
}

unwinding_ends_a_dispatch_with()
{
	local test library

	rm -rf build
	arm_make library "$@"
	for test in exception unwind; do
		for library in build/libktwheel.{a,so}; do
			"$target-g++" --sysroot="$root" -pthread "$test.o" "$library" \
				-Wl,-rpath,build -o "build/$test"
			TEST_CASE='' qemu-arm "build/$test"
		done
	done
}

the_command_builds_and_runs()
{
	rm -rf build
	arm_make build/ktwheel CFLAGS='-O2 -Werror'
	KTW_BACKEND=timerfd qemu-arm build/ktwheel latency -l 10
}

TEST_CASE='' check the_tests_compile
check unwinding_ends_a_dispatch_with
check unwinding_ends_a_dispatch_with CFLAGS='-O0 -marm'
check unwinding_ends_a_dispatch_with CFLAGS='-O3 -flto -fno-unwind-tables -fexceptions'
check unwinding_ends_a_dispatch_with CC="clang --target=$target --gcc-toolchain=$root/usr"
check the_command_builds_and_runs
finish
