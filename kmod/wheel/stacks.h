/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * How a slot stores its nodes: as a stack that the CPU can read ahead.
 *
 * Walking one list takes one cache miss after another, because each node holds the address
 * of the next. So a stack is KTWHEEL_LANES lists, which are called its lanes. They are filled
 * in turn and emptied in turn. Taking a node starts to fetch the one below it, which is not
 * needed until the other lanes have had their turns. Removals make the lanes differ in
 * length, so an empty one is passed over.
 */
#ifndef _KTWHEEL_STACKS_H
#define _KTWHEEL_STACKS_H

#include <ktwheel/node.h>

#include "geometry.h"
#include "port.h"

#define KTWHEEL_LANES 8

/* This much of a timer is fetched ahead, for its callback too. The library has that before the node. */
#define KTWHEEL_PREFETCH_BYTES 64
#ifdef __KERNEL__
#define KTWHEEL_PREFETCH_BEFORE 0
#else
#define KTWHEEL_PREFETCH_BEFORE 24
#endif

/**
 * struct ktwheel_stacks - the stacks of all the slots of a wheel
 * @heights: how many nodes each stack has
 * @tops: the top node of each lane of each stack. Stacks with one node use only lane 0, so this
 *	order keeps a sparse wheel in few cache lines.
 * @bottom: stands at the end of every lane, so that no step needs a branch for that case
 */
struct ktwheel_stacks {
	u32 heights[KTWHEEL_STACKS];
	struct ktwheel_node *tops[KTWHEEL_LANES][KTWHEEL_STACKS];
	struct ktwheel_node bottom;
};

static inline void ktwheel_stacks_init(struct ktwheel_stacks *stacks)
{
	unsigned int stack, lane;

	memset(stacks->heights, 0, sizeof(stacks->heights));
	for (lane = 0; lane < KTWHEEL_LANES; lane++)
		for (stack = 0; stack < KTWHEEL_STACKS; stack++)
			stacks->tops[lane][stack] = &stacks->bottom;
}

/* An owner may read a node's place without its lock. */
static __always_inline void ktwheel_node_set_place(struct ktwheel_node *node,
						   unsigned int place)
{
	WRITE_ONCE(node->place, place);
}

static __always_inline void
ktwheel_node_prefetch(const struct ktwheel_node *node)
{
	uintptr_t start = (uintptr_t)node - KTWHEEL_PREFETCH_BEFORE;

	prefetchw((void *)start);
	prefetchw((void *)(start + KTWHEEL_PREFETCH_BYTES - 1));
}

/* The node of a stack that has only one. */
static inline const struct ktwheel_node *
ktwheel_stack_only(const struct ktwheel_stacks *stacks, unsigned long stack)
{
	unsigned int lane = 0;

	while (stacks->tops[lane][stack] == &stacks->bottom)
		lane++;
	return stacks->tops[lane][stack];
}

/* Returns how many nodes the stack had before. */
static __always_inline u32 ktwheel_stack_push(struct ktwheel_stacks *stacks,
					      unsigned long stack,
					      struct ktwheel_node *node)
{
	u32 height = stacks->heights[stack]++;
	struct ktwheel_node **top =
		&stacks->tops[height % KTWHEEL_LANES][stack];
	struct ktwheel_node *below;

	/* Otherwise the compiler works the address out again at each use. */
	OPTIMIZER_HIDE_VAR(top);
	below = *top;
	*top = node;
	node->below = below;
	node->above = top;
	below->above = &node->below;
	ktwheel_node_set_place(node, stack);
	return height;
}

/* Takes a node off its stack, wherever it is there. Returns how many are left. */
static __always_inline u32 ktwheel_stack_remove(struct ktwheel_stacks *stacks,
						const struct ktwheel_node *node)
{
	struct ktwheel_node *below = node->below, **above = node->above;

	*above = below;
	below->above = above;
	return --stacks->heights[node->place];
}

/**
 * struct ktwheel_walk - takes the nodes off a stack, from the top down
 * @stacks: all the stacks
 * @stack: the number of this one. Nothing else may use it until ktwheel_walk_end().
 * @lane: the lane that has the turn, as its row of @stacks->tops
 * @left: how many nodes are still on the stack
 */
struct ktwheel_walk {
	struct ktwheel_stacks *stacks;
	unsigned long stack;
	struct ktwheel_node *(*lane)[KTWHEEL_STACKS];
	u32 left;
};

/* Starts to fetch the first nodes, if there are enough to gain by it. */
static __always_inline struct ktwheel_walk
ktwheel_walk_begin(struct ktwheel_stacks *stacks, unsigned long stack)
{
	u32 height = stacks->heights[stack];
	unsigned int lane;

	if (height >= KTWHEEL_LANES)
		for (lane = 0; lane < KTWHEEL_LANES; lane++)
			ktwheel_node_prefetch(stacks->tops[lane][stack]);
	return (struct ktwheel_walk){
		stacks, stack, &stacks->tops[(height - 1) % KTWHEEL_LANES],
		height
	};
}

static __always_inline void ktwheel_walk_next_lane(struct ktwheel_walk *walk)
{
	if (walk->lane == walk->stacks->tops)
		walk->lane += KTWHEEL_LANES;
	walk->lane--;
}

/* Returns the next node, which must exist. Passing over empty lanes takes 1 from @budget. */
static __always_inline struct ktwheel_node *
ktwheel_walk_peek(struct ktwheel_walk *walk, int *budget)
{
	struct ktwheel_node *node = (*walk->lane)[walk->stack];

	if (likely(node != &walk->stacks->bottom))
		return node;
	--*budget;
	do {
		ktwheel_walk_next_lane(walk);
		node = (*walk->lane)[walk->stack];
	} while (node == &walk->stacks->bottom);
	return node;
}

/* Takes off the @node that ktwheel_walk_peek() has just returned. */
static __always_inline void ktwheel_walk_take(struct ktwheel_walk *walk,
					      const struct ktwheel_node *node)
{
	struct ktwheel_node *below = node->below;

	ktwheel_node_prefetch(below);
	(*walk->lane)[walk->stack] = below;
	walk->left--;
	ktwheel_walk_next_lane(walk);
}

/* The nodes that have come to the top are told only now, because that waits for their misses. */
static __always_inline void ktwheel_walk_end(const struct ktwheel_walk *walk)
{
	struct ktwheel_stacks *stacks = walk->stacks;
	unsigned long stack = walk->stack;
	unsigned int lane;

	if (walk->left && walk->left != stacks->heights[stack])
		for (lane = 0; lane < KTWHEEL_LANES; lane++)
			stacks->tops[lane][stack]->above =
				&stacks->tops[lane][stack];
	stacks->heights[stack] = walk->left;
}

#endif /* _KTWHEEL_STACKS_H */
