// SPDX-License-Identifier: GPL-2.0-only
/*
 * A hashed wheel of one level. A timer that is more than a revolution away is
 * passed over until its time comes. Empty slots cause no wake-up.
 */
#include "link.h"

#define SLOTS 8192

static struct link slots[SLOTS], *timers;
static uint64_t next_tick, round_up;
static unsigned int shift;

static int wheel_open(const struct setup *setup)
{
	int i;

	for (i = 0; i < SLOTS; i++)
		link_init(&slots[i]);
	shift = setup->tick_shift;
	round_up = (1ULL << shift) - 1;
	next_tick = now_ns() >> shift;
	timers = links_allocate(setup->timers);
	return timers ? alarm_open() : -ENOMEM;
}

static int wheel_arm(uint32_t id, uint64_t deadline)
{
	uint64_t tick = (deadline + round_up) >> shift;
	struct link *timer = &timers[id];

	if (tick < next_tick)
		tick = next_tick;
	link_leave(timer);
	timer->due = tick;
	link_after(&slots[tick % SLOTS], timer);
	return 0;
}

static int wheel_cancel(uint32_t id)
{
	link_remove(&timers[id]);
	return 0;
}

static uint64_t next_work(uint64_t until)
{
	uint64_t end = min_u64(next_tick + SLOTS, (until >> shift) + 1), tick;

	for (tick = next_tick; tick < end; tick++)
		if (!link_empty(&slots[tick % SLOTS]))
			return tick << shift;
	return NEVER;
}

static int wheel_wait(uint64_t until)
{
	int err = alarm_sleep(next_work(until), until);
	uint64_t now = now_ns() >> shift;

	for (; next_tick <= now; next_tick++) {
		struct link *slot = &slots[next_tick % SLOTS], *timer, *next;

		for (timer = slot->next; timer != slot; timer = next) {
			next = timer->next;
			if (timer->due <= now) {
				link_remove(timer);
				expired(timer - timers);
			}
		}
	}
	return err;
}

SUBJECT(single_wheel, .name = "single-wheel", .open = wheel_open,
	.arm = wheel_arm, .cancel = wheel_cancel, .wait = wheel_wait);
