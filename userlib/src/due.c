// SPDX-License-Identifier: MIT
#include "due.h"
#include "wheel/heap.h"

static uint64_t order_of(const struct ktwheel_node *node)
{
	return ids_entry(&timer_of_node(node)->wheel->ids, node->id)->order;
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
}

void due_add_in_order(struct ktw *wheel, struct timer *timer, uint64_t fired)
{
	timer_set_flags(timer, timer_flags(timer) | TIMER_DUE);
	timer->node.due = fired;
	timer->node.state = KTWHEEL_NODE_HEAP;
	ktwheel_heap_add(&wheel->due.heap, &timer->node, runs_earlier);
	wheel->due.added++;
}

static void unlink_node(struct due_queue *due, struct ktwheel_node *node)
{
	if (node->state == KTWHEEL_NODE_HEAP)
		ktwheel_heap_del(&due->heap, node, runs_earlier);
	else
		ktwheel_list_remove(&node->link);
	node->state = KTWHEEL_NODE_IDLE;
	due->removed++;
}

void due_remove(struct ktw *wheel, struct timer *timer)
{
	unlink_node(&wheel->due, &timer->node);
	timer->node.due = KTW_NEVER;
	timer_set_flags(timer, timer_flags(timer) & ~TIMER_DUE);
}

struct timer *due_take_in_order(struct ktw *wheel)
{
	struct due_queue *due = &wheel->due;
	struct ktwheel_node *node = due->heap;

	if (!ktwheel_list_empty(&due->list) &&
	    ktwheel_node_of(due->list.next)->deadline < node->deadline)
		node = ktwheel_node_of(due->list.next);
	unlink_node(due, node);
	return timer_of_node(node);
}
