// SPDX-License-Identifier: MIT
#include "precision.h"

/* One slow wake-up keeps the margin high for about this many others. */
#define WAKEUPS_REMEMBERED 1024

/*
 * Adjusts the margin after a wake-up that was @late. It rises at once to twice that,
 * which leaves time to get from the wake-up to the spin, and otherwise falls slowly.
 */
static void learn_margin(struct ktw *wheel, uint64_t late)
{
	uint64_t margin = wheel->info.margin_ns;

	if (wheel->wakeups < WAKEUPS_REMEMBERED)
		wheel->wakeups++;
	margin -= margin / (wheel->wakeups + 1);
	wheel->info.margin_ns =
		min_u64(max_u64(2 * late, margin), wheel->max_margin);
}

int precision_wait_may_unlock(struct ktw *wheel, unsigned int max,
			      uint64_t until)
{
	uint64_t now = wheel_read_clock(wheel), margin = wheel->info.margin_ns;
	uint64_t next = min_u64(wheel->backend->next(wheel), until);
	bool spin = next <= now || next - now <= margin;
	uint64_t wake = spin ? next : next - margin;
	int err;

	wheel->spin_target = spin ? 0 : next;
	err = wake ? wheel->backend->wait_may_unlock(wheel, max, wake, spin) :
		     wheel->backend->collect(wheel, max);
	wheel->spin_target = 0;
	if (err)
		return err;
	if (spin)
		wheel->info.spun_ns += max_u64(wheel_time(wheel), now) - now;
	else if (wheel_time(wheel) >= wake)
		learn_margin(wheel,
			     max_u64(read_clock(wheel->clock), wake) - wake);
	return 0;
}
