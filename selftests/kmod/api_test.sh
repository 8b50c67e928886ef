#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Drives the test module and the example module. MODULES is their directory.
# shellcheck shell=dash disable=SC2317
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

modules=${MODULES:-/modules}
run=/sys/module/ktwheel_test/parameters/run

in_kernel()
{
	echo "$1" >"$run" || { dmesg | tail -n 5 && false; }
}

ktwheel_stays_while_a_module_uses_it()
{
	fails rmmod ktwheel
	test -e /dev/ktwheel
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

insmod "$modules/ktwheel_test.ko" && names=$(cat "$run") || exit
for name in $names; do
	check in_kernel "$name"
done
check ktwheel_stays_while_a_module_uses_it
rmmod ktwheel_test
check example_unloads_while_its_timers_fire
finish
