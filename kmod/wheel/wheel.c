// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Slots are numbered from time zero: slot n of a level covers the n-th stretch
 * of that level's width, and is stored at n modulo KTWHEEL_SLOTS. A timer goes
 * to the finest level that reaches it from the clock, which on a coarse level
 * is always two slots ahead or more. So when the clock enters slot n - 1,
 * nothing more will join slot n, and all of it fits the level below. It moves
 * there a budget at a time, and has a whole slot's width to do so.
 *
 * If it is not empty by its start, the clock waits there until it is. That
 * makes overload late but keeps it in order.
 */
#include "wheel.h"
#include "heap.h"

#define SLOT_MASK (KTWHEEL_SLOTS - 1)
#define TOP_LEVEL (KTWHEEL_LEVELS - 1)

/*
 * An exact timer this near, or just fired, would be delayed by a full pass of
 * early cascading. It gets a short one; none at all could starve the cascade.
 */
#define EXACT_GUARD_NS 20000
#define GUARDED_BUDGET 16

static void link_init(struct ktwheel_link *head)
{
	head->next = head;
	head->prev = head;
}

static void link_append(struct ktwheel_link *head, struct ktwheel_link *link)
{
	struct ktwheel_link *last = head->prev;

	link->next = head;
	link->prev = last;
	last->next = link;
	head->prev = link;
}

/* Returns whether that empties the list; link->next is then its head. */
static bool link_remove(const struct ktwheel_link *link)
{
	struct ktwheel_link *next = link->next, *prev = link->prev;

	next->prev = prev;
	prev->next = next;
	return next == prev;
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

static void slot_mark_empty(struct ktwheel_wheel *wheel, unsigned int index)
{
	unsigned int level = index / KTWHEEL_SLOTS, bit = index & SLOT_MASK;
	unsigned int word;

	wheel->occupied[level][bit / 64] &= ~(1ULL << bit % 64);
	for (word = 0; word < KTWHEEL_BITMAP_WORDS; word++)
		if (wheel->occupied[level][word])
			return;
	wheel->levels &= ~(1U << level);
}

/* The number of the first occupied slot of a level that is not empty. */
static u64 first_slot(const struct ktwheel_wheel *wheel, unsigned int level)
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
	node = (const struct ktwheel_node *)slot->next;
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

static __always_inline void make_ready(struct ktwheel_wheel *wheel,
				       struct ktwheel_node *node, u64 now)
{
	unsigned int bucket = fls64(now - node->deadline);

	if (bucket >= KTWHEEL_LATENESS_BUCKETS)
		bucket = KTWHEEL_LATENESS_BUCKETS - 1;
	wheel->stats.lateness[bucket]++;
	wheel->stats.expiries++;
	wheel->stats.ready++;
	node->due = now;
	node->state = KTWHEEL_NODE_READY;
	link_append(&wheel->ready, &node->link);
	trace_ktwheel_expire(wheel->serial, node);
}

/* The first and second timers in a slot change when it needs attention. */
static void slot_joined(struct ktwheel_wheel *wheel, unsigned int level,
			u64 number, u64 due)
{
	unsigned int bit = number & SLOT_MASK;

	wheel->occupied[level][bit / 64] |= 1ULL << bit % 64;
	wheel->levels |= 1U << level;
	if (level && !lone_node(wheel, level, number))
		due = slot_start(wheel, level, number - 1);
	lower(&wheel->next, due);
}

/* Files a node that is due after the clock. */
static __always_inline void file_node(struct ktwheel_wheel *wheel,
				      struct ktwheel_node *node)
{
	u64 due = node->due, number = due >> wheel->shift;
	u64 current_slot = wheel->clock >> wheel->shift;
	struct ktwheel_link *slot;
	unsigned int level = 0;

	if (unlikely(due >= KTWHEEL_END_OF_TIME)) {
		node->state = KTWHEEL_NODE_PARKED;
		return;
	}
	while (number - current_slot >= KTWHEEL_SLOTS) {
		if (unlikely(level == TOP_LEVEL)) {
			number = current_slot + KTWHEEL_SLOTS - 1;
			break;
		}
		number >>= KTWHEEL_LEVEL_BITS;
		current_slot >>= KTWHEEL_LEVEL_BITS;
		level++;
	}
	if (!level && number << wheel->shift != due) {
		node->state = KTWHEEL_NODE_HEAP;
		ktwheel_heap_add(&wheel->heap, node);
		lower(&wheel->next, due);
		return;
	}

	slot = &wheel->slots[slot_index(level, number)];
	node->state = level ? KTWHEEL_NODE_COARSE : KTWHEEL_NODE_FINE;
	node->slot_shift = wheel->shift + level * KTWHEEL_LEVEL_BITS;
	link_append(slot, &node->link);
	if (unlikely(node->link.prev == slot || node->link.prev == slot->next))
		slot_joined(wheel, level, number, due);
}

static void note_if_empty(struct ktwheel_wheel *wheel)
{
	if (!wheel->levels && !wheel->heap) {
		wheel->next = KTWHEEL_NEVER;
		wheel->behind = false;
	}
}

/* Unlinks a node from wherever it is. Returns whether it was pending. */
static __always_inline bool unfile_node(struct ktwheel_wheel *wheel,
					struct ktwheel_node *node)
{
	if (likely(node->state == KTWHEEL_NODE_FINE ||
		   node->state == KTWHEEL_NODE_COARSE)) {
		if (unlikely(link_remove(&node->link))) {
			slot_mark_empty(wheel, node->link.next - wheel->slots);
			note_if_empty(wheel);
		}
	} else if (node->state == KTWHEEL_NODE_HEAP) {
		ktwheel_heap_del(&wheel->heap, node);
		note_if_empty(wheel);
	} else if (node->state == KTWHEEL_NODE_READY) {
		link_remove(&node->link);
		wheel->stats.ready--;
	} else {
		return node->state == KTWHEEL_NODE_PARKED;
	}
	return true;
}

/* Files a node, or makes it ready if the clock has reached it. */
static __always_inline void place_node(struct ktwheel_wheel *wheel,
				       struct ktwheel_node *node, u64 now)
{
	if (node->due > wheel->clock)
		file_node(wheel, node);
	else
		make_ready(wheel, node, now);
}

void ktwheel_wheel_reset(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now)
{
	wheel->shift = fls64(tick_ns) - 1;
	wheel->clock = now;
}

void ktwheel_wheel_init(struct ktwheel_wheel *wheel, u64 tick_ns, u64 now)
{
	unsigned int i;

	memset(wheel, 0, offsetof(struct ktwheel_wheel, slots));
	for (i = 0; i < KTWHEEL_LEVELS * KTWHEEL_SLOTS; i++)
		link_init(&wheel->slots[i]);
	link_init(&wheel->ready);
	wheel->next = KTWHEEL_NEVER;
	ktwheel_wheel_reset(wheel, tick_ns, now);
}

bool ktwheel_wheel_move(struct ktwheel_wheel *wheel, struct ktwheel_node *node,
			u64 deadline, u64 now)
{
	bool was_pending = unfile_node(wheel, node);

	if (!was_pending)
		wheel->stats.live++;
	wheel->stats.arms++;
	if (now > wheel->clock && now < wheel->next)
		wheel->clock = now;

	/* An overdue timer queues behind those that fell due before now. */
	node->deadline = deadline;
	node->due = likely(deadline > now) ?
			    ktwheel_node_round(node, node->deadline) :
			    now;
	trace_ktwheel_arm(wheel->serial, node);
	place_node(wheel, node, wheel->clock);
	return was_pending;
}

void ktwheel_wheel_repeat(struct ktwheel_wheel *wheel,
			  struct ktwheel_node *node, u64 last_deadline)
{
	node->deadline = ktwheel_add_time(last_deadline, node->period);
	node->due = ktwheel_node_round(node, node->deadline);
	place_node(wheel, node, wheel->clock);
}

static void retire_node(struct ktwheel_wheel *wheel, struct ktwheel_node *node)
{
	node->state = KTWHEEL_NODE_IDLE;
	wheel->stats.live--;
	wheel->stats.cancels++;
	trace_ktwheel_cancel(wheel->serial, node);
}

bool ktwheel_wheel_cancel(struct ktwheel_wheel *wheel,
			  struct ktwheel_node *node)
{
	if (!unfile_node(wheel, node))
		return false;
	retire_node(wheel, node);
	return true;
}

/* Expires, moves or drops an unlinked node. Returns the budget that took. */
static __always_inline int visit_node(struct ktwheel_wheel *wheel,
				      struct ktwheel_node *node, u64 now)
{
	if (node->lazy) {
		u64 deadline = ktwheel_node_revise(node);

		if (deadline == KTWHEEL_WORD_CANCELLED) {
			retire_node(wheel, node);
			return 1;
		}
		if (deadline > node->deadline) {
			node->deadline = deadline;
			node->due = ktwheel_node_round(node, node->deadline);
		}
	}
	if (node->due <= wheel->clock) {
		make_ready(wheel, node, now);
		return 1;
	}
	wheel->stats.moves++;
	trace_ktwheel_cascade(wheel->serial, node);
	file_node(wheel, node);
	return node->state == KTWHEEL_NODE_HEAP ? KTWHEEL_HEAP_COST : 1;
}

/* Returns what is left of @budget. No node goes back to the slot it left. */
static int drain_slot(struct ktwheel_wheel *wheel, unsigned int index, u64 now,
		      int budget)
{
	struct ktwheel_link *slot = &wheel->slots[index], *link = slot->next;

	while (link != slot && budget > 0) {
		struct ktwheel_node *node = (struct ktwheel_node *)link;

		link = link->next;
		__builtin_prefetch(link);
		budget -= visit_node(wheel, node, now);
	}
	slot->next = link;
	link->prev = slot;
	if (link == slot)
		slot_mark_empty(wheel, index);
	return budget;
}

/**
 * struct outlook - what lies ahead of the clock
 * @stop: the clock cannot pass this without work
 * @index: the slot that stops it, or -1 for the top of the heap
 * @work: when the next work can begin, early cascading included
 * @expiry: no timer expires before this
 */
struct outlook {
	u64 stop;
	int index;
	u64 work;
	u64 expiry;
};

static void look_at_levels(const struct ktwheel_wheel *wheel,
			   struct outlook *ahead)
{
	u32 levels;

	for (levels = wheel->levels; levels; levels &= levels - 1) {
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
		lower(&ahead->expiry, lone ? lone->due : start);
		if (!level) {
			lower(&ahead->work, start);
		} else if (!lone) {
			lower(&ahead->work,
			      number ? slot_start(wheel, level, number - 1) :
				       0);
		} else {
			/* The slot after it may want to start before that. */
			after = &wheel->slots[slot_index(level, number + 1)];
			lower(&ahead->work,
			      after->next != after->prev ? start : lone->due);
		}
	}
}

static inline void look_ahead(const struct ktwheel_wheel *wheel,
			      struct outlook *ahead)
{
	u64 first = wheel->heap ? wheel->heap->due : KTWHEEL_NEVER;

	*ahead = (struct outlook){ first, -1, first, first };
	if (wheel->levels)
		look_at_levels(wheel, ahead);
}

/* Works on the slots that come up next, the most urgent level first. */
static void cascade_early(struct ktwheel_wheel *wheel, u64 now, int budget)
{
	u32 levels;

	for (levels = wheel->levels & ~1U; levels && budget > 0;
	     levels &= levels - 1) {
		unsigned int level = __ffs64(levels);
		u64 number = slot_number(wheel, level, now) + 1;

		budget = drain_slot(wheel, slot_index(level, number), now,
				    budget);
	}
}

void ktwheel_wheel_advance(struct ktwheel_wheel *wheel, u64 now, int budget)
{
	struct outlook ahead;
	bool guard = false;

	wheel->stats.passes++;
	for (look_ahead(wheel, &ahead); ahead.stop <= now && budget > 0;
	     look_ahead(wheel, &ahead)) {
		struct ktwheel_node *node = wheel->heap;

		if (ahead.stop > wheel->clock)
			wheel->clock = ahead.stop;
		if (ahead.index >= 0) {
			budget = drain_slot(wheel, ahead.index, now, budget);
		} else {
			ktwheel_heap_del(&wheel->heap, node);
			budget -= visit_node(wheel, node, now);
			budget -= KTWHEEL_HEAP_COST;
			guard = true;
		}
		budget -= KTWHEEL_SEARCH_COST;
	}

	wheel->behind = ahead.stop <= now;
	if (!wheel->behind)
		wheel->clock = now;
	if (!wheel->behind && ahead.work <= now) {
		guard |= wheel->heap && wheel->heap->due - now < EXACT_GUARD_NS;
		if (guard && budget > GUARDED_BUDGET)
			budget = GUARDED_BUDGET;
		cascade_early(wheel, now, budget);
		look_ahead(wheel, &ahead);
	}
	wheel->next = wheel->behind ? ahead.stop : ahead.work;
	if (wheel->next <= now)
		wheel->stats.passes_over_budget++;
}

u64 ktwheel_wheel_next_expiry(const struct ktwheel_wheel *wheel)
{
	struct outlook ahead;

	look_ahead(wheel, &ahead);
	return ahead.expiry;
}

u64 ktwheel_wheel_next_after(const struct ktwheel_wheel *wheel, u64 when)
{
	struct outlook ahead = { .work = KTWHEEL_NEVER };
	const struct ktwheel_node *first = wheel->heap;
	unsigned int side;

	if (!first || first->due != when)
		return KTWHEEL_NEVER;
	if (first->period)
		ahead.work = ktwheel_add_time(first->deadline, first->period);
	for (side = 0; side < 2; side++)
		if (first->child[side])
			lower(&ahead.work, first->child[side]->due);
	look_at_levels(wheel, &ahead);
	return ahead.work;
}
