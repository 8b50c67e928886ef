/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What the wheel shares with its owners. Of this, only struct ktwheel_expiry is
 * for users of <ktwheel/kernel.h>; the fields of a node are private.
 */
#ifndef _KTWHEEL_NODE_H
#define _KTWHEEL_NODE_H

#include <linux/types.h>

struct ktwheel_link {
	struct ktwheel_link *next, *prev;
};

enum ktwheel_node_state {
	KTWHEEL_NODE_IDLE,
	KTWHEEL_NODE_FINE, /* in the slot of its tick, on level 0 */
	KTWHEEL_NODE_COARSE, /* in a higher slot, no later than its own */
	KTWHEEL_NODE_HEAP, /* due soon, between two ticks */
	KTWHEEL_NODE_READY, /* expired, on the ready queue */
	KTWHEEL_NODE_PARKED, /* pending for ever, linked nowhere */
};

#define KTWHEEL_NODE_PERIODIC 0x80

/* All zero is a valid idle node. */
struct ktwheel_node {
	union {
		struct ktwheel_link link;
		struct ktwheel_node *child[2];
	};
	__u64 due; /* the deadline, rounded up; once ready, when it fired */
	__u64 deadline;
	__u32 id; /* the owner's; breaks ties in the heap */
	__u8 slot_shift; /* log2 of the width of its slot */
	__u8 state;
	__u8 grain; /* log2 of what the deadline is rounded up to */
	__u8 flags; /* the owner's, but for KTWHEEL_NODE_PERIODIC */
	union {
		__u64 period; /* if it is periodic */
		void *data; /* the owner's, if not */
	};
};

static inline __u64 ktwheel_node_period(const struct ktwheel_node *node)
{
	return node->flags & KTWHEEL_NODE_PERIODIC ? node->period : 0;
}

/**
 * struct ktwheel_expiry - why a timer is delivered
 * @deadline_ns: the deadline; if periodic, that of the latest period counted
 * @fired_ns: when the wheel found the timer due; never before @deadline_ns
 * @count: the periods that have ended since the last delivery; 1 for a one-shot
 */
struct ktwheel_expiry {
	__u64 deadline_ns;
	__u64 fired_ns;
	__u64 count;
};

#endif /* _KTWHEEL_NODE_H */
