#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2317
#
# Usage: guest.sh BIRD
#
# The speaker is an ordinary user's process in a network namespace of its own, and BIRD is
# at the other end of a veth. Both send every 10 ms, and give up after three periods.
# BIRD and this script have real-time priorities, so that only the speaker is starved.
. selftests/tap.sh

bird=$1 log=/tmp/bird.log

set_up()
{
	mkdir -p /run
	/bin/ip netns add speaker
	/bin/ip link add v0 up type veth peer name v1 netns speaker
	/bin/ip addr add 10.0.0.1/24 dev v0
	/bin/ip -n speaker addr add 10.0.0.2/24 dev v1
	/bin/ip -n speaker link set v1 up
	chmod 666 /dev/ktwheel /dev/ktwheel_send
	cat >/tmp/bird.conf <<-EOF
		log "$log" all;
		router id 10.0.0.1;
		protocol device {}
		protocol bfd {
			debug { events };
			interface "v0" { interval 10 ms; multiplier 3; };
			neighbor 10.0.0.2 dev "v0";
		}
	EOF
	chrt -f -p 60 $$ >/dev/null
	"$bird" -c /tmp/bird.conf -s /tmp/bird.socket
}

# How many times BIRD has seen the session go to this state.
changes_to()
{
	grep -c "changed state from .* to $1" "$log" || true
}

# Starts the speaker, and waits until both sides have had time to speed up.
connect()
{
	ups=$(changes_to Up)
	chrt -o 0 /usr/bin/nsenter --net=/run/netns/speaker -S 65534 -G 65534 \
		build/examples/bfd 10.0.0.2 10.0.0.1 >/tmp/speaker.log 2>&1 &
	speaker=$!
	trap 'kill -9 $speaker || true; sleep 1' EXIT
	for _ in $(seq 50); do
		sleep 0.2
		[ "$(changes_to Up)" = "$ups" ] || break
	done
	sleep 3
	[ "$(changes_to Up)" = $((ups + 1)) ]
	downs=$(changes_to Down)
}

stopped()
{
	kill -STOP "$speaker"
	sleep 1
	kill -CONT "$speaker"
}

starved()
{
	chrt -f 10 sh -c 'while :; do :; done' &
	sleep 1
	kill $!
}

session_stays_up_while_the_speaker_is()
{
	connect
	grep 'up (the module sends it)' /tmp/speaker.log
	"$1"
	sleep 1
	[ "$(changes_to Down)" = "$downs" ]
	fails grep down /tmp/speaker.log
}

session_drops_within_50_ms_of_killing_the_speaker()
{
	connect
	kill -9 "$speaker"
	sleep 0.05
	[ "$(changes_to Down)" = $((downs + 1)) ]
}

without_the_module_it_drops_while_the_speaker_is()
{
	connect
	grep 'up (/dev/ktwheel_send cannot be used)' /tmp/speaker.log
	"$1"
	sleep 1
	[ "$(changes_to Down)" -gt "$downs" ]
}

set -e
set_up
set +e
check session_stays_up_while_the_speaker_is stopped
check session_stays_up_while_the_speaker_is starved
check session_drops_within_50_ms_of_killing_the_speaker
rmmod ktwheel_send
check without_the_module_it_drops_while_the_speaker_is stopped
check without_the_module_it_drops_while_the_speaker_is starved
finish
