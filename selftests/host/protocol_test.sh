#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Checks every interleaving of the shared wheel's protocol with spin.
# shellcheck disable=SC2317
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

models=$PWD/selftests/host
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit

search()
{
	local defines=("${@:2}")

	spin "${defines[@]/#/-D}" -a "$models/$1.pml"
	cc -DSAFETY -w -o pan pan.c
	./pan -m100000 >report
	fails grep 'max search depth too small' report
}

holds()
{
	search "$@"
	grep 'errors: 0' report
}

breaks_with()
{
	search "$@"
	grep 'assertion violated' report
}

check holds shared
for fault in QUEUE CALL CHECK REQUEUE REREAD LOOKING UNFILE; do
	check breaks_with shared BREAK_$fault
done

# Each case, with its number of barriers, acquires and releases.
for case in EARLIER_DEADLINE:3 PROMISED_LOOK:3 QUEUED_ARM:2 POSTED_EXPIRY:2 \
	NOTHING_MISSING:2 REUSED_ENTRY:2; do
	check holds ordering "${case%:*}"
	for n in $(seq "${case#*:}"); do
		check breaks_with ordering "${case%:*}" "WEAKEN=$n"
	done
done
finish
