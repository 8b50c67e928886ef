#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: host
# What make and DKMS do with kernel headers that the module cannot use.
# shellcheck disable=SC2317 # called through "check"
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
kdir=$work/kernel
unset MAKEFLAGS

# Just enough of a kernel to pass, split in two as Debian's headers are.
make_usable_headers()
{
	rm -rf "$kdir" "$work/common"
	mkdir -p "$kdir/include/config" "$work/common/include/linux"
	echo "include $work/common/Makefile" >"$kdir/Makefile"
	printf 'modules:\n\ttouch %s/built\n' "$kdir" >"$work/common/Makefile"
	printf 'CONFIG_%s=y\n' MODULES 64BIT X86_64 >"$kdir/include/config/auto.conf"
	echo iov_iter_ubuf ITER_DEST >"$work/common/include/linux/uio.h"
}

disable()
{
	sed -i "/^CONFIG_$1=/d" "$kdir/include/config/auto.conf"
}

make_leaves_the_module_out_because()
{
	make -s KDIR="$kdir" MODULE_BUILD="$work/module" >"$work/said"
	grep "^Not building the module.*$1" "$work/said"
	[ ! -e "$kdir/built" ]
	[ -e build/libktwheel.so ]
}

# Reads dkms.conf as DKMS does, for a kernel with the version $1.
dkms_would_build()
(
	kmod/install/dkms-source 1 "$work/dkms"
	# shellcheck disable=SC2034
	kernel_source_dir=$kdir
	# shellcheck source=/dev/null
	. "$work/dkms/dkms.conf"
	[[ $1 =~ ${BUILD_EXCLUSIVE_KERNEL:-.} ]]
)

usable_headers_are_used_whatever_their_version()
{
	make_usable_headers
	make -s KDIR="$kdir" MODULE_BUILD="$work/module"
	[ -e "$kdir/built" ]
	dkms_would_build 5.14.0
}

# Prints the flags and the compiler that the kernel's Makefile gets.
kernel_gets()
{
	make_usable_headers
	# shellcheck disable=SC2016
	printf 'CC = own\nmodules:\n\t@echo $(CC) %s\n' \
		'$(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(KCFLAGS)' >"$work/common/Makefile"
	make -s KDIR="$kdir" MODULE_BUILD="$work/module" module "$@"
}

flags_for_user_space_do_not_reach_the_kernel()
{
	[ "$(CPPFLAGS=-DA kernel_gets CFLAGS='-O3 -flto' KCFLAGS='-DB -DC' \
		LDFLAGS+='-pie -s')" = 'own -DB -DC' ]
}

only_the_kernels_kind_of_compiler_reaches_it()
{
	[ "$(kernel_gets CC=gcc)" = gcc ]
	[ "$(kernel_gets CC=clang)" = own ]
}

old_headers_are_left_out_whatever_their_version()
{
	make_usable_headers
	echo iov_iter_ubuf >"$work/common/include/linux/uio.h"
	make_leaves_the_module_out_because 'too old: it lacks ITER_DEST'
	fails dkms_would_build 6.1.0
}

a_32_bit_kernel_is_left_out()
{
	make_usable_headers
	disable 64BIT
	make_leaves_the_module_out_because 32-bit
	fails dkms_would_build 6.12.0
}

a_kernel_for_another_architecture_is_left_out()
{
	make_usable_headers
	disable X86_64
	make_leaves_the_module_out_because 'is not for x86_64'
}

an_unconfigured_kernel_is_left_out()
{
	make_usable_headers
	rm -r "$kdir/include"
	make_leaves_the_module_out_because 'not configured'
}

asking_for_the_module_fails_with_the_reason()
{
	make_usable_headers
	disable 64BIT
	fails make -s module KDIR="$kdir" MODULE_BUILD="$work/module" 2>"$work/said"
	grep 32-bit "$work/said"
}

check usable_headers_are_used_whatever_their_version
check old_headers_are_left_out_whatever_their_version
check a_32_bit_kernel_is_left_out
check a_kernel_for_another_architecture_is_left_out
check an_unconfigured_kernel_is_left_out
check asking_for_the_module_fails_with_the_reason
check flags_for_user_space_do_not_reach_the_kernel
check only_the_kernels_kind_of_compiler_reaches_it
finish
