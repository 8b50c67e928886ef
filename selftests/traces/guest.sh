# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2016
# The checks of "ktwheel record" and "ktwheel replay" that tools_test.sh runs, and their helpers.

ktwheel=build/ktwheel
instances=/sys/kernel/tracing/instances
trace=/tmp/trace.csv

# Four deadlines are reached, and however slow the guest, no row races with one.
cat >/tmp/known.csv <<EOF
time_ns,timer,op,deadline_ns,cause
0,repeats,arm,5000000,
0,cancelled,arm,3600000000000,
0,cancelled,cancel,,
0,moved,arm,3600000000000,
0,moved,arm,20000000,
5000000,repeats,arm,10000000,expiry
10000000,repeats,arm,15000000,expiry
EOF

load_the_replay_module()
{
	[ -d /sys/module/ktwheel_replay ] || insmod /modules/ktwheel_replay.ko
}

unload_the_replay_module()
{
	[ ! -d /sys/module/ktwheel_replay ] || rmmod ktwheel_replay
}

# values KEY: each of its values in the JSON in $out, on one line.
values()
{
	echo "$out" | grep -o "\"$1\":[^,}]*" | cut -d: -f2 | xargs
}

# rows CONDITION: how many rows of $trace meet it, in awk. It may use these names.
rows()
{
	awk -F, 'NR > 1 { op = $3; seconds = ($4 - $1) / 1e9; cause = $5
		runs_on = $6; callback = $7; count += ('"$1"') }
		END { print count + 0 }' $trace
}

no_instance_is_left()
{
	[ -z "$(ls $instances)" ]
	fails grep -s ktwheel_record /sys/kernel/tracing/dynamic_events
}

is_recording()
{
	local instance="$instances/ktwheel-record-$1"

	grep -x 1 "$instance/events/timer/timer_start/enable" &&
		grep -x 1 "$instance/tracing_on"
}

replay_runs_in_real_time_on()
{
	out=$($ktwheel replay --json --backend "$1" --tick exact,1ms /tmp/known.csv)
	has "\"backend\":\"$1\""
	[ "$(values expiries)" = '4 4 4' ]
	[ "$(values early)" = '0 0' ]
	[ "$1" != kernel ] || values interrupts | grep -x '[0-9]* [0-9]*'
}

replay_says_how_to_reach_the_kernel()
{
	unload_the_replay_module
	refuses 'modprobe ktwheel_replay' $ktwheel replay --backend in-kernel -
	load_the_replay_module
	refuses 'run as root' as_user $ktwheel replay --backend in-kernel -
}

# replay_runs_in_the_kernel [OPTION...]
replay_runs_in_the_kernel()
{
	load_the_replay_module
	out=$({ cat /tmp/known.csv && echo 20000000,never,arm,9223372036854775807; } |
		$ktwheel replay --json --backend in-kernel --tick 1us,1ms "$@" -)
	[ "$(values system)" = 'ktwheel hrtimer ktwheel hrtimer timer_list' ]
	[ "$(values expiries)" = '4 4 4 4 4 4' ]
	[ "$(values cpu)" = $(($(nproc) - 1)) ]
	values tick_ns | grep '^512 512 524288 524288 '
	values early | grep '^0 0 0 0 '
	values slots | grep -x '[1-9][0-9]* null [1-9][0-9]* null null'
}

# hard_callbacks [OPTION]: how many of the eight callbacks run in a hard interrupt.
hard_callbacks()
{
	local instance=$instances/context event

	mkdir $instance
	for event in ktwheel/ktwheel_callback_entry timer/hrtimer_expire_entry; do
		echo 1 >$instance/events/$event/enable
	done
	$ktwheel replay --backend in-kernel --systems ktwheel,hrtimer "$@" /tmp/known.csv >&2
	echo 0 >$instance/tracing_on
	grep -E '=(wheel|high_res)_expired' $instance/trace | tee /tmp/callbacks >&2
	rmdir $instance
	[ "$(wc -l </tmp/callbacks)" = 8 ] || return
	# The tracer's flags follow the number of the CPU.
	grep -c '[0-9]\] [^ ]*[hH]' /tmp/callbacks
}

replay_runs_callbacks_in_hard_interrupts_only_if_asked()
{
	load_the_replay_module
	[ "$(hard_callbacks)" = 0 ]
	[ "$(hard_callbacks --hard)" = 8 ]
}

# The replay module makes the known traffic on all three systems, on a CPU that the
# recorder may not use if there are two.
record_gives_back_what_was_replayed()
{
	local system ours

	load_the_replay_module
	out=$(taskset 1 $ktwheel record --json -o $trace --systems ktwheel,hrtimer,timer_list \
		--callback 'jiffy_exp*,high_res_expired' --callback wheel_expired \
		taskset "$(nproc)" $ktwheel replay --backend in-kernel /tmp/known.csv)
	cat $trace
	[ "$(values timers) $(values expiries) $(values lost_events)" = '9 12 0' ]
	for system in ktwheel hrtimer timer_list; do
		ours="runs_on == \"$system\""
		[ "$(rows "$ours"' && op == "arm"')" = 6 ]
		[ "$(rows "$ours"' && cause == "expiry"')" = 2 ]
		[ "$(rows "$ours && seconds > 3500 && seconds < 3601")" = 2 ]
	done
	sed -n 2p $trace | grep '^0,'
	[ "$(grep -cvxE '[0-9]{1,13},[0-9],(arm,[0-9]{1,13}|cancel,),[a-z_,]*,[0-9]*,(no-probes)?' $trace)" = 1 ]
	out=$($ktwheel replay --json --tick exact $trace)
	[ "$(values expiries)" = '12 12' ]
	no_instance_is_left
}

has_probes()
{
	[ -e /sys/kernel/tracing/kprobe_events ]
}

# Each row becomes its system, and "-" or its minutes and slack. Repeats are counted.
record_has_every_call()
{
	insmod /modules/ktwheel_calls.ko
	trap 'rmmod ktwheel_calls' EXIT
	out=$($ktwheel record --json -o $trace --systems ktwheel,hrtimer,timer_list \
		--callback 'known_*' sh -c 'echo 1 >/sys/module/ktwheel_calls/parameters/now')
	if ! has_probes; then
		[ "$(values probes)" = false ]
		sed -n 2p $trace | grep ',no-probes$'
		return
	fi
	[ "$(values probes) $(values timers)" = 'true 3' ]
	awk -F, 'NR > 1 { print $6, $3 == "arm" ? int(($4 - $1) / 6e10 + 0.5) ($8 ? "+" $8 : "") : "-" }' \
		$trace | uniq -c | awk '$2 != last { printf "\n%s", last = $2 }
			{ printf " %s%s", $3, ($1 > 1 ? "x" $1 : "") } END { print "" }' >/tmp/calls
	diff - /tmp/calls <<-EOF

		timer_list -x2 3x1001 2 4 - 5 - 6 -x2
		hrtimer -x2 3x1000 - 5+50000000 -x2
		ktwheel -x2 3x1001 2 4 - 5+50000000 -x2
	EOF
}

# Closing it is a cancel.
record_keeps_a_timerfd_as_one_timer()
{
	has_probes || return 0
	$ktwheel record -o $trace --callback timerfd_tmrproc \
		$ktwheel latency --methods timerfd -l 200
	[ "$(rows '$2 == 1 && op == "arm"') $(rows '$2 == 1') $(rows 1)" = '200 201 201' ]
}

a_system_of_ones_own_joins_the_replay()
{
	modprobe ktwheel_heap
	trap 'rmmod ktwheel_heap' EXIT
	out=$($ktwheel replay --json --backend in-kernel /tmp/known.csv)
	[ "$(values system)" = 'ktwheel hrtimer heap timer_list' ]
	[ "$(values expiries)" = '4 4 4 4 4' ]
}

# The stray expiry is due first, so it comes before the one that ends the run.
replay_finds_a_system_that_is_wrong()
{
	local status=0

	modprobe ktwheel_faulty
	trap 'rmmod ktwheel_faulty' EXIT
	out=$(printf '%s\n' time_ns,timer,op,deadline_ns 0,b,cancel 0,a,arm,1000000 |
		$ktwheel replay --json --backend in-kernel --systems lossy,stray -) ||
		status=$?
	[ $status = 1 ]
	[ "$(values lost), $(values stray)" = '1 0, 0 1' ]
	[ "$(values rank)" = 'null null' ]
}

a_system_may_be_unloaded_during_its_replay()
{
	local tracing=/sys/kernel/tracing

	modprobe ktwheel_faulty
	echo >$tracing/trace
	echo 1 >$tracing/events/timer/hrtimer_start/enable
	printf '%s\n' time_ns,timer,op,deadline_ns 0,a,arm,1000000 >/tmp/short.csv
	$ktwheel replay --backend in-kernel --systems stray --repeat 1000 /tmp/short.csv \
		2>/tmp/messages &
	eventually grep -q 'function=expired' $tracing/trace
	echo 0 >$tracing/events/timer/hrtimer_start/enable
	rmmod ktwheel_faulty
	fails wait $!
	grep 'has been unloaded' /tmp/messages
}

record_converts_a_date_and_cancels_what_is_pending()
{
	$ktwheel record -o - --callback timerfd_tmrproc sh -c '
		$0 latency -c realtime -i 60s -D 0 --methods timerfd >/dev/null 2>&1 &
		echo $! | tee /tmp/pid
		until grep -q "it_value: ([1-9]" /proc/$!/fdinfo/*; do
			kill -0 $! && sleep 0.1 || exit
		done' $ktwheel >$trace
	kill "$(cat /tmp/pid)"
	cat $trace
	[ "$(rows 1)" = 2 ]
	[ "$(rows 'op == "arm" && seconds > 1 && seconds < 61')" = 1 ]
	[ "$(rows 'op == "cancel" && cause == "end"')" = 1 ]
}

# Wheels are numbered in order, and each replay opens one to try the backend and one to
# run on. The timers are distant enough for the library to give them to the module.
record_follows_one_wheel_of_the_device()
{
	local wheel

	exec 4</dev/ktwheel
	wheel=$(awk '/^ktwheel-wheel:/ { print $2 + 4 }' /proc/self/fdinfo/4)
	out=$($ktwheel record --json -o $trace --wheel "$wheel" sh -c '
		for timers in 50 10; do
			{
				echo time_ns,timer,op,deadline_ns
				seq $timers | sed "s/.*/0,&,arm,1000000000/"
			} | $0 replay --backend kernel -
		done' $ktwheel)
	cat $trace
	[ "$(values timers) $(values expiries)" = '10 10' ]
	out=$($ktwheel replay --json --tick exact $trace)
	[ "$(values expiries)" = '10 10' ]
}

record_reports_lost_events()
{
	local status=0

	load_the_replay_module
	{
		echo time_ns,timer,op,deadline_ns
		seq 3000 | sed 's/.*/0,&,arm,1000000/'
	} >/tmp/many.csv
	out=$($ktwheel record --json -o $trace --buffer 8 sh -c 'kill -STOP $PPID
		$0 replay --backend in-kernel --systems timer_list /tmp/many.csv
		kill -CONT $PPID' $ktwheel 2>/tmp/messages) || status=$?
	[ $status = 1 ]
	[ "$(values lost_events)" -gt 1000 ]
	grep "$(values lost_events) events were lost" /tmp/messages
	$ktwheel replay $trace
	sed -n 2p $trace | grep -E ',(lost-events|no-probes)$'
}

record_cleans_up_however_it_ends()
{
	echo earlier >$trace
	$ktwheel record -o $trace &
	eventually is_recording $!
	[ "$(cat /sys/kernel/tracing/events/timer/enable)" = 0 ]
	kill -KILL $!
	fails wait $!
	[ "$(cat $instances/*/tracing_on)" = 0 ]

	refuses "cannot run 'absent'" $ktwheel record -o $trace absent
	no_instance_is_left
	[ "$(cat $trace)" = earlier ]

	$ktwheel record -o $trace &
	eventually is_recording $!
	kill $!
	wait $!
	no_instance_is_left
	$ktwheel replay $trace

	refuses 'No space left' $ktwheel record -o /dev/full -D 10ms
	no_instance_is_left
}

record_says_what_went_wrong()
{
	refuses 'run as root' as_user $ktwheel record -o /dev/null true
	refuses "'sh' ended with status 3" $ktwheel record -o $trace \
		--callback 'tpc_write_timer,*' --exclude '*' sh -c 'sleep 0.1; exit 3'
	has "no timer's function matched 'tpc_write_timer'"
	[ "$(rows 1)" = 0 ]
}

the_replay_module_unloads()
{
	load_the_replay_module
	$ktwheel replay --backend in-kernel /tmp/known.csv
	rmmod ktwheel_replay
}

record_needs_the_module_only_for_ktwheel()
{
	unload_the_replay_module
	eventually rmmod ktwheel_send
	eventually rmmod ktwheel
	trap 'insmod /modules/ktwheel.ko; insmod /modules/ktwheel_send.ko' EXIT
	refuses 'module is not loaded' $ktwheel record -o $trace --systems ktwheel true
	$ktwheel record -o $trace sleep 1
	[ "$(rows 'op == "arm" && callback == "hrtimer_wakeup"')" -ge 1 ]
}
