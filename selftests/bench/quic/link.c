// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <string.h>

#include "events.h"
#include "link.h"

#define LOST_PER_THOUSAND 12
#define NS_PER_BYTE 80 /* 100 Mbit/s */

struct packet {
	struct event arrival;
	struct link *link;
	size_t size;
	uint8_t bytes[];
};

static void arrive(void *data)
{
	struct packet *packet = data;
	struct link *link = packet->link;

	link->deliver(link->receiver, packet->bytes, packet->size);
	free(packet);
}

void link_send(struct link *link, const uint8_t *bytes, size_t size)
{
	struct packet *packet;

	if (link->busy_until_ns < events_now())
		link->busy_until_ns = events_now();
	link->busy_until_ns += size * NS_PER_BYTE;
	if (seeded_between(&link->random, 0, 1000) < LOST_PER_THOUSAND)
		return;

	packet = malloc(sizeof(*packet) + size);
	if (!packet)
		err(1, "cannot allocate a packet");
	packet->arrival = (struct event){ .run = arrive, .data = packet };
	packet->link = link;
	packet->size = size;
	memcpy(packet->bytes, bytes, size);
	events_schedule(&packet->arrival, link->busy_until_ns + link->delay_ns);
}
