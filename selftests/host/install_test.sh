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
unset MAKEFLAGS
export KTW_BACKEND=timerfd

staged()
{
	make -s DESTDIR="$stage" PREFIX=/opt/ktw LIBDIR=/opt/ktw/lib64 \
		KDIR="$work/none" "$@"
}

staged_pkg_config()
{
	PKG_CONFIG_PATH='' PKG_CONFIG_LIBDIR=$libdir/pkgconfig \
		PKG_CONFIG_SYSROOT_DIR=$stage pkg-config "$@"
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

	read -ra flags < <(staged_pkg_config "${@:2}" --cflags --libs ktwheel)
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
	[ "$(staged_pkg_config --modversion ktwheel)" = "$version" ]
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

# refused MESSAGE ARG...: make fails with that message, and changes no file.
refused()
{
	local before

	before=$(find "$stage" -printf '%p %T@\n')
	fails staged "${@:2}" 2>"$work/errors"
	grep -F "$1" "$work/errors"
	[ "$(find "$stage" -printf '%p %T@\n')" = "$before" ]
}

# Enough for install-module, with a module that counts as built.
with_a_module=(-o module -o kernel-headers MODULE_BUILD="$work" KERNEL_RELEASE=1)
touch "$work"/{ktwheel.ko,ktwheel_replay.ko,ktwheel_send.ko,Module.symvers}

# one_way_excludes_the_others WAY OTHER
one_way_excludes_the_others()
{
	local preinst=(env DPKG_ROOT="$stage" sh debian/ktwheel-dkms.preinst)

	rm -rf "$stage"
	staged "${with_a_module[@]}" "install-$1"
	staged "${with_a_module[@]}" "install-$1"
	refused "make uninstall-$1" "${with_a_module[@]}" "install-$2"
	refused "make uninstall-$1" "uninstall-$2"
	fails "${preinst[@]}" install 2>"$work/errors"
	grep "make uninstall-$1" "$work/errors"
	"${preinst[@]}" upgrade
	staged "uninstall-$1"
	"${preinst[@]}" install
	staged "${with_a_module[@]}" "install-$2"
}

# Puts a dpkg-query on the path for which the package $1 owns the file $2.
pretend_packaged()
{
	rm -rf "$stage"
	mkdir -p "$stage" "$work/bin"
	cat >"$work/bin/dpkg-query" <<-EOF
		#!/bin/sh
		for pattern; do
			case $2 in \$pattern) echo "$1: $2" ;; esac
		done
	EOF
	chmod +x "$work/bin/dpkg-query"
	PATH=$work/bin:$PATH
}

the_packaged_module_is_left_alone()
{
	local target

	pretend_packaged ktwheel-dkms /usr/src/ktwheel-1.0.0/dkms.conf
	for target in {,un}install-{dkms,module}; do
		refused 'apt purge ktwheel-dkms"' "${with_a_module[@]}" "$target"
	done
}

the_packaged_library_is_left_alone()
{
	pretend_packaged libktwheel-dev:amd64 /usr/include/ktwheel.h
	refused 'apt purge libktwheel-dev"' install PREFIX=/usr
	refused 'apt purge libktwheel-dev"' uninstall PREFIX=/usr/
	staged install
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
check one_way_excludes_the_others dkms module
check one_way_excludes_the_others module dkms
check the_packaged_module_is_left_alone
check the_packaged_library_is_left_alone
finish
