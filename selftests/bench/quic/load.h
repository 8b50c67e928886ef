/* SPDX-License-Identifier: GPL-2.0-only */
/* The simulated clients and servers, and what they ask of each other. */
#ifndef QUIC_LOAD_H
#define QUIC_LOAD_H

#include <stdbool.h>
#include <stdint.h>

struct load {
	bool paced;
	uint32_t seed, connections;
	uint64_t duration_ns;
};

/* Runs the connections for the duration, and then closes them all. */
void load_run(const struct load *load);

#endif /* QUIC_LOAD_H */
