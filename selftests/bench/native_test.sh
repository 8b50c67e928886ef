#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: host
# The subjects of the benchmark in real nanoseconds agree. Says nothing of speed.
# shellcheck disable=SC2317
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

native=build/bench/native

# The program fails if two subjects do not fire the same timers on the same turns.
every_subject_fires_the_same_timers()
{
	local rows

	rows=$($native -w "$1" -m plain -r 1 300)
	echo "$rows"
	[ "$(grep -cP "^native\t-\t$1-plain\t\S+\t300\tbest\t[0-9.]+\tns$" <<<"$rows")" = 7 ]
}

# One turn of this would take it hours.
sorted_list_is_given_up_on()
{
	timeout 120 "$native" -s sorted-list -w "$1" -m plain 1000000 | grep -w too-slow
}

names_what_it_refuses()
{
	fails "$native" "$@"
	$native "$@" 2>&1 | grep -F "'nothing'"
}

for workload in life retransmit quic beat; do
	check every_subject_fires_the_same_timers $workload
done
check sorted_list_is_given_up_on quic
check sorted_list_is_given_up_on beat
for option in -s -w -m -r; do
	check names_what_it_refuses $option nothing 1000
done
check names_what_it_refuses nothing
finish
