#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2317
# The benchmark's subjects agree, and its workloads run. Says nothing of speed.
. selftests/tap.sh

bench=build/bench/bench

# values METRIC: the value of each such row on standard input.
values()
{
	awk -F '\t' -v metric="$1" '$6 == metric { print $7 }'
}

every_subject_delivers_the_same_timers()
{
	local rows

	rows=$($bench --timers 200 --limit 60 check)
	echo "$rows"
	[ -z "$(echo "$rows" | values stopped)" ]
	[ "$(echo "$rows" | values digest | wc -l)" -ge 15 ]
	[ "$(echo "$rows" | values digest | sort -u | wc -l)" = 1 ]
}

# gives_a_figure WORKLOAD METRIC
gives_a_figure()
{
	$bench --subjects ktwheel-lib --timers 100 --samples 20 --limit 60 "$1" |
		values "$2" | grep '[0-9]'
}

refuses()
{
	local status=0

	$bench "$@" || status=$?
	[ "$status" = 2 ]
}

check every_subject_delivers_the_same_timers
check gives_a_figure ops postpone
check gives_a_figure latency p99
check refuses --timers 10k ops
check refuses --limit 0 ops
check refuses --subjects nothing ops
check refuses nothing
finish
