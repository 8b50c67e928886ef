#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck disable=SC2317,SC2016
# The ktwheel command's arguments and output, with or without the module.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

ktwheel=build/ktwheel
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset KTW_BACKEND
first_cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)

# exits STATUS MESSAGE ARG...
exits()
{
	local status=0

	$ktwheel "${@:3}" >"$work/out" 2>"$work/err" || status=$?
	cat "$work/out" "$work/err"
	[ "$status" = "$1" ]
	grep -F -- "$2" "$work/err"
	[ ! -s "$work/out" ]
}

# holds [JQ_OPTION...] FILTER, of the one JSON value in $out.
holds()
{
	[ "$(jq "$@" <<<"$out")" = true ]
}

every_command_has_help_and_a_version()
{
	version=$(sed -n 's/^KTWHEEL_VERSION := //p' Kbuild)
	for command in '' check latency record replay stat; do
		out=$($ktwheel ${command:+"$command"} --help)
		[[ $out == "Usage: ktwheel $command"* ]]
		[ "$($ktwheel ${command:+"$command"} --version)" = "ktwheel $version" ]
	done
}

the_manual_has_every_option()
{
	options=$(for command in check latency record replay stat; do
		$ktwheel "$command" --help
	done | grep -oE -- '--[a-z][a-z-]*')
	for option in $options; do
		grep -qE "Fl ${option#-}( |$)" userlib/man/ktwheel.1
	done
}

bad_usage_names_its_cause()
{
	exits 2 'no command'
	exits 2 "unknown command 'stats'" stats
	exits 2 "option '--fast'" latency --fast
	exits 2 "option '-x'" latency -qx
	exits 2 '--interval needs a value' latency -i
	exits 2 '--json takes no value' check --json=file
	exits 2 "unexpected argument 'now'" check now
	exits 2 'from 0 to 99' latency -p 100
	exits 2 "--priority 'high'" latency -p high
	exits 2 "--threads '0'" latency -t 0
	exits 2 "--threads '-1'" latency -t -1
	exits 2 "--clock 'utc'" latency -c utc
	exits 2 "--clock '2'" latency -c 2
	exits 2 "--breaktrace 'soon'" latency -b soon
	exits 2 "--methods 'select'" latency --methods ktwheel,select
	exits 2 'needs --spin' latency --methods ktwheel-spin
	exits 2 'clock tai' latency -c tai --methods timerfd
	for list in '' -1 '0,' ,0 3-2 0- 0-1-2 0x1 1024 0-99999999999999999999; do
		exits 2 "--affinity '$list'" latency -l 1 -a "$list"
	done
	exits 2 'give -o FILE' record -D 1
	exits 2 'both need standard output' record --json -o -
	exits 2 "--systems 'itimer'" record -o - --systems hrtimer,itimer
	exits 2 '--wheel needs ktwheel' record -o - --systems hrtimer --wheel 1
	exits 2 'name is empty' record -o - --callback a,,b
	exits 2 "--buffer '1'" record -o - --buffer 1
	exits 2 'no trace' replay
	exits 2 "unexpected argument 'b'" replay a b
	exits 2 "--backend 'heap'" replay --backend heap a
	exits 2 'bare number is ambiguous' replay --tick 1ms,100 a
	exits 2 'is not between' replay --tick 2s a
	exits 2 'at most 32' replay --tick "$(seq -s, -f %gus 33)" a
	exits 2 'no exact tick' replay --backend in-kernel --tick exact a
	exits 2 'need --backend in-kernel' replay --hard a
	exits 2 'end the name in' replay --plot plot.pdf a
	exits 2 'whole number' latency -l -1
	exits 2 'whole number' stat 12x
	exits 2 'auto, kernel or timerfd' latency --backend manual
	exits 2 'shorter than its interval' latency -i 2s -D 1
	exits 2 'cannot share' latency --json --csv -
}

failures_name_their_cause()
{
	exits 1 'No such process' stat 2147483647
	exits 1 'cannot run on CPU 1023' latency -l 1 -a 1023
	exits 1 'cannot run on CPU 1022' latency -l 1 -a "$first_cpu,1022-1023"
	exits 1 'No such file' latency -l 1 --csv "$work/absent/file"
}

# In 64 MiB, a refusal that came after making the timers would be for lack of memory.
refusals_come_before_the_background_timers()
{
	ulimit -d 65536
	export KTW_BACKEND=timerfd
	exits 1 'a wheel holds at most 4194304' latency --background 5000000
	exits 1 'a wheel holds at most 4194304' latency --background 4194304
	exits 1 'CPU 1023' latency --background 4000000 -a 1023
	exits 1 'No such file' latency --background 4000000 --csv "$work/absent/file"
}

lost_output_is_a_failure()
{
	fails "$ktwheel" latency -l 1 --csv /dev/full
	fails "$ktwheel" latency -l 1 >/dev/full
	fails "$ktwheel" --help >/dev/full
}

spellings_of_an_interval_agree()
{
	for text in 1500 1.5ms '1.5 ms' 1.5MS ' 1.50 Msec ' 1500us 1500µs \
		1500μs $'1500\xc2\xa0µs' .0015s 1500000ns 0.000025min +1500; do
		out=$(LC_ALL=C $ktwheel latency --json -l 1 -i "$text")
		holds '.interval_ns == 1500000'
	done
	out=$($ktwheel latency -i 1.5 ms --json -l 1)
	holds '.interval_ns == 1500000'
}

a_duration_has_the_units_of_cyclictest()
{
	for text in 86400 1440m 24H 1d '1 day'; do
		out=$($ktwheel latency --json -l 1 -D "$text")
		holds '.duration_ns == 86400e9'
	done
}

a_bad_duration_names_its_cause()
{
	exits 2 "'m' is ambiguous" latency -i 1m
	exits 2 'comma is ambiguous' latency -i 1,500ms
	exits 2 'bare number is ambiguous' latency --spin 50
	exits 2 'bare number is ambiguous' stat -d 2
	exits 2 'negative' latency -i -1ms
	exits 2 'unknown unit' latency -i 1kHz
	exits 2 'one unit' latency -D 1m30s
	exits 2 'one plain number' latency -i 1e3
	exits 2 'give a number' latency -i ''
	exits 2 'give a number' latency -i .ms
	exits 2 'finer than a nanosecond' latency -i 1000.5ns
	exits 2 'too long' latency -D 18446744073709551617ns
	exits 2 'too long' latency -D 213504d
	exits 2 'not between' latency -i 0
}

command_lines_of_cyclictest_work()
{
	local cpus

	cpus=$(nproc)
	$ktwheel latency -S -n -i 200 -h 400 -q -l 50 >"$work/out"
	[ "$(grep -cv '^#' "$work/out")" = 400 ]
	awk -v columns=$((3 * cpus)) '
		!/^#/ { for (i = 2; i <= NF; i++) sum[i - 1] += $i }
		/Overflows/ { for (i = 4; i <= NF; i++) right += sum[i - 3] + $i == 50 }
		END { exit right != columns }' "$work/out"
	out=$($ktwheel latency --smp -d 0 --default-system -l 1 --json)
	holds ".threads == $cpus and (.dma_latency_held | not)"
	$ktwheel latency -h | grep '^Usage'
	exits 2 "unknown option '-N'" latency -N
	exits 2 "'--policy=rr'" latency --policy=rr
}

each_thread_adds_the_distance_to_its_interval()
{
	out=$($ktwheel latency -t 2 -i 1ms -d 59s -D 20ms --json --methods timerfd)
	holds '.by_thread[1].methods.timerfd.samples == 0'
}

# A sample overruns one deadline for each whole interval that it is late.
deadlines_that_pass_are_overruns()
{
	out=$($ktwheel latency -l 2000 -i 1us --json --methods clock_nanosleep)
	holds '.methods[] | (.overruns | . > 0) and .overruns <= (.mean_ns + 1) * 2 and
		.overruns > .mean_ns * 2 - 2000'
}

figures_agree_with_the_histogram()
{
	out=$($ktwheel latency --json -l 200 -i 100 --spin 20us)
	holds '.methods | length == 4'
	holds 'def bucket($rank): [.histogram[] | . as $b | range($b[2]) | $b]
			[$rank - 1];
		def within($b): . >= $b[0] and . <= $b[1];
		all(.methods[]; . as $m | .samples == 200 and
		([.histogram[][2]] | add) == 200 and
		all(.histogram[]; .[1] - .[0] <= .[0] / 100) and
		.min_ns <= .mean_ns and .mean_ns <= .max_ns and
		all(["min_ns", 1], ["p50_ns", 100], ["p99_ns", 198],
			["p999_ns", 200], ["max_ns", 200];
			. as [$key, $rank] | $m[$key] | within($m | bucket($rank))))'
}

no_thread_takes_more_than_a_cpu()
{
	out=$($ktwheel latency --json -l 2000 -i 1µs -t "$1" --spin 1ms --epoll)
	holds 'all(.methods[], .by_thread[].methods[];
		.cpu_percent > 0 and .cpu_percent <= 100)'
}

methods_can_be_added_or_chosen()
{
	out=$($ktwheel latency --json -l 3 --epoll)
	holds '.methods | all(.samples == 3) and keys_unsorted ==
		["ktwheel", "timerfd", "clock_nanosleep", "ktwheel-epoll", "ktwheel-driver"]'
	out=$($ktwheel latency --json -l 3 --methods ktwheel-driver)
	holds '.backend != null and (.methods | keys) == ["ktwheel-driver"]'
	out=$($ktwheel latency --json -l 3 --methods timerfd)
	holds '.backend == null and (.methods | keys) == ["timerfd"]'
}

# measures_on_the_clock SPELLING NAME OPTION...
measures_on_the_clock()
{
	out=$(timeout 60 "$ktwheel" latency --json -l 3 -c "$1" "${@:3}")
	holds --arg name "$2" '.clock == $name and
		(.methods | has("timerfd")) == ($name != "tai") and
		all(.methods[]; .samples == 3 and .max_ns < 30e9)'
}

totals_are_the_sum_of_the_threads()
{
	out=$($ktwheel latency --json -l 20 -i 200 -t3)
	holds '.threads == 3 and (.by_thread | length) == 3 and
		([.by_thread[].methods.timerfd] as $each | .methods.timerfd |
		.samples == 60 and ([.histogram[][2]] | add) == 60 and
		.min_ns == ([$each[].min_ns] | min) and
		.max_ns == ([$each[].max_ns] | max) and
		.cpu_ns == ([$each[].cpu_ns] | add))'
	[ "$($ktwheel latency -l 1 --threads 3 | grep -c '^thread ')" = 3 ]
}

threads_and_cpus_have_the_defaults_of_cyclictest()
{
	out=$($ktwheel latency --json -a -t -l 1)
	holds --argjson cpus "$(nproc)" '.threads == $cpus and
		($cpus == 1 or ([.by_thread[].cpu] | unique | length) == $cpus)'
	out=$($ktwheel latency --json -l 1 -t -a "$first_cpu-$first_cpu")
	holds ".threads == 1 and .cpu == $first_cpu"
}

csv_holds_the_same_histogram()
{
	out=$($ktwheel latency --json -l 50 -i 100 --csv "$work/csv")
	[ "$(head -n1 "$work/csv")" = from_ns,to_ns,ktwheel,timerfd,clock_nanosleep ]
	[ "$(awk -F, -v OFS=, 'NR > 1 && $4 { print $1, $2, $4 }' "$work/csv")" = \
		"$(jq -r '.methods.timerfd.histogram[] | @csv' <<<"$out")" ]
}

text_histogram_counts_every_sample()
{
	$ktwheel latency -l 40 -i 100 | tr -d '#' | awk '
		rows { a += $3; b += $4; c += $5 } $1 == "below" { rows = 1 }
		END { exit a != 40 || b != 40 || c != 40 }'
}

ctrl_c_still_gives_results()
{
	$ktwheel latency --json -D 0 -i "$1" "${@:2}" --csv "$work/$1" >"$work/out" &
	# It creates the file once it is ready for the signal.
	while [ ! -e "$work/$1" ]; do
		kill -0 $!
		sleep 0.05
	done
	sleep 0.1
	kill -INT $!
	wait $!
	out=$(cat "$work/out")
	holds '.interrupted and
		all(.methods[]; (.samples == 0) == (.p50_ns == null))'
	grep from_ns "$work/$1"
}

progress_shows_only_on_a_terminal()
{
	export TERM=xterm
	script -qec "$ktwheel latency -l 2" /dev/null </dev/null >"$work/out"
	grep worst: "$work/out"
	script -qec "$ktwheel latency -l 2 -q" /dev/null </dev/null >"$work/out"
	TERM=dumb script -qec "$ktwheel latency -l 2" /dev/null </dev/null >>"$work/out"
	$ktwheel latency -l 2 &>>"$work/out"
	fails grep worst: "$work/out"
}

check_agrees_with_the_device()
{
	status=0
	out=$($ktwheel check --json) || status=$?
	holds ".usable == ($status == 0)"
	if [ ! -e /dev/ktwheel ]; then
		[ "$status" = 1 ]
		holds '(.advice | length > 0) and (.status |
			IN("not-built", "not-loaded", "unsigned", "no-device"))'
	fi
}

# The mock is a device that says that it has no features.
check_explains_a_module_that_is_too_old()
{
	"${CC:-cc}" -shared -fPIC -Iuapi -o "$work/old.so" -xc - <<-'EOF'
		#include <linux/ktwheel.h>
		#include <string.h>
		int openat(int directory, const char *path, int flags, ...);
		int open64(const char *path, int flags, int mode)
		{
			return openat(-100, strcmp(path, KTWHEEL_DEVICE) ? path : "/dev/null",
				      flags, mode);
		}
		int open(const char *path, int flags, int mode)
		{
			return open64(path, flags, mode);
		}
		int ioctl(int fd, unsigned int request, void *info)
		{
			if (request != KTWHEEL_IOC_INFO)
				return -1;
			memset(info, 0, sizeof(struct ktwheel_info));
			return 0;
		}
	EOF
	out=$(LD_PRELOAD=$work/old.so $ktwheel check --json) || true
	holds '(.usable | not) and .status == "too-old" and
		(.advice[0] | contains("Upgrade"))'
	out=$(LD_PRELOAD=$work/old.so $ktwheel latency -l 1)
	[[ $out == *'timerfd backend'*'the module is too old'* ]]
}

outside_text_survives_json()
{
	text=$'"\\\n\e[2J\x7f é € 😀'
	out=$(KTW_BACKEND=$text $ktwheel --json check) || true
	holds --arg text "$text" '.advice[-1] | contains($text)'
	out=$(KTW_BACKEND=$'<\xc0\x80\xed\xa0\x80\xe2\x82>' $ktwheel check --json) ||
		true
	holds '.advice[-1] | contains("<" + "\ufffd" * 7 + ">")'
}

outside_text_cannot_drive_a_terminal()
{
	LC_ALL=C.UTF-8 exits 2 'é\x1b[2J\xc2\x9b\xe2\x80\xae\xff' \
		$'é\e[2J\xc2\x9b\xe2\x80\xae\xff'
}

stat_prints_a_line_of_json_for_each_report()
{
	out=$($ktwheel stat --json -n 3 -d 10 ms $$)
	[ "$(wc -l <<<"$out")" = 3 ]
	holds -s 'all(.wheels == []) and .[2].time_ns - .[0].time_ns >= 20e6'
}

stat_stops_watching_a_process_that_ends()
{
	sleep 600 &
	sleeper=$!
	$ktwheel stat -d 10ms "$sleeper" >"$work/watch" &
	until [ -s "$work/watch" ]; do
		kill -0 $!
		sleep 0.05
	done
	kill "$sleeper"
	wait $!
}

check every_command_has_help_and_a_version
check the_manual_has_every_option
check bad_usage_names_its_cause
check failures_name_their_cause
check refusals_come_before_the_background_timers
check lost_output_is_a_failure
check spellings_of_an_interval_agree
check a_duration_has_the_units_of_cyclictest
check a_bad_duration_names_its_cause
check command_lines_of_cyclictest_work
check each_thread_adds_the_distance_to_its_interval
check deadlines_that_pass_are_overruns
check figures_agree_with_the_histogram
check no_thread_takes_more_than_a_cpu 1
check no_thread_takes_more_than_a_cpu 3
check methods_can_be_added_or_chosen
check measures_on_the_clock 0 monotonic --epoll
check measures_on_the_clock 1 realtime --epoll
check measures_on_the_clock boottime boottime --epoll
check measures_on_the_clock CLOCK_TAI tai --epoll
check totals_are_the_sum_of_the_threads
check threads_and_cpus_have_the_defaults_of_cyclictest
check csv_holds_the_same_histogram
check text_histogram_counts_every_sample
check ctrl_c_still_gives_results 1ms
check ctrl_c_still_gives_results 60s
check ctrl_c_still_gives_results 50s --threads 3 --methods ktwheel-driver
check progress_shows_only_on_a_terminal
check check_agrees_with_the_device
check check_explains_a_module_that_is_too_old
check outside_text_survives_json
check outside_text_cannot_drive_a_terminal
check stat_prints_a_line_of_json_for_each_report
check stat_stops_watching_a_process_that_ends
finish
