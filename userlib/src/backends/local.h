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
 * @alarm: the backend's settle() is needed if the wheel gets work before this
 * @timers: the wheel
 */
struct local {
	uint64_t alarm;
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

/* When the wheel next needs a pass, once postponed timers are out of the way. */
uint64_t local_next_work(struct ktw *wheel);

int local_stats(struct ktw *wheel, struct ktwheel_stats *stats);

/*
 * Files a timer without reading the clock. Returns false, having done nothing, if
 * it would be the wheel's first work, since only then can it be overdue unnoticed.
 */
static __always_inline bool
local_try_file(struct ktw *wheel, struct ktwheel_node *node, uint64_t deadline)
{
	struct ktwheel_wheel *timers = &local_of(wheel)->timers;
	uint64_t due = ktwheel_round(deadline, node->grain);

	if (unlikely(due <= timers->next || due <= timers->clock))
		return false;
	if (ktwheel_node_can_stay(node, due)) {
		node->due = due;
		return true;
	}
	ktwheel_wheel_unfile(timers, node);
	node->due = due;
	timers->stats.arms++;
	ktwheel_wheel_file(timers, node);
	return true;
}

/* Follows any filing. */
static inline int local_filed(struct ktw *wheel)
{
	const struct local *local = local_of(wheel);

	if (likely(local->timers.next >= local->alarm) || wheel->dispatching)
		return 0;
	return wheel->backend->settle(wheel, false);
}

#endif /* KTW_LOCAL_H */
