#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Checks every interleaving of the shared-memory protocols with spin.
# shellcheck disable=SC2317
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

models=$PWD/selftests/host
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit

search()
{
	spin ${2:+"-D$2"} -a "$models/$1.pml"
	cc -DSAFETY -w -o pan pan.c
	./pan -m100000 >report
	fails grep 'max search depth too small' report
}

holds()
{
	search "$1"
	grep 'errors: 0' report
}

breaks_with()
{
	search "$@"
	grep 'assertion violated' report
}

check holds words
check holds ring
for fault in EARLIER EXCHANGE FILTER COMPARE; do
	check breaks_with words BREAK_$fault
done
check breaks_with ring BREAK_PROCESS_BARRIER
check breaks_with ring BREAK_KERNEL_BARRIER
finish
