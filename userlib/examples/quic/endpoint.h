/* SPDX-License-Identifier: MIT */
/*
 * A QUIC client or server on a loopback UDP socket of its own, which drops some
 * packets on purpose. A client makes a fixed number of requests, one by one.
 */
#ifndef QUIC_ENDPOINT_H
#define QUIC_ENDPOINT_H

#include "exchange.h"

struct endpoint {
	int fd;
	struct transport *transport;
	struct exchange exchange;
	/* A client's requests in all, and those made so far. */
	unsigned int requests, requests_made;
	struct seeded loss_random, request_random;
};

/* These are sums over all endpoints. Dropped packets count as sent too. */
struct endpoint_totals {
	uint64_t responses, response_bytes, packets_sent, packets_dropped;
};

extern struct endpoint_totals endpoint_totals;

/* @seed decides the client's requests, and which packets each end drops. */
void endpoint_open_pair(struct endpoint *client, struct endpoint *server,
			uint32_t seed, unsigned int requests, uint64_t now);
void endpoint_close(struct endpoint *endpoint);

/*
 * Frees a connection that has timed out. That ends the program
 * unless the endpoint is a server or a client that has all its responses.
 */
void endpoint_time_out(struct endpoint *endpoint);

/*
 * Reads one packet, and queues a client's next request if it is ready for that.
 * Returns false if the socket had no packet, or the connection has timed out.
 */
bool endpoint_receive(struct endpoint *endpoint, uint64_t now);

#endif /* QUIC_ENDPOINT_H */
