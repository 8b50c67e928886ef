#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Groups: misuse
# What the debug kernel says when the in-kernel API is misused.
# shellcheck shell=dash disable=SC2317
# shellcheck source=selftests/kmod/kunit.sh
. selftests/kmod/kunit.sh

kernel_reported()
{
	grep -F "$1" "$log"
}

# These warnings must neither stop the guest nor reach its console.
echo 0 >/proc/sys/kernel/panic_on_warn
echo Y >/sys/module/printk/parameters/console_no_auto_verbose
dmesg -n 1
run_suite ktwheel_misuse_test
dmesg -n 5
echo 1 >/proc/sys/kernel/panic_on_warn
check kernel_reported 'ODEBUG: init active'
check kernel_reported 'ODEBUG: free active'
check kernel_reported 'object type: ktwheel_timer hint: fired'
check kernel_reported 'a timer needs a wheel and a callback'
check kernel_reported 'an interrupt cannot free a wheel'
check kernel_reported 'a hard interrupt cannot wait for a softirq'
check kernel_reported 'possible circular locking dependency'
check fails kernel_reported KASAN:
finish
