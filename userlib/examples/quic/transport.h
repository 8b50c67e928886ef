/* SPDX-License-Identifier: MIT */
/*
 * One end of a QUIC connection. It has no socket, clock or timer: its owner
 * passes in the packets and the time, in nanoseconds. After
 * transport_receive(), transport_expire() or transport_write(), the owner calls
 * transport_send() and then sets a timer to transport_deadline().
 *
 * A connection carries one request and its response at a time, each pair on a
 * new stream. Any error but a time-out ends the program.
 */
#ifndef QUIC_TRANSPORT_H
#define QUIC_TRANSPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRANSPORT_MAX_PACKET 1452

struct transport;

struct transport_options {
	bool server;
	/* Spread the packets over a round trip instead of sending in bursts. */
	bool paced;
	/* How long the handshake may take, and the peer may be silent. */
	uint64_t timeout_ns;
	/* Called with @owner for each packet that should go to the peer. */
	void (*transmit)(void *owner, const uint8_t *packet, size_t size);
	void *owner;
};

/* Takes the peer's message in order; @last is true for its last part. */
typedef void transport_reader(void *data, const uint8_t *bytes, size_t size,
			      bool last);

struct transport *transport_open(const struct transport_options *options,
				 uint64_t now);
void transport_close(struct transport *transport);

/* Call this before the first packet is received. */
void transport_set_reader(struct transport *transport, transport_reader *reader,
			  void *data);

/* Whether a client has finished the handshake and its last request. */
bool transport_is_ready(const struct transport *transport);

/*
 * Queues a whole message: a request of a client that is ready, or a server's
 * response to the request just read. The bytes are not copied. A client keeps
 * them until it is ready again, and a server until it is closed.
 */
void transport_write(struct transport *transport, const void *bytes,
		     size_t size);

void transport_receive(struct transport *transport, const uint8_t *packet,
		       size_t size, uint64_t now);

/* Returns false if the connection has timed out and must be closed. */
bool transport_expire(struct transport *transport, uint64_t now);

/* Transmits as many packets as congestion control and pacing allow. */
void transport_send(struct transport *transport, uint64_t now);

/*
 * Returns when to call transport_expire(), which may be in the past. It is
 * UINT64_MAX for a server that has not yet heard from its client.
 */
uint64_t transport_deadline(const struct transport *transport);

#endif /* QUIC_TRANSPORT_H */
