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

/* Starts to fetch the nodes that the next pops will return, if there are enough to gain by it. */
static __always_inline void
ktwheel_stack_prefetch(const struct ktwheel_stacks *stacks, unsigned long stack)
{
	unsigned int lane;

	if (stacks->heights[stack] < KTWHEEL_LANES)
		return;
	for (lane = 0; lane < KTWHEEL_LANES; lane++)
		ktwheel_node_prefetch(stacks->tops[lane][stack]);
}

/* Whether the next pop from a stack that is not empty has to pass over an empty lane. */
static __always_inline bool
ktwheel_stack_is_uneven(const struct ktwheel_stacks *stacks,
			unsigned long stack)
{
	return stacks->tops[(stacks->heights[stack] - 1) % KTWHEEL_LANES]
			   [stack] == &stacks->bottom;
}

/* The lane that has the top node of a stack that is not empty. */
static __always_inline unsigned long
ktwheel_stack_turn(const struct ktwheel_stacks *stacks, unsigned long stack)
{
	unsigned long lane = (stacks->heights[stack] - 1) % KTWHEEL_LANES;

	while (unlikely(stacks->tops[lane][stack] == &stacks->bottom))
		lane = (lane - 1) % KTWHEEL_LANES;
	return lane;
}

static __always_inline struct ktwheel_node *
ktwheel_stack_top(const struct ktwheel_stacks *stacks, unsigned long stack)
{
	return stacks->tops[ktwheel_stack_turn(stacks, stack)][stack];
}

/* Returns how many nodes the stack had before. */
static __always_inline u32 ktwheel_stack_push(struct ktwheel_stacks *stacks,
					      unsigned long stack,
					      struct ktwheel_node *node)
{
	u32 height = stacks->heights[stack]++;
	struct ktwheel_node **top =
		&stacks->tops[height % KTWHEEL_LANES][stack];
	struct ktwheel_node *below = *top;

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

/*
 * Takes the top node off a stack that is not empty. Telling the node below would wait for the
 * miss, so ktwheel_stack_mend() must follow the last pop before any node is removed.
 */
static __always_inline struct ktwheel_node *
ktwheel_stack_pop(struct ktwheel_stacks *stacks, unsigned long stack)
{
	struct ktwheel_node **top =
		&stacks->tops[ktwheel_stack_turn(stacks, stack)][stack];
	struct ktwheel_node *node = *top;

	stacks->heights[stack]--;
	*top = node->below;
	ktwheel_node_prefetch(node->below);
	return node;
}

static __always_inline void ktwheel_stack_mend(struct ktwheel_stacks *stacks,
					       unsigned long stack)
{
	unsigned int lane;

	if (likely(!stacks->heights[stack]))
		return;
	for (lane = 0; lane < KTWHEEL_LANES; lane++)
		stacks->tops[lane][stack]->above = &stacks->tops[lane][stack];
}

#endif /* _KTWHEEL_STACKS_H */
