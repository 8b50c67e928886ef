// SPDX-License-Identifier: MIT
#include <err.h>
#include <string.h>

#include "exchange.h"

/* The file's contents are random, so that a misplaced range does not match. */
static const uint8_t *file_at(size_t offset)
{
	static uint8_t file[EXCHANGE_FILE_BYTES];
	static bool filled;

	if (!filled) {
		struct seeded random = seeded_from(1);

		for (size_t i = 0; i < sizeof(file); i++)
			file[i] = seeded_between(&random, 0, 256);
		filled = true;
	}
	return file + offset;
}

static void read_request(void *data, const uint8_t *bytes, size_t size,
			 bool last)
{
	struct exchange *exchange = data;
	uint8_t *request = (uint8_t *)&exchange->request;

	if (size > sizeof(exchange->request) - exchange->received)
		errx(1, "a request is too long");
	if (size)
		memcpy(request + exchange->received, bytes, size);
	exchange->received += size;
	if (!last)
		return;
	if (exchange->received != sizeof(exchange->request))
		errx(1, "a request is too short");
	if ((uint64_t)exchange->request.offset + exchange->request.size >
	    EXCHANGE_FILE_BYTES)
		errx(1, "a request goes beyond the file");
	exchange->received = 0;
	transport_write(exchange->transport, file_at(exchange->request.offset),
			exchange->request.size);
}

static void read_response(void *data, const uint8_t *bytes, size_t size,
			  bool last)
{
	struct exchange *exchange = data;
	size_t offset = exchange->request.offset + exchange->received;

	if (size > exchange->request.size - exchange->received)
		errx(1, "a response is too long");
	if (size && memcmp(bytes, file_at(offset), size))
		errx(1, "a response has wrong bytes");
	exchange->received += size;
	if (!last)
		return;
	if (exchange->received != exchange->request.size)
		errx(1, "a response is too short");
	exchange->responses++;
	exchange->received = 0;
}

void exchange_start_client(struct exchange *exchange,
			   struct transport *transport)
{
	*exchange = (struct exchange){ .transport = transport };
	transport_set_reader(transport, read_response, exchange);
}

void exchange_start_server(struct exchange *exchange,
			   struct transport *transport)
{
	*exchange = (struct exchange){ .transport = transport };
	transport_set_reader(transport, read_request, exchange);
}

void exchange_request(struct exchange *exchange, uint32_t size,
		      struct seeded *random)
{
	exchange->request.offset =
		seeded_between(random, 0, EXCHANGE_FILE_BYTES - size + 1);
	exchange->request.size = size;
	transport_write(exchange->transport, &exchange->request,
			sizeof(exchange->request));
}
