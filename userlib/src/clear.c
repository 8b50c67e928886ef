// SPDX-License-Identifier: MIT
/* Cancelling every timer of a wheel, including those of retries and datagrams. */
#include "arm.h"
#include "retry.h"
#include "send/datagram.h"
#include "wake.h"

void ktw_clear(struct ktw *wheel)
{
	uint32_t id;

	if (wheel_lock(wheel))
		return;
	for (id = 0; id < wheel->ids.used; id++) {
		struct timer *timer = ids_entry(&wheel->ids, id)->timer;

		if (timer) {
			timer_withdraw(timer);
			retry_cleared(timer);
			datagram_cleared(timer);
		}
		if (share_has_begun(wheel))
			shared_drop(wheel, id);
	}
	/* The module drops the cancelled timers now, so that it is idle afterwards. */
	if (share_has_begun(wheel))
		shared_flush(wheel);
	wake_catch_up(wheel);
	wheel_unlock(wheel);
}
