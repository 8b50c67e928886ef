#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Groups: machine races
# The in-kernel API, its tracepoints and its example.
# shellcheck shell=dash disable=SC2317
# shellcheck source=selftests/kmod/kunit.sh
. selftests/kmod/kunit.sh

tracing=/sys/kernel/tracing

ktwheel_stays_while_a_module_uses_it()
{
	rmmod ktwheel_send
	trap 'insmod "$modules/ktwheel_send.ko"' EXIT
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

run_suite ktwheel_test
run_suite ktwheel_test hardirq=1
run_suite ktwheel_wait_test
run_suite ktwheel_wait_test hardirq=1
run_suite ktwheel_postpone_test
run_suite ktwheel_postpone_test hardirq=1
run_suite ktwheel_port_test
run_suite ktwheel_port_test hardirq=1
check ktwheel_stays_while_a_module_uses_it
check example_unloads_while_its_timers_fire
check tracepoints_name_the_callback_and_the_timer
finish
