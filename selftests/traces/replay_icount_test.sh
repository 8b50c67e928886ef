#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2317
# Replays in the kernel in which a row or a signal must come before a deadline; needs --icount.
# shellcheck source=selftests/tap.sh
. selftests/tap.sh
# shellcheck source=selftests/traces/guest.sh
. selftests/traces/guest.sh

instance=$instances/stopped

# A timer that is armed after its deadline gets no slack.
replay_honours_slack_in_the_kernel()
{
	load_the_replay_module
	out=$(printf '%s\n' time_ns,timer,op,deadline_ns,slack_ns 0,a,arm,10000000,72057594037927936 \
		20000000,a,cancel | "$ktwheel" replay --json --backend in-kernel --systems ktwheel -)
	[ "$(values expiries) $(values overtaken)" = '0 0 0' ]
}

replay_finds_a_system_that_is_early()
{
	local status=0

	modprobe ktwheel_faulty
	trap 'rmmod ktwheel_faulty' EXIT
	out=$(printf '%s\n' time_ns,timer,op,deadline_ns 0,a,arm,20000000 |
		"$ktwheel" replay --json --backend in-kernel --systems early -) || status=$?
	[ "$status $(values early) $(values rank)" = '1 1 null' ]
}

the_example_heap_moves_and_cancels_its_timers()
{
	modprobe ktwheel_heap
	trap 'rmmod ktwheel_heap' EXIT
	out=$(awk 'BEGIN { print "time_ns,timer,op,deadline_ns"; for (i = 0; i < 3000; i++)
		print 0 "," i % 1000 "," (i % 7 ? "arm" : "cancel") "," \
			(i < 2000 ? 2000000000 : 0) + i * 7919 % 1000 * 10000 }' |
		"$ktwheel" replay --json --backend in-kernel --systems heap --hard -)
	[ "$(values expiries) $(values early) $(values lost)" = '857 857 0 0' ]
}

# The run that is stopped arms the timer, and so does the one that replaces it.
a_run_that_is_stopped_is_made_again()
{
	load_the_replay_module
	mkdir "$instance"
	trap 'rmdir $instance' EXIT
	echo 1 >"$instance/events/ktwheel/ktwheel_arm/enable"
	printf '%s\n' time_ns,timer,op,deadline_ns 0,a,arm,50000000 >/tmp/short.csv
	"$ktwheel" replay --json --backend in-kernel --systems ktwheel /tmp/short.csv >/tmp/out &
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

check replay_honours_slack_in_the_kernel
check replay_finds_a_system_that_is_early
check the_example_heap_moves_and_cancels_its_timers
check a_run_that_is_stopped_is_made_again
unload_the_replay_module
finish
