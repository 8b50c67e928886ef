#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
#
# The experiment of docs/experiments.md. For each pass budget it prints the cost
# of an expiry and the worst lateness, with 100,000 timers due in 50 ms.
set -e

budget=/sys/module/ktwheel/parameters/budget
saved=$(cat $budget)
trap 'echo "$saved" >$budget' EXIT

echo "budget cost worst-late"
for value in 16 32 64 128 256 512 1024 4096; do
	echo $value >$budget
	SUBJECTS=ktwheel SPACING_NS=500 selftests/kmod/bench.sh 100000 |
		awk -v budget=$value '{ seen[$3] = $4 }
			END { print budget, seen["expire"], seen["worst-late"] }'
done
