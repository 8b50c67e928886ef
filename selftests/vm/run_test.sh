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

files_are_copied_out_and_modprobe_works()
{
	local out status=0

	out=$(mktemp -d)
	# shellcheck disable=SC2016
	selftests/vm/run --copy-out "$out/a b" --copy-out "$out/none" sh -c '
		modprobe ktwheel_heap && mkdir "$0" && cp /proc/modules /bin/busybox "$0"' \
		"$out/a b" || status=$?
	[ "$status" = 125 ]
	grep '^ktwheel_replay .* ktwheel_heap' "$out/a b/modules"
	cmp "$out/a b/busybox" "$(command -v busybox)"
	rm -r "$out"
}

a_copy_of_the_heap_is_plotted_by_one_command()
{
	local mine

	mine=$(mktemp -d)
	cp -r kmod/examples/heap/. "$mine"
	printf '%s\n' time_ns,timer,op,deadline_ns 0,a,arm,5000000 >"$mine/trace.csv"
	selftests/vm/run --module "$mine" --add /usr/bin/gnuplot --copy-out "$mine/mine.svg" \
		build/ktwheel replay --backend in-kernel --plot "$mine/mine.svg" "$mine/trace.csv"
	grep 'heap, 65.5 us' "$mine/mine.svg"
	rm -r "$mine"
}

the_replay_works_under_lockdown()
{
	echo time_ns,timer,op,deadline_ns >"${TMPDIR:-/tmp}/empty.$$.csv"
	# shellcheck disable=SC2016
	selftests/vm/run sh -c 'mount -t securityfs security /sys/kernel/security &&
		echo confidentiality >/sys/kernel/security/lockdown && "$0" replay \
		--backend in-kernel "$1"' build/ktwheel "${TMPDIR:-/tmp}/empty.$$.csv" | grep ^timer_list
	rm "${TMPDIR:-/tmp}/empty.$$.csv"
}

a_replay_at_real_time_priority_lets_the_timers_run()
{
	printf '%s\n' time_ns,timer,op,deadline_ns 0,a,arm,5000000 >"${TMPDIR:-/tmp}/one.$$.csv"
	selftests/vm/run --kernel=6.12-rt --icount --add build/ktwheel "$(command -v chrt)" -f 50 \
		build/ktwheel replay --json --backend in-kernel "${TMPDIR:-/tmp}/one.$$.csv" |
		grep '^{' | jq -e '[.runs[].expiries] == [1, 1, 1]'
	rm "${TMPDIR:-/tmp}/one.$$.csv"
}

check files_are_copied_out_and_modprobe_works
check a_copy_of_the_heap_is_plotted_by_one_command
check the_replay_works_under_lockdown
check a_replay_at_real_time_priority_lets_the_timers_run
check module_from_any_directory_is_built_and_loaded
check module_that_does_not_build_or_load_fails_the_run
check slots_in_the_environment_apply_to_that_run_only
check appended_arguments_reach_the_kernel
finish
