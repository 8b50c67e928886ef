// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Arming, cancelling, and the passes that expire and cascade timers. */
#include "visit.h"
#include "wheel.h"

/* Files a node, or makes it ready if the position has reached it. */
static __always_inline void place_node(struct ktwheel_wheel *wheel,
				       struct ktwheel_node *node)
{
	if (node->due > wheel->position)
		ktwheel_wheel_file(wheel, node, node->due, 0);
	else
		ktwheel_wheel_make_ready(wheel, node, wheel->position);
}

void ktwheel_wheel_reset(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now)
{
	unsigned int bit, number = 0, shift = __fls(tick_ns);

	wheel->shift = shift;
	wheel->identity.tick_shift = shift;
	wheel->position = now;
	for (bit = 0; bit < 64; bit++) {
		if (bit > shift + KTWHEEL_LEVEL_BITS &&
		    number < KTWHEEL_TOP_LEVEL) {
			shift += KTWHEEL_LEVEL_BITS;
			number++;
		}
		wheel->level_by_bit[bit] = &wheel->level[number];
		wheel->level[number] = (struct ktwheel_level){
			/* Bits lost by the shift only send timers to the slow path. */
			.range = (u64)KTWHEEL_SLOT_MASK << shift,
			.forbidden_bits = 1ULL << 63,
			.first_slot = ktwheel_slot_index(number, 0),
			.slot_shift = shift,
			.number = number,
		};
	}
	wheel->level[0].forbidden_bits |= (1ULL << wheel->shift) - 1;
}

void ktwheel_wheel_init(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now)
{
	memset(wheel, 0, offsetof(struct ktwheel_wheel, identity));
	ktwheel_stacks_init(&wheel->stacks);
	ktwheel_list_init(&wheel->ready);
	wheel->early_budget = KTWHEEL_BUDGET_MAX;
	wheel->next = KTWHEEL_NEVER;
	wheel->next_cascade = KTWHEEL_NEVER;
	ktwheel_wheel_reset(wheel, tick_ns, now);
}

/*
 * Slots are counted from the position, so some will now come up before their timers
 * are due. A pass that meets such a timer files it again, as in any cascade. So the
 * wheel is rebuilt a budget at a time, and no timer needs to be moved here.
 */
void ktwheel_wheel_rewind(struct ktwheel_wheel *wheel, u64 now)
{
	if (now >= wheel->position)
		return;
	wheel->position = now;
	wheel->next = now;
	wheel->may_cascade = 0;
	wheel->behind = false;
	ktwheel_note_if_empty(wheel);
}

bool ktwheel_wheel_arm_overdue(struct ktwheel_wheel *wheel,
			       struct ktwheel_node *node, u64 deadline, u64 now)
{
	bool was_pending = node->place != KTWHEEL_NODE_IDLE;

	ktwheel_wheel_unfile(wheel, node, 0);
	wheel->stats.arms++;
	ktwheel_wheel_skip_to(wheel, now);

	/* An overdue timer queues behind those that fell due before now. */
	node->deadline = deadline;
	node->due = now;
	trace_ktwheel_arm(&wheel->identity, node);
	place_node(wheel, node);
	return was_pending;
}

void ktwheel_wheel_repeat(struct ktwheel_wheel *wheel,
			  struct ktwheel_node *node, u64 last_deadline)
{
	node->deadline = ktwheel_add_time(last_deadline, node->period);
	node->due = ktwheel_node_round(node, node->deadline);
	place_node(wheel, node);
}

bool ktwheel_wheel_cancel(struct ktwheel_wheel *wheel,
			  struct ktwheel_node *node)
{
	if (node->place == KTWHEEL_NODE_IDLE)
		return false;
	ktwheel_wheel_unfile(wheel, node, 0);
	ktwheel_wheel_drop(wheel, node);
	return true;
}

int ktwheel_wheel_visit_plain(struct ktwheel_wheel *wheel, unsigned long index,
			      u64 now, int budget)
{
	return ktwheel_wheel_visit(wheel, index, now, budget, NULL,
				   ktwheel_wheel_make_ready);
}

/* Returns what is left of @budget. No node goes back to the slot it left. */
static __always_inline int visit_slot(struct ktwheel_wheel *wheel,
				      unsigned int index, u64 now, int budget,
				      ktwheel_visit_fn *visit)
{
	budget = visit(wheel, index, now, budget);
	if (!ktwheel_slot_count(wheel, index))
		ktwheel_slot_mark_empty(wheel, index);
	return budget;
}

static noinline int visit_heap_top(struct ktwheel_wheel *wheel, u64 now,
				   int budget, ktwheel_visit_fn *visit)
{
	struct ktwheel_node *node = wheel->heap;

	ktwheel_wheel_unfile_rare(wheel, node);
	ktwheel_stack_push(&wheel->stacks, KTWHEEL_SPARE_SLOT, node);
	return visit(wheel, KTWHEEL_SPARE_SLOT, now, budget) -
	       KTWHEEL_HEAP_COST;
}

/**
 * struct stop - the first place ahead of the position at which there are timers
 * @time: the position cannot go beyond this until they have been handled
 * @index: their slot, or -1 for the top of the heap
 */
struct stop {
	u64 time;
	int index;
};

/* The first stop in the heap or on level 0. */
static __always_inline struct stop
first_fine_stop(const struct ktwheel_wheel *wheel)
{
	u64 first = wheel->heap ? wheel->heap->due : KTWHEEL_NEVER;

	if (wheel->levels & 1) {
		u64 number = ktwheel_first_slot(wheel, 0);

		if (ktwheel_slot_start(wheel, 0, number) < first)
			return (struct stop){
				ktwheel_slot_start(wheel, 0, number),
				(int)ktwheel_slot_index(0, number)
			};
	}
	return (struct stop){ first, -1 };
}

/**
 * struct coarse_work - what the levels above 0 hold
 * @expiry: the earliest time at which one of their timers can expire
 * @next_cascade: as in &struct ktwheel_wheel
 * @may_cascade: likewise
 */
struct coarse_work {
	u64 expiry;
	u64 next_cascade;
	u64 may_cascade;
};

/* Searches the levels above 0. Replaces @stop if they have an earlier one. */
static __always_inline struct coarse_work
search_coarse_levels(const struct ktwheel_wheel *wheel, struct stop *stop)
{
	struct coarse_work work = { KTWHEEL_NEVER, KTWHEEL_NEVER,
				    KTWHEEL_NEVER };
	u32 levels;

	for (levels = wheel->levels & ~1U; levels; levels &= levels - 1) {
		unsigned int level = __ffs64(levels);
		u64 number = ktwheel_first_slot(wheel, level);
		u64 start = ktwheel_slot_start(wheel, level, number);
		u64 from =
			number ? ktwheel_slot_start(wheel, level, number - 1) :
				 0;
		const struct ktwheel_node *only =
			ktwheel_only_node(wheel, level, number);

		if (start < stop->time) {
			stop->time = start;
			stop->index = (int)ktwheel_slot_index(level, number);
		}
		ktwheel_lower(&work.may_cascade, from);
		ktwheel_lower(&work.expiry, only ? only->due : start);
		ktwheel_lower(&work.next_cascade,
			      only ? only->due : from + wheel->cascade_delay);
		/* A fuller slot after this one cascades from @start. */
		if (ktwheel_slot_count(wheel,
				       ktwheel_slot_index(level, number + 1)) >
		    1)
			ktwheel_lower(&work.next_cascade,
				      start + wheel->cascade_delay);
	}
	return work;
}

/* Finds wheel->next_cascade and wheel->may_cascade. Returns @stop, or an earlier one. */
static noinline struct stop update_next_cascade(struct ktwheel_wheel *wheel,
						struct stop stop)
{
	struct coarse_work work = search_coarse_levels(wheel, &stop);

	wheel->next_cascade = work.next_cascade;
	wheel->may_cascade = work.may_cascade;
	return stop;
}

/*
 * Finds the first @stop, on the levels above 0 only if it must @search them. Returns when
 * the next pass is needed, which may be to cascade ahead of time.
 */
static __always_inline u64 find_work(struct ktwheel_wheel *wheel, bool search,
				     struct stop *stop)
{
	u64 work;

	*stop = first_fine_stop(wheel);
	work = stop->time;
	if (unlikely(search))
		*stop = update_next_cascade(wheel, *stop);
	ktwheel_lower(&work, wheel->next_cascade);
	return work;
}

void ktwheel_wheel_find_next(struct ktwheel_wheel *wheel)
{
	struct stop stop;

	if (!wheel->behind)
		wheel->next = find_work(wheel,
					wheel->position >= wheel->may_cascade,
					&stop);
}

/*
 * Whether a pass must search the levels above 0 before it expires timers. No coarse slot begins
 * until the width of one after wheel->may_cascade, so until then the search can follow the cascade.
 */
static bool must_search_first(const struct ktwheel_wheel *wheel, u64 now)
{
	return now >= wheel->may_cascade &&
	       (!wheel->may_cascade || !wheel->early_budget ||
		(now - wheel->may_cascade) >> wheel->level[1].slot_shift);
}

/* Moves timers out of the next slot of each level, the finest level first. */
static noinline void cascade_early(struct ktwheel_wheel *wheel, u64 now,
				   int budget, ktwheel_visit_fn *visit)
{
	u32 levels;

	for (levels = wheel->levels & ~1U; levels && budget > 0;
	     levels &= levels - 1) {
		unsigned int level = __ffs64(levels);
		u64 number = ktwheel_slot_number(wheel, level, now) + 1;

		budget = visit_slot(wheel, ktwheel_slot_index(level, number),
				    now, budget, visit);
	}
}

void ktwheel_wheel_advance(struct ktwheel_wheel *wheel, u64 now, int budget,
			   ktwheel_visit_fn *visit)
{
	struct stop stop;
	bool exact_expired = false;
	u64 work;

	/* A pass that is made only because the owner is awake does not count. */
	wheel->stats.passes += now >= wheel->next;
	for (;;) {
		work = find_work(wheel, must_search_first(wheel, now), &stop);
		if (stop.time > now || budget <= 0)
			break;
		if (stop.time > wheel->position)
			wheel->position = stop.time;
		if (stop.index >= 0) {
			budget = visit_slot(wheel, stop.index, now, budget,
					    visit);
		} else {
			budget = visit_heap_top(wheel, now, budget, visit);
			exact_expired = true;
		}
		budget -= KTWHEEL_SEARCH_COST;
	}

	wheel->behind = stop.time <= now;
	wheel->next = wheel->behind ? stop.time : work;
	if (!wheel->behind)
		wheel->position = now;
	if (!wheel->behind && now >= wheel->may_cascade &&
	    wheel->early_budget) {
		if (budget > wheel->early_budget)
			budget = wheel->early_budget;
		if (exact_expired)
			budget = ktwheel_budget_within(budget, 0);
		else if (wheel->heap)
			budget = ktwheel_budget_within(budget,
						       wheel->heap->due - now);
		cascade_early(wheel, now, budget, visit);
		ktwheel_wheel_find_next(wheel);
	}
	if (wheel->next <= now)
		wheel->stats.passes_over_budget++;
}

u64 ktwheel_wheel_next_expiry(const struct ktwheel_wheel *wheel)
{
	struct stop stop = first_fine_stop(wheel);
	u64 expiry = stop.time;

	ktwheel_lower(&expiry, search_coarse_levels(wheel, &stop).expiry);
	return expiry;
}

u64 ktwheel_wheel_next_after(const struct ktwheel_wheel *wheel, u64 when)
{
	const struct ktwheel_node *first = wheel->heap;
	unsigned int side;
	u64 work;

	if (!first || first->due != when)
		return KTWHEEL_NEVER;
	work = wheel->next_cascade;
	if (wheel->levels & 1)
		ktwheel_lower(&work,
			      ktwheel_slot_start(wheel, 0,
						 ktwheel_first_slot(wheel, 0)));
	if (ktwheel_node_period(first))
		ktwheel_lower(&work,
			      ktwheel_add_time(first->deadline, first->period));
	for (side = 0; side < 2; side++)
		if (first->child[side])
			ktwheel_lower(&work, first->child[side]->due);
	return work;
}
