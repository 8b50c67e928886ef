/* SPDX-License-Identifier: MIT */
/*
 * The module's wheel inside the process, which the timerfd and manual backends
 * are built on. A timer's due time says when the wheel will look at it, and is
 * KTW_NEVER if it will not. So a store is enough for any deadline from then on.
 */
#ifndef KTW_LOCAL_H
#define KTW_LOCAL_H

#include "backend.h"
#include "wheel/file.h"

/**
 * struct local - the start of the state of both backends
 * @alarm: the backend must hear of it if the wheel gets work before this
 * @filed: tells it, outside a dispatch
 * @timers: the wheel
 */
struct local {
	uint64_t alarm;
	int (*filed)(struct ktw *wheel);
	struct ktwheel_wheel timers;
};

static inline struct local *local_of(struct ktw *wheel)
{
	return (struct local *)wheel->state;
}

void local_open(struct ktw *wheel, const struct ktw_options *options);

/* Files a timer for its deadline, wherever it was, and knowing the time. */
void local_file_at(struct ktw *wheel, struct timer *timer, uint64_t now);

/* Takes a timer off the wheel, if it is there. */
void local_forget(struct ktw *wheel, struct timer *timer);

/* Adds up to @max timers from the wheel's ready queue to the due ones. */
void local_collect_ready(struct ktw *wheel, unsigned int max);

/* The same for all whose deadlines have passed by @now, as far as is cheap. */
void local_collect(struct ktw *wheel, unsigned int max, uint64_t now);

/* The general case of local_next_work(). */
uint64_t local_skip_postponed(struct ktw *wheel, bool patient);

static __always_inline uint64_t local_best_pass(struct ktwheel_wheel *timers,
						struct ktwheel_link *slot,
						bool patient)
{
	struct ktwheel_link *link = slot->next;
	uint64_t first = ktwheel_node_of(link)->deadline;
	unsigned int left = KTWHEEL_UPCOMING_MAX;

	for (link = link->next; link != slot; link = link->next) {
		if (!--left)
			return timers->next;
		first = min_u64(first, ktwheel_node_of(link)->deadline);
	}
	return ktwheel_wheel_best_pass(timers, first, patient);
}

/*
 * When best to make the wheel's next pass, once postponed timers are out of the
 * way; see ktwheel_wheel_best_pass().
 */
static __always_inline uint64_t local_next_work(struct ktw *wheel, bool patient)
{
	struct ktwheel_wheel *timers = &local_of(wheel)->timers;
	struct ktwheel_link *slot = ktwheel_wheel_next_slot(timers);

	if (!slot)
		return timers->next;
	if (unlikely(ktwheel_node_of(slot->next)->deadline > timers->next))
		return local_skip_postponed(wheel, patient);
	return local_best_pass(timers, slot, patient);
}

/* Whether local_collect() would find nothing to do at @now. */
static inline bool local_is_quiet(struct ktw *wheel, uint64_t now)
{
	const struct ktwheel_wheel *timers = &local_of(wheel)->timers;

	return now + wheel->info.tick_ns < timers->next && !timers->stats.ready;
}

int local_stats(struct ktw *wheel, struct ktwheel_stats *stats);

/* The rare ends of local_file(). */
int local_file_sparse(struct ktw *wheel, struct ktwheel_node *node,
		      uint64_t due);
int local_file_rare(struct ktw *wheel, struct ktwheel_node *node);
int local_slot_joined(struct ktw *wheel, const struct ktwheel_node *node,
		      const struct ktwheel_level *level);

/*
 * Whether a timer can be filed for @due without reading the clock. One that is
 * not the wheel's first work is not overdue, unless a dispatch is overdue too.
 */
static inline bool local_is_ahead(struct ktw *wheel, uint64_t due)
{
	const struct ktwheel_wheel *timers = &local_of(wheel)->timers;

	return due > timers->next && due > timers->clock;
}

/* Files such a timer. Every call is a tail call, so this needs no stack frame. */
static __always_inline int local_file(struct ktw *wheel,
				      struct ktwheel_node *node, uint64_t due)
{
	struct ktwheel_wheel *timers = &local_of(wheel)->timers;
	const struct ktwheel_level *level;

	if (node->state == KTWHEEL_NODE_IDLE) {
		timers->stats.live++;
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
	timers->stats.arms++;
	level = ktwheel_wheel_level(timers, due);
	if (!ktwheel_wheel_fits(timers, level, due))
		return local_file_rare(wheel, node);
	if (unlikely(ktwheel_level_add(level, node, due)))
		return local_slot_joined(wheel, node, level);
	return 0;
}

/* Follows a filing that may have given the wheel earlier work. */
static inline int local_filed(struct ktw *wheel)
{
	const struct local *local = local_of(wheel);

	if (likely(local->timers.next >= local->alarm) || wheel->dispatching)
		return 0;
	return local->filed(wheel);
}

#endif /* KTW_LOCAL_H */
