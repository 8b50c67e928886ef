#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Groups: boots
# Tests the User-Mode Linux guest of selftests/vm/run, and the benchmark that uses it.
# shellcheck disable=SC2317
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/tmp"

run=(env TMPDIR="$work/tmp" selftests/vm/run --kernel uml)

# exits STATUS ARG...: runs the guest, and keeps what it printed in $work/log.
exits()
{
	local status=0

	"${run[@]}" "${@:2}" &>"$work/log" || status=$?
	cat "$work/log"
	[ "$status" = "$1" ]
}

# The guest's processes work in the runner's temporary directory.
processes_remain()
{
	find /proc/[0-9]*/cwd -maxdepth 0 -lname "$work/tmp/*" 2>/dev/null | grep .
}

nothing_is_left()
{
	for _ in $(seq 100); do
		processes_remain || break
		sleep 0.1
	done
	fails processes_remain
	[ -z "$(ls -A "$work/tmp")" ]
}

program_gets_its_files_and_gives_its_output_and_status()
{
	seq 100000 >"$work/numbers"
	exits 7 --add "$work/numbers" sh -c \
		"grep -q 'User Mode' /proc/cpuinfo && : </dev/ktwheel && cat $work/numbers && exit 7"
	grep -x '[0-9]*' "$work/log" | cmp - "$work/numbers"
	nothing_is_left
}

module_is_built_and_gets_its_parameters()
{
	exits 0 --module kmod/examples --param timers=0
	grep 'ktwheel_example: 0 fired' "$work/log"
}

kernel_warning_fails_the_run_and_signals_nobody()
{
	mkdir "$work/warns"
	cat >"$work/warns/warns.c" <<-EOF
		#include <linux/module.h>
		int init_module(void) { return WARN_ON(1); }
		MODULE_DESCRIPTION("Warns");
		MODULE_LICENSE("GPL");
	EOF
	trap 'exit 1' TERM
	exits 125 --module "$work/warns" true
	grep 'the kernel complained' "$work/log"
	nothing_is_left
}

time_out_ends_every_process()
{
	exits 124 --timeout 3 sh -c 'sleep 100 & while :; do :; done'
	grep 'timed out after 3 s' "$work/log"
	nothing_is_left
}

ending_the_runner_ends_the_guest()
{
	: >"$work/log"
	"${run[@]}" --timeout 100 sh -c 'echo started; sleep 100' >"$work/log" &
	until grep started "$work/log"; do
		kill -0 $!
		sleep 0.5
	done
	processes_remain
	kill $!
	nothing_is_left
}

option_of_qemu_is_refused()
{
	exits 2 "$1" true
	grep -e "${1%=*} .*needs QEMU" "$work/log"
}

benchmark_gives_a_time_for_every_subject()
{
	selftests/bench/uml/run --timers 1000 >"$work/rows"
	[ "$(grep -cP '^uml\t6.12\t[a-z-]+\t\S+\t1000\tlife\t[1-9][0-9.]+\tns$' "$work/rows")" = 7 ]
}

check program_gets_its_files_and_gives_its_output_and_status
check module_is_built_and_gets_its_parameters
check kernel_warning_fails_the_run_and_signals_nobody
check time_out_ends_every_process
check ending_the_runner_ends_the_guest
for option in --icount --parallel --cpus=2 --plugin=/dev/null; do
	check option_of_qemu_is_refused $option
done
check benchmark_gives_a_time_for_every_subject
finish
