#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# When the callbacks of the in-kernel API run.
# shellcheck shell=dash disable=SC2317
# shellcheck source=selftests/kmod/kunit.sh
. selftests/kmod/kunit.sh

run_suite ktwheel_time_test
run_suite ktwheel_time_test hardirq=1
run_suite ktwheel_postpone_test
run_suite ktwheel_postpone_test hardirq=1
finish
