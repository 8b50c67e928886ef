#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: boots
# Installs the tests as kselftests, and runs some of them with the kernel's runner
# in a guest that has nothing else of this tree.
# shellcheck disable=SC2317 # called through "check"
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/kselftest
unset MAKEFLAGS

# Runs a shell command in $root in the guest, with its output in $work/out.
# The runner's Perl script is left out. It is used only where there is Perl.
in_guest()
{
	selftests/vm/run --add "$root/ktwheel" --add "$root/run_kselftest.sh" \
		--add "$root/kselftest-list.txt" --add "$root/kselftest/runner.sh" \
		sh -c "cd $root && $1" >"$work/out"
	cat "$work/out"
}

every_listed_test_is_installed()
{
	local test

	make -s -C selftests kselftest-install INSTALL_PATH="$root"
	[ -e "$root/ktwheel/config" ]
	"$root/run_kselftest.sh" --list >"$work/list"
	grep -x ktwheel:device_arm_test "$work/list"
	while read -r test; do
		[ -x "$root/${test/://}" ]
	done <"$work/list"
}

the_runner_runs_programs_and_shell_tests()
{
	in_guest './run_kselftest.sh -t ktwheel:device_abi_test \
		-t ktwheel:lib_backend_test -t ktwheel:lib_cxx_test \
		-t ktwheel:examples_test.sh'
	[ "$(grep -c '^ok . selftests: ktwheel: [^#]*$' "$work/out")" = 4 ]
	[ "$(grep -c '^# TAP version 13' "$work/out")" = 4 ]
	[ "$(grep -c '^# # Totals: pass:[1-9].* fail:0 .* skip:0' "$work/out")" = 4 ]
	grep "^# timeout set to $(sed -n 's/^timeout=//p' selftests/settings)" "$work/out"
}

a_missing_module_is_a_failure_and_not_a_skip()
{
	in_guest 'rmmod ktwheel_send ktwheel && { ./run_kselftest.sh -t ktwheel:device_abi_test; true; }'
	grep '^not ok 1 selftests: ktwheel: device_abi_test' "$work/out"
}

check every_listed_test_is_installed
check the_runner_runs_programs_and_shell_tests
check a_missing_module_is_a_failure_and_not_a_skip
finish
