#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck disable=SC2317,SC2016
# "ktwheel replay", as far as it needs no module: traces, results and plots.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

ktwheel=$PWD/build/ktwheel
sample=selftests/traces/version-1
header=time_ns,timer,op,deadline_ns
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# gives FILTER VALUE [OPTION...], for the trace on standard input.
gives()
{
	[ "$("$ktwheel" replay --json "${@:3}" - | jq -c "$1")" = "$2" ]
}

# rows ROW...: a trace with these rows.
rows()
{
	printf '%s\n' "$header,cause" "$@"
}

# is_refused MESSAGE, for the trace on standard input.
is_refused()
{
	local status=0

	"$ktwheel" replay - >"$work/out" 2>"$work/err" || status=$?
	[ "$status" = 1 ]
	[ ! -s "$work/out" ]
	grep -F -- "$1" "$work/err"
}

random_trace()
{
	awk -v rows="$1" -v timers="$2" -f selftests/traces/random.awk
}

# Keys may be added, and a better wheel may move and wake less.
the_sample_of_version_1_gives_its_stored_result()
{
	"$ktwheel" replay --json "$sample.csv" | jq -e --argjson stored "$(cat "$sample.json")" \
		'. as $result | [$stored | del(.note) | paths(scalars) as $path |
			getpath($path) == ($result | getpath($path))] | length > 20 and all'
}

# The comma in a name goes first, so that sed and awk can split the rows.
saved_form_gives_the_same_result()
{
	local clean

	sed 's/, port/ port/; s/"//g' "$sample.csv" >"$work/clean"
	clean=$("$ktwheel" replay --json "$work/clean")
	"$1" <"$work/clean" >"$work/saved"
	fails cmp "$work/clean" "$work/saved"
	gives . "$clean" <"$work/saved"
}

with_a_byte_order_mark_and_quotes()
{
	printf '\xef\xbb\xbf' && sed 's/[^,]*/"&"/g'
}

with_crlf()
{
	sed 's/$/\r/'
}

with_cr()
{
	tr '\n' '\r'
}

with_no_last_newline()
{
	head -c -1
}

in_capitals()
{
	tr '[:lower:]' '[:upper:]' | sed '1s/_NS/ (ns)/g'
}

with_blank_rows()
{
	sed 's/^/\n , ,,\n/'
}

with_spaces()
{
	sed $'s/,/ ,\xc2\xa0\t/g; 4s/idle timer/idle\xc2\xa0timer/'
}

with_other_columns()
{
	awk -F, -v OFS=, '{ print $5, (NR > 1 ? NR : ""), $4, $3, "note", $2, $1, "" }'
}

without_empty_last_fields()
{
	sed 's/,*$//'
}

with_formatted_numbers()
{
	sed -E 's/^([0-9]+)000,/"\1,000",/; s/arm,([0-9]+)/arm,\1.00/'
}

with_semicolons_and_their_hint()
{
	echo 'sep=;' && tr , ';'
}

with_tabs_and_decimal_commas()
{
	tr , '\t' | sed -E 's/^([0-9]+)\t/\1,0\t/'
}

with_points_between_thousands()
{
	tr , ';' | sed -E 's/\b([0-9]{1,3})([0-9]{3})([0-9]{3})\b/\1.\2.\3/g'
}

with_rows_above_the_header()
{
	printf '%s\n' 'The 3.5" timer; run 2' '# time_ns, op: see the "notes"' '' when,what,,until
	cat
}

as_numpy_saves_it()
{
	awk -F, -v OFS=, 'NR == 1 { $0 = "# " $0 }
		NR > 1 { $1 = sprintf("%.18e", $1); $4 = $4 == "" ? "nan" : sprintf("%.18e", $4) } 1'
}

as_r_saves_it()
{
	awk -F, -v OFS=, 'NR > 1 { sub(/000000$/, "e+06", $1); if ($5 == "") $5 = "NA" }
		{ print "\"" (NR > 1 ? NR - 1 : "") "\"", $0 }'
}

a_number_is_read_exactly()
{
	local separator text number

	while IFS='|' read -r separator text number; do
		printf '%s\n0,a,arm,"@"\n' "$header" | tr , "$separator" | sed "s/@/$text/" |
			gives .duration_ns "$number"
	done <<-'EOF'
		,|5E+06|5000000
		,|1.25e+07|12500000
		,|1.234567E+06|1234567
		,|1.234567000000000000e+06|1234567
		,|0.000000000000000000e+00|0
		,|50e-1|5
		,|5,000|5000
		,|5000000.000|5000000
		,|1,23,45,678|12345678
		,|9.22337203685478e+18|0
		;|5000000,000|5000000
		;|5.000,00|5000
		;|5,000,000.0|5000000
		;|1,5e+03|1500
	EOF
	printf '%s\n' "${header//,/;}" '0;a;arm;5,000' | is_refused "'5,000' is ambiguous"
}

a_name_in_two_spellings_is_refused()
{
	rows 0,1,arm,5 0,1.0,cancel | is_refused "line 3: timer '1.0' is also spelled"
	rows 0,1e+05,arm,5 0,100000,cancel | is_refused "line 3: timer '100000' is also spelled"
	rows 0,{1.0,2.0,1.0,1.1,1.10,3},arm,5 | gives .timers 5
}

slack_is_honoured()
{
	{
		echo "$header,slack_ns"
		printf '0,%s,arm,1000000,50000000\n' {1..20}
		echo 0,plain,arm,1000000,
		printf '3000000,%s,cancel\n' {1..19}
	} | gives '[.mix.cancels, (.runs[0] | .expiries, .overtaken, .lateness_max_ns)]' \
		"[19,2,0,$((2 ** 25 - 1000000))]"
}

a_bad_row_gets_its_line_and_cause()
{
	local row cause

	while IFS='|' read -r row cause; do
		rows 5,a,arm,9 "$row" 7,a,cancel | is_refused "line 3: $cause"
	done <<-'EOF'
		4,a,arm,9|time goes backwards, from 5 to 4
		6,a,move,9|op 'move' is neither arm nor cancel
		6,a,arm|an arm needs a deadline_ns
		6,,arm,9|timer is missing
		6,a,arm,soon|deadline_ns 'soon' is not a whole number
		6,a,arm,9.5|deadline_ns '9.5' is not a whole number
		6,a,arm,"9,50"|deadline_ns '9,50' is not a whole number
		6,a,arm,9.000|deadline_ns '9.000' is ambiguous
		6,a,arm,-9|deadline_ns '-9' is negative
		6,a,arm,18446744073709551616|deadline_ns '18446744073709551616' does not fit
		4611686018427387904,a,arm,9|time_ns '4611686018427387904' is not below 2^62
		1.23457E+15,a,arm,9|time_ns '1.23457E+15' has an exponent
		6,a,arm,1.23457E+15|deadline_ns '1.23457E+15' has an exponent
		6,a,arm,1.23E+09|deadline_ns '1.23E+09' has an exponent
		6,a,arm,1.23457e+11|deadline_ns '1.23457e+11' has an exponent
		6,a,arm,1.700000000000000256e+18|deadline_ns '1.700000000000000256e+18' has an exp
		6,a,arm,1e-3|deadline_ns '1e-3' is not a whole number
		6,a,arm,1e+999|deadline_ns '1e+999' does not fit
		6,1.23457E+15,arm,9|timer '1.23457E+15' has an exponent
		6,a,arm,9,000|cause '000' is not
		6,a,arm,9,,x|the row has 6 fields, but the header has 5
		6,a,arm,9,end|only a cancel can have the cause end
		6;a;arm;9|the fields are separated by semicolons
		6,a"b,arm,9|a quotation mark is out of place
		6,"a,arm,9|a quotation mark is not closed
	EOF
}

a_bad_file_gets_its_cause()
{
	is_refused 'the file is empty' </dev/null
	echo 0,1,arm,5 | is_refused 'line 1: there is no column time_ns'
	echo "$header,OP" | is_refused 'two columns called op'
	printf '%s\n' title 'time;timer;op;deadline_ns' | is_refused 'line 2: there is no column time_ns'
	iconv -t UTF-16 "$sample.csv" | is_refused 'as UTF-8'
	{ echo "$header" && echo '0,"a' && yes; } | is_refused 'line 2: a field is longer'
	printf '%s\r\n\r\n0,"a\nb",arm,1\r\n\n1,a,\033c\r\n' "$header" |
		is_refused "line 6: op '\\x1bc'"
	fails "$ktwheel" replay "$work" 2>"$work/err"
	grep 'Is a directory' "$work/err"
}

names_are_text()
{
	rows 0,{1,01,a,A,12e45,18446744073709551615,18446744073709551614,é},arm,5 |
		gives '[.timers, .expiries]' '[8,8]'
}

a_trace_may_begin_at_any_time_or_be_empty()
{
	rows 1700000000000000001,a,arm,1700000000000000301 \
		1700000000000000002,b,arm,0 |
		gives '[.duration_ns, .runs[0].lateness_max_ns]' '[300,212]' --tick 1us
	rows | gives '[.operations, .expiries, .runs[0].lateness_max_ns]' '[0,0,null]'
}

# A tick of 1 ms is one of 524,288 ns.
a_row_overtakes_a_timer_that_waits_for_its_tick()
{
	rows 0,a,arm,100 0,b,arm,100 100,a,cancel 524288,b,cancel |
		gives '[.runs[] | [.expiries, .overtaken, .wakeups]]' \
			'[[2,0,1],[1,1,1]]' --tick exact --tick 1 ms
}

# Made at their own times, these rows would overtake each other.
a_callback_makes_its_rows_unless_another_comes_first()
{
	rows 0,a,arm,100 100,a,arm,200,expiry 200,a,arm,300,expiry >"$work/trace"
	gives .expiries 3 --tick 1ms <"$work/trace"
	echo 250,a,cancel >>"$work/trace"
	gives '[.runs[].expiries]' '[2,0]' --tick exact,1ms <"$work/trace"
	rows 0,a,arm,100,expiry | gives '[.expiries, .mix.from_callbacks]' '[1,0]'
}

random_traffic_agrees_with_a_model()
{
	local expected

	random_trace 20000 "$1" >"$work/trace"
	expected=$(
		awk -F, -v tick="$2" '
			function expire(timer) {
				expiries++
				timers += !seen[timer]++
				if (due[timer] - deadline[timer] > worst)
					worst = due[timer] - deadline[timer]
			}
			NR == 1 { next }
			NR == 2 { origin = $1 }
			{ $1 -= origin; $4 -= origin }
			$2 in due && due[$2] <= $1 { expire($2) }
			$2 in due && due[$2] > $1 { overtaken += deadline[$2] <= $1 }
			{ delete due[$2] }
			$3 == "arm" {
				deadline[$2] = $4
				due[$2] = $4 > $1 ? int(($4 + tick - 1) / tick) * tick : $1
			}
			END {
				for (timer in due)
					expire(timer)
				printf "[%d,%d,%d,%d]", expiries, overtaken, timers, worst
			}' "$work/trace"
	)
	gives '.runs[0] | [.expiries, .overtaken, .timers_expired, .lateness_max_ns]' \
		"$expected" --tick "$2ns" <"$work/trace"
	gives '.expiries == .mix.deadlines_reached' true <"$work/trace"
}

# On the finest tick, 1 ms is on the second level, and on a coarse one on the first.
cascades_are_counted()
{
	rows 0,{a,b,c},arm,1000000 | gives '[.runs[].moves]' '[3,0]' --tick 1us,1ms
}

a_million_rows_fit_in_48_megabytes()
{
	random_trace 1000000 1000 >"$work/trace"
	(ulimit -v 49152 && "$ktwheel" replay "$work/trace") | grep '^1000000 operations'
	(ulimit -v 16384 && is_refused 'does not fit in memory') <"$work/trace"
}

real_time_takes_as_long_as_the_trace()
{
	local start=${EPOCHREALTIME/[.,]/}

	rows 0,a,arm,10000000 0,b,arm,3600000000000 10000000,a,arm,50000000,expiry \
		20000000,b,cancel 20000000,c,arm,18446744073709551615 |
		gives '[.backend, .expiries, .runs[0].early, .runs[0].cost_ns > 0]' \
			'["timerfd",2,0,true]' --backend timerfd
	((${EPOCHREALTIME/[.,]/} - start >= 50000))
}

# See mock_module.c for what the module reports.
prepare_the_mock()
{
	cc -shared -fPIC -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Ikmod \
		-o "$work/mock.so" selftests/traces/mock_module.c
	rows 0,a,arm,1000000 0,b,arm,5 10,b,cancel >"$work/trace"
}

the_baseline_is_subtracted_in_the_kernel()
{
	prepare_the_mock
	export MOCK_NOISE=50000
	in_kernel --tick 1us --repeat 2 --hard | jq -c '.runs[] | [.system, .cost_ns,
		.cost_per_operation_ns, .calls_ns, .interrupts, .moves, .slots,
		.expiries, .overtaken, .early, .lateness_max_ns]' >"$work/out"
	diff - "$work/out" <<-EOF
		["ktwheel",900,300,300,3,513,32,1,1,0,70]
		["hrtimer",1800,600,600,5,null,null,1,1,0,90]
		["timer_list",300,100,150,0,null,null,1,1,1,0]
	EOF
	[ "$(in_kernel --systems hrtimer | jq -c '[.runs[].cost_ns]')" = '[51800]' ]
}

# The costs are 900, 1,800 and 300 for each try. One of the machine's interrupts takes 1,000.
only_costs_beyond_the_spread_are_ranked()
{
	prepare_the_mock
	ranks() { in_kernel --repeat 2 "$@" 2>"$work/err" | jq -c '[.runs[] | .spread_ns, .rank]'; }
	export MOCK_NOISE=0
	[ "$(ranks --systems hrtimer,TIMER_LIST)" = '[1000,2,1000,null]' ]
	grep 'not ranked' "$work/err"
	[ "$(ranks --systems ktwheel,hrtimer)" = '[1000,null,1000,null]' ]
	[ "$(MOCK_NOISE=300 ranks --systems hrtimer)" = '[1900,null]' ]
	[ "$(ranks --systems hrtimer)" = '[1000,1]' ]
	fails grep '^ktwheel' "$work/err"
	sed -i '1s/$/,partial/; 2s/$/,,no-probes/' "$work/trace"
	[ "$(ranks --systems hrtimer)" = '[1000,null]' ]
	grep 'recorded without probes' "$work/err"
	fails in_kernel --systems heap 2>"$work/err"
	grep 'the kernel has ktwheel, hrtimer, timer_list' "$work/err"
}

in_kernel()
{
	LD_PRELOAD=$work/mock.so "$ktwheel" replay --json --backend in-kernel "$@" - \
		<"$work/trace"
}

the_table_has_a_row_for_each_tick()
{
	"$ktwheel" replay --tick 'exact, 0.1 MS' "$sample.csv" | tr -s ' ' >"$work/out"
	grep -x '13 operations on 6 timers in 30.0 ms' "$work/out"
	grep -x ' 9 69.2% start a timer' "$work/out"
	grep -x 'ktwheel exact 6 3 0 .* 0 ns 0 ns 0 ns' "$work/out"
	grep -x 'ktwheel 65.5 us 5 3 1 .* 48.6 us' "$work/out"
}

# The arguments are a locale, and how the name's accented letter is shown in it.
a_plot_has_every_run_and_keeps_names_as_text()
{
	local name="'it''s\" \`touch ran\` @x_1 é-2 &#x41;'"
	local shown=${name/é/"$2"}

	export LC_ALL=$1
	cp "$sample.csv" "$work/$name"
	cd "$work"
	"$ktwheel" replay --tick exact,1ms --plot "|touch ran.svg" "$name" 2>err
	[ ! -s err ]
	for text in "${shown/&/\&#x26;}, backend manual" 'ktwheel, exact' 'ktwheel, 524 us'; do
		grep -F "$text" "|touch ran.svg"
	done
	[ -z "$(find . -name "ran*")" ]
	rows | "$ktwheel" replay --plot empty.PNG -
	head -c4 empty.PNG | grep -a PNG

	fails env PATH=/none "$ktwheel" replay --plot plot.svg "$name" >out 2>err
	grep 'cannot run gnuplot' err
	[ ! -s out ]
	PATH=/none "$ktwheel" replay --plot plot.gp "$name"
	gnuplot plot.gp | grep -F 'ktwheel, 65.5 us'
}

progress_shows_only_on_a_terminal()
{
	export TERM=xterm
	random_trace 20000 100 >"$work/trace"
	script -qec "$ktwheel replay $work/trace" /dev/null </dev/null >"$work/out"
	grep -a 'reading: 5[0-9]%.*replaying, tick exact: 50%' "$work/out"
	"$ktwheel" replay "$work/trace" 2>"$work/err"
	[ ! -s "$work/err" ]
}

check the_sample_of_version_1_gives_its_stored_result
for form in with_a_byte_order_mark_and_quotes with_crlf with_cr with_no_last_newline \
	in_capitals with_blank_rows with_spaces with_other_columns \
	without_empty_last_fields with_formatted_numbers with_semicolons_and_their_hint \
	with_tabs_and_decimal_commas with_points_between_thousands with_rows_above_the_header \
	as_numpy_saves_it as_r_saves_it; do
	check saved_form_gives_the_same_result $form
done
check a_bad_row_gets_its_line_and_cause
check a_bad_file_gets_its_cause
check a_number_is_read_exactly
check names_are_text
check a_name_in_two_spellings_is_refused
check slack_is_honoured
check a_trace_may_begin_at_any_time_or_be_empty
check a_row_overtakes_a_timer_that_waits_for_its_tick
check a_callback_makes_its_rows_unless_another_comes_first
check random_traffic_agrees_with_a_model 20 1024
check random_traffic_agrees_with_a_model 5000 1024
check random_traffic_agrees_with_a_model 2000 1048576
check cascades_are_counted
check a_million_rows_fit_in_48_megabytes
check real_time_takes_as_long_as_the_trace
check the_baseline_is_subtracted_in_the_kernel
check only_costs_beyond_the_spread_are_ranked
check the_table_has_a_row_for_each_tick
check a_plot_has_every_run_and_keeps_names_as_text C '\xc3\xa9'
check a_plot_has_every_run_and_keeps_names_as_text C.UTF-8 é
check progress_shows_only_on_a_terminal
finish
