// SPDX-License-Identifier: MIT
#include "backends/backend.h"
#include "memory.h"

/* Ids are made usable this many at a time. */
#define GROWTH_IDS 512

/* A trim lets others have the lock after this many ids. */
#define TRIM_STEP 64

int memory_grow(struct ktw *wheel)
{
	struct ids *ids = &wheel->ids;
	uint32_t end;
	int err = 0;

	if (ids->usable == wheel->info.max_timers)
		return -ENOSPC;
	wheel_unlock(wheel);
	pthread_mutex_lock(&wheel->growth);
	wheel_lock(wheel);
	end = min_u64(ids->usable + GROWTH_IDS, wheel->info.max_timers);

	/* Another thread may have done it meanwhile. */
	if (wheel->info.timers == ids->usable && end > ids->usable) {
		wheel_unlock(wheel);
		err = ids_allocate(ids, end);
		if (!err && wheel->backend->reserve)
			err = wheel->backend->reserve(wheel, end);
		wheel_lock(wheel);
		if (!err)
			ids->usable = end;
	}
	pthread_mutex_unlock(&wheel->growth);
	return err;
}

/* Takes the highest id out of use, giving its timer a free one if it has a timer. */
static int retire_last_id(struct ktw *wheel)
{
	uint32_t last = wheel->ids.used - 1;
	struct timer *timer = ids_retire_last(&wheel->ids);

	return wheel->backend->retire ?
		       wheel->backend->retire(wheel, last, timer) :
		       0;
}

int ktw_trim(struct ktw *wheel)
{
	unsigned int steps = 0;
	int err = wheel_lock(wheel);
	uint32_t end;

	if (err)
		return err;
	wheel_unlock(wheel);
	pthread_mutex_lock(&wheel->growth);
	wheel_lock(wheel);
	while (!err && wheel->ids.used > wheel->info.timers) {
		err = retire_last_id(wheel);
		if (++steps % TRIM_STEP == 0)
			wheel_relock(wheel);
	}
	end = (wheel->ids.used + GROWTH_IDS - 1) / GROWTH_IDS * GROWTH_IDS;
	end = min_u64(end, wheel->ids.usable);
	wheel->ids.usable = end;
	wheel_unlock(wheel);

	ids_free_from(&wheel->ids, end);
	if (!err && wheel->backend->trim)
		err = wheel->backend->trim(wheel, end);
	pthread_mutex_unlock(&wheel->growth);
	return err;
}
