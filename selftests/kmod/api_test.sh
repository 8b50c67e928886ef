#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2317
#
# Usage: api_test.sh [time|misuse]
#
# Loads the KUnit suites of the in-kernel API, and reports each of their cases. "time"
# needs instruction counting. "misuse" needs the debug kernel, and leaves its lockdep
# turned off. MODULES is the directory of the modules.
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

modules=${MODULES:-/modules}
tracing=/sys/kernel/tracing
log=$(mktemp)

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
	grep ' ns late' "$log.suite"
	check suite_ran_all_its_cases "$@"
	# shellcheck disable=SC2013
	for name in $(sed -n 's/^\(not \)\{0,1\}ok [0-9]* //p' "$log.suite"); do
		check passes "$name" ${2:+"$2"}
	done
}

ktwheel_stays_while_a_module_uses_it()
{
	insmod "$modules/ktwheel_example.ko" timers=1
	fails rmmod ktwheel
	test -e /dev/ktwheel
	rmmod ktwheel_example
}

example_unloads_while_its_timers_fire()
{
	for _ in 1 2 3 4 5; do
		insmod "$modules/ktwheel_example.ko" timers=500
		sleep 0.1
		rmmod ktwheel_example
		dmesg | tail -n 5 | grep 'ktwheel_example: [1-9][0-9]* fired'
	done
}

tracepoints_name_the_callback_and_the_timer()
{
	local event id

	echo >"$tracing"/trace
	echo 1 >"$tracing"/events/ktwheel/enable
	insmod "$modules/ktwheel_example.ko" timers=2
	for _ in $(seq 100); do
		cat "$tracing"/trace >"$log"
		grep -q '_exit: .* id=1 ' "$log" && grep -q '_exit: .* id=2 ' "$log" && break
		sleep 0.1
	done
	echo 0 >"$tracing"/events/ktwheel/enable
	rmmod ktwheel_example
	for event in arm expire callback_entry callback_exit; do
		for id in 1 2; do
			grep "ktwheel_$event: .* id=$id .*function=expired \[ktwheel_example\]" "$log"
		done
	done
}

kernel_reported()
{
	grep -F "$1" "$log"
}

case ${1:-} in
time)
	run_suite ktwheel_time_test
	run_suite ktwheel_time_test hardirq=1
	;;
misuse)
	# These warnings must neither stop the guest nor reach its console.
	echo 0 >/proc/sys/kernel/panic_on_warn
	echo Y >/sys/module/printk/parameters/console_no_auto_verbose
	dmesg -n 1
	run_suite ktwheel_misuse_test
	dmesg -n 5
	echo 1 >/proc/sys/kernel/panic_on_warn
	check kernel_reported 'ODEBUG: init active'
	check kernel_reported 'ODEBUG: free active'
	check kernel_reported 'object type: ktwheel_timer hint: fired'
	check kernel_reported 'possible circular locking dependency'
	check fails kernel_reported KASAN:
	;;
*)
	run_suite ktwheel_test
	run_suite ktwheel_test hardirq=1
	check ktwheel_stays_while_a_module_uses_it
	check example_unloads_while_its_timers_fire
	check tracepoints_name_the_callback_and_the_timer
	;;
esac
rm -f "$log" "$log.suite"
finish
