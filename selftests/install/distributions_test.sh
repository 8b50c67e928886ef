#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: boots
# Builds, installs and runs everything with the flags that distributions and packagers use.
# shellcheck disable=SC2317 # called through "check"
# shellcheck source=selftests/vm/common.sh
. selftests/vm/common.sh
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

"$vm/packages" build test flags || exit
# shellcheck source=selftests/install/flags.sh
. selftests/install/flags.sh

# builds_without_warnings ARG...
builds_without_warnings()
{
	rm -rf build "$work/stage"
	build "$@" 2>&1 | tee "$work/said"
	[ "${PIPESTATUS[0]}" = 0 ]
	fails grep -i warning "$work/said"
	only_the_public_names_are_exported
	make -s install DESTDIR="$work/stage"
	"$work/stage/usr/local/bin/ktwheel" latency -l 10
}

works_with()
{
	builds_without_warnings all examples "$@"
	fails grep without: "$work/said"
	the_shared_library_needs_only_libc
	unwinding_ends_a_dispatch -O0
	build/examples/thread
}

works_with_debians_flags()
{
	eval "$(DEB_BUILD_MAINT_OPTIONS='hardening=+all optimize=+lto' \
		dpkg-buildflags --export=sh)"
	works_with CC=gcc
}

works_with_fedoras_flags()
{
	export CFLAGS='-O2 -flto=auto -ffat-lto-objects -fexceptions -g -grecord-gcc-switches
		-pipe -Wall -Werror=format-security -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3
		-Wp,-D_GLIBCXX_ASSERTIONS -fPIE -fstack-protector-strong -m64 -mtune=generic
		-fasynchronous-unwind-tables -fstack-clash-protection -fcf-protection
		-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer'
	CFLAGS=${CFLAGS//$'\n'/}
	export CXXFLAGS=$CFLAGS LDFLAGS='-Wl,-z,relro -Wl,--as-needed -Wl,-z,now -pie'
	works_with CC=gcc
}

works_with_archs_flags()
{
	export CFLAGS='-march=x86-64 -mtune=generic -O2 -pipe -fno-plt -fexceptions
		-Wp,-D_FORTIFY_SOURCE=3 -Wformat -Werror=format-security
		-fstack-clash-protection -fcf-protection -flto=auto'
	CFLAGS=${CFLAGS//$'\n'/}
	export CXXFLAGS=$CFLAGS
	export LDFLAGS='-Wl,-O1,--sort-common,--as-needed,-z,relro,-z,now -flto=auto'
	works_with CC=gcc
}

# The other libraries are installed for 64 bits only.
works_with_32_bits()
{
	builds_without_warnings CFLAGS='-O2 -m32 -flto=auto -fno-asynchronous-unwind-tables'
	the_shared_library_needs_only_libc
	unwinding_ends_a_dispatch -m32
}

the_command_can_be_static()
{
	rm -rf build
	build CFLAGS=-O1 LDFLAGS=-static
	only_the_public_names_are_exported
	fails ldd build/ktwheel
	build/ktwheel latency -l 10
}

the_module_builds_beside_clang_and_lto()
{
	build module KDIR="$("$vm/kernel" 6.12)/build" CC=clang CFLAGS='-O3 -flto=thin' \
		LDFLAGS='-pie -Wl,--gc-sections'
	[ -e build/module/ktwheel.ko ]
}

check works_with_debians_flags
check works_with_fedoras_flags
check works_with_archs_flags
check works_with CFLAGS='-O3 -flto=auto -DNDEBUG -fvisibility=hidden'
check works_with CFLAGS='-O0 -fno-dwarf2-cfi-asm' CPPFLAGS='-D_GNU_SOURCE -D_TIME_BITS=64'
check works_with CFLAGS='-Os -ffunction-sections -fdata-sections -fno-unwind-tables' \
	LDFLAGS=-Wl,--gc-sections
check works_with CC=clang CFLAGS='-O2 -flto -fno-asynchronous-unwind-tables -fno-unwind-tables'
check works_with CC=clang CFLAGS='-O2 -flto=thin -fexceptions' LDFLAGS='-flto=thin -fuse-ld=lld'
check works_with_32_bits
check the_command_can_be_static
check the_module_builds_beside_clang_and_lto
finish
