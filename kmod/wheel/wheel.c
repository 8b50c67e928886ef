// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Slots are numbered from time zero: slot n of a level covers the n-th stretch
 * of that level's width, and is stored at n modulo KTWHEEL_SLOTS. A timer goes
 * to a level on which it is two slots or more ahead of the clock, unless that
 * is level 0. So when the clock enters slot n - 1, nothing more will join slot
 * n, and all of it fits the level below. It moves there a budget at a time, and
 * has a whole slot's width to do so.
 *
 * If it is not empty by its start, the clock waits there until it is. That
 * makes overload late but keeps it in order.
 */
#include "heap.h"
#include "visit.h"

#define SLOT_MASK (KTWHEEL_SLOTS - 1)
#define TOP_LEVEL (KTWHEEL_LEVELS - 1)

/*
 * An exact timer this near, or just fired, would be delayed by a full pass of
 * early cascading. It gets a short one; none at all could starve the cascade.
 */
#define EXACT_GUARD_NS 20000
#define GUARDED_BUDGET 16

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
	u64 current_slot = slot_number(wheel, level, wheel->clock);
	unsigned int from = current_slot & SLOT_MASK, word = from / 64;
	u64 bits = wheel->occupied[level][word] & (~0ULL << from % 64);

	while (!bits) {
		word = (word + 1) % KTWHEEL_BITMAP_WORDS;
		bits = wheel->occupied[level][word];
	}
	return current_slot + ((word * 64 + __ffs64(bits) - from) & SLOT_MASK);
}

/*
 * The only timer in a coarse slot needs no early start, which saves a sparse
 * wheel its wake-ups, provided that it is due within that slot.
 */
static const struct ktwheel_node *lone_node(const struct ktwheel_wheel *wheel,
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
	unsigned int bit = number & SLOT_MASK;

	wheel->occupied[level][bit / 64] |= 1ULL << bit % 64;
	wheel->levels |= 1U << level;
	if (level) {
		if (!lone_node(wheel, level, number))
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

	/* Told apart here, the frequent case compiles to a few instructions. */
	if (level->number)
		slot_joined(wheel, level->number, number, due);
	else
		slot_joined(wheel, 0, number, due);
}

void ktwheel_wheel_file_rare(struct ktwheel_wheel *wheel,
			     struct ktwheel_node *node)
{
	u64 due = node->due, number = due >> wheel->shift;
	u64 current_slot = wheel->clock >> wheel->shift;
	unsigned int level = 0;

	if (due >= KTWHEEL_END_OF_TIME) {
		node->state = KTWHEEL_NODE_PARKED;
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

/* Files a node, or makes it ready if the clock has reached it. */
static __always_inline void place_node(struct ktwheel_wheel *wheel,
				       struct ktwheel_node *node)
{
	if (node->due > wheel->clock)
		ktwheel_wheel_file(wheel, node, node->due, 0);
	else
		ktwheel_wheel_make_ready(wheel, node, wheel->clock);
}

void ktwheel_wheel_reset(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now)
{
	unsigned int bit, number = 0, shift = __fls(tick_ns);

	wheel->shift = shift;
	wheel->clock = now;
	for (bit = 0; bit < 64; bit++) {
		if (bit > shift + KTWHEEL_LEVEL_BITS && number < TOP_LEVEL) {
			shift += KTWHEEL_LEVEL_BITS;
			number++;
		}
		wheel->level_by_bit[bit] = &wheel->level[number];
		wheel->level[number] = (struct ktwheel_level){
			/* Any part of this that is lost only makes it cautious. */
			.reach = (u64)SLOT_MASK << shift,
			.misfit = 1ULL << 63,
			.slots = ktwheel_wheel_slot(wheel, number, 0),
			.slot_shift = shift,
			.state = number ? KTWHEEL_NODE_COARSE :
					  KTWHEEL_NODE_FINE,
			.number = number,
		};
	}
	wheel->level[0].misfit |= (1ULL << wheel->shift) - 1;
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
 * Slots are counted from the clock, so some now stand for times earlier than their
 * timers'. A pass that meets such a timer files it anew, as in any cascade. So the
 * wheel is rebuilt under the budget, and nothing needs to be moved here.
 */
void ktwheel_wheel_rewind(struct ktwheel_wheel *wheel, u64 now)
{
	if (now >= wheel->clock)
		return;
	wheel->clock = now;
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
	trace_ktwheel_arm(wheel->serial, node);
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

int ktwheel_wheel_visit_plain(struct ktwheel_wheel *wheel,
			      struct ktwheel_link *list, u64 now, int budget)
{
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
 * struct outlook - the first thing ahead of the clock
 * @stop: the clock cannot pass this without work
 * @index: the slot that stops it, or -1 for the top of the heap
 */
struct outlook {
	u64 stop;
	int index;
};

/* An outlook on the heap and level 0 alone. */
static __always_inline struct outlook
look_at_fine(const struct ktwheel_wheel *wheel)
{
	u64 first = wheel->heap ? wheel->heap->due : KTWHEEL_NEVER;

	if (wheel->levels & 1) {
		u64 number = first_slot(wheel, 0);

		if (slot_start(wheel, 0, number) < first)
			return (struct outlook){ slot_start(wheel, 0, number),
						 (int)slot_index(0, number) };
	}
	return (struct outlook){ first, -1 };
}

/*
 * Adds the other levels to an outlook, and lowers @expiry to when a timer on them
 * can first expire. Returns when they next need a pass.
 */
static u64 look_at_coarse(const struct ktwheel_wheel *wheel,
			  struct outlook *ahead, u64 *expiry)
{
	u64 work = KTWHEEL_NEVER;
	u32 levels;

	for (levels = wheel->levels & ~1U; levels; levels &= levels - 1) {
		unsigned int level = __ffs64(levels);
		u64 number = first_slot(wheel, level);
		u64 start = slot_start(wheel, level, number);
		const struct ktwheel_node *lone;
		const struct ktwheel_link *after;

		if (start < ahead->stop) {
			ahead->stop = start;
			ahead->index = (int)slot_index(level, number);
		}
		lone = lone_node(wheel, level, number);
		lower(expiry, lone ? lone->due : start);
		if (!lone) {
			lower(&work,
			      number ? slot_start(wheel, level, number - 1) :
				       0);
		} else {
			/* The slot after it may want to start before that. */
			after = &wheel->slots[slot_index(level, number + 1)];
			lower(&work,
			      after->next != after->prev ? start : lone->due);
		}
	}
	return work;
}

static noinline struct outlook look_at_cascades(struct ktwheel_wheel *wheel,
						struct outlook ahead)
{
	u64 unused = 0;

	wheel->next_cascade = look_at_coarse(wheel, &ahead, &unused);
	return ahead;
}

/*
 * Looks at all that can matter by @now, which for most passes is only level 0.
 * Returns when the next work can begin, early cascading included.
 */
static __always_inline u64 look_ahead(struct ktwheel_wheel *wheel, u64 now,
				      struct outlook *ahead)
{
	u64 work;

	*ahead = look_at_fine(wheel);
	work = ahead->stop;
	if (unlikely(now >= wheel->next_cascade))
		*ahead = look_at_cascades(wheel, *ahead);
	lower(&work, wheel->next_cascade);
	return work;
}

void ktwheel_wheel_find_next(struct ktwheel_wheel *wheel)
{
	struct outlook ahead;

	if (!wheel->behind)
		wheel->next = look_ahead(wheel, wheel->clock, &ahead);
}

/* Works on the slots that come up next, the most urgent level first. */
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
	struct outlook ahead;
	bool guard = false;
	u64 work;

	wheel->stats.passes++;
	for (;;) {
		work = look_ahead(wheel, now, &ahead);
		if (ahead.stop > now || budget <= 0)
			break;
		if (ahead.stop > wheel->clock)
			wheel->clock = ahead.stop;
		if (ahead.index >= 0) {
			budget = visit_slot(wheel, ahead.index, now, budget,
					    visit);
		} else {
			budget = visit_heap_top(wheel, now, budget, visit);
			guard = true;
		}
		budget -= KTWHEEL_SEARCH_COST;
	}

	wheel->behind = ahead.stop <= now;
	wheel->next = wheel->behind ? ahead.stop : work;
	if (!wheel->behind)
		wheel->clock = now;
	if (!wheel->behind && work <= now && !wheel->expire_only) {
		guard |= wheel->heap && wheel->heap->due - now < EXACT_GUARD_NS;
		if (guard && budget > GUARDED_BUDGET)
			budget = GUARDED_BUDGET;
		budget = cascade_early(wheel, now, budget, visit);
		ktwheel_wheel_find_next(wheel);
	}
	if (wheel->next <= now)
		wheel->stats.passes_over_budget++;
	return budget;
}

u64 ktwheel_wheel_next_expiry(const struct ktwheel_wheel *wheel)
{
	struct outlook ahead = look_at_fine(wheel);
	u64 expiry = ahead.stop;

	look_at_coarse(wheel, &ahead, &expiry);
	return expiry;
}

u64 ktwheel_wheel_next_after(const struct ktwheel_wheel *wheel, u64 when)
{
	const struct ktwheel_node *first = wheel->heap;
	struct outlook unused = { 0 };
	unsigned int side;
	u64 work;

	if (!first || first->due != when)
		return KTWHEEL_NEVER;
	work = wheel->next_cascade ?:
				     look_at_coarse(wheel, &unused, &unused.stop);
	if (wheel->levels & 1)
		lower(&work, slot_start(wheel, 0, first_slot(wheel, 0)));
	if (ktwheel_node_period(first))
		lower(&work, ktwheel_add_time(first->deadline, first->period));
	for (side = 0; side < 2; side++)
		if (first->child[side])
			lower(&work, first->child[side]->due);
	return work;
}
