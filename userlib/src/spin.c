// SPDX-License-Identifier: MIT
/* Precision waiting: sleep until just before the deadline, then spin. */
#include "internal.h"

/* The margin forgets a slow wake-up over about this many others. */
#define MEMORY 1024

/*
 * Rises at once to cover a wake-up that was @late, and the calls from there to
 * the spin. It sinks slowly.
 */
static void learn_margin(struct ktw *wheel, uint64_t late)
{
	uint64_t margin = wheel->info.margin_ns, needed = 2 * late;

	if (wheel->wakeups < MEMORY)
		wheel->wakeups++;
	margin -= margin / (wheel->wakeups + 1);
	wheel->info.margin_ns =
		min_u64(needed > margin ? needed : margin, wheel->max_margin);
}

int wheel_fetch(struct ktw *wheel, unsigned int max, uint64_t until,
		uint64_t *due_by)
{
	const struct backend *backend = wheel->backend;
	int count;

	if (!until || !wheel->max_margin)
		return backend->fetch(wheel, max, until, due_by);

	do {
		uint64_t next = min_u64(backend->next(wheel), until);
		uint64_t now = ktw_now(wheel), margin = wheel->info.margin_ns;
		bool spin = next <= now || next - now <= margin;
		uint64_t wake = spin ? next : next - margin;

		*due_by = 0;
		wheel->spinning = spin;
		wheel->awaited = spin ? 0 : next;
		count = backend->fetch(wheel, max, wake, due_by);
		wheel->spinning = false;
		wheel->awaited = 0;
		if (count < 0)
			break;
		if (spin)
			wheel->info.spun_ns += *due_by - now;
		else if (*due_by >= wake)
			learn_margin(wheel, ktw_now(wheel) - wake);
	} while (!count && *due_by < until);
	return count;
}
