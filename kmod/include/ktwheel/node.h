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

enum ktwheel_node_place {
	KTWHEEL_NODE_IDLE, /* It is not pending. */
	KTWHEEL_NODE_HEAP, /* It is due soon, at a time between two ticks. */
	KTWHEEL_NODE_READY, /* It has expired, and is on the ready queue. */
	KTWHEEL_NODE_NEVER_DUE, /* It is pending, but linked nowhere. */
	KTWHEEL_NODE_SLOT, /* From here up, the index of its slot. */
};

#define KTWHEEL_NODE_PERIODIC 0x80

/**
 * struct ktwheel_node - a timer, as the wheel sees it; all zero if idle and new
 * @due: @deadline rounded up by @grain. Once the node is ready, this is the time
 *	at which the wheel found it due.
 * @deadline: the time that the user asked for
 * @id: set by the owner. It orders nodes that are due together in the heap.
 * @place: an &enum ktwheel_node_place
 * @grain: the deadline is rounded up to a multiple of 2 to this power
 * @flags: %KTWHEEL_NODE_PERIODIC; the owner may use the other bits
 * @below: in a slot, the next node down its lane
 * @above: the pointer that leads to this node from above
 * @child: its children, while it is in the heap instead
 * @link: its neighbours, while it is on the ready queue instead
 * @period: the time between its deadlines, if it is periodic
 * @data: for an owner that has no periodic nodes to use as it likes
 */
struct ktwheel_node {
	__u64 due;
	__u64 deadline;
	__u32 id;
	__u16 place;
	__u8 grain;
	__u8 flags;
	union {
		struct {
			struct ktwheel_node *below, **above;
		};
		struct ktwheel_node *child[2];
		struct ktwheel_link link;
	};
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
