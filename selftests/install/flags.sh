# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# What the tests of build flags share. Source this file, which changes to a view of the
# checkout with an empty build directory, in $work.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/tree"
ln -s "$PWD"/{Kbuild,Makefile,debian,kmod,selftests,uapi,userlib} "$work/tree"
cd "$work/tree" || exit
unset MAKEFLAGS CC CXX CPPFLAGS CFLAGS CXXFLAGS LDFLAGS
export KDIR=$work/none TEST_BACKENDS=timerfd,manual KTW_BACKEND=timerfd

build()
{
	make -s -j"$(nproc)" "$@"
}

# Both libraries show the names of the version script, and no others but the compiler's.
only_the_public_names_are_exported()
{
	grep -o 'ktw_\w*' userlib/src/libktwheel.map | sort >"$work/public"
	nm -D --defined-only build/libktwheel.so |
		awk '$2 != "A" { sub(/@.*/, ""); print $3 }' | sort | diff "$work/public" -
	nm -g --defined-only build/libktwheel.a |
		awk 'NF == 3 && $3 !~ /^__(x86|llvm)/ { print $3 }' | sort |
		diff "$work/public" -
}

the_shared_library_needs_only_libc()
{
	[ "$(objdump -p build/libktwheel.so | awk '/NEEDED/ { print $2 }')" = libc.so.6 ]
}

# Runs the tests of unwinding on both libraries. They are built by g++ with the given
# flags, and the linker may not use link-time optimisation.
unwinding_ends_a_dispatch()
{
	local test object library

	for test in exception unwind; do
		object="$work/$test$*.o"
		[ -e "$object" ] || g++ -std=c++17 "$@" -Iuserlib/include \
			-c "selftests/lib/${test}_test.cc" -o "$object"
		for library in build/libktwheel.{a,so}; do
			g++ "$@" -fno-use-linker-plugin -pthread "$object" "$library" \
				-Wl,--gc-sections,-rpath,build -o "build/$test"
			TEST_CASE='' "build/$test"
		done
	done
}
