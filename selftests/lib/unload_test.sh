#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: host
# Plug-ins that are unloaded while a callback that has closed its wheel is running.
# shellcheck disable=SC2317 # called through "check"
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export LD_LIBRARY_PATH=$PWD/build

flags=(-O2 -D_GNU_SOURCE -Iuserlib/include -Iselftests -Wall -Werror -pthread)
cc "${flags[@]}" -o "$work/host" selftests/lib/unload/host.c || exit

# plug_in_is_unloaded_and_loaded_afresh COMPILER LIBRARY [PRELOADED]
plug_in_is_unloaded_and_loaded_afresh()
{
	"$1" "${flags[@]}" -fPIC -shared -o "$work/plugin.so" \
		selftests/lib/unload/plugin.c "build/$2"
	LD_PRELOAD=${3:-} timeout 60 "$work/host" "$work/plugin.so"
}

callback_of_the_hosts_can_unload_a_plug_in()
{
	cc "${flags[@]}" -DIN_CALLBACK -o "$work/threaded" \
		selftests/lib/unload/host.c build/libktwheel.so
	cc "${flags[@]}" -fPIC -shared -o "$work/plugin.so" \
		selftests/lib/unload/plugin.c build/libktwheel.so
	timeout 60 "$work/threaded" "$work/plugin.so"
}

header_alone_does_not_need_the_library()
{
	cc -fPIC -shared -Wl,-z,defs -Iuserlib/include -include ktwheel.h \
		-x c /dev/null -o "$work/empty.so"
	LD_PRELOAD=$work/empty.so env true
}

exit_does_not_wait_for_a_callback_that_has_closed_its_wheel()
{
	cc "${flags[@]}" -fPIC -DGO_ON_US=4000000000U -o "$work/stuck" -x c - \
		selftests/lib/unload/plugin.c -x none build/libktwheel.a \
		<<<'int run(int, int *); int main(void) { return run(2, 0) != 1; }'
	timeout 60 "$work/stuck"
}

exit_does_not_wait_either_if_a_constructor_opened_the_first_wheel()
{
	cc "${flags[@]}" -fPIC -shared -DGO_ON_US=4000000000U -o "$work/libearly.so" -x c - \
		selftests/lib/unload/plugin.c -x none build/libktwheel.so <<-'EOF'
		#include <ktwheel.h>
		static struct ktw *wheel;
		static __attribute__((constructor)) void early(void) { ktw_open(&wheel, 0); }
	EOF
	cc -o "$work/stuck" -x c - -x none "$work/libearly.so" \
		<<<'int run(int, int *); int main(void) { return run(2, 0) != 1; }'
	timeout 60 "$work/stuck"
}

for compiler in gcc g++; do
	check plug_in_is_unloaded_and_loaded_afresh $compiler libktwheel.so
	check plug_in_is_unloaded_and_loaded_afresh $compiler libktwheel.so libktwheel.so.1
	check plug_in_is_unloaded_and_loaded_afresh $compiler libktwheel.a
done
check callback_of_the_hosts_can_unload_a_plug_in
check header_alone_does_not_need_the_library
check exit_does_not_wait_for_a_callback_that_has_closed_its_wheel
check exit_does_not_wait_either_if_a_constructor_opened_the_first_wheel
finish
