// SPDX-License-Identifier: GPL-2.0-only
/* A red-black tree that remembers its first timer, as hrtimer's does. The tree is libbsd's. */
#include <bsd/sys/tree.h>

#include "native.h"

/* @deadline is 0 unless the timer is pending. */
struct node {
	RB_ENTRY(node) entry;
	uint64_t deadline;
};

/* The tree refuses equal keys, so a new timer counts as later than its equals. */
static int compare(const struct node *new, const struct node *old)
{
	return new->deadline < old->deadline ? -1 : 1;
}

static RB_HEAD(nodes, node) root;
static struct node *first;

RB_GENERATE_INTERNAL(nodes, node, entry, compare, static inline)

static void tree_open(struct object **objects, uint32_t count)
{
	RB_INIT(&root);
	first = NULL;
	while (count--)
		*(struct node *)objects[count]->timer = (struct node){};
}

static void tree_cancel(void *timer)
{
	struct node *node = timer;

	if (!node->deadline)
		return;
	if (node == first)
		first = RB_NEXT(nodes, &root, node);
	RB_REMOVE(nodes, &root, node);
	node->deadline = 0;
}

static void tree_arm(void *timer, uint64_t deadline, uint64_t period)
{
	struct node *node = timer;

	tree_cancel(node);
	node->deadline = deadline;
	RB_INSERT(nodes, &root, node);
	if (!first || deadline < first->deadline)
		first = node;
}

static void tree_expire(uint64_t now, uint64_t period)
{
	struct node *node;

	while ((node = first) && node->deadline <= now) {
		if (period)
			tree_arm(node, node->deadline + period, 0);
		else
			tree_cancel(node);
		expired(object_of(node));
	}
}

PLAY(tree_play, tree_expire, tree_arm, tree_cancel)

const struct subject tree = {
	.name = "red-black-tree",
	.open = tree_open,
	.play = tree_play,
};
