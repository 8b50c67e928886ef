#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck disable=SC2317 # called through "check"
# "make install" and "make uninstall", staged in a DESTDIR with no kernel
# headers. "make test-install" tries the real thing in a guest.
# shellcheck source=selftests/tap.sh
. selftests/tap.sh
set -o pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/stage
prefix=$stage/opt/ktw
libdir=$prefix/lib64
version=$(sed -n 's/^KTWHEEL_VERSION := //p' Kbuild)
unset MAKEFLAGS PKG_CONFIG_PATH
export PKG_CONFIG_LIBDIR=$libdir/pkgconfig PKG_CONFIG_SYSROOT_DIR=$stage
export KTW_BACKEND=timerfd

staged()
{
	make -s DESTDIR="$stage" PREFIX=/opt/ktw LIBDIR=/opt/ktw/lib64 \
		KDIR="$work/none" "$@"
}

# Prints the program under EXAMPLES in an installed manual page.
example()
{
	sed -n '/^\.SH EXAMPLES/,/^\.EE/p' "$prefix/share/man/$1" |
		sed '1,/^\.EX/d; $d; s/\\-/-/g; s/\\e/\\/g'
}

# build PAGE [--static]
build()
{
	local flags

	read -ra flags < <(pkg-config "${@:2}" --cflags --libs ktwheel)
	example "$1" | "${CC:-cc}" -Wall -Werror -xc - "${@:2}" "${flags[@]}" \
		-o "$work/program"
}

install_stays_within_the_prefix()
{
	staged man library build/ktwheel
	(umask 077 && staged install)
	[ -z "$(find "$stage" ! -type d ! -path "$prefix/*")" ]
	[ ! -e "$prefix/lib" ]
}

everyone_can_read_it_whatever_the_umask()
{
	[ -z "$(find "$prefix" ! -perm -444)" ]
}

an_upgrade_replaces_the_earlier_shared_library()
{
	touch "$libdir/libktwheel.so.1.0.0"
	staged install
	[ "$(echo "$libdir"/libktwheel.so.1.*)" = "$libdir/libktwheel.so.$version" ]
}

no_file_names_the_destdir()
{
	fails grep -rF "$stage" "$prefix"
	[ -z "$(find "$prefix" -lname '/*')" ]
}

pkg_config_and_the_command_know_the_version()
{
	[ "$(pkg-config --modversion ktwheel)" = "$version" ]
	"$prefix/bin/ktwheel" --version | grep -F "$version"
}

the_manuals_program_runs_on_the_shared_library()
{
	build man3/libktwheel.3
	objdump -p "$work/program" | grep 'NEEDED *libktwheel\.so\.1$'
	[ "$(LD_LIBRARY_PATH=$libdir "$work/program" | grep -c tick)" = 3 ]
}

the_manuals_program_runs_on_the_static_library()
{
	build man3/libktwheel.3 --static
	[ "$("$work/program" | grep -c tick)" = 3 ]
}

the_manuals_program_for_the_device_compiles()
{
	build man4/ktwheel.4
}

the_cplusplus_header_compiles()
{
	echo '#include <ktwheel.hpp>' | "${CXX:-g++}" -std=c++17 -Wall -Werror \
		-I"$prefix/include" -fsyntax-only -xc++ -
}

every_function_has_a_manual_page()
{
	local names name

	names=$(nm -D --defined-only "$libdir/libktwheel.so" | grep -o 'ktw_\w*')
	for name in $names; do
		grep -qF "$name(" "$prefix/share/man/man3/$name.3"
	done
}

uninstall_removes_its_own_files_and_no_others()
{
	touch "$prefix/share/man/man3/other.3"
	staged uninstall
	[ "$(find "$stage" ! -type d)" = "$prefix/share/man/man3/other.3" ]
	rm -r "$stage"
}

the_dkms_source_is_staged_and_removed()
{
	staged install-dkms
	grep -Fx "PACKAGE_VERSION=\"$version\"" \
		"$stage/usr/src/ktwheel-$version/dkms.conf"
	grep 'GROUP="ktwheel"' "$stage/etc/udev/rules.d/60-ktwheel.rules"
	grep -x ktwheel "$stage/etc/modules-load.d/ktwheel.conf"
	staged uninstall-dkms
	[ -z "$(find "$stage" ! -type d)" ]
}

install_module_says_that_it_lacks_headers()
{
	fails staged install-module 2>"$work/errors"
	grep 'No kernel headers' "$work/errors"
	[ -z "$(find "$stage" ! -type d)" ]
}

check install_stays_within_the_prefix
check everyone_can_read_it_whatever_the_umask
check an_upgrade_replaces_the_earlier_shared_library
check no_file_names_the_destdir
check pkg_config_and_the_command_know_the_version
check the_manuals_program_runs_on_the_shared_library
check the_manuals_program_runs_on_the_static_library
check the_manuals_program_for_the_device_compiles
check the_cplusplus_header_compiles
check every_function_has_a_manual_page
check uninstall_removes_its_own_files_and_no_others
check the_dkms_source_is_staged_and_removed
check install_module_says_that_it_lacks_headers
finish
