// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Orders the timers that fall due between two ticks.
 *
 * This is a binary trie over a hash of each node's address, kept in heap order
 * by due time: a node lies somewhere on the path that its hash spells, below
 * every earlier node on that path. It needs two pointers a node, no allocation
 * and no balancing. Deadlines have no say in its shape, so it is about log2(n)
 * deep whatever a caller asks for, and never deeper than 64.
 */
#include "heap.h"
#include "port.h"

/* The factor is odd, so no two nodes share a path. */
static u64 path_of(const struct ktwheel_node *node)
{
	return (uintptr_t)node * 0x9e3779b97f4a7c15ULL;
}

/* Ties go by id, so that the order does not depend on addresses. */
static bool earlier(const struct ktwheel_node *a, const struct ktwheel_node *b)
{
	return a->due != b->due ? a->due < b->due : a->id < b->id;
}

void ktwheel_heap_add(struct ktwheel_node **heap, struct ktwheel_node *node)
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
		heap = &(*heap)->child[path_of(node) << depth >> 63];
	}
	node->child[0] = NULL;
	node->child[1] = NULL;
	*heap = node;
}

void ktwheel_heap_del(struct ktwheel_node **heap, struct ktwheel_node *node)
{
	struct ktwheel_node *left = node->child[0], *right = node->child[1];
	u64 path;

	for (path = path_of(node); *heap != node; path <<= 1)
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
