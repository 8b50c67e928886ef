# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
# TAP for tests written in shell. Source it, call check for each, then finish.

tap_count=0
tap_failed=0

# check FUNCTION [ARG...]: passes if no command of the function fails. Its name
# states the behaviour. What it prints is shown only if it fails.
check()
{
	local output status

	tap_count=$((tap_count + 1))
	output=$(exec 2>&1; set -ex; "$@")
	status=$?
	if [ $status = 0 ]; then
		echo "ok $tap_count $*"
	else
		echo "$output" | tail -n 40 | sed 's/^/# /'
		echo "not ok $tap_count $*"
		tap_failed=1
	fi
}

# fails COMMAND...: unlike "!", ends a check if the command succeeds.
fails()
{
	! "$@"
}

finish()
{
	echo "1..$tap_count"
	exit $tap_failed
}
