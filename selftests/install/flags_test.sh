#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: host
# One build with the flags that are hardest on the library, and the search for other
# libraries. distributions_test.sh tries many more flags.
# shellcheck disable=SC2317 # called through "check"
# shellcheck source=selftests/tap.sh
. selftests/tap.sh
# shellcheck source=selftests/install/flags.sh
. selftests/install/flags.sh

the_library_works_with_the_hardest_flags()
{
	local flags=(-O2 -flto -fPIE -fvisibility=hidden -ffunction-sections -fexceptions
		-fno-asynchronous-unwind-tables -fno-unwind-tables -fno-dwarf2-cfi-asm
		'-Wl,--gc-sections')

	build library CFLAGS="${flags[*]}" LDFLAGS='-flto -pie'
	only_the_public_names_are_exported
	the_shared_library_needs_only_libc
	unwinding_ends_a_dispatch -O0
}

# Makes the package $1 under $other. It is the system's library with another name, and
# its header $2 defines the symbol from_$1, if it is the one included.
move_package()
{
	local flags

	read -ra flags < <(pkg-config --cflags "$1" 2>/dev/null) || true
	mkdir -p "$other/include/$1" "$other/lib/pkgconfig"
	ln -sf "$(cc -print-file-name="$1.so")" "$other/lib/$1-other.so"
	cat >"$other/include/$1/$2" <<-EOF
		#include_next <$2>
		__attribute__((weak)) int from_$1;
	EOF
	cat >"$other/lib/pkgconfig/$1.pc" <<-EOF
		Name: $1
		Description: $1 under another prefix
		Version: 99
		Cflags: -I$other/include/$1 ${flags[*]/#-I/-idirafter}
		Libs: -L$other/lib -l${1#lib}-other
	EOF
}

libraries_are_found_under_another_prefix()
{
	local other=$work/other

	move_package libtracefs tracefs.h
	move_package libtraceevent kbuffer.h
	move_package libcsv csv.h
	move_package libuv uv.h
	make -j"$(nproc)" CFLAGS=-O0 PKG_CONFIG_PATH="$other/lib/pkgconfig" \
		build/ktwheel build/examples/libuv >"$work/commands"
	grep -e '-ltracefs-other.*-ltraceevent-other.*-lcsv-other' "$work/commands"
	grep -e -luv-other "$work/commands"
	[ "$(nm build/ktwheel | grep -cE 'from_lib(tracefs|traceevent|csv)')" = 3 ]
	nm build/examples/libuv | grep from_libuv

	# As after sudo, which drops the variable.
	make -s install-command DESTDIR="$work/stage"
	nm "$work/stage/usr/local/bin/ktwheel" | grep from_libtracefs
}

a_cross_prefix_chooses_the_pkg_config()
{
	mkdir -p "$work/bin"
	printf '#!/bin/sh\necho -DCROSS\n' >"$work/bin/other-pkg-config"
	chmod +x "$work/bin/other-pkg-config"
	PATH=$work/bin:$PATH

	make -nB build/examples/curl CROSS_COMPILE=other- | grep -e -DCROSS
	make -nB build/examples/curl CC=other-gcc | grep -e -DCROSS
	make -nB build/examples/curl PKG_CONFIG=other-pkg-config | grep -e -DCROSS
}

check the_library_works_with_the_hardest_flags
check libraries_are_found_under_another_prefix
check a_cross_prefix_chooses_the_pkg_config
finish
