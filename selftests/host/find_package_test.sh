#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck disable=SC2317 # called through "check"
# CMake and Meson find the installed library, wherever it is.
# shellcheck source=selftests/tap.sh
. selftests/tap.sh
set -o pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
consumer=selftests/install/consumer
version=$(sed -n 's/^KTWHEEL_VERSION := //p' Kbuild)
IFS=. read -r major minor _ <<<"$version"
unset MAKEFLAGS LD_LIBRARY_PATH
export KTW_BACKEND=timerfd

install_library()
{
	rm -rf "${work:?}"/*
	make -s install-library LDCONFIG=: "$@"
}

# The consumer's programs run, and take the library from the directory $1.
consumer_runs_from()
{
	[ "$("$work/build/with-shared")" = "$version" ]
	ldd "$work/build/with-shared" | grep -F "=> $1/libktwheel.so.$major "
}

# cmake_builds PREFIX LIBDIR
cmake_builds()
{
	cmake -S "$consumer" -B "$work/build" -DCMAKE_PREFIX_PATH="$1"
	cmake --build "$work/build"
	consumer_runs_from "$2"
}

cmake_links_either_library_from_a_prefix()
{
	install_library PREFIX="$work/usr"
	cmake_builds "$work/usr" "$work/usr/lib"
	[ "$("$work/build/with-static")" = "$version" ]
	ldd "$work/build/with-static" | fails grep libktwheel
}

cmake_follows_a_staged_multiarch_installation_that_was_moved()
{
	local lib

	lib=lib/$(cc -print-multiarch)
	install_library DESTDIR="$work/stage" PREFIX=/opt/ktw LIBDIR="/opt/ktw/$lib"
	mv "$work/stage/opt/ktw" "$work/new place"
	cmake_builds "$work/new place" "$work/new place/${lib%/}"
}

# As where /lib is a link to /usr/lib, and CMake looks under / first.
cmake_finds_the_headers_through_a_link_to_the_libraries()
{
	install_library DESTDIR="$work/root" PREFIX=/usr
	ln -s usr/lib "$work/root/lib"
	cmake_builds "$work/root" "$work/root/usr/lib"
}

cmake_finds_the_headers_if_the_libraries_are_on_another_disk()
{
	install_library PREFIX="$work/usr"
	mv "$work/usr/lib" "$work/disk"
	ln -s ../disk "$work/usr/lib"
	cmake_builds "$work/usr" "$work/usr/lib"
}

# cmake_finds REQUEST [OPTION]: prints 1 if find_package() accepts us, or else 0.
cmake_finds()
{
	rm -rf "$work/build"
	cat >"$work/CMakeLists.txt" <<-EOF
		cmake_minimum_required(VERSION 3.19)
		project(request NONE)
		find_package(ktwheel $1 QUIET NO_DEFAULT_PATH PATHS "$work/usr")
		message(STATUS "found \${ktwheel_FOUND}")
	EOF
	cmake -S "$work" -B "$work/build" "${@:2}" | sed -n 's/^-- found //p'
}

cmake_accepts_requests_that_this_release_meets()
{
	local request

	install_library PREFIX="$work/usr"
	for request in '' "$major" "$major.0" "$major.$minor" "$version EXACT" \
		"$major.0...$version" "$major.0...<$((major + 1))"; do
		[ "$(cmake_finds "$request")" = 1 ]
	done
}

cmake_refuses_other_requests()
{
	local request

	install_library PREFIX="$work/usr"
	for request in "$major.$((minor + 1))" "$((major + 1))" "$((major - 1)).9" \
		"$major.0 EXACT" "$major.0...$major.0" "$major.0...<$version"; do
		[ "$(cmake_finds "$request")" = 0 ]
	done
}

cmake_refuses_a_library_for_another_size_of_pointer()
{
	install_library PREFIX="$work/usr"
	[ "$(cmake_finds '' -DCMAKE_SIZEOF_VOID_P=8)" = 1 ]
	[ "$(cmake_finds '' -DCMAKE_SIZEOF_VOID_P=4)" = 0 ]
}

meson_links_the_library_from_a_prefix()
{
	install_library PREFIX="$work/usr"
	meson setup --pkg-config-path "$work/usr/lib/pkgconfig" "$work/build" "$consumer"
	meson compile -C "$work/build"
	consumer_runs_from "$work/usr/lib"
}

check cmake_links_either_library_from_a_prefix
check cmake_follows_a_staged_multiarch_installation_that_was_moved
check cmake_finds_the_headers_through_a_link_to_the_libraries
check cmake_finds_the_headers_if_the_libraries_are_on_another_disk
check cmake_accepts_requests_that_this_release_meets
check cmake_refuses_other_requests
check cmake_refuses_a_library_for_another_size_of_pointer
check meson_links_the_library_from_a_prefix
finish
