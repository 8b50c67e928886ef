// SPDX-License-Identifier: MIT
/*
 * Reliable delivery over lossy UDP.
 *
 * Each stream has one message in flight, guarded by a retransmission timer.
 * An acknowledgement cancels the timer and the next message starts it again,
 * and neither needs a system call.
 *
 * Usage: retransmit [MESSAGES]
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include <ktwheel.h>

#include "example.h"
#include "udp.h"

#define STREAMS 128
#define MAX_MESSAGES 10000000
#define LOSS_PERCENT 5
#define SEED 1
#define HEARTBEAT_NS KTW_SEC

enum {
	SENDER,
	RECEIVER
};

/* An acknowledgement is the same packet, sent back. */
struct packet {
	uint32_t stream, message, attempt;
};

struct stream {
	struct ktw_retry retry;
	uint32_t message;
	uint64_t wait_began_ns; /* or a little before */
};

/* What became of a message. */
struct fate {
	uint8_t received, acknowledged, given_up;
};

static const struct ktw_retry_policy policy = {
	.first_ns = 50 * KTW_MSEC,
	.factor = 2,
	.jitter = 0.1,
	.max_attempts = 4,
	.seed = SEED,
};

static struct ktw *wheel;
static struct stream streams[STREAMS];
static struct fate *fates;
static int sockets[2];
static uint32_t messages = 100000, started, finished;
static uint32_t lost, resent, expiries, early, heartbeats;
static uint64_t *fired_late, *handled_late; /* by expiry */

/* Uses a hash, so that the same packets are lost however the run is scheduled. */
static bool is_lost(int from, const struct packet *packet)
{
	uint64_t x = (uint64_t)SEED << 48 | (uint64_t)packet->message << 8 |
		     packet->attempt << 1 | from;

	for (int round = 0; round < 3; round++)
		x = (x ^ x >> 29) * 0x9e3779b97f4a7c15;
	return (x >> 32) % 100 < LOSS_PERCENT;
}

static void transmit(int from, const struct packet *packet)
{
	if (is_lost(from, packet))
		lost++;
	else if (send(sockets[from], packet, sizeof(*packet), 0) < 0)
		err(1, "send");
}

static bool receive(int at, struct packet *packet)
{
	if (recv(sockets[at], packet, sizeof(*packet), 0) >= 0)
		return true;
	if (errno != EAGAIN)
		err(1, "recv");
	return false;
}

static void send_message(struct stream *stream)
{
	struct packet packet = {
		.stream = stream - streams,
		.message = stream->message,
		.attempt = ktw_retry_attempts(&stream->retry),
	};

	transmit(SENDER, &packet);
}

static void start_next_message(struct stream *stream)
{
	stream->message = messages;
	if (started == messages)
		return;
	stream->message = started++;
	stream->wait_began_ns = ktw_now(wheel);
	MUST(ktw_retry_start(&stream->retry));
	send_message(stream);
}

/* Checks a wait against the policy and the clock, without trusting the library. */
static void audit_wait(struct stream *stream, unsigned int attempt,
		       const struct ktw_expiry *expiry)
{
	uint64_t wait =
		(policy.first_ns << (attempt - 1)) * (1 - policy.jitter);
	uint64_t now = ktw_now(wheel);

	EXPECT(attempt <= policy.max_attempts);
	EXPECT(expiries < messages * policy.max_attempts);
	if (now < expiry->deadline_ns || now < stream->wait_began_ns + wait)
		early++;
	fired_late[expiries] = expiry->fired_ns - expiry->deadline_ns;
	handled_late[expiries++] = now - expiry->deadline_ns;
	stream->wait_began_ns = expiry->deadline_ns;
}

static void on_timeout(struct ktw_retry *retry, enum ktw_retry_event event,
		       const struct ktw_expiry *expiry, void *data)
{
	unsigned int attempts = ktw_retry_attempts(retry);
	struct stream *stream = data;

	if (event == KTW_RETRY_RESEND) {
		audit_wait(stream, attempts - 1, expiry);
		resent++;
		send_message(stream);
	} else {
		EXPECT(attempts == policy.max_attempts);
		audit_wait(stream, attempts, expiry);
		fates[stream->message].given_up++;
		finished++;
		start_next_message(stream);
	}
}

static void on_acknowledgement(const struct packet *packet)
{
	struct stream *stream = &streams[packet->stream];

	if (packet->message != stream->message)
		return; /* a duplicate */
	EXPECT(ktw_retry_ack(&stream->retry));
	fates[packet->message].acknowledged++;
	finished++;
	start_next_message(stream);
}

static void on_message(const struct packet *packet)
{
	fates[packet->message].received++;
	transmit(RECEIVER, packet);
}

static void on_heartbeat(struct ktw_timer *timer,
			 const struct ktw_expiry *expiry, void *data)
{
	early += ktw_now(wheel) < expiry->deadline_ns;
	heartbeats += expiry->count;
	printf("%4u s  %3u%%  %8u finished  %7u resent\n", heartbeats,
	       finished * 100 / messages, finished, resent);
	fflush(stdout);
}

static void run(void)
{
	struct pollfd fds[] = {
		{ .fd = MUST(ktw_fd(wheel)), .events = POLLIN },
		{ .fd = sockets[SENDER], .events = POLLIN },
		{ .fd = sockets[RECEIVER], .events = POLLIN },
	};
	struct packet packet;

	while (finished < messages) {
		/* This times out only if the heartbeat's timer has been lost. */
		EXPECT(poll(fds, 3, 60000) > 0);
		while (receive(RECEIVER, &packet))
			on_message(&packet);
		while (receive(SENDER, &packet))
			on_acknowledgement(&packet);
		if (fds[0].revents)
			MUST(ktw_dispatch(wheel, 0));
	}
}

static int ascending(const void *a, const void *b)
{
	const uint64_t *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

static void print_lateness(const char *label, uint64_t *ns)
{
	if (!expiries)
		return;
	qsort(ns, expiries, sizeof(*ns), ascending);
	printf("%-23s median %.0f us, p99 %.0f us, worst %.0f us\n", label,
	       ns[expiries / 2] / 1e3, ns[expiries - 1 - expiries / 100] / 1e3,
	       ns[expiries - 1] / 1e3);
}

static bool report(void)
{
	uint32_t delivered = 0, given_up = 0, unaccounted = 0;
	struct ktw_stats stats;

	for (struct fate *fate = fates; fate < fates + messages; fate++) {
		delivered += fate->acknowledged;
		given_up += fate->given_up;
		unaccounted += fate->acknowledged + fate->given_up != 1 ||
			       (fate->acknowledged && !fate->received);
	}
	MUST(ktw_get_stats(wheel, &stats));

	printf("\nmessages delivered      %u\n", delivered);
	printf("give-ups                %u\n", given_up);
	printf("unaccounted for         %u\n", unaccounted);
	printf("packets lost            %u\n", lost);
	printf("retransmissions         %u\n", resent);
	printf("timer arms and cancels  %u\n", started + resent + delivered);
	printf("system calls on timers  %" PRIu64 " (%.3f a message)\n",
	       stats.syscalls, (double)stats.syscalls / messages);
	printf("timers fired early      %u\n", early);
	print_lateness("lateness at the wheel", fired_late);
	/* This one includes the time that the loop spent on its sockets. */
	print_lateness("lateness at callback", handled_late);
	return !unaccounted && !early;
}

static uint32_t parse_count(const char *text)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*end || count < 1 || count > MAX_MESSAGES)
		errx(2, "MESSAGES must be from 1 to %d", MAX_MESSAGES);
	return count;
}

int main(int argc, char **argv)
{
	struct ktw_timer heartbeat;
	struct ktw_info info;
	bool passed;

	if (argc > 1)
		messages = parse_count(argv[1]);
	fates = calloc(messages, sizeof(*fates));
	fired_late = calloc(messages, policy.max_attempts * sizeof(uint64_t));
	handled_late = calloc(messages, policy.max_attempts * sizeof(uint64_t));
	EXPECT(fates && fired_late && handled_late);
	udp_pair(sockets);

	MUST(ktw_open(&wheel, NULL));
	MUST(ktw_get_info(wheel, &info));
	printf("Sending %u messages over UDP, losing %d%% each way; timers on the %s backend.\n",
	       messages, LOSS_PERCENT, ktw_backend_name(info.backend));

	MUST(ktw_timer_init(&heartbeat, wheel, 0, on_heartbeat, NULL));
	MUST(ktw_arm_every(&heartbeat, ktw_now(wheel) + HEARTBEAT_NS,
			   HEARTBEAT_NS));
	for (int i = 0; i < STREAMS; i++) {
		MUST(ktw_retry_init(&streams[i].retry, wheel, &policy,
				    on_timeout, &streams[i]));
		start_next_message(&streams[i]);
	}
	run();
	passed = report();

	ktw_close(wheel);
	free(handled_late);
	free(fired_late);
	free(fates);
	return !passed;
}
