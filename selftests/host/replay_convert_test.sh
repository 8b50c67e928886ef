#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck disable=SC2317
# How "ktwheel record" turns tracepoints into rows, in cases that no guest can be
# made to give for certain. selftests/traces/convert.c explains the events.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
date=1700000000000000000

the_converter_builds()
{
	cc -D_GNU_SOURCE -fsanitize=address,undefined -fno-sanitize-recover=all \
		-Iuserlib/include -iquote userlib/tools -o "$work/convert" \
		selftests/traces/convert.c userlib/tools/record/{convert,rows,clocks}.c \
		userlib/tools/common/{trace/names,text,memory,timer_system,args,duration}.c \
		build/libktwheel.a
}

# Standard input has the events, an empty line and the first five columns of the rows.
converts()
{
	cat >"$work/case"
	sed '/^$/,$d' "$work/case" | "$work/convert" >"$work/trace"
	diff <(sed '1,/^$/d' "$work/case") <(sed 1d "$work/trace" | cut -d, -f1-5)
}

a_probed_call_is_one_row_with_or_without_tracepoints()
{
	converts <<-EOF
		1000 timer_list 7 wait pid=5
		1010 timer_list 7 delete pid=5 cpu=1
		1020 timer_list 0 end pid=5 cpu=1
		1100 timer_list 7 delete pid=5
		2000 timer_list 7 mod deadline=9000000
		2010 timer_list 7 arm deadline=9000010
		3000 timer_list 7 mod deadline=9000020
		4000 timer_list 7 mod deadline=8000000
		4010 timer_list 7 cancel
		904000 timer_list 7 arm deadline=8000000
		905000 timer_list 7 delete
		905010 timer_list 7 cancel
		905020 timer_list 7 arm deadline=7000000
		1000000

		0,1,cancel,,
		100,1,cancel,,
		1000,1,arm,8999010,
		2000,1,arm,8999020,
		3000,1,arm,7999000,
		904000,1,cancel,,
		904020,1,arm,6999000,
		999000,1,cancel,,end
	EOF
}

a_cancel_and_an_arm_in_one_call_are_a_move()
{
	converts <<-EOF
		1000 timer_list 7 arm deadline=9000000
		2000 timer_list 7 cancel
		2050 timer_list 8 cancel cpu=1
		2100 timer_list 7 arm deadline=8000000
		3000 timer_list 7 cancel
		3100 timer_list 7 arm deadline=7000000 pid=5
		4000 timer_list 7 cancel
		904000 timer_list 7 arm deadline=6000000
		905000 hrtimer 7 arm deadline=6000000
		906000 hrtimer 7 cancel
		906100 hrtimer 7 arm deadline=6000000
		1000000

		0,1,arm,8999000,
		1000,1,arm,7999000,
		2000,1,cancel,,
		2100,1,arm,6999000,
		3000,1,cancel,,
		903000,1,arm,5999000,
		904000,2,arm,5999000,
		905000,2,cancel,,
		905100,2,arm,5999000,
		999000,1,cancel,,end
		999000,2,cancel,,end
	EOF
}

an_expiry_is_no_cancel_and_comes_after_the_deadline()
{
	converts <<-EOF
		0 timer_list 7 arm deadline=500
		0 hrtimer 8 arm deadline=500
		400 timer_list 7 cancel
		410 timer_list 7 expire+call
		600 hrtimer 8 expire+call
		900

		0,1,arm,410,
		0,2,arm,500,
	EOF
}

an_arm_just_before_the_callback_stays_pending()
{
	converts <<-EOF
		0 timer_list 7 arm deadline=300
		400 timer_list 7 cancel
		405 timer_list 7 arm deadline=2000 cpu=1
		410 timer_list 7 expire+call
		900

		0,1,arm,300,
		400,1,cancel,,
		405,1,arm,2000,
		900,1,cancel,,end
	EOF
}

only_the_callback_itself_arms_by_expiry()
{
	converts <<-EOF
		0 hrtimer 7 arm deadline=100
		100 hrtimer 7 expire+call interrupt=16
		110 hrtimer 7 arm deadline=200 interrupt=16
		120 hrtimer 7 return interrupt=16
		200 hrtimer 7 expire+call interrupt=16
		210 hrtimer 7 arm deadline=300 interrupt=8
		220 hrtimer 7 return interrupt=16
		300 hrtimer 7 expire+call interrupt=16
		310 hrtimer 7 return interrupt=16
		320 hrtimer 7 arm deadline=400 interrupt=16 restart=1
		400 hrtimer 7 expire+call interrupt=16
		410 hrtimer 7 return interrupt=16
		420 hrtimer 7 arm deadline=500 interrupt=16
		500 hrtimer 7 expire+call interrupt=16
		510 hrtimer 7 arm deadline=600 interrupt=16 cpu=1
		550

		0,1,arm,100,
		110,1,arm,200,expiry
		210,1,arm,300,
		320,1,arm,400,expiry
		420,1,arm,500,
		510,1,arm,600,
		550,1,cancel,,end
	EOF
}

a_reused_address_is_a_new_timer()
{
	converts <<-EOF
		0 hrtimer 7 arm deadline=100
		10 hrtimer 7 cancel
		20 hrtimer 7 init clock=1
		30 hrtimer 7 arm deadline=200
		40 hrtimer 7 arm deadline=300 function=1
		50 hrtimer 7 arm deadline=400 function=2
		60 hrtimer 7 cancel
		70

		0,1,arm,100,
		10,1,cancel,,
		30,2,arm,200,
		40,2,cancel,,
		40,3,arm,300,
		50,3,cancel,,
	EOF
}

a_timer_from_before_begins_with_its_first_arm()
{
	converts <<-EOF
		10 timer_list 7 cancel
		20 timer_list 8 cancel
		30 timer_list 8 expire+call
		40 timer_list 8 arm deadline=100
		50

		0,1,arm,60,
		10,1,cancel,,end
	EOF
}

# The clock of 5 is taken for CLOCK_REALTIME until it expires.
every_clock_becomes_the_same()
{
	converts <<-EOF
		0 hrtimer 1 arm deadline=$((date + 1000))
		0 hrtimer 2 init clock=7
		0 hrtimer 2 arm deadline=5000002000
		0 hrtimer 3 init clock=11
		0 hrtimer 3 arm deadline=$((date + 37000003000))
		0 hrtimer 4 init clock=0
		0 hrtimer 4 arm deadline=4000
		0 hrtimer 5 arm deadline=$((date + 37000000050))
		0 hrtimer 6 arm deadline=9223372036854775807
		0 ktwheel 1 arm deadline=5000000700 clock=7 offset=-300
		60 hrtimer 5 expire+call now=$((date + 37000000059))
		70

		0,1,arm,1000,
		0,2,arm,2000,
		0,3,arm,3000,
		0,4,arm,4000,
		0,5,arm,50,
		0,6,arm,9223372036854775807,
		0,7,arm,1000,
		$(printf '70,%d,cancel,,end\n' 1 2 3 4 6 7)
	EOF
}

a_periodic_timer_repeats_by_expiry()
{
	converts <<-EOF
		0 ktwheel 1 arm deadline=100 period=100 clock=1
		50 ktwheel 1 expire deadline=5045 now=5050 wheel=1
		105 ktwheel 1 expire deadline=100
		150 ktwheel 1 expire deadline=5145 now=5150 wheel=1
		305 ktwheel 1 expire deadline=300
		350 ktwheel 1 cancel
		900

		0,1,arm,100,
		50,2,arm,145,
		105,1,arm,300,expiry
		305,1,arm,400,expiry
		350,1,cancel,,
	EOF
}

a_deadline_that_a_store_replaced_does_not_expire()
{
	converts <<-EOF
		0 ktwheel 1 arm deadline=100 clock=1
		0 ktwheel 2 arm deadline=100 clock=1
		0 ktwheel 3 arm deadline=100 clock=1
		128 ktwheel 1 cascade deadline=700
		128 ktwheel 2 cancel
		256 ktwheel 3 expire deadline=250
		300

		0,1,arm,700,
		0,2,arm,129,
		0,3,arm,250,
		128,2,cancel,,
		300,1,cancel,,end
	EOF
}

an_event_that_comes_late_keeps_the_rows_in_order()
{
	converts <<-EOF
		100 hrtimer 1 arm deadline=50
		90 hrtimer 1 cancel cpu=300
		200

		0,1,arm,0,
		0,1,cancel,,
	EOF
}

check the_converter_builds
check a_probed_call_is_one_row_with_or_without_tracepoints
check a_cancel_and_an_arm_in_one_call_are_a_move
check an_expiry_is_no_cancel_and_comes_after_the_deadline
check an_arm_just_before_the_callback_stays_pending
check only_the_callback_itself_arms_by_expiry
check a_reused_address_is_a_new_timer
check a_timer_from_before_begins_with_its_first_arm
check every_clock_becomes_the_same
check a_periodic_timer_repeats_by_expiry
check a_deadline_that_a_store_replaced_does_not_expire
check an_event_that_comes_late_keeps_the_rows_in_order
finish
