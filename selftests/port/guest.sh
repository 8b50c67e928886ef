#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2317
# Two WireGuard devices talk over loopback, with their timers on ktwheel.
# shellcheck source=selftests/tap.sh
. selftests/tap.sh

wg=$1
tracing=/sys/kernel/tracing

# connect NUMBER PEER [SETTING...]
connect()
{
	/bin/ip link add "wg$1" type wireguard
	"$wg" set "wg$1" listen-port "500$1" private-key "/tmp/key$1" \
		peer "$("$wg" pubkey <"/tmp/key$2")" endpoint "127.0.0.1:500$2" \
		persistent-keepalive "$3"
	/bin/ip link set "wg$1" up
}

received()
{
	"$wg" show wg2 transfer | cut -f2
}

# The first handshake finds nobody, so only a retransmission can make the connection.
the_handshake_is_retransmitted()
{
	connect 1 2 1
	sleep 2
	connect 2 1 off
	[ "$(received)" = 0 ]
	sleep 4
	[ "$(received)" -gt 0 ]
}

# A keep-alive has 32 bytes.
a_keepalive_comes_every_second()
{
	local before

	before=$(received)
	sleep 5
	[ $(($(received) - before)) = 160 ]
}

all_its_timers_are_on_the_wheel()
{
	grep 'ktwheel_callback_entry: .*port_expired' "$tracing"/trace
	fails grep 'timer_start: .*wg_expired' "$tracing"/trace
}

it_unloads_with_timers_pending()
{
	rmmod wireguard
	[ -z "$(cat /sys/kernel/debug/ktwheel/wheels)" ]
}

umask 077
"$wg" genkey >/tmp/key1
"$wg" genkey >/tmp/key2
echo ktwheel_callback_entry timer_start >"$tracing"/set_event
check the_handshake_is_retransmitted
check a_keepalive_comes_every_second
check all_its_timers_are_on_the_wheel
check it_unloads_with_timers_pending
finish
