// SPDX-License-Identifier: GPL-2.0-only
/* Everything that must hold of a wheel between two calls. */
#include "model.h"

static u64 check_heap(const struct ktwheel_wheel *wheel,
		      const struct ktwheel_node *node, u64 earliest)
{
	if (!node)
		return 0;
	REQUIRE(node->state == KTWHEEL_NODE_HEAP);
	REQUIRE(node->due >= earliest && node->due >= node->deadline);
	REQUIRE(node->due >= wheel->next);
	return 1 + check_heap(wheel, node->child[0], node->due) +
	       check_heap(wheel, node->child[1], node->due);
}

static u64 check_list(const struct ktwheel_link *head, int state)
{
	const struct ktwheel_link *link;
	u64 count = 0;

	REQUIRE(head->next->prev == head);
	for (link = head->next; link != head; link = link->next, count++) {
		const struct ktwheel_node *node = (const void *)link;

		REQUIRE(link->next->prev == link);
		REQUIRE(node->state == state && node->due >= node->deadline);
	}
	return count;
}

static u64 check_slot(const struct ktwheel_wheel *wheel, unsigned int level,
		      unsigned int bit)
{
	const struct ktwheel_link *link, *head;
	unsigned int shift = wheel->shift + level * KTWHEEL_LEVEL_BITS;
	u64 current = shift < 64 ? wheel->position >> shift : 0, number, count;

	head = &wheel->slots[level * KTWHEEL_SLOTS + bit];
	count = check_list(head,
			   level ? KTWHEEL_NODE_COARSE : KTWHEEL_NODE_FINE);
	REQUIRE((wheel->occupied[level][bit / 64] >> bit % 64 & 1) == !!count);
	number = current + (bit - current) % KTWHEEL_SLOTS;

	for (link = head->next; link != head; link = link->next) {
		u64 due = ((const struct ktwheel_node *)link)->due;

		REQUIRE(due >= wheel->position && due >= wheel->next);
		REQUIRE(level ? due >> shift >= number :
				due == number << shift);
	}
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
	REQUIRE(filed || wheel->next == KTWHEEL_NEVER);
	REQUIRE(check_list(&wheel->ready, KTWHEEL_NODE_READY) ==
		wheel->stats.ready);
	return filed + wheel->stats.ready;
}
