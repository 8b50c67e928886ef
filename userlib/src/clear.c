// SPDX-License-Identifier: MIT
/* Cancelling every timer of a wheel, including those of retries. */
#include "arm.h"
#include "backends/backend.h"
#include "retry.h"

void ktw_clear(struct ktw *wheel)
{
	uint32_t id;

	if (wheel_lock(wheel))
		return;
	for (id = 0; id < wheel->ids.used; id++) {
		struct timer *timer = ids_entry(&wheel->ids, id)->timer;

		if (timer) {
			timer_cancel(timer);
			wheel->backend->remove(wheel, timer);
			retry_cleared(timer);
		}
	}
	wheel->backend->cleared(wheel);
	wheel_unlock(wheel);
}
