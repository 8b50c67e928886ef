// SPDX-License-Identifier: MIT
/*
 * QUIC connections on one wheel; this is what "make demo" runs.
 *
 * ngtcp2 gives each end of a connection a single deadline, the earliest of its
 * pacing, acknowledgement, loss and idle times. That deadline changes with
 * almost every packet, in either direction. This file has all the timer code:
 * see send_and_arm(), on_timer() and run_loop().
 *
 * Usage: quic [CONNECTIONS [REQUESTS_EACH]]
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <ktwheel.h>

#include "../example.h"
#include "endpoint.h"

#define MAX_CONNECTIONS 500
#define MAX_REQUESTS 1000000
#define MAX_EVENTS 64

struct timed_endpoint {
	struct endpoint endpoint;
	struct ktw_timer timer;
	uint64_t deadline_ns;
};

static struct ktw *wheel;
static uint64_t timer_operations, expiries, early_expiries;

/* Call this after every packet and every expiry. */
static void send_and_arm(struct timed_endpoint *end, uint64_t now)
{
	transport_send(end->endpoint.transport, now);
	/* ngtcp2 and ktwheel both count nanoseconds, with UINT64_MAX for never. */
	end->deadline_ns = transport_deadline(end->endpoint.transport);
	MUST(ktw_arm_at(&end->timer, end->deadline_ns));
	timer_operations++;
}

static void on_timer(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		     void *data)
{
	struct timed_endpoint *end = data;
	uint64_t now = ktw_now(wheel);

	expiries++;
	early_expiries += now < end->deadline_ns;
	if (transport_expire(end->endpoint.transport, now))
		send_and_arm(end, now);
	else
		endpoint_time_out(&end->endpoint);
}

static void on_readable(struct timed_endpoint *end)
{
	uint64_t now = ktw_now(wheel);

	if (endpoint_receive(&end->endpoint, now))
		send_and_arm(end, now);
}

static void watch(int loop, int fd, struct timed_endpoint *end)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = end };

	if (epoll_ctl(loop, EPOLL_CTL_ADD, fd, &event))
		err(1, "epoll_ctl");
}

static void run_loop(int loop, uint64_t responses)
{
	struct epoll_event events[MAX_EVENTS];

	watch(loop, ktw_fd(wheel), NULL);
	while (endpoint_totals.responses < responses) {
		int ready = epoll_wait(loop, events, MAX_EVENTS, -1);

		if (ready < 0 && errno != EINTR)
			err(1, "epoll_wait");
		for (int i = 0; i < ready; i++)
			if (events[i].data.ptr)
				on_readable(events[i].data.ptr);
		/*
		 * Dispatch on every turn, whichever descriptor was ready. A
		 * timer that runs now needs no wake-up of its own.
		 */
		MUST(ktw_dispatch(wheel, 0));
	}
}

/* @pair has the client first and the server second. */
static void open_connection(struct timed_endpoint pair[2], int loop,
			    unsigned int number, unsigned int requests)
{
	uint64_t now = ktw_now(wheel);

	endpoint_open_pair(&pair[0].endpoint, &pair[1].endpoint, number,
			   requests, now);
	for (int i = 0; i < 2; i++) {
		MUST(ktw_timer_init(&pair[i].timer, wheel, 0, on_timer,
				    &pair[i]));
		watch(loop, pair[i].endpoint.fd, &pair[i]);
	}
	send_and_arm(&pair[0], now);
}

static void print_count(const char *name, uint64_t count)
{
	printf("%-22s %10" PRIu64 "\n", name, count);
}

static void print_results(unsigned int connections, uint64_t elapsed_ns)
{
	struct ktw_stats stats;
	struct ktw_info info;

	MUST(ktw_get_stats(wheel, &stats));
	MUST(ktw_get_info(wheel, &info));
	printf("%u QUIC connections over loopback UDP on the %s backend, %.1f s\n",
	       connections, ktw_backend_name(info.backend), elapsed_ns / 1e9);
	print_count("responses checked", endpoint_totals.responses);
	print_count("bytes checked", endpoint_totals.response_bytes);
	print_count("packets sent", endpoint_totals.packets_sent);
	print_count("packets dropped", endpoint_totals.packets_dropped);
	print_count("timer operations", timer_operations);
	print_count("library system calls", stats.syscalls);
	print_count("expiries", expiries);
	print_count("early expiries", early_expiries);
}

static unsigned int parse_count(const char *text, long max)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*end || count < 1 || count > max)
		errx(2, "'%s' is not a whole number from 1 to %ld", text, max);
	return count;
}

int main(int argc, char **argv)
{
	static struct timed_endpoint ends[2 * MAX_CONNECTIONS];
	unsigned int connections = 100, requests = 10;
	int loop = epoll_create1(EPOLL_CLOEXEC);
	uint64_t began_ns;

	if (argc > 3)
		errx(2, "usage: quic [CONNECTIONS [REQUESTS_EACH]]");
	if (argc > 1)
		connections = parse_count(argv[1], MAX_CONNECTIONS);
	if (argc > 2)
		requests = parse_count(argv[2], MAX_REQUESTS);
	if (loop < 0)
		err(1, "epoll_create1");

	MUST(ktw_open(&wheel, NULL));
	began_ns = ktw_now(wheel);
	for (unsigned int i = 0; i < connections; i++)
		open_connection(&ends[2 * i], loop, i, requests);
	run_loop(loop, (uint64_t)connections * requests);
	print_results(connections, ktw_now(wheel) - began_ns);

	ktw_close(wheel);
	for (unsigned int i = 0; i < 2 * connections; i++)
		endpoint_close(&ends[i].endpoint);
	close(loop);
	EXPECT(early_expiries == 0);
	return 0;
}
