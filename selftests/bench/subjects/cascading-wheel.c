// SPDX-License-Identifier: GPL-2.0-only
/*
 * The textbook cascading wheel: 256 slots of one tick and four levels of 64,
 * whose slots are emptied whole when they come due. Empty slots cause no
 * wake-up.
 */
#include "list-timer.h"

#define NEAR_BITS 8
#define FAR_BITS 6
#define FAR_LEVELS 4
#define NEAR_SLOTS (1U << NEAR_BITS)
#define FAR_SLOTS (1U << FAR_BITS)

static struct link near[NEAR_SLOTS], far[FAR_LEVELS][FAR_SLOTS];
static struct list_timer *timers;
static uint64_t next_tick;

static int wheel_open(const struct setup *setup)
{
	unsigned int i;

	for (i = 0; i < NEAR_SLOTS; i++)
		list_init(&near[i]);
	for (i = 0; i < FAR_LEVELS * FAR_SLOTS; i++)
		list_init(&far[i / FAR_SLOTS][i % FAR_SLOTS]);
	next_tick = now_ns() >> TICK_SHIFT;
	timers = list_timers_allocate(setup->timers);
	return timers ? alarm_open() : -ENOMEM;
}

static inline unsigned int width_bits(unsigned int level)
{
	return NEAR_BITS + level * FAR_BITS;
}

static inline struct link *far_slot(unsigned int level, uint64_t tick)
{
	return &far[level][(tick >> width_bits(level)) % FAR_SLOTS];
}

static inline struct link *slot_for(uint64_t tick)
{
	int64_t ahead = tick - next_tick;

	if (ahead < NEAR_SLOTS)
		return &near[(ahead < 0 ? next_tick : tick) % NEAR_SLOTS];
	if (ahead < 1LL << width_bits(1))
		return far_slot(0, tick);
	if (ahead < 1LL << width_bits(2))
		return far_slot(1, tick);
	if (ahead < 1LL << width_bits(3))
		return far_slot(2, tick);
	return far_slot(3, tick);
}

static int wheel_arm(uint32_t id, uint64_t deadline)
{
	uint64_t tick = (deadline + TICK_NS - 1) >> TICK_SHIFT;
	struct list_timer *timer = &timers[id];

	list_timer_unlink(timer);
	timer->due = tick;
	list_append(slot_for(tick), &timer->link);
	return 0;
}

static bool slot_starts(unsigned int level, uint64_t tick)
{
	return level < FAR_LEVELS &&
	       !(tick & ((1ULL << width_bits(level)) - 1));
}

static bool cascade_due(uint64_t tick)
{
	unsigned int level;

	for (level = 0; slot_starts(level, tick); level++)
		if (!list_empty(far_slot(level, tick)))
			return true;
	return false;
}

/* Looks no further than one revolution of the second far level. */
static uint64_t next_work(uint64_t until)
{
	uint64_t end = min_u64(next_tick + (1ULL << width_bits(2)),
			       (until >> TICK_SHIFT) + 1);
	uint64_t tick = next_tick;

	while (tick < end && list_empty(&near[tick % NEAR_SLOTS]) &&
	       !cascade_due(tick)) {
		if (tick - next_tick >= NEAR_SLOTS)
			tick |= NEAR_SLOTS - 1;
		tick++;
	}
	return tick << TICK_SHIFT;
}

static void cascade(struct link *slot)
{
	struct link *link = slot->next, *next;

	list_init(slot);
	for (; link != slot; link = next) {
		next = link->next;
		list_append(slot_for(list_timer_of(link)->due), link);
	}
}

static int wheel_wait(uint64_t until)
{
	int err = alarm_sleep(next_work(until), until);
	uint64_t now = now_ns() >> TICK_SHIFT;

	for (; next_tick <= now; next_tick++) {
		struct link *slot = &near[next_tick % NEAR_SLOTS];
		struct link *link, *next;
		unsigned int level;

		for (level = 0; slot_starts(level, next_tick); level++)
			cascade(far_slot(level, next_tick));
		for (link = slot->next; link != slot; link = next) {
			next = link->next;
			link->next = NULL;
			expired(list_timer_of(link) - timers);
		}
		list_init(slot);
	}
	return err;
}

SUBJECT(cascading_wheel, .name = "cascading-wheel",
	.suits = FOR_GENERAL | FOR_CASCADE,
	.summary = "the textbook wheel of 256 + 4 x 64 slots",
	.open = wheel_open, .arm = wheel_arm, .wait = wheel_wait);
