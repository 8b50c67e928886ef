#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Groups: machine restart
# shellcheck shell=dash disable=SC2317
# The ktwheel command against the module, and against mock systems.
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

if [ -z "$KTWHEEL_GUEST" ]; then
	echo "1..0 # SKIP it unloads the module, so use selftests/vm/run"
	exit 0
fi
# The mocks are mounts, which vanish with this namespace.
[ "$1" = unshared ] || exec unshare -m sh "$0" unshared

ktwheel=build/ktwheel
release=$(uname -r)

as_user()
{
	nsenter -S 1000 -G 1000 "$@"
}

# has TEXT, in $out.
has()
{
	case $out in
	*"$1"*) ;;
	*) return 1 ;;
	esac
}

eventually()
{
	for _ in $(seq 300); do
		! "$@" || return 0
		sleep 0.1
	done
	false
}

# refuses MESSAGE COMMAND...
refuses()
{
	local message=$1 status=0

	shift
	out=$("$@" 2>&1) || status=$?
	[ "$status" = 1 ]
	has "$message"
}

# diagnoses STATUS [WRAPPER...]
diagnoses()
{
	local status=$1

	shift
	refuses "\"usable\":false,\"status\":\"$status\"" "$@" "$ktwheel" check --json
}

# Opens a wheel in the shell that runs the check, and sets $pid.
hold_wheel()
{
	exec 7<>/dev/ktwheel
	read -r pid _ </proc/self/stat
}

# Starts "ktwheel $@" until the check ends, and sets $pid.
start()
{
	$ktwheel "$@" >/dev/null &
	pid=$!
	trap 'kill -9 $pid; wait' EXIT
}

# The library gives these timers to the module, since they are distant and few expire:
# one every 100 ms for a minute, and 1,000 after an hour.
start_busy_wheel()
{
	{
		echo time_ns,timer,op,deadline_ns
		seq 600 | sed 's/.*/0,soon&,arm,&00000000/'
		seq 1000 | sed 's/.*/0,late&,arm,3600000000000/'
	} >/tmp/distant.csv
	start replay --backend kernel /tmp/distant.csv
	eventually grep -qs '^ktwheel-expiries:.[1-9]' "/proc/$pid/fdinfo/3"
}

latency_measures_the_kernel_backend()
{
	out=$($ktwheel latency --json -l 5 -p 10 -a 0 -m --spin 50us)
	has '"backend":"kernel"'
	has '"priority":10,"interrupted":false,"cpu":0'
	for method in ktwheel ktwheel-spin timerfd clock_nanosleep; do
		has "\"$method\":{\"samples\":5,"
	done
}

dma_latency_is_zero()
{
	[ "$(od -An -td4 -N4 /dev/cpu_dma_latency | xargs)" = 0 ]
}

latency_holds_the_dma_latency_while_it_runs()
{
	fails dma_latency_is_zero
	start latency -D 0 -i 1s
	eventually dma_latency_is_zero
	trap - EXIT
	kill "$pid"
	wait "$pid"
	fails dma_latency_is_zero
}

latency_measures_every_clock_on_the_kernel_backend()
{
	for clock in monotonic realtime boottime tai; do
		out=$($ktwheel latency --json -l 2 --epoll --backend kernel -c "$clock")
		for method in ktwheel ktwheel-epoll ktwheel-driver; do
			has "\"$method\":{\"samples\":2,"
		done
	done
}

# placed LIST: the CPU of each thread of $pid that has priority 10, in order.
placed()
{
	[ "$(for task in "/proc/$pid/task/"*; do
		[ "$(awk '{ print $(NF - 12) }' "$task/stat")" != 10 ] ||
			awk '/^Cpus_allowed_list/ { print $2 }' "$task/status"
	done | sort | xargs)" = "$1" ]
}

# Three measuring threads and their three drivers share two CPUs.
latency_places_its_threads_and_their_drivers()
{
	start latency -D 0 -p 10 -t 3 -a 0-1 --epoll -i 50ms
	eventually placed '0 0 0 0 1 1'
}

latency_stops_tracing_at_a_late_wake_up()
{
	local tracing=/sys/kernel/tracing

	[ -e "$tracing"/trace ] || mount -t tracefs none "$tracing"
	trap 'echo 1 >/sys/kernel/tracing/tracing_on' EXIT
	echo 1 >"$tracing"/tracing_on
	out=$($ktwheel latency --json -l 2 -b 1h)
	has '"break":null'
	[ "$(cat "$tracing"/tracing_on)" = 1 ]

	out=$($ktwheel latency --json -l 100 -t 2 -b 1ns --methods timerfd)
	has '"break":{"method":"timerfd"'
	has '"tracing_stopped":true'
	fails has '"samples":100,'
	[ "$(cat "$tracing"/tracing_on)" = 0 ]
	[ "$(grep -c 'ktwheel latency: timerfd woke' "$tracing"/trace)" = 1 ]
}

latency_says_when_it_cannot_stop_tracing()
{
	out=$(as_user "$ktwheel" latency -l 100 -b 1ns 2>&1)
	has 'cannot stop tracing'
	has 'Tracing could not be stopped'
}

latency_says_when_it_falls_back()
{
	out=$(as_user "$ktwheel" latency -l 1)
	has 'on the timerfd backend'
	has 'Permission denied'
	refuses 'ktwheel check' as_user "$ktwheel" latency --backend kernel
}

latency_explains_a_refused_priority()
{
	refuses 'ulimit -r' as_user "$ktwheel" latency -l 1 -p 80
}

stat_agrees_with_fdinfo()
{
	local pairs

	pairs=$(awk -F ':\t' '/^ktwheel-/ {
		name = substr($1, 9); gsub("-", "_", name); gsub(" ", ",", $2)
		print "\"" name "\":" (name == "lateness" ? "[" $2 "]" : $2 ",")
	}' "/proc/$pid/fdinfo/3")
	out=$($ktwheel stat --json "$pid")
	for pair in $pairs; do
		has "$pair" || return
	done
	[ -n "$pairs" ]
}

stat_reports_every_counter_of_fdinfo()
{
	start_busy_wheel
	kill -STOP "$pid"
	eventually stat_agrees_with_fdinfo
}

has_woken()
{
	grep -qs '^ktwheel-interrupts:.[1-9]' "/proc/$pid/fdinfo/3"
}

stat_names_the_clock()
{
	start latency -D 0 -i 5ms --methods ktwheel-epoll -c "$1"
	eventually has_woken
	$ktwheel stat "$pid" | grep -i "CLOCK_$1,"
}

stat_shows_the_timers_that_the_module_holds_and_rates()
{
	start_busy_wheel
	$ktwheel stat | grep -E "^ *$pid +3 +1[0-5][0-9][0-9] .* ktwheel$"
	out=$($ktwheel stat -n 2 -d 20ms "$pid")
	has 'lateness <'
	[ "$(echo "$out" | grep -c 'expiries.*/s$')" = 1 ]
}

stat_keeps_a_process_name_as_text()
{
	hold_wheel
	printf 'a"\\\n\033[2J\377\303\251' >/proc/self/comm
	out=$($ktwheel stat --json "$pid")
	has '"command":"a\"\\\u000a\u001b[2J\ufffd\u00e9"'
	for operand in "$pid" --; do
		out=$($ktwheel stat "$operand")
		has 'a"\x5c\x0a\x1b[2J\xff\xc3\xa9'
	done
}

stat_says_what_it_may_not_inspect()
{
	hold_wheel
	refuses 'Permission denied' as_user "$ktwheel" stat "$pid" 7>&-
	out=$(as_user "$ktwheel" stat 7>&-)
	has 'No kernel wheel is open'
	has 'may not inspect'
}

check_passes_with_the_module()
{
	out=$($ktwheel check --json)
	has '"usable":true,"status":"ok"'
	has "\"module_version\":\"$(cat /sys/module/ktwheel/version)\""
	out=$(KTW_BACKEND=timerfd $ktwheel check)
	has 'ignore the module'
}

check_says_who_sends_datagrams()
{
	out=$($ktwheel check --json)
	has '"kernel_sends":true'
	eventually rmmod ktwheel_send
	trap 'insmod /modules/ktwheel_send.ko' EXIT
	out=$($ktwheel check)
	has 'does not send datagrams: /dev/ktwheel_send cannot be used: No such file'
	has 'modprobe ktwheel_send'
}

check_explains_the_driver_thread_only_on_preempt_rt()
{
	out=$($ktwheel check --json)
	if uname -v | grep PREEMPT_RT; then
		has '"driver_thread_needed":true'
		has 'starts a driver thread'
	else
		has '"driver_thread_needed":false'
		fails has 'starts a driver thread'
	fi
}

check_fails_once_the_module_is_unloaded()
{
	unload_the_replay_module
	eventually rmmod ktwheel_send
	eventually rmmod ktwheel
	trap 'insmod /modules/ktwheel.ko; insmod /modules/ktwheel_send.ko' EXIT
	diagnoses not-loaded
}

check_finds_a_user_at_the_limit()
{
	limit=/sys/module/ktwheel/parameters/max_user_wheels
	read -r old <"$limit"
	trap 'echo $old >$limit; chmod 600 /dev/ktwheel' EXIT
	echo 1 >"$limit"
	chmod 666 /dev/ktwheel
	diagnoses over-limit as_user sh -c 'exec "$@" 7</dev/ktwheel' sh
}

# From here on, /dev, /etc, /sys and /lib/modules hold only what a check puts.
mock()
{
	rm -rf /tmp/mock/*/*
}

# put FILE FORMAT
put()
{
	mkdir -p "${1%/*}"
	# shellcheck disable=SC2059
	printf "$2" >"$1"
}

# install_module RELEASE FILE CONTENTS
install_module()
{
	put "/lib/modules/$1/updates/$2" "$3"
	put "/lib/modules/$1/modules.dep" "kernel/other.ko:\nupdates/$2:\n"
}

# make_device MODE GROUP
make_device()
{
	# shellcheck disable=SC2086
	mknod -m "$1" /dev/ktwheel c $device
	chgrp "$2" /dev/ktwheel
}

enforce()
{
	local efi=/sys/firmware/efi/efivars
	local boot=$efi/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c
	local lockdown=/sys/kernel/security/lockdown
	local parameter=/sys/module/module/parameters/sig_enforce

	case $1 in
	Secure) put "$boot" '\6\0\0\0\1' ;;
	locked) put "$lockdown" 'none [integrity] confidentiality\n' ;;
	sig_enforce) put "$parameter" 'Y\n' ;;
	nothing)
		put "$boot" '\6\0\0\0\0'
		put "$lockdown" '[none] integrity confidentiality\n'
		put "$parameter" 'N\n'
		;;
	esac
}

check_finds_no_module_and_no_headers()
{
	mock
	diagnoses not-built
	has "linux-headers-$release"
	has 'Install the ktwheel-dkms package'
}

check_finds_a_module_for_another_kernel()
{
	mock
	install_module 5.0.0-old ktwheel.ko code
	put "/lib/modules/$release/build/Makefile" all:
	put "/lib/modules/$release/modules.dep" 'updates/ktwheel.ko:\n'
	diagnoses not-built
	has 'built for Linux 5.0.0-old'
	has 'dkms autoinstall'
	fails has linux-headers
}

check_finds_a_module_that_is_not_loaded()
{
	mock
	install_module "$release" ktwheel.ko code
	enforce nothing
	diagnoses not-loaded
	has 'modprobe ktwheel'
	fails has mokutil
}

check_finds_an_unsigned_module()
{
	mock
	install_module "$release" ktwheel.ko 'code that is longer than the mark'
	enforce "$1"
	diagnoses unsigned
	has "$1"
}

check_suspects_the_key_of_a_signed_or_compressed_module()
{
	mock
	enforce Secure
	install_module "$release" ktwheel.ko 'code~Module signature appended~\n'
	diagnoses not-loaded
	has mokutil
	install_module "$release" ktwheel.ko.xz code
	diagnoses not-loaded
}

check_finds_a_missing_or_stale_node()
{
	mock
	put /sys/class/misc/ktwheel/dev '10:123\n'
	diagnoses no-device
	has '/dev/ktwheel c 10 123'
	mknod /dev/ktwheel c 60 0 # a major for local use, which has no driver
	diagnoses no-device
}

check_asks_for_a_driver_thread_beside_isolated_cpus()
{
	mock
	put /sys/devices/system/cpu/isolated '\n'
	put /sys/devices/system/cpu/nohz_full '(null)\n'
	diagnoses not-built
	fails has ktw_set_thread_cpus
	put "/sys/devices/system/cpu/$1" '2-3\n'
	diagnoses not-built
	has 'isolated CPUs (2-3)'
}

check_finds_no_group()
{
	mock
	make_device 600 0
	diagnoses no-permission as_user
	has 'Install the ktwheel packages'
}

check_finds_the_udev_rule_not_applied()
{
	mock
	make_device 600 0
	put /etc/group 'ktwheel:x:1000:\n'
	diagnoses no-permission as_user
	has 'udevadm trigger'
	fails has usermod
}

check_follows_a_user_into_the_group()
{
	mock
	make_device 660 500
	put /etc/passwd 'ann:x:1000:1000::/:/bin/sh\n'
	put /etc/group 'ktwheel:x:500:bob\n'
	diagnoses no-permission as_user
	has 'usermod -aG ktwheel'
	fails has udevadm
	put /etc/group 'ktwheel:x:500:bob,ann\n'
	diagnoses no-permission as_user
	has 'Log in again'
	su ann -c "$ktwheel check"
}

check_finds_another_device_in_its_place()
{
	mock
	mknod /dev/ktwheel c 1 3
	diagnoses failed
}

check_finds_a_nodev_mount()
{
	mock
	make_device 666 0
	mount -o remount,bind,nodev /dev
	trap 'mount -o remount,bind,dev /dev' EXIT
	diagnoses blocked
	has nodev
}

# shellcheck source=selftests/traces/guest.sh
. selftests/traces/guest.sh

# The other checks run in a guest with one CPU.
if [ "$(nproc)" -gt 1 ]; then
	check latency_places_its_threads_and_their_drivers
	check replay_runs_in_the_kernel
	check record_gives_back_what_was_replayed
	check record_has_every_call
	check a_system_of_ones_own_joins_the_replay
	check a_system_may_be_unloaded_during_its_replay
	check the_replay_module_unloads
	finish
	exit
fi

check latency_measures_the_kernel_backend
check latency_measures_every_clock_on_the_kernel_backend
check latency_holds_the_dma_latency_while_it_runs
check latency_stops_tracing_at_a_late_wake_up
check latency_says_when_it_cannot_stop_tracing
check latency_says_when_it_falls_back
check latency_explains_a_refused_priority
check stat_reports_every_counter_of_fdinfo
check stat_shows_the_timers_that_the_module_holds_and_rates
for clock in monotonic realtime boottime tai; do
	check stat_names_the_clock $clock
done
check stat_keeps_a_process_name_as_text
check stat_says_what_it_may_not_inspect
check replay_runs_in_real_time_on kernel
check replay_runs_in_real_time_on timerfd
check replay_says_how_to_reach_the_kernel
check replay_runs_in_the_kernel --hard --repeat 2
check replay_runs_callbacks_in_hard_interrupts_only_if_asked
check record_gives_back_what_was_replayed
check record_keeps_a_timerfd_as_one_timer
check replay_finds_a_system_that_is_wrong
check record_converts_a_date_and_cancels_what_is_pending
check record_follows_one_wheel_of_the_device
check record_reports_lost_events
check record_cleans_up_however_it_ends
check record_says_what_went_wrong
check the_replay_module_unloads
check check_passes_with_the_module
check check_says_who_sends_datagrams
check check_explains_the_driver_thread_only_on_preempt_rt
check check_finds_a_user_at_the_limit
check check_fails_once_the_module_is_unloaded
check record_needs_the_module_only_for_ktwheel

device=$(tr : ' ' </sys/class/misc/ktwheel/dev)
for directory in /dev /etc /sys /lib/modules; do
	mkdir -p $directory /tmp/mock/${directory##*/} &&
		mount --bind /tmp/mock/${directory##*/} $directory || exit
done
check check_finds_no_module_and_no_headers
check check_finds_a_module_for_another_kernel
check check_finds_a_module_that_is_not_loaded
for rule in Secure locked sig_enforce; do
	check check_finds_an_unsigned_module $rule
done
check check_suspects_the_key_of_a_signed_or_compressed_module
check check_finds_a_missing_or_stale_node
for list in isolated nohz_full; do
	check check_asks_for_a_driver_thread_beside_isolated_cpus $list
done
check check_finds_no_group
check check_finds_the_udev_rule_not_applied
check check_follows_a_user_into_the_group
check check_finds_another_device_in_its_place
check check_finds_a_nodev_mount
finish
