/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A heap of nodes, which is a pointer to its earliest node or NULL.
 *
 * It is a binary trie over a hash of each node's address, kept in heap order: a
 * node lies somewhere on the path that its hash spells, below every earlier
 * node on that path. It needs two pointers a node, no allocation and no
 * balancing. Deadlines have no say in its shape, so it is about log2(n) deep
 * whatever a caller asks for, and never deeper than 64.
 *
 * The functions are inline so that the caller's comparison is too.
 */
#ifndef _KTWHEEL_HEAP_H
#define _KTWHEEL_HEAP_H

#include <ktwheel/node.h>

#include "port.h"

typedef bool ktwheel_earlier_fn(const struct ktwheel_node *a,
				const struct ktwheel_node *b);

/* The factor is odd, so no two nodes share a path. */
static inline u64 ktwheel_heap_path(const struct ktwheel_node *node)
{
	return (uintptr_t)node * 0x9e3779b97f4a7c15ULL;
}

static __always_inline void ktwheel_heap_add(struct ktwheel_node **heap,
					     struct ktwheel_node *node,
					     ktwheel_earlier_fn *earlier)
{
	unsigned int depth;

	for (depth = 0; *heap; depth++) {
		struct ktwheel_node *here = *heap;

		if (earlier(node, here)) {
			node->child[0] = here->child[0];
			node->child[1] = here->child[1];
			*heap = node;
			node = here;
		}
		heap = &(*heap)->child[ktwheel_heap_path(node) << depth >> 63];
	}
	node->child[0] = NULL;
	node->child[1] = NULL;
	*heap = node;
}

static __always_inline void ktwheel_heap_del(struct ktwheel_node **heap,
					     struct ktwheel_node *node,
					     ktwheel_earlier_fn *earlier)
{
	struct ktwheel_node *left = node->child[0], *right = node->child[1];
	u64 path;

	for (path = ktwheel_heap_path(node); *heap != node; path <<= 1)
		heap = &(*heap)->child[path >> 63];

	/* The earlier child moves up into the gap, and leaves one of its own. */
	while (left || right) {
		bool side = !left || (right && earlier(right, left));
		struct ktwheel_node *up = side ? right : left;
		struct ktwheel_node *sibling = side ? left : right;

		left = up->child[0];
		right = up->child[1];
		up->child[!side] = sibling;
		*heap = up;
		heap = &up->child[side];
	}
	*heap = NULL;
}

#endif /* _KTWHEEL_HEAP_H */
