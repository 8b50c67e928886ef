// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Slots are numbered from time zero: slot n of a level covers the n-th stretch
 * of that level's width, and is stored at n modulo KTWHEEL_SLOTS. A timer goes
 * to a level on which it is two slots or more ahead of the position, unless that
 * is level 0. So when the position enters slot n - 1, no more timers will join
 * slot n, and all that are in it fit the level below. They move there a budget
 * at a time, and have the width of a whole slot in which to do so.
 *
 * If slot n is not empty when its time begins, the position waits there until it
 * is. Under overload, timers are therefore late but stay in order.
 */
#include "heap.h"
#include "visit.h"

#define SLOT_MASK (KTWHEEL_SLOTS - 1)
#define TOP_LEVEL (KTWHEEL_LEVELS - 1)

/* Ties go by id, so that the order does not depend on addresses. */
static bool due_earlier(const struct ktwheel_node *a,
			const struct ktwheel_node *b)
{
	return a->due != b->due ? a->due < b->due : a->id < b->id;
}

static void heap_del(struct ktwheel_wheel *wheel, struct ktwheel_node *node)
{
	ktwheel_heap_del(&wheel->heap, node, due_earlier);
}

static u64 slot_number(const struct ktwheel_wheel *wheel, unsigned int level,
		       u64 time)
{
	return time >> wheel->shift >> (level * KTWHEEL_LEVEL_BITS);
}

static u64 slot_start(const struct ktwheel_wheel *wheel, unsigned int level,
		      u64 number)
{
	return number << (level * KTWHEEL_LEVEL_BITS) << wheel->shift;
}

static unsigned int slot_index(unsigned int level, u64 number)
{
	return level * KTWHEEL_SLOTS + (number & SLOT_MASK);
}

static __always_inline void slot_mark_occupied(struct ktwheel_wheel *wheel,
					       unsigned int level,
					       unsigned int bit)
{
	wheel->occupied[level][bit / 64] |= 1ULL << bit % 64;
	wheel->levels |= 1U << level;
}

static __always_inline void slot_mark_empty(struct ktwheel_wheel *wheel,
					    unsigned int index)
{
	unsigned int level = index / KTWHEEL_SLOTS, bit = index & SLOT_MASK;
	unsigned int word;

	if (level)
		wheel->next_cascade = 0;
	wheel->occupied[level][bit / 64] &= ~(1ULL << bit % 64);
	for (word = 0; word < KTWHEEL_BITMAP_WORDS; word++)
		if (wheel->occupied[level][word])
			return;
	wheel->levels &= ~(1U << level);
}

/* The number of the first occupied slot of a level that is not empty. */
static __always_inline u64 first_slot(const struct ktwheel_wheel *wheel,
				      unsigned int level)
{
	u64 current_slot = slot_number(wheel, level, wheel->position);
	unsigned int from = current_slot & SLOT_MASK, word = from / 64;
	u64 bits = wheel->occupied[level][word] & (~0ULL << from % 64);

	while (!bits) {
		word = (word + 1) % KTWHEEL_BITMAP_WORDS;
		bits = wheel->occupied[level][word];
	}
	return current_slot + ((word * 64 + __ffs64(bits) - from) & SLOT_MASK);
}

/*
 * Returns the node in a coarse slot if it is the only one, and is due within that
 * slot. Such a node is not cascaded ahead of time: the wheel wakes once, when it is
 * due. That saves a sparse wheel most of its wake-ups.
 */
static const struct ktwheel_node *only_node(const struct ktwheel_wheel *wheel,
					    unsigned int level, u64 number)
{
	const struct ktwheel_link *slot;
	const struct ktwheel_node *node;

	slot = &wheel->slots[slot_index(level, number)];
	node = ktwheel_node_of(slot->next);
	if (slot->next != slot->prev ||
	    slot_number(wheel, level, node->due) != number)
		return NULL;
	return node;
}

static void lower(u64 *time, u64 candidate)
{
	if (candidate < *time)
		*time = candidate;
}

static __always_inline void slot_joined(struct ktwheel_wheel *wheel,
					unsigned int level, u64 number, u64 due)
{
	slot_mark_occupied(wheel, level, number & SLOT_MASK);
	if (level) {
		if (!only_node(wheel, level, number))
			due = slot_start(wheel, level, number - 1);
		lower(&wheel->next_cascade, due);
	}
	lower(&wheel->next, due);
}

void ktwheel_wheel_slot_joined(struct ktwheel_wheel *wheel,
			       const struct ktwheel_node *node,
			       const struct ktwheel_level *level)
{
	u64 due = node->due, number = due >> level->slot_shift;

	/* With a constant level, the frequent case compiles to a few instructions. */
	if (level->number)
		slot_joined(wheel, level->number, number, due);
	else
		slot_joined(wheel, 0, number, due);
}

void ktwheel_wheel_file_rare(struct ktwheel_wheel *wheel,
			     struct ktwheel_node *node)
{
	u64 due = node->due, number = due >> wheel->shift;
	u64 current_slot = wheel->position >> wheel->shift;
	unsigned int level = 0;

	if (due >= KTWHEEL_END_OF_TIME) {
		node->state = KTWHEEL_NODE_NEVER_DUE;
		return;
	}
	while (number - current_slot >= KTWHEEL_SLOTS) {
		if (level == TOP_LEVEL) {
			number = current_slot + KTWHEEL_SLOTS - 1;
			break;
		}
		number >>= KTWHEEL_LEVEL_BITS;
		current_slot >>= KTWHEEL_LEVEL_BITS;
		level++;
	}
	if (!level && number << wheel->shift != due) {
		node->state = KTWHEEL_NODE_HEAP;
		ktwheel_heap_add(&wheel->heap, node, due_earlier);
		lower(&wheel->next, due);
		return;
	}

	node->state = level ? KTWHEEL_NODE_COARSE : KTWHEEL_NODE_FINE;
	node->slot_shift = wheel->shift + level * KTWHEEL_LEVEL_BITS;
	ktwheel_list_append(ktwheel_wheel_slot(wheel, level, number),
			    &node->link);
	slot_joined(wheel, level, number, due);
}

static void note_if_empty(struct ktwheel_wheel *wheel)
{
	if (!wheel->levels && !wheel->heap) {
		wheel->next = KTWHEEL_NEVER;
		wheel->behind = false;
	}
}

void ktwheel_wheel_slot_left(struct ktwheel_wheel *wheel,
			     const struct ktwheel_link *slot)
{
	slot_mark_empty(wheel, slot - wheel->slots);
	note_if_empty(wheel);
}

void ktwheel_wheel_unfile_rare(struct ktwheel_wheel *wheel,
			       struct ktwheel_node *node)
{
	if (node->state == KTWHEEL_NODE_HEAP) {
		heap_del(wheel, node);
		note_if_empty(wheel);
	} else if (node->state == KTWHEEL_NODE_READY) {
		ktwheel_list_remove(&node->link);
		wheel->stats.ready--;
	}
}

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
	wheel->position = now;
	for (bit = 0; bit < 64; bit++) {
		if (bit > shift + KTWHEEL_LEVEL_BITS && number < TOP_LEVEL) {
			shift += KTWHEEL_LEVEL_BITS;
			number++;
		}
		wheel->level_by_bit[bit] = number * sizeof(wheel->level[0]);
		wheel->level[number] = (struct ktwheel_level){
			/* Bits lost by the shift only send timers to the slow path. */
			.range = (u64)SLOT_MASK << shift,
			.forbidden_bits = 1ULL << 63,
			.slots = ktwheel_wheel_slot(wheel, number, 0),
			.slot_shift = shift,
			.state = number ? KTWHEEL_NODE_COARSE :
					  KTWHEEL_NODE_FINE,
			.number = number,
		};
	}
	wheel->level[0].forbidden_bits |= (1ULL << wheel->shift) - 1;
}

void ktwheel_wheel_init(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now)
{
	unsigned int i;

	memset(wheel, 0, offsetof(struct ktwheel_wheel, slots));
	for (i = 0; i < KTWHEEL_LEVELS * KTWHEEL_SLOTS; i++)
		ktwheel_list_init(&wheel->slots[i]);
	ktwheel_list_init(&wheel->ready);
	wheel->next = KTWHEEL_NEVER;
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
	wheel->next_cascade = 0;
	wheel->behind = false;
	note_if_empty(wheel);
}

bool ktwheel_wheel_move(struct ktwheel_wheel *wheel, struct ktwheel_node *node,
			u64 deadline, u64 now)
{
	bool was_pending = node->state != KTWHEEL_NODE_IDLE;

	ktwheel_wheel_unfile(wheel, node, 0);
	wheel->stats.arms++;
	ktwheel_wheel_skip_to(wheel, now);

	/* An overdue timer queues behind those that fell due before now. */
	node->deadline = deadline;
	node->due = likely(deadline > now) ?
			    ktwheel_node_round(node, node->deadline) :
			    now;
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
	if (node->state == KTWHEEL_NODE_IDLE)
		return false;
	ktwheel_wheel_unfile(wheel, node, 0);
	ktwheel_wheel_drop(wheel, node);
	return true;
}

/*
 * Nearly all the timers of a coarse slot go to the level below, so this moves them
 * there without working out a level for each. It stops at the first timer that has been
 * postponed or that needs the heap. @start is when the coarse slot begins, and @slots is
 * the half of level @to that covers the same time. Returns the budget that is left.
 *
 * It does not lower wheel->next, because a pass finds that again before it ends.
 */
static noinline int move_down(struct ktwheel_wheel *wheel,
			      struct ktwheel_link *list, u64 start,
			      const struct ktwheel_level *to,
			      struct ktwheel_link *slots, int budget)
{
	u8 slot_shift = to->slot_shift, state = to->state;
	/* A timer fits if its distance from @start has none of these bits. */
	u64 forbidden_bits = to->forbidden_bits |
			     -((u64)KTWHEEL_SLOTS / 2 << slot_shift);
	struct ktwheel_link *link = list->next;
	int left = budget;

	do {
		struct ktwheel_node *node = ktwheel_node_of(link);
		u64 distance = node->due - start;
		struct ktwheel_link *slot;

		if (unlikely(distance & forbidden_bits))
			break;
		slot = &slots[distance >> slot_shift];
		if (unlikely(slot->prev == slot))
			slot_mark_occupied(wheel, to->number, slot - to->slots);
		link = link->next;
		ktwheel_list_append(slot, &node->link);
		node->slot_shift = slot_shift;
		node->state = state;
		trace_ktwheel_cascade(&wheel->identity, node);
	} while (--left && link != list);
	list->next = link;
	link->prev = list;
	wheel->next_cascade = 0;
	wheel->stats.moves += budget - left;
	return left;
}

/* Whether all that is due within the coarse slot of @node fits the level below. */
static bool slot_can_move_down(const struct ktwheel_wheel *wheel,
			       const struct ktwheel_node *node)
{
	return node->state == KTWHEEL_NODE_COARSE &&
	       node->due >> node->slot_shift ==
		       (wheel->position >> node->slot_shift) + 1;
}

int ktwheel_wheel_visit_plain(struct ktwheel_wheel *wheel,
			      struct ktwheel_link *list, u64 now, int budget)
{
	while (budget > 0 && !ktwheel_list_empty(list)) {
		const struct ktwheel_node *first = ktwheel_node_of(list->next);
		u64 start = first->due >> first->slot_shift
						  << first->slot_shift;
		const struct ktwheel_level *to;
		struct ktwheel_link *slots;

		if (!slot_can_move_down(wheel, first))
			break;
		/* A distance of half this slot's width belongs on the level below. */
		to = ktwheel_wheel_level_for_bit(wheel, first->slot_shift - 1);
		slots = &to->slots[(start >> to->slot_shift) & SLOT_MASK];
		budget = move_down(wheel, list, start, to, slots, budget);
		if (budget)
			budget +=
				ktwheel_wheel_visit(wheel, list, now, 1, NULL,
						    ktwheel_wheel_make_ready) -
				1;
	}
	return ktwheel_wheel_visit(wheel, list, now, budget, NULL,
				   ktwheel_wheel_make_ready);
}

/* Returns what is left of @budget. No node goes back to the slot it left. */
static __always_inline int visit_slot(struct ktwheel_wheel *wheel,
				      unsigned int index, u64 now, int budget,
				      ktwheel_visit_fn *visit)
{
	struct ktwheel_link *slot = &wheel->slots[index];

	budget = visit(wheel, slot, now, budget);
	if (ktwheel_list_empty(slot))
		slot_mark_empty(wheel, index);
	return budget;
}

static noinline int visit_heap_top(struct ktwheel_wheel *wheel, u64 now,
				   int budget, ktwheel_visit_fn *visit)
{
	struct ktwheel_node *node = wheel->heap;
	struct ktwheel_link list;

	heap_del(wheel, node);
	ktwheel_list_init(&list);
	ktwheel_list_append(&list, &node->link);
	return visit(wheel, &list, now, budget) - KTWHEEL_HEAP_COST;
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
		u64 number = first_slot(wheel, 0);

		if (slot_start(wheel, 0, number) < first)
			return (struct stop){ slot_start(wheel, 0, number),
					      (int)slot_index(0, number) };
	}
	return (struct stop){ first, -1 };
}

/*
 * Searches the levels above 0. Replaces @stop if they have an earlier one, and
 * lowers @expiry to the earliest time at which one of their timers can expire.
 * Returns when they next need a pass.
 */
static u64 search_coarse_levels(const struct ktwheel_wheel *wheel,
				struct stop *stop, u64 *expiry)
{
	u64 work = KTWHEEL_NEVER;
	u32 levels;

	for (levels = wheel->levels & ~1U; levels; levels &= levels - 1) {
		unsigned int level = __ffs64(levels);
		u64 number = first_slot(wheel, level);
		u64 start = slot_start(wheel, level, number);
		const struct ktwheel_node *only;
		const struct ktwheel_link *after;

		if (start < stop->time) {
			stop->time = start;
			stop->index = (int)slot_index(level, number);
		}
		only = only_node(wheel, level, number);
		lower(expiry, only ? only->due : start);
		if (!only) {
			lower(&work,
			      number ? slot_start(wheel, level, number - 1) :
				       0);
		} else {
			/* A fuller slot after this one cascades from @start. */
			after = &wheel->slots[slot_index(level, number + 1)];
			lower(&work,
			      after->next != after->prev ? start : only->due);
		}
	}
	return work;
}

/* Finds wheel->next_cascade again. Returns @stop, or an earlier one. */
static noinline struct stop update_next_cascade(struct ktwheel_wheel *wheel,
						struct stop stop)
{
	u64 unused = 0;

	wheel->next_cascade = search_coarse_levels(wheel, &stop, &unused);
	return stop;
}

/*
 * Finds the first @stop, searching the higher levels only if they can matter by
 * @now. Returns when the next pass is needed, which may be to cascade ahead of time.
 */
static __always_inline u64 find_work(struct ktwheel_wheel *wheel, u64 now,
				     struct stop *stop)
{
	u64 work;

	*stop = first_fine_stop(wheel);
	work = stop->time;
	if (unlikely(now >= wheel->next_cascade))
		*stop = update_next_cascade(wheel, *stop);
	lower(&work, wheel->next_cascade);
	return work;
}

void ktwheel_wheel_find_next(struct ktwheel_wheel *wheel)
{
	struct stop stop;

	if (!wheel->behind)
		wheel->next = find_work(wheel, wheel->position, &stop);
}

/* Moves timers out of the next slot of each level, the finest level first. */
static noinline int cascade_early(struct ktwheel_wheel *wheel, u64 now,
				  int budget, ktwheel_visit_fn *visit)
{
	u32 levels;

	for (levels = wheel->levels & ~1U; levels && budget > 0;
	     levels &= levels - 1) {
		unsigned int level = __ffs64(levels);
		u64 number = slot_number(wheel, level, now) + 1;

		budget = visit_slot(wheel, slot_index(level, number), now,
				    budget, visit);
	}
	return budget;
}

int ktwheel_wheel_advance(struct ktwheel_wheel *wheel, u64 now, int budget,
			  ktwheel_visit_fn *visit)
{
	struct stop stop;
	bool exact_is_near = false;
	u64 work;

	wheel->stats.passes++;
	for (;;) {
		work = find_work(wheel, now, &stop);
		if (stop.time > now || budget <= 0)
			break;
		if (stop.time > wheel->position)
			wheel->position = stop.time;
		if (stop.index >= 0) {
			budget = visit_slot(wheel, stop.index, now, budget,
					    visit);
		} else {
			budget = visit_heap_top(wheel, now, budget, visit);
			exact_is_near = true;
		}
		budget -= KTWHEEL_SEARCH_COST;
	}

	wheel->behind = stop.time <= now;
	wheel->next = wheel->behind ? stop.time : work;
	if (!wheel->behind)
		wheel->position = now;
	if (!wheel->behind && work <= now && !wheel->expire_only) {
		exact_is_near |= wheel->heap &&
				 wheel->heap->due - now < KTWHEEL_EXACT_SOON_NS;
		if (exact_is_near && budget > KTWHEEL_BUDGET_MIN)
			budget = KTWHEEL_BUDGET_MIN;
		budget = cascade_early(wheel, now, budget, visit);
		ktwheel_wheel_find_next(wheel);
	}
	if (wheel->next <= now)
		wheel->stats.passes_over_budget++;
	return budget;
}

u64 ktwheel_wheel_next_expiry(const struct ktwheel_wheel *wheel)
{
	struct stop stop = first_fine_stop(wheel);
	u64 expiry = stop.time;

	search_coarse_levels(wheel, &stop, &expiry);
	return expiry;
}

u64 ktwheel_wheel_next_after(const struct ktwheel_wheel *wheel, u64 when)
{
	const struct ktwheel_node *first = wheel->heap;
	struct stop unused = { 0 };
	unsigned int side;
	u64 work;

	if (!first || first->due != when)
		return KTWHEEL_NEVER;
	work = wheel->next_cascade ?:
		       search_coarse_levels(wheel, &unused, &unused.time);
	if (wheel->levels & 1)
		lower(&work, slot_start(wheel, 0, first_slot(wheel, 0)));
	if (ktwheel_node_period(first))
		lower(&work, ktwheel_add_time(first->deadline, first->period));
	for (side = 0; side < 2; side++)
		if (first->child[side])
			lower(&work, first->child[side]->due);
	return work;
}
