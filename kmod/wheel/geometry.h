/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* How many levels and slots a wheel has. */
#ifndef _KTWHEEL_GEOMETRY_H
#define _KTWHEEL_GEOMETRY_H

#include <ktwheel/node.h>

/*
 * A level has KTWHEEL_SLOTS slots, but the next is only half that many times
 * coarser. The overlap lets a slot move down a level before it is due.
 */
#ifndef KTWHEEL_SLOTS
#define KTWHEEL_SLOTS 128
#endif
_Static_assert(KTWHEEL_SLOTS >= 8 && KTWHEEL_SLOTS <= 512 &&
		       !(KTWHEEL_SLOTS & (KTWHEEL_SLOTS - 1)),
	       "KTWHEEL_SLOTS must be a power of two from 8 to 512");

#define KTWHEEL_LEVEL_BITS (__builtin_ctz(KTWHEEL_SLOTS) - 1)
/* Enough levels for 2^42 ticks. A later timer waits in the farthest slot. */
#define KTWHEEL_LEVELS ((42 + KTWHEEL_LEVEL_BITS - 1) / KTWHEEL_LEVEL_BITS)
#define KTWHEEL_TOP_LEVEL (KTWHEEL_LEVELS - 1)
#define KTWHEEL_SLOT_MASK (KTWHEEL_SLOTS - 1)
#define KTWHEEL_BITMAP_WORDS ((KTWHEEL_SLOTS + 63) / 64)

/*
 * Each slot has an index, which is the place of its nodes and the number of its stack. Those of
 * level 0 come first. A pass uses a spare one to treat a timer from the heap like any other.
 */
#define KTWHEEL_SPARE_SLOT (KTWHEEL_NODE_SLOT + KTWHEEL_LEVELS * KTWHEEL_SLOTS)
#define KTWHEEL_STACKS (KTWHEEL_SPARE_SLOT + 1)

#endif /* _KTWHEEL_GEOMETRY_H */
