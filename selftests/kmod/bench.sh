#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
#
# Usage: bench.sh [WORKLOAD [SUBJECTS [TIMERS]]]
#
# Prints "SUBJECT TIMERS METRIC VALUE", with the best value of each metric. SUBJECTS and
# TIMERS are lists of words. MODULES is the directory of ktwheel_bench.ko.
#
# The workload "counted", which is the default, needs instruction counting. Its metrics are
# packet, in instructions; worst-late, in nanoseconds; and programmings of the clock for
# each interrupt. "in-kernel" and "device" are for selftests/bench/uml/run.
set -e

workload=${1:-counted}
subjects='ktwheel ktwheel-hard timer_list hrtimer hrtimer-soft'
sizes='100000 1000000'
[ "$workload" != device ] || subjects='ktwheel-shared ktwheel-ioctl'
[ "$workload" != counted ] || sizes=100000

for timers in ${3:-$sizes}; do
	for subject in ${2:-$subjects}; do
		insmod "${MODULES:-/modules}/ktwheel_bench.ko" workload="$workload" \
			subject="$subject" timers="$timers" || { dmesg | tail -n 3 && exit 1; } >&2
		awk -v row="$subject $timers" '
			NF && !($1 in best) { metrics[++count] = $1; best[$1] = $2 }
			NF && $2 < best[$1] { best[$1] = $2 }
			END { for (i = 1; i <= count; i++) print row, metrics[i], best[metrics[i]] }
		' /sys/module/ktwheel_bench/parameters/results
		rmmod ktwheel_bench
	done
done
