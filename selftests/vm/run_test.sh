#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Tests the options of selftests/vm/run. Each check boots a guest.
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

check slots_in_the_environment_apply_to_that_run_only
check appended_arguments_reach_the_kernel
finish
