// SPDX-License-Identifier: MIT
#include "arm.h"
#include "backends/backend.h"
#include "driver.h"
#include "fallback.h"

void fallback_stop_sharing(struct ktw *wheel)
{
	uint32_t id;

	if (!share_has_begun(wheel))
		return;
	share_end(wheel);
	for (id = 0; id < wheel->ids.used; id++) {
		struct timer *timer = ids_entry(&wheel->ids, id)->timer;

		if (timer && timer_flags(timer) & TIMER_SHARED)
			timer_unshare(timer);
		shared_drop(wheel, id);
	}
	shared_flush(wheel);
}

/*
 * A program that polls the descriptor or has insisted on the module gets the error, unless
 * there is only the timer thread to give it to.
 */
static bool can_do_without(const struct ktw *wheel)
{
	return wheel->has_lock || !(wheel->watched || wheel->chosen);
}

int fallback_after_error_may_unlock(struct ktw *wheel, int err)
{
	if (err == -EINTR || !wheel->shared.queues || !can_do_without(wheel))
		return err;
	/* The number may be another wheel's by now. */
	if (err == -EBADF || err == -ENOTTY)
		descriptor_forget(&wheel->file);
	wheel_begin_resize_may_unlock(wheel);
	/* The program may have freed the timers of a closed wheel. */
	if (!wheel->closed) {
		fallback_stop_sharing(wheel);
		driver_stop(wheel);
		wheel->backend->close(wheel);
		descriptor_close(&wheel->file);
		memset(wheel->state, 0, sizeof(wheel->state));
		wheel->backend = &timerfd_backend;
		wheel->info.backend = KTW_BACKEND_TIMERFD;
		wheel->info.fallback_errno = -err;
	}
	wheel_end_resize(wheel);
	return 0;
}
