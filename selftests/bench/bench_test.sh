#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Groups: restart
# shellcheck shell=dash disable=SC2317
# The benchmark's subjects agree, and its workloads run. Says nothing of speed.
. selftests/tap.sh

bench=build/bench/bench
header=time_ns,timer,op,deadline_ns,cause
trace=$(mktemp)
trap 'rm -f "$trace"' EXIT

# values METRIC: the value of each such row on standard input.
values()
{
	awk -F '\t' -v metric="$1" '$6 == metric { print $7 }'
}

# The workload fails if the last timer is early, and does not end if one is lost.
every_subject_delivers_a_burst()
{
	local rows

	rows=$($bench --timers 200 --limit 60 expire)
	echo "$rows"
	[ "$(echo "$rows" | wc -l)" = 9 ]
	[ "$(echo "$rows" | values stopped | grep -cv too-slow)" = 0 ]
}

# gives_a_figure WORKLOAD METRIC [SUBJECT]
gives_a_figure()
{
	$bench --subjects "${3:-ktwheel-lib}" --timers 100 --samples 20 --limit 60 \
		"$1" | values "$2" | grep '[0-9]'
}

# Timer 0 expires three times, because its callback arms it again. Timers 1 and 2
# expire once each, after a move. No packet races with an expiry, so the count is
# certain.
every_loop_replays_a_trace()
{
	local rows

	cat >"$trace" <<-EOF
		$header
		0,0,arm,10000000,
		0,1,arm,900000000000,
		0,2,arm,5000000,
		0,2,arm,40000000,
		0,3,arm,20000000,
		0,3,cancel,,
		10000000,0,arm,20000000,expiry
		15000000,1,arm,25000000,
		20000000,0,arm,20000000,expiry
		20000000,0,cancel,,expiry
		50000000,4,arm,900000000000,
	EOF
	rows=$($bench --trace "$trace" --limit 60 replay)
	echo "$rows"
	[ -z "$(echo "$rows" | values stopped)" ]
	[ "$(echo "$rows" | values delivered | wc -l)" -ge 18 ]
	[ "$(echo "$rows" | values delivered | sort -u)" = 5.00 ]
}

# every_pacer_delivers_each_deadline RATE: ten flows each have two rounds that are
# measured and two that are not. The count is the same if a pacer falls behind, as
# any may on a busy machine, and as all do at the highest rate.
every_pacer_delivers_each_deadline()
{
	local rows

	rows=$($bench --timers 10 --rate "$1" --samples 20 --limit 60 pacing)
	echo "$rows"
	[ "$(echo "$rows" | values delivered | wc -l)" = 8 ]
	[ "$(echo "$rows" | values delivered | sort -u)" = 40.00 ]
}

every_controller_runs_timers_and_answers_requests()
{
	local rows

	rows=$($bench --samples 50 --limit 60 control)
	echo "$rows"
	[ "$(echo "$rows" | values p99 | wc -l)" = 8 ]
	[ "$(echo "$rows" | values request | wc -l)" = 8 ]
}

# every_loop_runs LOAD: with the module and without it. An early timer fails it.
every_loop_runs()
{
	local rows

	rows=$(selftests/bench/plan loops '' "$1")
	echo "$rows"
	[ "$(echo "$rows" | values cost | wc -l)" = 18 ]
}

# names_the_bad_line LINE: LINE is the third of a trace.
names_the_bad_line()
{
	printf '%s\n' "$header" 5,0,arm,9, "$1" 7,0,cancel,, >"$trace"
	refuses --trace "$trace" replay
	$bench --trace "$trace" replay 2>&1 | grep -F "$trace:3: "
}

refuses()
{
	local status=0

	$bench "$@" || status=$?
	[ "$status" = 2 ]
}

check every_subject_delivers_a_burst
check every_loop_replays_a_trace
check names_the_bad_line 6,0,move,9,
check names_the_bad_line 6,0,arm,soon,
check names_the_bad_line 4,0,arm,9,
check names_the_bad_line 6,0,arm
check gives_a_figure ops postpone
check gives_a_figure ops hand-over
check gives_a_figure ops advance ktwheel-lib-shared
check gives_a_figure latency p99
for subject in heap-nanosleep heap-pwait2 ktwheel-lib-epoll ktwheel-lib-driver \
	ktwheel-timerfd-epoll ktwheel-timerfd-driver; do
	check gives_a_figure latency p99 $subject
done
check every_loop_runs 10k
check every_loop_runs cancelled
check every_pacer_delivers_each_deadline 1000
check every_pacer_delivers_each_deadline 100000000
check every_controller_runs_timers_and_answers_requests
check refuses --loop nothing loops
check refuses --load nothing loops
check refuses --rate 0 pacing
check refuses --timers 10k ops
check refuses --limit 0 ops
check refuses --subjects nothing ops
check refuses nothing
check refuses replay
finish
