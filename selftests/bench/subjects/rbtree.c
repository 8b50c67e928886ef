// SPDX-License-Identifier: GPL-2.0-only
/* libbsd's red-black tree. */
#include <bsd/sys/tree.h>

#include "../subject.h"

static struct timer {
	RB_ENTRY(timer) node;
	uint64_t due; /* 0 unless it is pending */
} * timers;

static RB_HEAD(tree, timer) tree;

/* Never equal, so that timers can share a deadline. */
static inline int compare(const struct timer *new, const struct timer *old)
{
	return new->due < old->due ? -1 : 1;
}

RB_GENERATE_INTERNAL(tree, timer, node, compare, __attribute__((unused)) static)

static int tree_open(const struct setup *setup)
{
	timers = calloc(setup->timers, sizeof(*timers));
	return timers ? alarm_open() : -ENOMEM;
}

/* Touches the memory, so that arming takes no fault. */
static int tree_create(uint32_t id)
{
	timers[id].due = 0;
	return 0;
}

static int tree_cancel(uint32_t id)
{
	if (timers[id].due)
		RB_REMOVE(tree, &tree, &timers[id]);
	timers[id].due = 0;
	return 0;
}

static int tree_arm(uint32_t id, uint64_t deadline)
{
	tree_cancel(id);
	timers[id].due = deadline;
	RB_INSERT(tree, &tree, &timers[id]);
	return 0;
}

static int tree_wait(uint64_t until)
{
	struct timer *timer = RB_MIN(tree, &tree), *next;
	int err = alarm_sleep(timer ? timer->due : NEVER, until);
	uint64_t now = now_ns();

	for (; timer && timer->due <= now; timer = next) {
		next = RB_NEXT(tree, &tree, timer);
		tree_cancel(timer - timers);
		expired(timer - timers);
	}
	return err;
}

SUBJECT(rbtree, .name = "rbtree", .open = tree_open, .create = tree_create,
	.arm = tree_arm, .cancel = tree_cancel, .wait = tree_wait);
