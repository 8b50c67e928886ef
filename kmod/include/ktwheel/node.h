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
	KTWHEEL_NODE_IDLE, /* It is not pending. */
	KTWHEEL_NODE_FINE, /* It is on level 0, in the slot of its tick. */
	KTWHEEL_NODE_COARSE, /* It is on a higher level, and will be moved. */
	KTWHEEL_NODE_HEAP, /* It is due soon, at a time between two ticks. */
	KTWHEEL_NODE_READY, /* It has expired, and is on the ready queue. */
	KTWHEEL_NODE_NEVER_DUE, /* It is pending, but linked nowhere. */
};

#define KTWHEEL_NODE_PERIODIC 0x80

/**
 * struct ktwheel_node - a timer, as the wheel sees it; all zero if idle and new
 * @link: its place in a slot or on the ready queue
 * @child: its children, while it is in the heap instead
 * @due: @deadline rounded up by @grain. Once the node is ready, this is the time
 *	at which the wheel found it due.
 * @deadline: the time that the user asked for
 * @id: set by the owner. It orders nodes that are due together in the heap.
 * @slot_shift: log2 of the width of its slot
 * @state: an &enum ktwheel_node_state
 * @grain: the deadline is rounded up to a multiple of 2 to this power
 * @flags: %KTWHEEL_NODE_PERIODIC; the owner may use the other bits
 * @period: the time between its deadlines, if it is periodic
 * @data: for an owner that has no periodic nodes to use as it likes
 */
struct ktwheel_node {
	union {
		struct ktwheel_link link;
		struct ktwheel_node *child[2];
	};
	__u64 due;
	__u64 deadline;
	__u32 id;
	__u8 slot_shift;
	__u8 state;
	__u8 grain;
	__u8 flags;
	union {
		__u64 period;
		void *data;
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
