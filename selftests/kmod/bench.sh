#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
#
# Usage: bench.sh [TIMERS...]
#
# Prints "SUBJECT TIMERS METRIC VALUE" for ktwheel, timer_list and hrtimer, the
# first and last with callbacks both in softirqs and in hard interrupts.
# MODULES is the directory of ktwheel_bench.ko.
set -e

[ $# -gt 0 ] || set -- 1000 10000 100000 1000000
for timers; do
	for subject in ${SUBJECTS:-ktwheel ktwheel-hard timer_list hrtimer hrtimer-soft}; do
		insmod "${MODULES:-/modules}/ktwheel_bench.ko" \
			subject="$subject" timers="$timers"
		sed -n "/./s/^/$subject $timers /p" \
			/sys/module/ktwheel_bench/parameters/results
		rmmod ktwheel_bench
	done
done
