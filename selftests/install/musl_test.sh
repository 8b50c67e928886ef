#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: boots
# Builds the library and the command with musl, and runs the library's tests.
# shellcheck disable=SC2317 # called through "check"
# shellcheck source=selftests/vm/common.sh
. selftests/vm/common.sh
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

"$vm/packages" musl || exit
cd "$(separate_tree musl)" || exit
unset MAKEFLAGS

make_with_musl()
{
	make -s -j"$(nproc)" CC=musl-gcc CFLAGS='-O2 -Werror' "$@"
}

the_library_builds_and_needs_nothing_but_libc()
{
	make_with_musl library
	[ "$(objdump -p build/libktwheel.so | awk '/NEEDED/ { print $2 }')" = libc.so ]
}

the_command_builds_and_runs()
{
	make_with_musl build/ktwheel
	KTW_BACKEND=timerfd build/ktwheel latency -l 10
}

# Static, because the guest is given only the libraries that glibc's ldd finds.
every_backend_passes()
{
	make_with_musl CFLAGS='-O2 -static' "build/selftests/guest/$1"
	"$vm/run" "build/selftests/guest/$1"
}

check the_library_builds_and_needs_nothing_but_libc
check the_command_builds_and_runs
for program in timer retry thread; do
	check every_backend_passes "lib_${program}_test"
done
finish
