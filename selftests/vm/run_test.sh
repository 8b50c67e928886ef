#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: boots
# Tests the options of selftests/vm/run. Most checks boot a guest.
# shellcheck disable=SC2317
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

describe_a_wheel='exec 4</dev/ktwheel; cat /sys/kernel/debug/ktwheel/wheels'

slots_in_the_environment_apply_to_that_run_only()
{
	KTWHEEL_SLOTS=32 selftests/vm/run sh -c "$describe_a_wheel" |
		grep 'of 32 slots'
	KTWHEEL_SLOTS='' selftests/vm/run sh -c "$describe_a_wheel" |
		grep 'of 128 slots'
}

appended_arguments_reach_the_kernel()
{
	selftests/vm/run --append 'first=1 second=2' --append third=3 \
		cat /proc/cmdline | grep 'panic_on_warn=1.* first=1 second=2 third=3'
}

module_from_any_directory_is_built_and_loaded()
{
	local plain

	plain=$(mktemp -d "${TMPDIR:-/tmp}/my module.XXXXXX")
	sed 's/ktwheel_example:/mine:/' kmod/examples/ktwheel_example.c >"$plain/mine.c"
	selftests/vm/run --module "$plain" --module kmod/examples --param timers=0 >"$plain.log"
	grep 'mine: [1-9][0-9]* fired' "$plain.log"
	grep 'ktwheel_example: 0 fired' "$plain.log"
	[ "$(ls -A "$plain")" = mine.c ]
	rm -r "$plain" "$plain.log"
}

module_that_does_not_build_or_load_fails_the_run()
{
	local output

	output=$(selftests/vm/run --module docs true 2>&1) && return 1
	grep 'docs has no Kbuild' <<<"$output"
	output=$(selftests/vm/run --module kmod/examples --param timers=x true) && return 1
	grep "invalid for parameter .timers" <<<"$output"
}

check module_from_any_directory_is_built_and_loaded
check module_that_does_not_build_or_load_fails_the_run
check slots_in_the_environment_apply_to_that_run_only
check appended_arguments_reach_the_kernel
finish
