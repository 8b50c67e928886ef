// SPDX-License-Identifier: GPL-2.0-only
/*
 * The textbook cascading wheel: 256 slots of one tick and four levels of 64,
 * whose slots are emptied whole when they come due. Empty slots cause no
 * wake-up.
 */
#include "link.h"

#define NEAR_BITS 8
#define FAR_BITS 6
#define FAR_LEVELS 4
#define NEAR_SLOTS (1U << NEAR_BITS)
#define FAR_SLOTS (1U << FAR_BITS)

static struct link near[NEAR_SLOTS], far[FAR_LEVELS][FAR_SLOTS], *timers;
static uint64_t next_tick, round_up;
static unsigned int shift;

static int wheel_open(const struct setup *setup)
{
	unsigned int i;

	for (i = 0; i < NEAR_SLOTS; i++)
		link_init(&near[i]);
	for (i = 0; i < FAR_LEVELS * FAR_SLOTS; i++)
		link_init(&far[i / FAR_SLOTS][i % FAR_SLOTS]);
	shift = setup->tick_shift;
	round_up = (1ULL << shift) - 1;
	next_tick = now_ns() >> shift;
	timers = links_allocate(setup->timers);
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
	uint64_t tick = (deadline + round_up) >> shift;
	struct link *timer = &timers[id];

	link_leave(timer);
	timer->due = tick;
	link_after(slot_for(tick), timer);
	return 0;
}

static int wheel_cancel(uint32_t id)
{
	link_remove(&timers[id]);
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
		if (!link_empty(far_slot(level, tick)))
			return true;
	return false;
}

/* Looks no further than one revolution of the second far level. */
static uint64_t next_work(uint64_t until)
{
	uint64_t end = min_u64(next_tick + (1ULL << width_bits(2)),
			       (until >> shift) + 1);
	uint64_t tick = next_tick;

	while (tick < end && link_empty(&near[tick % NEAR_SLOTS]) &&
	       !cascade_due(tick)) {
		if (tick - next_tick >= NEAR_SLOTS)
			tick |= NEAR_SLOTS - 1;
		tick++;
	}
	return tick << shift;
}

static void cascade(struct link *slot)
{
	struct link *timer = slot->next, *next;

	link_init(slot);
	for (; timer != slot; timer = next) {
		next = timer->next;
		link_after(slot_for(timer->due), timer);
	}
}

static int wheel_wait(uint64_t until)
{
	int err = alarm_sleep(next_work(until), until);
	uint64_t now = now_ns() >> shift;

	for (; next_tick <= now; next_tick++) {
		struct link *slot = &near[next_tick % NEAR_SLOTS], *timer,
			    *next;
		unsigned int level;

		for (level = 0; slot_starts(level, next_tick); level++)
			cascade(far_slot(level, next_tick));
		for (timer = slot->next; timer != slot; timer = next) {
			next = timer->next;
			timer->next = NULL;
			expired(timer - timers);
		}
		link_init(slot);
	}
	return err;
}

SUBJECT(cascading_wheel, .name = "cascading-wheel", .open = wheel_open,
	.arm = wheel_arm, .cancel = wheel_cancel, .wait = wheel_wait);
