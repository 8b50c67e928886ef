// SPDX-License-Identifier: GPL-2.0-only
/*
 * The textbook cascading wheel: 256 slots of one tick and four levels of 64, whose slots
 * are emptied whole when they come due.
 */
#include "list.h"

#define NEAR_BITS 8
#define FAR_BITS 6
#define FAR_LEVELS 4
#define NEAR_SLOTS (1U << NEAR_BITS)
#define FAR_SLOTS (1U << FAR_BITS)

static struct entry near[NEAR_SLOTS], far[FAR_LEVELS * FAR_SLOTS];
static uint64_t next_tick;

static void wheel_open(struct object **objects, uint32_t count)
{
	list_init(near, NEAR_SLOTS);
	list_init(far, FAR_LEVELS * FAR_SLOTS);
	list_prepare(objects, count);
	next_tick = turn_time(0) >> TICK_SHIFT;
}

static unsigned int width_bits(unsigned int level)
{
	return NEAR_BITS + level * FAR_BITS;
}

static struct entry *far_slot(unsigned int level, uint64_t tick)
{
	return &far[level * FAR_SLOTS + (tick >> width_bits(level)) % FAR_SLOTS];
}

static struct entry *slot_for(uint64_t deadline)
{
	uint64_t tick = (deadline + TICK - 1) >> TICK_SHIFT;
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

static void wheel_arm(void *timer, uint64_t deadline, uint64_t period)
{
	struct entry *entry = timer;

	list_unlink(entry);
	entry->deadline = deadline;
	list_add_before(slot_for(deadline), entry);
}

static void cascade(struct entry *slot)
{
	struct entry *entry = slot->next, *next;

	list_init(slot, 1);
	for (; entry != slot; entry = next) {
		next = entry->next;
		list_add_before(slot_for(entry->deadline), entry);
	}
}

static bool slot_starts(unsigned int level, uint64_t tick)
{
	return !(tick & ((1ULL << width_bits(level)) - 1)) &&
	       level < FAR_LEVELS;
}

static void wheel_expire(uint64_t now, uint64_t period)
{
	while (next_tick <= now >> TICK_SHIFT) {
		struct entry *slot = &near[next_tick % NEAR_SLOTS], *entry;
		unsigned int level;

		for (level = 0; slot_starts(level, next_tick); level++)
			cascade(far_slot(level, next_tick));
		next_tick++;
		while ((entry = slot->next) != slot) {
			if (period)
				wheel_arm(entry, entry->deadline + period, 0);
			else
				list_cancel(entry);
			expired(object_of(entry));
		}
	}
}

PLAY(wheel_play, wheel_expire, wheel_arm, list_cancel)

const struct subject textbook_wheel = {
	.name = "textbook-wheel",
	.open = wheel_open,
	.play = wheel_play,
};
