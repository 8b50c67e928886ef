// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "file.h"
#include "heap.h"

/* Ties go by id, so that the order does not depend on addresses. */
static bool due_earlier(const struct ktwheel_node *a,
			const struct ktwheel_node *b)
{
	return a->due != b->due ? a->due < b->due : a->id < b->id;
}

static __always_inline void coarse_slot_joined(struct ktwheel_wheel *wheel,
					       unsigned int level, u64 number,
					       u64 due)
{
	u64 from = ktwheel_slot_start(wheel, level, number - 1);

	ktwheel_slot_mark_occupied(wheel, level, number & KTWHEEL_SLOT_MASK);
	if (!ktwheel_only_node(wheel, level, number))
		due = from + wheel->cascade_delay;
	ktwheel_lower(&wheel->may_cascade, from);
	ktwheel_lower(&wheel->next_cascade, due);
	ktwheel_lower(&wheel->next, due);
}

void ktwheel_wheel_slot_joined(struct ktwheel_wheel *wheel,
			       const struct ktwheel_node *node,
			       const struct ktwheel_level *level)
{
	if (level->number)
		coarse_slot_joined(wheel, level->number,
				   node->due >> level->slot_shift, node->due);
	else
		ktwheel_wheel_fine_slot_joined(wheel, node->due);
}

void ktwheel_wheel_file_rare(struct ktwheel_wheel *wheel,
			     struct ktwheel_node *node)
{
	u64 due = node->due, number = due >> wheel->shift;
	u64 current_slot = wheel->position >> wheel->shift;
	unsigned int level = 0;

	if (due >= KTWHEEL_END_OF_TIME) {
		ktwheel_node_set_place(node, KTWHEEL_NODE_NEVER_DUE);
		return;
	}
	while (number - current_slot >= KTWHEEL_SLOTS) {
		if (level == KTWHEEL_TOP_LEVEL) {
			number = current_slot + KTWHEEL_SLOTS - 1;
			break;
		}
		number >>= KTWHEEL_LEVEL_BITS;
		current_slot >>= KTWHEEL_LEVEL_BITS;
		level++;
	}
	if (!level && number << wheel->shift != due) {
		ktwheel_node_set_place(node, KTWHEEL_NODE_HEAP);
		ktwheel_heap_add(&wheel->heap, node, due_earlier);
		ktwheel_lower(&wheel->next, due);
		return;
	}

	ktwheel_stack_push(&wheel->stacks, ktwheel_slot_index(level, number),
			   node);
	if (level)
		coarse_slot_joined(wheel, level, number, due);
	else
		ktwheel_wheel_fine_slot_joined(wheel, due);
}

void ktwheel_wheel_slot_left(struct ktwheel_wheel *wheel, unsigned int index)
{
	ktwheel_slot_mark_empty(wheel, index);
	ktwheel_note_if_empty(wheel);
}

void ktwheel_wheel_unfile_rare(struct ktwheel_wheel *wheel,
			       struct ktwheel_node *node)
{
	if (node->place == KTWHEEL_NODE_HEAP) {
		ktwheel_heap_del(&wheel->heap, node, due_earlier);
		ktwheel_note_if_empty(wheel);
	} else if (node->place == KTWHEEL_NODE_READY) {
		ktwheel_list_remove(&node->link);
		wheel->stats.ready--;
	}
}
