# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
#
# Reports the results of tests that are written in shell, in the format of
# kselftest's own programs. Source this file, call check for each test, and then
# call finish. The plan comes last, since the tests are not counted beforehand.
# If TEST_CASE is set, only the checks run that have it among their words.

tap_count=0
tap_failed=0

# check FUNCTION [ARG...]: runs one test, which passes if no command of the
# function fails. Name the function after the behaviour that it checks. Its
# commands and their output are shown only if it fails.
check()
{
	local output status

	case " $* " in
	*" ${TEST_CASE:-$1} "*) ;;
	*) return 0 ;;
	esac
	[ $tap_count != 0 ] || echo "TAP version 13"
	tap_count=$((tap_count + 1))
	output=$(exec 2>&1; set -ex; "$@")
	status=$?
	if [ $status = 0 ]; then
		echo "ok $tap_count $*"
	else
		echo "$output" | tail -n 40 | sed 's/^/# /'
		echo "not ok $tap_count $*"
		tap_failed=$((tap_failed + 1))
	fi
}

# fails COMMAND...: fails the test if the command succeeds. A plain "!" would
# not, because "set -e" ignores it.
fails()
{
	! "$@"
}

finish()
{
	echo "1..$tap_count"
	echo "# Totals: pass:$((tap_count - tap_failed)) fail:$tap_failed" \
		"xfail:0 xpass:0 skip:0 error:0"
	exit $((tap_failed != 0))
}
