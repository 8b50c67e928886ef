#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck disable=SC2317
# The recorder of QUIC timer traffic: its traces and its arguments.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

recorder=build/bench/record-quic
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# record NAME [OPTION...] writes a small trace to $work/NAME.
record()
{
	$recorder --connections 20 --duration 2 "${@:2}" >"$work/$1"
}

# refuses MESSAGE ARG...
refuses()
{
	local status=0

	$recorder "${@:2}" >"$work/out" 2>"$work/err" || status=$?
	[ "$status" = 2 ]
	grep -F -- "$1" "$work/err"
	[ ! -s "$work/out" ]
}

percent_after_expiry()
{
	awk -F, '$5 == "expiry" { n++ } END { print int(100 * n / NR) }' "$work/$1"
}

same_seed_gives_the_same_bytes()
{
	record first --seed 7 "$@"
	record second --seed 7 "$@"
	cmp "$work/first" "$work/second"
}

another_seed_gives_another_trace()
{
	record first --seed 7
	record second --seed 8
	fails cmp "$work/first" "$work/second"
}

trace_is_well_formed()
{
	record trace "$@"
	[ "$(head -n1 "$work/trace")" = time_ns,timer,op,deadline_ns,cause ]
	[ "$(grep -cvxE '[0-9]+,[0-9]+,(arm,[0-9]+|cancel,),(expiry)?' \
		"$work/trace")" = 1 ]
	tail -n+2 "$work/trace" | sort -c -s -t, -k1,1n
	[ "$(sed -n '2s/,.*//p' "$work/trace")" = 0 ]
	[ "$(tail -n1 "$work/trace" | cut -d, -f1)" = 2000000000 ]
	[ "$(tail -n+2 "$work/trace" | cut -d, -f2 | sort -nu)" = "$(seq 0 39)" ]
}

# A timer's callback runs at its deadline, and only then. None stays pending.
causes_agree_with_deadlines()
{
	record trace "$@"
	awk -F, 'NR == 1 { next }
		$5 == "expiry" && !($2 in due && $1 == due[$2]) { print; exit 1 }
		$2 in due && $1 > due[$2] { print; exit 1 }
		$3 == "arm" { due[$2] = $4 > $1 ? $4 : $1 }
		$3 == "cancel" { delete due[$2] }
		END { for (timer in due) exit 1 }' "$work/trace"
}

pacing_gives_far_more_arms_after_expiry()
{
	record paced --paced
	record unpaced
	[ "$(percent_after_expiry paced)" -ge 25 ]
	[ "$(percent_after_expiry unpaced)" -le 10 ]
}

bad_arguments_are_refused_with_their_cause()
{
	refuses --fast --fast
	refuses --seed --seed
	refuses "unexpected argument 'file'" file
	for value in '' -1 1x 4294967296; do
		refuses '--seed needs a whole number' --seed "$value"
	done
	for value in 0 1.5 10001; do
		refuses 'from 1 to 10000' --connections "$value"
	done
	for value in '' 0 -1 1s nan 3601; do
		refuses '--duration needs a number' --duration "$value"
	done
}

lost_output_is_a_failure()
{
	fails "$recorder" --connections 1 >/dev/full
}

check same_seed_gives_the_same_bytes
check same_seed_gives_the_same_bytes --paced
check another_seed_gives_another_trace
check trace_is_well_formed
check trace_is_well_formed --paced
check causes_agree_with_deadlines
check causes_agree_with_deadlines --paced
check pacing_gives_far_more_arms_after_expiry
check bad_arguments_are_refused_with_their_cause
check lost_output_is_a_failure
finish
