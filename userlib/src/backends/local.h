/* SPDX-License-Identifier: MIT */
/*
 * What the timerfd and manual backends share: the module's timing wheel, from
 * kmod/wheel, running inside the process. It is called the core here, to tell it from
 * the struct ktw that the program calls a wheel.
 *
 * A timer's due time says when a pass will next read its deadline, and is KTW_NEVER if
 * the timer is not filed. So a cancel, or any deadline from the due time on, needs only
 * a store. The pass that meets the timer drops it or files it again.
 */
#ifndef KTW_LOCAL_H
#define KTW_LOCAL_H

#include "backend.h"
#include "wheel/file.h"

/**
 * struct local - the start of the state of both backends
 * @wakeup_covers: the wake-up that is arranged is soon enough for any work from this
 *	time on. It is 0 if no wake-up has to be kept arranged.
 * @earlier_work: called outside a dispatch if the core gets work before that time
 * @core: the timing wheel
 */
struct local {
	uint64_t wakeup_covers;
	int (*earlier_work)(struct ktw *wheel);
	struct ktwheel_wheel core;
};

static inline struct local *local_of(struct ktw *wheel)
{
	return (struct local *)wheel->state;
}

void local_open(struct ktw *wheel, const struct ktw_options *options);

/* Files any timer for its deadline. If that is not after @now, it becomes ready. */
void local_file_at(struct ktw *wheel, struct timer *timer, uint64_t now);

/* Takes a timer out of the core, if it is there. */
void local_remove(struct ktw *wheel, struct timer *timer);

/* Moves timers from the core's ready queue to the due queue, until that holds @max. */
void local_collect_ready(struct ktw *wheel, unsigned int max);

/*
 * The same, but also makes passes up to @now. It then takes those timers of the next
 * tick whose deadlines have passed, if they can be found quickly.
 */
void local_collect(struct ktw *wheel, unsigned int max, uint64_t now);

/* What local_next_pass() does if the first timer has been postponed or cancelled. */
uint64_t local_skip_postponed(struct ktw *wheel, bool prefer_late);

/* The best time for the pass over @slot, which is the next one that has timers. */
static __always_inline uint64_t local_best_pass(struct ktwheel_wheel *core,
						struct ktwheel_link *slot,
						bool prefer_late)
{
	struct ktwheel_link *link = slot->next;
	uint64_t first = ktwheel_node_of(link)->deadline;
	unsigned int left = KTWHEEL_UPCOMING_MAX;

	for (link = link->next; link != slot; link = link->next) {
		if (!--left)
			return core->next;
		first = min_u64(first, ktwheel_node_of(link)->deadline);
	}
	return ktwheel_wheel_best_pass(core, first, prefer_late);
}

/*
 * Returns the best time for the next pass; see ktwheel_wheel_best_pass(). It first moves
 * postponed timers out of the next slot, so that they cause no wake-up.
 */
static __always_inline uint64_t local_next_pass(struct ktw *wheel,
						bool prefer_late)
{
	struct ktwheel_wheel *core = &local_of(wheel)->core;
	struct ktwheel_link *slot = ktwheel_wheel_next_slot(core);

	if (!slot)
		return core->next;
	if (unlikely(ktwheel_node_of(slot->next)->deadline > core->next))
		return local_skip_postponed(wheel, prefer_late);
	return local_best_pass(core, slot, prefer_late);
}

/* Whether local_collect() would find nothing to do at @now. */
static inline bool local_is_quiet(struct ktw *wheel, uint64_t now)
{
	const struct ktwheel_wheel *core = &local_of(wheel)->core;

	return now + wheel->info.tick_ns < core->next && !core->stats.ready;
}

int local_stats(struct ktw *wheel, struct ktwheel_stats *stats);

/*
 * local_file() ends in one of these in its less common cases: the timer is filed and
 * is not one of several in a coarse slot; it does not fit an ordinary slot; or its new
 * slot held so few timers that the core's bookkeeping changes.
 */
int local_file_sparse(struct ktw *wheel, struct ktwheel_node *node,
		      uint64_t due);
int local_file_rare(struct ktw *wheel, struct ktwheel_node *node);
int local_slot_joined(struct ktw *wheel, const struct ktwheel_node *node,
		      const struct ktwheel_level *level);

/*
 * Whether a timer can be filed for @due without reading the clock. That is so if the
 * core has earlier work. Should @due have passed, then so has the time for that work,
 * and the dispatch that does it will find this timer too.
 */
static inline bool local_is_ahead(struct ktw *wheel, uint64_t due)
{
	const struct ktwheel_wheel *core = &local_of(wheel)->core;

	return due > core->next && due > core->position;
}

/*
 * Files a timer for which local_is_ahead() holds. Every call that this makes is a tail
 * call, so ktw_arm_at() needs no stack frame.
 */
static __always_inline int local_file(struct ktw *wheel,
				      struct ktwheel_node *node, uint64_t due)
{
	struct ktwheel_wheel *core = &local_of(wheel)->core;
	const struct ktwheel_level *level;

	if (node->state == KTWHEEL_NODE_IDLE) {
		core->stats.live++;
	} else if (unlikely(node->state != KTWHEEL_NODE_COARSE ||
			    node->link.next == node->link.prev)) {
		return local_file_sparse(wheel, node, due);
	} else if (!ktwheel_node_can_stay(node, due)) {
		ktwheel_list_remove(&node->link);
	} else {
		node->due = due;
		return 0;
	}
	node->due = due;
	core->stats.arms++;
	level = ktwheel_wheel_level(core, due);
	if (!ktwheel_wheel_fits(core, level, due))
		return local_file_rare(wheel, node);
	if (unlikely(ktwheel_level_add(level, node, due)))
		return local_slot_joined(wheel, node, level);
	return 0;
}

/* Tells the backend if filing a timer has made its wake-up too late. */
static inline int local_check_wakeup(struct ktw *wheel)
{
	const struct local *local = local_of(wheel);

	if (likely(local->core.next >= local->wakeup_covers) ||
	    wheel->dispatching)
		return 0;
	return local->earlier_work(wheel);
}

#endif /* KTW_LOCAL_H */
