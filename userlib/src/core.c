// SPDX-License-Identifier: MIT
#include "core.h"
#include "wheel/visit.h"

/*
 * How much scan() may do in vain. Moving a timer that has been postponed takes 1 from
 * this, and passing one whose deadline is still to come takes WAITING_COST. So a tick in
 * which 64 timers are waiting is left until it ends.
 */
#define SCAN_BUDGET 512
#define WAITING_COST 8

static struct ktw *wheel_of(struct ktwheel_wheel *core)
{
	return container_of(core, struct ktw, core);
}

void core_init(struct ktw *wheel)
{
	ktwheel_wheel_init(&wheel->core, wheel->info.tick_ns,
			   wheel_read_clock(wheel));
	wheel->info.tick_ns = 1ULL << wheel->core.shift;
	/* A busy program is awake within this time anyway, and needs no wake-up to cascade. */
	wheel->core.cascade_delay = wheel->info.tick_ns * KTWHEEL_SLOTS / 8;
	wheel->far = KTW_NEVER;
	wheel->share_after = KTW_NEVER;
	due_init(&wheel->due);
	core_plan(wheel);
}

/*
 * From when a filed timer can run. One with slack waits, to run together with others,
 * unless it was armed overdue and so is filed for some other time.
 */
static __always_inline uint64_t earliest_run(const struct ktwheel_node *node)
{
	if (unlikely(node->flags & TIMER_SLACK) &&
	    node->due == ktwheel_round(node->deadline, node->grain))
		return node->due;
	return node->deadline;
}

/*
 * The rule for waking. A plain timer may wait until a tick after its @deadline, and any
 * other until the time that it is @due. The later the wake-up, the more timers share it,
 * and the more often the program is awake before it for some other reason.
 */
static inline uint64_t latest_wake(const struct ktw *wheel, uint64_t deadline,
				   uint64_t due, unsigned int flags)
{
	if (flags & (TIMER_EXACT | TIMER_SLACK))
		return due;
	return max_u64(due, deadline + wheel->info.tick_ns - 1);
}

/*
 * Reads the clock to see whether a new deadline has passed, and moves the position up to
 * that time unless an earlier timer has yet to be collected. During a dispatch the last
 * reading is recent enough.
 */
static uint64_t time_for_filing(struct ktw *wheel)
{
	struct ktwheel_wheel *core = &wheel->core;
	uint64_t now = wheel->dispatching ? wheel_last_reading(wheel) :
					    wheel_read_clock(wheel);

	if (unlikely(now < core->position)) {
		ktwheel_wheel_rewind(core, now);
		core_plan(wheel);
	}
	if (!core_has_shared_work(wheel, now))
		ktwheel_wheel_skip_to(core, now);
	wheel->plan.ahead = max_u64(wheel->plan.wake_at, now);
	return now;
}

/*
 * A timer that is armed overdue falls due @now, behind all that have already. If it is
 * not exact it may wait for a moment, to share a wake-up. Returns false if it must be
 * filed, because some of those others have not been collected.
 */
static noinline bool fall_due(struct ktw *wheel, struct timer *timer,
			      uint64_t now)
{
	struct ktwheel_node *node = &timer->node;
	uint64_t wake_at =
		now + min_u64(wheel->info.tick_ns, KTWHEEL_TICK_DEFAULT_NS);
	bool exact = timer_flags(timer) & TIMER_EXACT;

	if (exact)
		wheel->sort_until = now;
	if (now > wheel->core.position) {
		node->due = exact ? now : ktwheel_round(now, wheel->core.shift);
		return false;
	}
	if (ktwheel_list_empty(&wheel->due.fresh) ||
	    wake_at < wheel->due.fresh_by)
		wheel->due.fresh_by = wake_at;
	node->due = now;
	ktwheel_wheel_release(&wheel->core, node);
	due_add(wheel, timer);
	return true;
}

/* Files a node that is not linked anywhere, and brings the plan forward if it must. */
static inline void file_and_plan(struct ktw *wheel, struct ktwheel_node *node)
{
	struct plan *plan = &wheel->plan;
	uint64_t due = node->due, wake_at;
	uint64_t deadline = earliest_run(node);

	ktwheel_wheel_file(&wheel->core, node, due, 0);
	if (ktwheel_place_is_coarse(node->place)) {
		core_plan_cascades(wheel);
		return;
	}
	if (deadline > plan->wake_at ||
	    unlikely(node->place == KTWHEEL_NODE_NEVER_DUE))
		return;
	plan->look_at = min_u64(plan->look_at, deadline);
	wake_at = latest_wake(wheel, deadline, due, node->flags);
	if (wake_at <= plan->wake_at) {
		plan->wake_at = wake_at;
		plan->first = deadline;
		plan->stale = false;
	}
}

void core_file(struct ktw *wheel, struct timer *timer)
{
	struct ktwheel_node *node = &timer->node;
	uint64_t now = wheel->core.position;

	timer_clear_easy(timer);
	if (node->deadline <= wheel->plan.ahead || node->flags & TIMER_SLACK)
		now = time_for_filing(wheel);
	/* The wake-up may have been for its old place, if it had that to itself. */
	if (ktwheel_place_is_coarse(node->place) &&
	    ktwheel_node_is_alone(&wheel->core, node))
		wheel->plan.stale = true;
	ktwheel_wheel_unfile(&wheel->core, node, 0);
	wheel->core.stats.arms++;
	if (likely(node->deadline > now))
		node->due = ktwheel_node_round(node, node->deadline);
	else if (fall_due(wheel, timer, now))
		return;
	file_and_plan(wheel, node);
}

void core_remove(struct ktw *wheel, struct timer *timer)
{
	wheel->plan.stale |= ktwheel_wheel_cancel(&wheel->core, &timer->node);
	timer->node.due = KTW_NEVER;
}

/* The ktwheel_revise_fn, which acts on a deadline that was only stored. */
static __always_inline bool revise(struct ktwheel_wheel *core,
				   struct ktwheel_node *node, u64 now)
{
	uint64_t deadline = node->deadline;

	if (deadline <= node->due)
		return true;
	node->due = deadline == KTW_NEVER ?
			    KTW_NEVER :
			    ktwheel_round(deadline, node->grain);
	return deadline != KTW_NEVER;
}

static __always_inline void expire(struct ktwheel_wheel *core,
				   struct ktwheel_node *node, u64 now)
{
	ktwheel_wheel_release(core, node);
	/* The callback will probably use this. It is harmless if it is not a pointer. */
	prefetchw(timer_of_node(node)->data);
	due_add(wheel_of(core), timer_of_node(node));
}

static int visit(struct ktwheel_wheel *core, unsigned long index, u64 now,
		 int budget)
{
	return ktwheel_wheel_visit(core, index, now, budget, revise, expire);
}

static noinline void move_or_drop(struct ktwheel_wheel *core,
				  struct ktwheel_node *node)
{
	if (revise(core, node, 0))
		ktwheel_wheel_refile(core, node, 0);
	else
		ktwheel_wheel_drop(core, node);
}

/* Begins a new plan, for the timer that has the deadline @first and is filed for @due. */
static __always_inline void plan_for(struct ktw *wheel, uint64_t first,
				     uint64_t due, uint64_t wake_at)
{
	struct ktwheel_wheel *core = &wheel->core;

	core->next = min_u64(due, core->next_cascade);
	wheel->plan.look_at = min_u64(first, core->may_cascade);
	wheel->plan.wake_at = min_u64(wake_at, core->next_cascade);
	wheel->plan.ahead = max_u64(wheel->plan.wake_at, wheel_time(wheel));
	wheel->plan.first = first;
	wheel->plan.stale = false;
}

/* Whether a timer in the slot that is @due stays there, while the time is @now. */
static __always_inline bool is_waiting(const struct ktwheel_node *node,
				       uint64_t due, uint64_t now,
				       uint32_t room)
{
	return node->deadline <= due && (earliest_run(node) > now || !room);
}

/*
 * Goes through level 0 up to the first slot in which a timer is still waiting, and makes
 * the plan for that and the cascades. On the way it collects up to @room timers whose
 * deadlines have passed at @now, and moves those that have been postponed, so that they
 * cause no wake-up.
 */
static __always_inline void scan(struct ktw *wheel, uint64_t now, uint32_t room)
{
	struct ktwheel_wheel *core = &wheel->core;
	struct ktwheel_stacks *stacks = &core->stacks;
	int budget = SCAN_BUDGET;

	while (core->levels & 1) {
		uint64_t number = ktwheel_first_slot(core, 0);
		uint64_t due = number << core->shift, first = due;
		unsigned long index = ktwheel_slot_index(0, number);
		struct ktwheel_node *aside[SCAN_BUDGET / WAITING_COST];
		struct ktwheel_walk walk = ktwheel_walk_begin(stacks, index);
		unsigned int flags = 0, count = 0;
		uint32_t unseen = walk.left;

		do {
			struct ktwheel_node *node =
				ktwheel_walk_peek(&walk, &budget);

			if (is_waiting(node, due, now, room)) {
				first = min_u64(first, earliest_run(node));
				flags |= node->flags;
				timer_clear_easy(timer_of_node(node));
				budget -= WAITING_COST;
				/* The last one hides no other, and can stay. */
				if (unseen == 1)
					continue;
				ktwheel_walk_take(&walk, node);
				aside[count++] = node;
			} else if (node->deadline > due) {
				ktwheel_walk_take(&walk, node);
				move_or_drop(core, node);
				budget--;
			} else {
				ktwheel_walk_take(&walk, node);
				expire(core, node, now);
				room--;
			}
		} while (--unseen && budget > 0);
		ktwheel_walk_end(&walk);
		if (!count && !walk.left) {
			ktwheel_slot_mark_empty(core, index);
			continue;
		}
		while (count)
			ktwheel_stack_push(stacks, index, aside[--count]);
		/* The timers that were not looked at may be exact, or have earlier deadlines. */
		if (unseen)
			flags |= TIMER_EXACT;
		plan_for(wheel, first, due,
			 latest_wake(wheel, first, due, flags));
		return;
	}
	plan_for(wheel, KTW_NEVER, KTW_NEVER, KTW_NEVER);
	wheel->plan.first = 0;
}

/* The same for level 0 and the heap, which holds only exact timers. */
static __always_inline void scan_with_heap(struct ktw *wheel, uint64_t now,
					   uint32_t room)
{
	struct ktwheel_wheel *core = &wheel->core;
	struct plan *plan = &wheel->plan;

	for (; unlikely(core->heap) && core->heap->due <= now && room; room--) {
		struct ktwheel_node *node = core->heap;

		ktwheel_wheel_unfile_rare(core, node);
		expire(core, node, now);
	}
	scan(wheel, now, room);
	if (likely(!core->heap))
		return;
	core->next = min_u64(core->next, core->heap->due);
	plan->look_at = min_u64(plan->look_at, core->heap->due);
	if (core->heap->due < plan->wake_at) {
		plan->wake_at = core->heap->due;
		plan->first = core->heap->due;
		plan->ahead = max_u64(plan->wake_at, wheel_time(wheel));
	}
}

/* The same for a core in any state. */
static void scan_any(struct ktw *wheel, uint64_t now, uint32_t room)
{
	struct ktwheel_wheel *core = &wheel->core;

	if (core->behind) {
		plan_for(wheel, 0, core->next, core->next);
		return;
	}
	if (!core->may_cascade)
		ktwheel_wheel_find_next(core);
	scan_with_heap(wheel, now, room);
}

void core_plan(struct ktw *wheel)
{
	scan_any(wheel, 0, 0);
}

static uint32_t room_in_queue(const struct ktw *wheel, unsigned int max)
{
	return max - min_u64(max, due_count(wheel));
}

/* Exact timers are sorted only with those that are collected together with them. */
static bool wants_more(const struct ktw *wheel, unsigned int max, uint64_t from)
{
	return due_count(wheel) < max ||
	       (wheel->due.exact && from <= wheel->sort_until);
}

/* Makes passes up to @time, or until the due queue has enough. */
static void make_passes(struct ktw *wheel, unsigned int max, uint64_t time)
{
	struct ktwheel_wheel *core = &wheel->core;

	while (wants_more(wheel, max, core->next)) {
		ktwheel_wheel_advance(core, time, wheel->budget, visit);
		if (!core->behind)
			break;
	}
}

/* What core_collect_filed() does if there is more to it than a few timers that need no cascade. */
static noinline void collect_in_passes(struct ktw *wheel, unsigned int max,
				       uint64_t now)
{
	ktwheel_wheel_rewind(&wheel->core, now);
	make_passes(wheel, max, now);
	scan_any(wheel, now, room_in_queue(wheel, max));
}

void core_collect_filed(struct ktw *wheel, unsigned int max, uint64_t now)
{
	struct ktwheel_wheel *core = &wheel->core;

	if (likely(now < core->may_cascade && now >= core->position &&
		   !core->behind)) {
		core->stats.passes += now >= core->next;
		scan_with_heap(wheel, now, room_in_queue(wheel, max));
		if (likely(core->next > now)) {
			core->position = now;
			return;
		}
	}
	collect_in_passes(wheel, max, now);
}

/* Files a timer that the module has handed back, in the place of its present deadline. */
static __always_inline void take_over(struct ktw *wheel, struct timer *timer)
{
	struct ktwheel_node *node = &timer->node;

	timer_set_flags(timer, timer_flags(timer) & ~TIMER_SHARED);
	node->due = ktwheel_node_round(node, max_u64(node->deadline,
						     wheel->core.position + 1));
	wheel->core.stats.live++;
	ktwheel_wheel_file(&wheel->core, node, node->due, 0);
}

/*
 * The core must not move past a timer that the module still holds. So while the module
 * has more to hand back, this collects only as far as that has reached.
 */
int core_collect_shared(struct ktw *wheel, unsigned int max, uint64_t now)
{
	struct ktwheel_wheel *core = &wheel->core;

	for (;;) {
		uint64_t reached = shared_reached(wheel, now);
		struct timer *timer;
		int err;

		ktwheel_wheel_rewind(core, now);
		while ((timer = shared_take(wheel)))
			take_over(wheel, timer);
		if (unlikely(wheel->on_notice) && shared_take_notice(wheel))
			wheel->on_notice(wheel);
		if (reached == now) {
			core_collect_filed(wheel, max, now);
			return 0;
		}
		make_passes(wheel, max, max_u64(reached, core->position));
		core_plan(wheel);
		if (!wants_more(wheel, max, reached))
			return 0;
		err = shared_collect(wheel);
		if (err)
			return err;
		now = min_u64(now, wheel_time(wheel));
	}
}
