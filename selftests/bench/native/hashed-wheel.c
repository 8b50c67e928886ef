// SPDX-License-Identifier: GPL-2.0-only
/*
 * A wheel of one level. A timer that is more than a revolution away is passed over until
 * its time comes.
 */
#include "list.h"

#define SLOTS 8192

static struct entry slots[SLOTS];
static uint64_t next_tick;

static void wheel_open(struct object **objects, uint32_t count)
{
	list_init(slots, SLOTS);
	list_prepare(objects, count);
	next_tick = turn_time(0) >> TICK_SHIFT;
}

static void wheel_arm(void *timer, uint64_t deadline, uint64_t period)
{
	uint64_t tick = (deadline + TICK - 1) >> TICK_SHIFT;
	struct entry *entry = timer;

	list_unlink(entry);
	entry->deadline = deadline;
	list_add_before(&slots[(tick < next_tick ? next_tick : tick) % SLOTS],
			entry);
}

static void wheel_expire(uint64_t now, uint64_t period)
{
	while (next_tick <= now >> TICK_SHIFT) {
		struct entry *slot = &slots[next_tick++ % SLOTS], *entry, *next;

		for (entry = slot->next; entry != slot; entry = next) {
			next = entry->next;
			if (entry->deadline > now)
				continue;
			if (period)
				wheel_arm(entry, entry->deadline + period, 0);
			else
				list_cancel(entry);
			expired(object_of(entry));
		}
	}
}

PLAY(wheel_play, wheel_expire, wheel_arm, list_cancel)

const struct subject hashed_wheel = {
	.name = "single-wheel",
	.open = wheel_open,
	.play = wheel_play,
};
