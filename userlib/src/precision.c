// SPDX-License-Identifier: MIT
#include "precision.h"

/* The margin forgets a slow wake-up over about this many others. */
#define MEMORY 1024

/*
 * Rises at once to cover a wake-up that was @late, and the calls from there to
 * the spin. It sinks slowly.
 */
static void learn_margin(struct ktw *wheel, uint64_t late)
{
	uint64_t margin = wheel->info.margin_ns;

	if (wheel->wakeups < MEMORY)
		wheel->wakeups++;
	margin -= margin / (wheel->wakeups + 1);
	wheel->info.margin_ns =
		min_u64(max_u64(2 * late, margin), wheel->max_margin);
}

int precision_collect(struct ktw *wheel, unsigned int max, uint64_t until)
{
	uint64_t now = wheel_read_clock(wheel), margin = wheel->info.margin_ns;
	uint64_t next = min_u64(wheel->backend->next(wheel), until);
	bool spin = next <= now || next - now <= margin;
	uint64_t wake = spin ? next : next - margin;
	int err;

	wheel->awaited = spin ? 0 : next;
	err = wheel->backend->collect(wheel, max, wake, spin);
	wheel->awaited = 0;
	if (err)
		return err;
	if (spin)
		wheel->info.spun_ns += max_u64(wheel_time(wheel), now) - now;
	else if (wheel_time(wheel) >= wake)
		learn_margin(wheel,
			     max_u64(read_clock(wheel->clock), wake) - wake);
	return 0;
}
