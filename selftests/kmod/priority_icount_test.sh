#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Groups: icount isolated
# How long a real-time thread waits for a callback, with one CPU and with two.
# shellcheck shell=dash disable=SC2317
# shellcheck source=selftests/kmod/kunit.sh
. selftests/kmod/kunit.sh

run_suite ktwheel_priority_test
finish
