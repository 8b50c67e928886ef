#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2317
# The timing of the examples and of "ktwheel latency"; needs --icount.
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

# figure METHOD KEY, from the JSON in $out.
figure()
{
	echo "$out" | grep -o "\"$1\":{[^}]*" | grep -o "\"$2\":[0-9]*" |
		cut -d: -f2
}

raw_timers_fire_within_a_tick()
{
	out=$(build/examples/ioctl)
	echo "$out" | awk '$4 <= 100 { good++ } END { exit good != 2 }'
}

session_times_out_on_schedule()
{
	out=$(KTW_BACKEND=$2 "build/examples/$1")
	[ "$out" = "idle at 80 ms, after 5 keep-alives" ]
}

heartbeat_keeps_time_beside_a_blocked_callback()
{
	out=$(KTW_BACKEND=$1 build/examples/thread)
	echo "$out" | grep '^5 heartbeats in 50 ms'
}

# The camera's last frame is due after exactly 1.001 s only if its rate does not drift.
controller_misses_no_period_and_is_prompt()
{
	out=$(KTW_BACKEND=$1 build/examples/controller)
	[ "$(echo "$out" | awk '$2 ~ /^[0-9]/ && NF == 5 && $5 < 50000 {
		print $1, $2, $3, $4 }' | xargs)" = \
		"servo 1002 0 1001000000 planner 101 0 1000000000 camera 31 0 1001000000" ]
}

dtls_resends_on_schedule()
{
	out=$(KTW_BACKEND=$1 build/examples/dtls)
	[ "$(echo "$out" | awk '/resent/ { print $1, $4 }' | xargs)" = \
		"ClientHello 100 ClientHello 200 ClientHello 400 Finished 100" ]
}

demo_resends_only_what_was_lost()
{
	out=$(KTW_BACKEND=kernel build/examples/retransmit 5000)
	echo "$out" | awk '/^packets lost/ { lost = $NF }
		/^retransmissions|^give-ups/ { timeouts += $NF }
		END { exit !lost || lost != timeouts }'
}

demo_makes_no_system_call_for_most_messages()
{
	out=$(KTW_BACKEND=kernel build/examples/retransmit 5000)
	echo "$out" | awk '/^system calls/ { calls = $5 }
		END { exit !(calls > 0 && calls < 1000) }'
}

latency_shares_its_duration_between_the_methods()
{
	out=$(build/ktwheel latency --json -p 80 -i 2ms -D 600ms)
	for method in ktwheel timerfd clock_nanosleep; do
		[ "$(figure "$method" samples)" = 100 ]
		[ "$(figure "$method" min_ns)" -gt 0 ]
		[ "$(figure "$method" p50_ns)" -lt 30000 ]
	done
}

latency_threads_on_one_cpu_do_not_delay_each_other()
{
	out=$(build/ktwheel latency --json -p 80 -l 50 --methods clock_nanosleep)
	alone=$(figure clock_nanosleep p50_ns)
	out=$(build/ktwheel latency --json -p 80 -l 50 --methods clock_nanosleep -t 8)
	[ "$(figure clock_nanosleep p50_ns | head -n1)" -lt $((2 * alone)) ]
}

latency_shows_epoll_on_time_on_an_idle_machine()
{
	out=$(build/ktwheel latency --json -p 80 -l 20 --epoll --backend "$1")
	[ "$(figure ktwheel-epoll p50_ns)" -lt 30000 ]
	[ "$(figure ktwheel-driver p50_ns)" -lt 30000 ]
}

latency_shows_no_timer_slack_at_normal_priority()
{
	out=$(build/ktwheel latency --json -l 50)
	[ "$(figure clock_nanosleep p50_ns)" -lt 30000 ]
}

latency_shows_that_spinning_buys_precision_with_cpu()
{
	out=$(build/ktwheel latency --json -p 80 -l 100 --spin 200us)
	[ "$(figure ktwheel-spin p50_ns)" -lt "$(figure ktwheel p50_ns)" ]
	[ "$(figure ktwheel-spin cpu_ns)" -gt "$(figure ktwheel cpu_ns)" ]
	[ "$(figure ktwheel-spin spun_ns)" -gt 0 ]
}

check raw_timers_fire_within_a_tick
for backend in kernel timerfd; do
	for loop in epoll libuv; do
		check session_times_out_on_schedule $loop $backend
	done
	check heartbeat_keeps_time_beside_a_blocked_callback $backend
	check controller_misses_no_period_and_is_prompt $backend
	check dtls_resends_on_schedule $backend
done
check demo_resends_only_what_was_lost
check demo_makes_no_system_call_for_most_messages
check latency_shares_its_duration_between_the_methods
check latency_threads_on_one_cpu_do_not_delay_each_other
for backend in kernel timerfd; do
	check latency_shows_epoll_on_time_on_an_idle_machine $backend
done
check latency_shows_no_timer_slack_at_normal_priority
check latency_shows_that_spinning_buys_precision_with_cpu
finish
