/* SPDX-License-Identifier: GPL-2.0-only */
/* One direction of a simulated network path, with a delay, a rate and loss. */
#ifndef QUIC_LINK_H
#define QUIC_LINK_H

#include <stddef.h>

#include "quic/seeded.h"

struct link {
	uint64_t delay_ns;
	/* Decides which packets are lost. */
	struct seeded random;
	/* Called with @receiver for each packet that arrives. */
	void (*deliver)(void *receiver, const uint8_t *packet, size_t size);
	void *receiver;
	/* When the link will have sent all that it was given; 0 at first. */
	uint64_t busy_until_ns;
};

void link_send(struct link *link, const uint8_t *bytes, size_t size);

#endif /* QUIC_LINK_H */
