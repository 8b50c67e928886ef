// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every fifth client downloads without a pause. The others fetch a small
 * response, pause, and fetch the next. The pauses belong to the application, so
 * they are not in the trace; only each endpoint's QUIC timer is.
 */
#include <err.h>

#include "quic/exchange.h"

#include "link.h"
#include "load.h"
#include "timer.h"

#define MSEC 1000000U
#define START_SPREAD_NS (200 * MSEC)
#define MIN_ROUND_TRIP_NS (20 * MSEC)
#define MAX_ROUND_TRIP_NS (80 * MSEC)
#define IDLE_TIMEOUT_NS (5000ULL * MSEC)
#define BULK_ONE_IN 5
#define MIN_RESPONSE_BYTES 200
#define MAX_RESPONSE_BYTES 32000
#define MAX_PAUSE_NS (1500 * MSEC)

struct endpoint {
	struct connection *connection;
	/* This is NULL before the connection starts and after it closes. */
	struct transport *transport;
	struct exchange exchange;
	struct timer timer;
	struct link to_peer;
};

struct connection {
	struct endpoint client, server;
	struct event start, next_request;
	struct seeded random;
	bool paced, bulk;
};

static void send_and_arm(struct endpoint *endpoint)
{
	uint64_t deadline;

	transport_send(endpoint->transport, events_now());
	deadline = transport_deadline(endpoint->transport);
	if (deadline == UINT64_MAX)
		timer_cancel(&endpoint->timer);
	else
		timer_arm(&endpoint->timer, deadline);
}

static void close_endpoint(struct endpoint *endpoint)
{
	if (!endpoint->transport)
		return;
	timer_cancel(&endpoint->timer);
	transport_close(endpoint->transport);
	endpoint->transport = NULL;
}

static void on_pause_end(void *data)
{
	struct connection *connection = data;
	struct seeded *random = &connection->random;

	if (!connection->client.transport)
		return;
	exchange_request(&connection->client.exchange,
			 seeded_between(random, MIN_RESPONSE_BYTES,
					MAX_RESPONSE_BYTES),
			 random);
	send_and_arm(&connection->client);
}

static void plan_request(struct connection *connection)
{
	struct seeded *random = &connection->random;

	if (connection->bulk)
		exchange_request(&connection->client.exchange,
				 EXCHANGE_FILE_BYTES, random);
	else if (!connection->next_request.pending)
		events_schedule(&connection->next_request,
				events_now() + seeded_between(random, 0,
							      MAX_PAUSE_NS));
}

static void on_packet(void *data, const uint8_t *packet, size_t size)
{
	struct endpoint *endpoint = data;

	if (!endpoint->transport)
		return;
	transport_receive(endpoint->transport, packet, size, events_now());
	if (transport_is_ready(endpoint->transport))
		plan_request(endpoint->connection);
	send_and_arm(endpoint);
}

static void on_expiry(void *data)
{
	struct endpoint *endpoint = data;

	if (transport_expire(endpoint->transport, events_now()))
		send_and_arm(endpoint);
	else
		close_endpoint(endpoint);
}

static void transmit(void *link, const uint8_t *packet, size_t size)
{
	link_send(link, packet, size);
}

static void open_endpoint(struct connection *connection, bool server,
			  uint64_t delay_ns)
{
	struct endpoint *endpoint = server ? &connection->server :
					     &connection->client;
	const struct transport_options options = {
		.server = server,
		.paced = connection->paced,
		.timeout_ns = IDLE_TIMEOUT_NS,
		.transmit = transmit,
		.owner = &endpoint->to_peer,
	};

	*endpoint = (struct endpoint){
		.connection = connection,
		.transport = transport_open(&options, events_now()),
		.timer = { .callback = on_expiry, .data = endpoint },
	};
	endpoint->to_peer = (struct link){
		.delay_ns = delay_ns,
		.random = seeded_derive(&connection->random),
		.deliver = on_packet,
		.receiver = server ? &connection->client : &connection->server,
	};
	if (server)
		exchange_start_server(&endpoint->exchange, endpoint->transport);
	else
		exchange_start_client(&endpoint->exchange, endpoint->transport);
}

static void on_start(void *data)
{
	struct connection *connection = data;
	uint32_t round_trip_ns = seeded_between(&connection->random,
						MIN_ROUND_TRIP_NS,
						MAX_ROUND_TRIP_NS);

	open_endpoint(connection, false, round_trip_ns / 2);
	open_endpoint(connection, true, round_trip_ns / 2);
	send_and_arm(&connection->client);
}

void load_run(const struct load *load)
{
	struct connection *all = calloc(load->connections, sizeof(*all));
	struct seeded random = seeded_from(load->seed);

	if (!all)
		err(1, "cannot allocate the connections");
	for (uint32_t i = 0; i < load->connections; i++) {
		all[i] = (struct connection){
			.start = { .run = on_start, .data = &all[i] },
			.next_request = { .run = on_pause_end,
					  .data = &all[i] },
			.random = seeded_derive(&random),
			.paced = load->paced,
			.bulk = i % BULK_ONE_IN == 0,
		};
		events_schedule(&all[i].start, (uint64_t)i * START_SPREAD_NS /
						       load->connections);
	}
	events_run_until(load->duration_ns);
	for (uint32_t i = 0; i < load->connections; i++) {
		events_cancel(&all[i].start);
		events_cancel(&all[i].next_request);
		close_endpoint(&all[i].client);
		close_endpoint(&all[i].server);
	}
	free(all);
}
