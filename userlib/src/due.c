// SPDX-License-Identifier: MIT
#include "due.h"
#include "wheel/heap.h"

static uint64_t order_of(const struct ktwheel_node *node)
{
	const struct timer *timer = timer_of_node(node);
	const struct ids *ids = &timer->wheel->ids;

	return ids_entry(ids, ids_id_of(ids, timer))->order;
}

static bool runs_earlier(const struct ktwheel_node *a,
			 const struct ktwheel_node *b)
{
	return a->deadline != b->deadline ? a->deadline < b->deadline :
					    order_of(a) < order_of(b);
}

void due_init(struct due_queue *due)
{
	ktwheel_list_init(&due->list);
	ktwheel_list_init(&due->fresh);
}

void due_add_exact(struct ktw *wheel, struct timer *timer)
{
	timer->node.place = KTWHEEL_NODE_HEAP;
	ktwheel_heap_add(&wheel->due.exact, &timer->node, runs_earlier);
	wheel->sort_until = max_u64(wheel->sort_until, timer->node.due);
}

void due_remove(struct ktw *wheel, struct timer *timer)
{
	struct ktwheel_node *node = &timer->node;

	if (wheel->due.unsorted == &node->link)
		wheel->due.unsorted = node->link.next;
	if (node->place == KTWHEEL_NODE_HEAP)
		ktwheel_heap_del(&wheel->due.exact, node, runs_earlier);
	else
		ktwheel_list_remove(&node->link);
	node->place = KTWHEEL_NODE_IDLE;
	node->due = KTW_NEVER;
	timer_set_flags(timer, timer_flags(timer) & ~TIMER_DUE);
	wheel->due.removed++;
}

/* Empties the heap of exact timers into the others that are fresh, by deadline. */
static void merge_exact(struct due_queue *due)
{
	struct ktwheel_link *after = due->fresh.next;

	while (due->exact) {
		struct ktwheel_node *node = due->exact;

		ktwheel_heap_del(&due->exact, node, runs_earlier);
		node->place = KTWHEEL_NODE_IDLE;
		while (after != &due->fresh &&
		       ktwheel_node_of(after)->due <= node->deadline)
			after = after->next;
		ktwheel_list_append(after, &node->link);
	}
}

void due_close_exact(struct ktw *wheel, unsigned int max)
{
	struct due_queue *due = &wheel->due;
	bool had_timers = due_can_run(wheel);

	merge_exact(due);
	ktwheel_list_splice(&due->list, &due->fresh);
	due->mixed = had_timers;
	if (!had_timers)
		return;
	/* The next dispatch runs timers that were closed in separately, so sort its share. */
	for (; max && due_can_run(wheel); max--) {
		due_add(wheel, due_take(wheel));
		due->added--;
		due->removed--;
	}
	due->mixed = due_can_run(wheel);
	due->unsorted = due->list.next;
	merge_exact(due);
	ktwheel_list_splice(due->list.next, &due->fresh);
}
