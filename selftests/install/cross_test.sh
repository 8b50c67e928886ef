#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: boots
# Builds the library and the command for arm64 with each usual set of variables.
# shellcheck disable=SC2317 # called through "check"
# shellcheck source=selftests/vm/common.sh
. selftests/vm/common.sh
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

cd "$(separate_tree cross)" || exit
unset MAKEFLAGS
prefix=aarch64-linux-gnu-

cross_make()
{
	"$vm/debian-13" make -s -j"$(nproc)" CFLAGS=-O0 "$@"
}

builds_for_arm64_with()
{
	local file

	rm -rf build
	cross_make "$@"
	for file in build/{libktwheel.a,libktwheel.so,ktwheel}; do
		readelf -h "$file" | grep AArch64
	done
}

the_command_runs_on_the_arm64_module()
{
	"$vm/run" --kernel arm64 --add build/ktwheel \
		env KTW_BACKEND=kernel build/ktwheel latency -l 10
}

the_module_is_left_out_for_headers_of_this_machine()
{
	cross_make CROSS_COMPILE="$prefix" KDIR="$("$vm/kernel" newest)/build" |
		grep 'Not building the module.*is not for aarch64'
}

check builds_for_arm64_with CC=${prefix}gcc
check builds_for_arm64_with CC=${prefix}gcc AR=${prefix}ar
check builds_for_arm64_with CROSS_COMPILE=$prefix
check the_command_runs_on_the_arm64_module
check the_module_is_left_out_for_headers_of_this_machine
finish
