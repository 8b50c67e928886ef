/* SPDX-License-Identifier: MIT */
/* A histogram of fixed size that holds any 64-bit value to within 1%. */
#ifndef HISTOGRAM_H
#define HISTOGRAM_H

#include <stdint.h>

/* Each power of two is cut into HISTOGRAM_STEPS buckets. */
#define HISTOGRAM_BITS 7
#define HISTOGRAM_STEPS (1U << HISTOGRAM_BITS)
#define HISTOGRAM_OCTAVES (64 - HISTOGRAM_BITS + 1)
#define HISTOGRAM_BUCKETS (HISTOGRAM_OCTAVES * HISTOGRAM_STEPS)

struct histogram {
	uint64_t count, sum, min, max;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t value);

void histogram_merge(struct histogram *into, const struct histogram *from);

/* The smallest value that falls into a bucket. */
uint64_t histogram_floor(unsigned int bucket);

/* A value that @permille of a non-empty histogram's samples do not exceed. */
uint64_t histogram_quantile(const struct histogram *histogram,
			    unsigned int permille);

#endif /* HISTOGRAM_H */
