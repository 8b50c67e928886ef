#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck disable=SC2317
# The benchmark's report: its tables, targets and plots, and the manual's figures.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

report=selftests/bench/report
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Turns the words of standard input into the columns of a file of results.
results()
{
	tr ' ' '\t' >"$work/$1"
}

results small <<-EOF
	icount 6.12 ops single-wheel 100000 arm 1234.56 instructions
	icount 6.12 ops single-wheel 100000 postpone 65.74 instructions
	icount 6.12 ops sorted-list 100000 stopped too-slow -
	icount 6.12 expire sorted-list 100000 expire 99.99 instructions
	icount 6.12 ops ktwheel-lib 100000 arm 130.00 instructions
	icount 6.12 ops ktwheel-lib 100000 cancel 25.20 instructions
	icount 6.12 latency ktwheel-lib 1 p99 4.00 guest-us
	icount 6.12 latency timerfd-read 1 p99 5.00 guest-us
	icount 6.12-rt latency ktwheel-lib 1 p99 7.25 guest-us
	icount 6.12-rt busy ktwheel-lib 1 p99 1.00 guest-us
	icount 6.12-rt busy clock_nanosleep 1 p99 4.00 guest-us
EOF

# Prints the report of the given files, without padding or trailing empty cells.
report_of()
{
	$report "${@/#/$work/}" | tr -s ' ' | sed -E 's/( \|)+$/ |/'
}

table_has_figures_and_reasons_with_ktwheel_first()
{
	report_of small | grep -A6 '^Instructions an operation, among' >"$work/table"
	diff - <(tail -n3 "$work/table") <<-EOF
		| ktwheel-lib | 130 | | | 25.2 |
		| single-wheel | 1,235 | 65.7 |
		| sorted-list | too-slow | too-slow | too-slow | too-slow | too-slow | 100 |
	EOF
}

kernels_are_kept_apart()
{
	report_of small | grep -Fx '| ktwheel-lib | 7.25 |'
	report_of small | grep -Fx '| ktwheel-lib | | 4 |'
}

table_with_no_figures_is_left_out()
{
	[ "$(report_of small | grep -c QUIC)" = 0 ]
}

# The targets beside the busy task lack one of their two figures.
only_targets_with_all_their_figures_are_judged()
{
	report_of small | grep '^Targets: 2 met, 1 missed, '
	diff - <(report_of small | tail -n3) <<-EOF
		| met | Arm | ktwheel-lib | 130 | 130 |
		| met | p99 | ktwheel-lib | 1.10 × timerfd-read | 0.80 |
		| missed | Cancel | ktwheel-lib | 25 | 25.2 |
	EOF
}

native_times_are_set_against_the_best_rival()
{
	printf 'native - life-plain %s 1000000 best %s ns\n' ktwheel-timerfd 30 heap 70 \
		lazy-heap 50 textbook-wheel 60 red-black-tree 10 | results native
	report_of native >"$work/report"
	grep -Fx '| Life, 1,000,000 | 30 | 70 | 50 | 60 | 10 | 0.60 |' "$work/report"
	grep '^| missed | Life, 1,000,000, plain .* 0.60 |$' "$work/report"
}

repeated_runs_give_their_median()
{
	printf 'native 7.3 latency timerfd-read 1 median %s us\n' 9 2 4 | results repeated
	report_of repeated | grep -Fx '| timerfd-read | 4 |'
}

later_file_replaces_a_whole_run()
{
	results later <<<'icount 6.12 ops single-wheel 100000 arm 7 instructions'
	report_of small later | grep -Fx '| single-wheel | 7 |'
}

only_plots_with_figures_are_drawn()
{
	$report --plots "$work/plots" "$work/small"
	[ -z "$(ls "$work/plots")" ]
	results quic <<<'icount 6.12 replay-paced libuv-loop 0 operation 9 instructions'
	$report --plots "$work/plots" "$work/quic"
	grep '>libuv<' "$work/plots/replay.svg"
}

names_the_bad_line()
{
	printf '%s\n' 'icount 6.12 ops timerfd-epoll 1 arm 1 ns' "$1" | results bad
	fails "$report" "$work/bad" 2>"$work/error"
	grep -F "$work/bad:2: " "$work/error"
}

# The report updates the manual of the tree that it is in.
copy_tree()
{
	rm -rf "$work/tree"
	mkdir "$work/tree"
	cp -r --parents "$report" README.md docs/performance.md docs/plots "$work/tree"
}

manual_is_made_from_exactly_the_committed_results()
{
	copy_tree
	"$work/tree/$report" --docs
	diff README.md "$work/tree/README.md"
	diff docs/performance.md "$work/tree/docs/performance.md"
	diff docs/plots/results.tsv "$work/tree/docs/plots/results.tsv"
}

manual_takes_new_figures_and_keeps_only_those_it_shows()
{
	copy_tree
	results new <<-EOF
		icount 6.12 expire timerfd-epoll 100000 expire 987654 instructions
		icount 6.12 expire timerfd-epoll 100000 unshown 1 instructions
	EOF
	"$work/tree/$report" --docs "$work/new"
	grep '^| A timerfd per timer .* 987,654 |' "$work/tree/docs/performance.md"
	diff docs/plots/results.tsv "$work/tree/docs/plots/results.tsv" |
		sed -n 's/^> //p' | diff - <(head -n1 "$work/new")
}

manual_is_untouched_if_a_row_has_no_figure()
{
	copy_tree
	results new <<<'icount 6.12 in-kernel hrtimer 100000 stopped failed -'
	fails "$work/tree/$report" --docs "$work/new" 2>"$work/error"
	grep 'no figure of hrtimer' "$work/error"
	diff -r docs/plots "$work/tree/docs/plots"
	diff docs/performance.md "$work/tree/docs/performance.md"
}

readme_has_no_figure_that_is_not_a_link()
{
	fails grep -E '[0-9] (ns|µs|instructions|system calls|times)' README.md
}

readme_takes_figures_and_ratios_from_the_experiment()
{
	copy_tree
	cat >"$work/tree/README.md" <<-EOF
		It takes [0][cost], and is [0.0][late] times as late.
		[cost]: docs/plots/results.tsv "ktwheel icount tcp-8192 0 operation"
		[late]: docs/plots/results.tsv "timer_list icount tcp 0 p99 / ktwheel icount tcp-8192 0 p99"
	EOF
	results new <<-EOF
		system context slots tick_ns cost interrupts moves expiries p99_ns worst_ns
		ktwheel softirq 128 8192 1234.4 1 1 1 4000 1
		ktwheel softirq 32 8192 7 1 1 1 7 1
		ktwheel hardirq 128 8192 7 1 1 1 7 1
		timer_list softirq - 4000000 7 1 - 1 10000 1
	EOF
	"$work/tree/$report" --docs "$work/new"
	grep -Fx 'It takes [1,234][cost], and is [2.5][late] times as late.' \
		"$work/tree/README.md"
}

readme_figure_with_no_result_is_refused()
{
	copy_tree
	echo '[1][nothing]' >"$work/tree/README.md"
	fails "$work/tree/$report" --docs 2>"$work/error"
	grep "'nothing' has no result" "$work/error"
}

# Only the last load differs, so the worst is not the first.
loops_are_judged_by_their_worst_load()
{
	local loop load subject

	for loop in readable turn ms ns fixed wait thread spin spin-epoll; do
		for load in 1k:100 10k:1000 100k:10000 exact:3000 cancelled:1100 one-shots:10000; do
			for subject in ktwheel-default ktwheel-alone; do
				printf "icount 6.12 loops-$loop-${load%:*} $subject ${load#*:} %s 10 -\n" \
					cost interrupts p99
			done
		done
	done | sed '/-ms-one-shots ktwheel-default/s/ 10 -$/ 12.9 -/' | results loops
	report_of loops >"$work/report"
	grep -F '_ms()` | 1.29 | 1.29 | +2.9 |' "$work/report"
	grep -F '_ns()` | 1.00 | 1.00 | +0.0 |' "$work/report"
	grep '^| missed | Loops on 6.12, cost ' "$work/report"
	grep '^| missed | Loops on 6.12, interrupts ' "$work/report"
	grep '^| met | Loops on 6.12, p99 ' "$work/report"
}

check table_has_figures_and_reasons_with_ktwheel_first
check kernels_are_kept_apart
check table_with_no_figures_is_left_out
check only_targets_with_all_their_figures_are_judged
check native_times_are_set_against_the_best_rival
check repeated_runs_give_their_median
check later_file_replaces_a_whole_run
check loops_are_judged_by_their_worst_load
check only_plots_with_figures_are_drawn
check names_the_bad_line 'icount 6.12 ops timerfd-epoll 1 arm'
check names_the_bad_line 'icount 6.12 ops timerfd-epoll 1 arm fast ns'
check names_the_bad_line 'icount 6.12 ops timerfd-epoll 1 arm inf ns'
check manual_is_made_from_exactly_the_committed_results
check manual_takes_new_figures_and_keeps_only_those_it_shows
check manual_is_untouched_if_a_row_has_no_figure
check readme_has_no_figure_that_is_not_a_link
check readme_takes_figures_and_ratios_from_the_experiment
check readme_figure_with_no_result_is_refused
finish
