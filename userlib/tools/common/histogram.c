// SPDX-License-Identifier: MIT
#include "histogram.h"

static unsigned int bucket_of(uint64_t value)
{
	int shift =
		63 - __builtin_clzll(value | HISTOGRAM_STEPS) - HISTOGRAM_BITS;

	return shift * HISTOGRAM_STEPS + (value >> shift);
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	if (!histogram->count++ || value < histogram->min)
		histogram->min = value;
	if (value > histogram->max)
		histogram->max = value;
	histogram->sum += value;
	histogram->buckets[bucket_of(value)]++;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!from->count)
		return;
	if (!into->count || from->min < into->min)
		into->min = from->min;
	if (from->max > into->max)
		into->max = from->max;
	into->count += from->count;
	into->sum += from->sum;
	for (unsigned int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		into->buckets[bucket] += from->buckets[bucket];
}

uint64_t histogram_floor(unsigned int bucket)
{
	unsigned int octave = bucket / HISTOGRAM_STEPS;
	uint64_t step = bucket % HISTOGRAM_STEPS;

	return octave ? (HISTOGRAM_STEPS + step) << (octave - 1) : step;
}

uint64_t histogram_quantile(const struct histogram *histogram,
			    unsigned int permille)
{
	uint64_t rank = (histogram->count * permille + 999) / 1000, seen = 0;
	unsigned int last = bucket_of(histogram->max);

	for (unsigned int bucket = 0; bucket < last; bucket++) {
		seen += histogram->buckets[bucket];
		if (seen >= rank)
			return histogram_floor(bucket + 1) - 1;
	}
	return histogram->max;
}
