// SPDX-License-Identifier: MIT
#include <errno.h>
#include <unistd.h>

#include "../udp.h"
#include "endpoint.h"

#define LOSS_PERCENT 2
#define MAX_RESPONSE_BYTES 32000
/* This is long enough for an emulated machine on a busy host. */
#define TIMEOUT_NS (120 * UINT64_C(1000000000))

struct endpoint_totals endpoint_totals;

static void transmit(void *owner, const uint8_t *packet, size_t size)
{
	struct endpoint *endpoint = owner;

	endpoint_totals.packets_sent++;
	if (seeded_between(&endpoint->loss_random, 0, 100) < LOSS_PERCENT) {
		endpoint_totals.packets_dropped++;
		return;
	}
	/* A full buffer loses the packet, and QUIC recovers from that too. */
	if (send(endpoint->fd, packet, size, 0) < 0 && errno != EAGAIN &&
	    errno != ENOBUFS)
		err(1, "send");
}

static void open_endpoint(struct endpoint *endpoint, bool server, int fd,
			  struct seeded *random, uint64_t now)
{
	const struct transport_options options = {
		.server = server,
		.paced = true,
		.timeout_ns = TIMEOUT_NS,
		.transmit = transmit,
		.owner = endpoint,
	};

	*endpoint = (struct endpoint){
		.fd = fd,
		.transport = transport_open(&options, now),
		.loss_random = seeded_derive(random),
	};
}

void endpoint_open_pair(struct endpoint *client, struct endpoint *server,
			uint32_t seed, unsigned int requests, uint64_t now)
{
	struct seeded random = seeded_from(seed);
	int fds[2];

	udp_pair(fds);
	open_endpoint(client, false, fds[0], &random, now);
	open_endpoint(server, true, fds[1], &random, now);
	exchange_start_client(&client->exchange, client->transport);
	exchange_start_server(&server->exchange, server->transport);
	client->requests = requests;
	client->request_random = seeded_derive(&random);
}

void endpoint_close(struct endpoint *endpoint)
{
	if (endpoint->transport)
		transport_close(endpoint->transport);
	close(endpoint->fd);
}

void endpoint_time_out(struct endpoint *endpoint)
{
	if (endpoint->exchange.responses < endpoint->requests)
		errx(1, "a connection timed out with responses missing");
	/* The socket stays open, because the peer may still send to it. */
	transport_close(endpoint->transport);
	endpoint->transport = NULL;
}

bool endpoint_receive(struct endpoint *endpoint, uint64_t now)
{
	struct exchange *exchange = &endpoint->exchange;
	struct seeded *random = &endpoint->request_random;
	uint64_t responses = exchange->responses;
	uint8_t packet[TRANSPORT_MAX_PACKET];
	ssize_t size = recv(endpoint->fd, packet, sizeof(packet), 0);

	if (size < 0) {
		if (errno != EAGAIN)
			err(1, "recv");
		return false;
	}
	if (!endpoint->transport)
		return false;
	transport_receive(endpoint->transport, packet, size, now);
	if (exchange->responses != responses) {
		endpoint_totals.responses++;
		endpoint_totals.response_bytes += exchange->request.size;
	}
	if (endpoint->requests_made < endpoint->requests &&
	    transport_is_ready(endpoint->transport)) {
		endpoint->requests_made++;
		exchange_request(exchange,
				 seeded_between(random, 1, MAX_RESPONSE_BYTES),
				 random);
	}
	return true;
}
