// SPDX-License-Identifier: GPL-2.0-only
/* Everything that must hold of a wheel between two calls. */
#include "model.h"

static u64 check_heap(const struct ktwheel_wheel *wheel,
		      const struct ktwheel_node *node, u64 earliest)
{
	if (!node)
		return 0;
	REQUIRE(node->place == KTWHEEL_NODE_HEAP);
	REQUIRE(node->due >= earliest && node->due >= node->deadline);
	REQUIRE(node->due >= wheel->next);
	return 1 + check_heap(wheel, node->child[0], node->due) +
	       check_heap(wheel, node->child[1], node->due);
}

static u64 check_ready(const struct ktwheel_link *head)
{
	struct ktwheel_link *link;
	u64 count = 0;

	REQUIRE(head->next->prev == head);
	for (link = head->next; link != head; link = link->next, count++) {
		const struct ktwheel_node *node = ktwheel_node_of(link);

		REQUIRE(link->next->prev == link);
		REQUIRE(node->place == KTWHEEL_NODE_READY &&
			node->due >= node->deadline);
	}
	return count;
}

static u64 check_slot(const struct ktwheel_wheel *wheel, unsigned int level,
		      unsigned int bit)
{
	const struct ktwheel_stacks *stacks = &wheel->stacks;
	unsigned int shift = wheel->shift + level * KTWHEEL_LEVEL_BITS;
	unsigned int index = ktwheel_slot_index(level, bit), lane;
	u64 current = shift < 64 ? wheel->position >> shift : 0, count = 0;
	u64 number = current + (bit - current) % KTWHEEL_SLOTS;

	for (lane = 0; lane < KTWHEEL_LANES; lane++) {
		struct ktwheel_node *const *above = &stacks->tops[lane][index];

		for (; *above != &stacks->bottom;
		     above = &(*above)->below, count++) {
			const struct ktwheel_node *node = *above;
			u64 due = node->due;

			REQUIRE(node->above == above && node->place == index);
			REQUIRE(due >= node->deadline &&
				due >= wheel->position && due >= wheel->next);
			REQUIRE(level ? due >> shift >= number :
					due == number << shift);
		}
	}
	REQUIRE(count == ktwheel_slot_count(wheel, index));
	REQUIRE((wheel->occupied[level][bit / 64] >> bit % 64 & 1) == !!count);
	/* A crowded slot gets the whole of the slot before it to drain in. */
	if (level && count > 1 && !wheel->behind && number)
		REQUIRE(wheel->next <= (number - 1) << shift);
	return count;
}

u64 check_invariants(const struct ktwheel_wheel *wheel)
{
	u64 filed = check_heap(wheel, wheel->heap, wheel->position);
	unsigned int level, bit;

	for (level = 0; level < KTWHEEL_LEVELS; level++) {
		u64 count = 0;

		for (bit = 0; bit < KTWHEEL_SLOTS; bit++)
			count += check_slot(wheel, level, bit);
		REQUIRE((wheel->levels >> level & 1) == !!count);
		filed += count;
	}
	REQUIRE(!ktwheel_slot_count(wheel, KTWHEEL_SPARE_SLOT));
	REQUIRE(filed || wheel->next == KTWHEEL_NEVER);
	REQUIRE(check_ready(&wheel->ready) == wheel->stats.ready);
	return filed + wheel->stats.ready;
}
