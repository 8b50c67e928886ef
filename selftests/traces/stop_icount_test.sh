#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2317
# Stopping a replay in the kernel. The signal must come within the run, so this needs --icount.
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

instance=/sys/kernel/tracing/instances/stopped

# The run that is stopped arms the timer, and so does the one that replaces it.
a_run_that_is_stopped_is_made_again()
{
	modprobe ktwheel_replay
	mkdir "$instance"
	trap 'rmdir $instance; rmmod ktwheel_replay' EXIT
	echo 1 >"$instance/events/ktwheel/ktwheel_arm/enable"
	printf '%s\n' time_ns,timer,op,deadline_ns 0,a,arm,50000000 >/tmp/short.csv
	build/ktwheel replay --json --backend in-kernel --systems ktwheel /tmp/short.csv >/tmp/out &
	head -n 1 "$instance/trace_pipe"
	kill -STOP $!
	while grep '^State:.[RSD]' /proc/$!/status; do
		sleep 0.01
	done
	kill -CONT $!
	wait $!
	grep '"system":"ktwheel",[^}]*"expiries":1,' /tmp/out
	[ "$(grep -c ktwheel_arm: "$instance/trace")" = 1 ]
}

check a_run_that_is_stopped_is_made_again
finish
