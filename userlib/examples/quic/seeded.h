/* SPDX-License-Identifier: MIT */
/* Random numbers that repeat from run to run, from POSIX's nrand48(). */
#ifndef QUIC_SEEDED_H
#define QUIC_SEEDED_H

#include <stdint.h>
#include <stdlib.h>

struct seeded {
	unsigned short state[3];
};

static inline struct seeded seeded_from(uint32_t seed)
{
	/* These are the low bits that srand48() uses. */
	return (struct seeded){ { 0x330e, seed & 0xffff, seed >> 16 } };
}

/* The result is at least @low and below @high. */
static inline uint32_t seeded_between(struct seeded *random, uint32_t low,
				      uint32_t high)
{
	return low + ((uint64_t)nrand48(random->state) * (high - low) >> 31);
}

/* Makes another generator, whose use does not disturb this one. */
static inline struct seeded seeded_derive(struct seeded *random)
{
	return seeded_from(seeded_between(random, 0, UINT32_MAX));
}

#endif /* QUIC_SEEDED_H */
