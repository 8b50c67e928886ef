# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2317
#
# Loads a KUnit suite, and reports each of its cases. MODULES is the directory of the
# modules. Source this file in place of tap.sh.

# shellcheck source=selftests/tap.sh
. selftests/tap.sh

modules=${MODULES:-/modules}
log=$(mktemp)
trap 'rm -f "$log" "$log.suite"' EXIT

suite_ran_all_its_cases()
{
	grep -q 'ok 1 ' "$log.suite"
	[ "$(sed -n 's/^1\.\.//p' "$log.suite")" = "$(grep -c 'ok [0-9]' "$log.suite")" ]
}

passes()
{
	grep "^# $1: " "$log.suite" || true
	grep -x "ok [0-9]* $1" "$log.suite"
}

# run_suite MODULE [PARAMETER]: a suite runs when its module is loaded.
run_suite()
{
	local name

	dmesg -c >/dev/null
	insmod "$modules/$1.ko" ${2:+"$2"}
	dmesg >"$log"
	rmmod "$1"
	sed -n 's/^\[[^]]*\]     //p' "$log" >"$log.suite"
	grep -E ' ns (late|of waiting)' "$log.suite"
	check suite_ran_all_its_cases "$@"
	# shellcheck disable=SC2013
	for name in $(sed -n 's/^\(not \)\{0,1\}ok [0-9]* //p' "$log.suite"); do
		check passes "$name" ${2:+"$2"}
	done
}
