#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Groups: module
# shellcheck shell=dash disable=SC2317
# Runs the examples on both backends. Each also checks its own results.
cd "$(dirname "$0")" || exit
# shellcheck source=selftests/tap.sh
. ./tap.sh

# Where this is installed as a kselftest, the examples are beside it.
examples=../build/examples
[ ! -d examples ] || examples=examples

raw_ioctls_deliver_the_kept_and_the_moved_timer()
{
	out=$("$examples"/ioctl)
	[ "$(echo "$out" | cut -d' ' -f2 | xargs)" = "2 0" ]
}

session_times_out_in_loop()
{
	out=$(KTW_BACKEND=$2 "$examples/$1")
	echo "$out" | grep '^idle at'
}

io_uring_server_answers_every_request()
{
	out=$(KTW_BACKEND=$1 "$examples"/io_uring)
	[ "$out" = '200 requests answered once each' ]
}

libcurl_fetches_pages_and_times_out()
{
	out=$(KTW_BACKEND=$1 "$examples"/curl)
	[ "$out" = "$(printf 'page %d\n' 0 1 2 3 4 5 6 7 &&
		echo the silent server timed out)" ]
}

asio_server_closes_idle_connections()
{
	out=$(KTW_BACKEND=$1 "$examples"/asio)
	[ "$out" = '8 connections echoed, and closed when idle' ]
}

timers_follow_their_connections_between_threads()
{
	out=$(KTW_BACKEND=$1 "$examples"/per-thread)
	echo "$out" | grep '^320 timers fired once each'
}

blocked_callback_delays_no_other()
{
	out=$(KTW_BACKEND=$1 "$examples"/thread)
	echo "$out" | grep '^5 heartbeats'
}

controller_runs_every_rate_and_answers_every_request()
{
	out=$(KTW_BACKEND=$1 "$examples"/controller)
	echo "$out" | grep '^answered 20 requests'
	echo "$out" | awk '{ periods[$1] = $2 } END {
		exit periods["servo"] < 1000 || periods["planner"] < 100 ||
			periods["camera"] < 31 }'
}

dtls_handshake_survives_loss()
{
	out=$(KTW_BACKEND=$1 "$examples"/dtls)
	echo "$out" | grep -x 'connected with DTLSv1.2'
}

retransmit_accounts_for_every_message()
{
	out=$(KTW_BACKEND=$1 "$examples"/retransmit 300)
	echo "$out" | grep "on the $1 backend"
	echo "$out" | grep -x 'retransmissions  *[1-9][0-9]*'
	echo "$out" | awk '/^messages delivered|^give-ups/ { sum += $NF }
		END { exit sum != 300 }'
}

quic_responses_survive_loss()
{
	out=$(KTW_BACKEND=$1 "$examples"/quic 6 5)
	echo "$out" | grep "^6 QUIC connections .* on the $1 backend"
	echo "$out" | grep -x 'responses checked  *30'
	echo "$out" | grep -x 'packets dropped  *[1-9][0-9]*'
	echo "$out" | grep -x 'expiries  *[1-9][0-9]*'
	echo "$out" | grep -x 'early expiries  *0'
}

quic_refuses_bad_arguments()
{
	for arguments in 0 501 2x '1 -1' '1 1 1'; do
		status=0
		# shellcheck disable=SC2086
		"$examples"/quic $arguments || status=$?
		[ "$status" = 2 ]
	done
}

check quic_refuses_bad_arguments
check raw_ioctls_deliver_the_kept_and_the_moved_timer
for backend in kernel timerfd; do
	for loop in epoll libuv; do
		check session_times_out_in_loop $loop $backend
	done
	check io_uring_server_answers_every_request $backend
	check libcurl_fetches_pages_and_times_out $backend
	check asio_server_closes_idle_connections $backend
	check timers_follow_their_connections_between_threads $backend
	check blocked_callback_delays_no_other $backend
	check controller_runs_every_rate_and_answers_every_request $backend
	check dtls_handshake_survives_loss $backend
	check retransmit_accounts_for_every_message $backend
	check quic_responses_survive_loss $backend
done
finish
