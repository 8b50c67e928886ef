// SPDX-License-Identifier: MIT
#include "arm.h"
#include "fallback.h"
#include "memory.h"

/* Ids are made usable this many at a time. */
#define GROWTH_IDS 512

/* A trim lets other threads take the lock after this many ids. */
#define TRIM_STEP 64

int memory_grow_may_unlock(struct ktw *wheel)
{
	struct ids *ids = &wheel->ids;
	uint32_t end;
	int err = 0, refusal = 0;

	if (ids->usable == wheel->info.max_timers)
		return -ENOSPC;
	wheel_begin_resize_may_unlock(wheel);
	end = min_u64(ids->usable + GROWTH_IDS, wheel->info.max_timers);

	/* Another thread may have added or freed ids while the lock was released. */
	if (wheel->info.timers == ids->usable && end > ids->usable) {
		wheel_unlock(wheel);
		err = ids_allocate(ids, end);
		if (!err && share_has_begun(wheel))
			refusal = shared_reserve(wheel, ids->usable, end);
		wheel_relock(wheel);
		/* The module's limits bind only a program that has insisted on it. */
		if (refusal && wheel->chosen)
			err = refusal;
		else if (refusal)
			fallback_stop_sharing(wheel);
		if (!err)
			ids->usable = end;
	}
	wheel_end_resize(wheel);
	return err;
}

/* Takes the highest id out of use. If a timer has that id, it gets a lower one. */
static int drop_last_id(struct ktw *wheel)
{
	uint32_t last = wheel->ids.used - 1;
	struct timer *timer = ids_drop_last(&wheel->ids);

	if (!share_has_begun(wheel))
		return 0;
	/* The module knows the timer by its old id, so the core takes it over. */
	if (timer && timer_flags(timer) & TIMER_SHARED)
		timer_unshare(timer);
	return shared_drop(wheel, last);
}

int ktw_trim(struct ktw *wheel)
{
	unsigned int steps = 0;
	int err = wheel_lock(wheel);
	uint32_t end;

	if (err)
		return err;
	wheel_begin_resize_may_unlock(wheel);
	while (!err && wheel->ids.used > wheel->info.timers) {
		err = drop_last_id(wheel);
		if (++steps % TRIM_STEP == 0)
			wheel_unlock_and_relock(wheel);
	}
	end = (wheel->ids.used + GROWTH_IDS - 1) / GROWTH_IDS * GROWTH_IDS;
	end = min_u64(end, wheel->ids.usable);
	wheel->ids.usable = end;
	wheel_unlock(wheel);

	ids_free_from(&wheel->ids, end);
	if (!err && wheel->shared.queues)
		err = shared_trim(wheel, end);
	wheel_end_resize(wheel);
	return err;
}
