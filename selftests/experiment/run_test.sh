#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: boots
# Runs a short form of the experiment. It checks that each result is there, not its value.
# shellcheck disable=SC2317
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

tcp_is_recorded_and_replayed_on_every_system()
{
	selftests/experiment/run --milliseconds 100 --ticks 100us --slots 32 --output "$work"
	grep -m1 tcp_write_timer "$work/tcp.csv"
	awk 'NR > 1 && $5 > 0 && $8 > 0 { print $1, $2, $3 }' "$work/results.tsv" | LC_ALL=C sort |
		diff - <(printf '%s\n' 'hrtimer '{hard,soft}'irq -' 'ktwheel hardirq 128' \
			'ktwheel softirq '{128,32} 'timer_list softirq -')
	grep 'ktwheel, 32 slots' "$work/tcp.svg"
}

check tcp_is_recorded_and_replayed_on_every_system
finish
