/* SPDX-License-Identifier: MIT */
/*
 * The application on top of QUIC. A client asks for a range of a file that both
 * ends know, the server sends it, and the client compares every byte. A wrong
 * request or response ends the program.
 */
#ifndef QUIC_EXCHANGE_H
#define QUIC_EXCHANGE_H

#include "seeded.h"
#include "transport.h"

#define EXCHANGE_FILE_BYTES (1 << 20)

struct exchange {
	struct transport *transport;
	/* The request as it is sent. Both ends have the same byte order. */
	struct {
		uint32_t offset, size;
	} request;
	/* How much of the peer's present message has arrived. */
	size_t received;
	/* The responses that a client has found correct. */
	uint64_t responses;
};

void exchange_start_client(struct exchange *exchange,
			   struct transport *transport);
void exchange_start_server(struct exchange *exchange,
			   struct transport *transport);

/*
 * Asks for @size bytes, from 1 to EXCHANGE_FILE_BYTES, at a random place in the
 * file. Call it when transport_is_ready().
 */
void exchange_request(struct exchange *exchange, uint32_t size,
		      struct seeded *random);

#endif /* QUIC_EXCHANGE_H */
