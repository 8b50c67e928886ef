// SPDX-License-Identifier: MIT
#include "arm.h"
#include "backends/backend.h"
#include "due.h"
#include "jobs.h"
#include "period.h"

/* Takes back an expiry whose callback has not started. */
static void retract_expiry(struct ktw *wheel, struct timer *timer)
{
	if (timer_flags(timer) & TIMER_DUE)
		due_remove(wheel, timer);
	if (wheel->jobs)
		jobs_retract(timer);
}

static int file(struct ktw *wheel, struct timer *timer, uint64_t deadline)
{
	timer->node.deadline = min_u64(deadline, KTWHEEL_END_OF_TIME);
	if (timer_flags(timer) & TIMER_EXACT) {
		wheel_note_order(wheel, timer);
		/* The backend would wake the thread with no margin to spin in. */
		if (wheel->threads && deadline < wheel->awaited) {
			wheel->awaited = 0;
			wheel->backend->wake(wheel);
		}
	}
	return wheel->backend->file(wheel, timer);
}

/* Returns the timer's new flags. */
static unsigned int apply_slack(const struct ktw *wheel, struct timer *timer,
				unsigned int flags)
{
	flags = (flags & ~(TIMER_NEW_SLACK | TIMER_SLACK)) | TIMER_NEW_GRAIN;
	timer->node.grain = timer->next_grain;
	if (timer->node.grain !=
	    ktwheel_grain(wheel->tick_shift, flags & TIMER_EXACT, 0))
		flags |= TIMER_SLACK;
	return flags;
}

int timer_arm(struct timer *timer, uint64_t deadline, uint64_t period)
{
	struct ktw *wheel = timer->wheel;
	unsigned int flags;

	retract_expiry(wheel, timer);
	flags = timer_flags(timer) & ~(TIMER_PERIODIC | TIMER_EXTENDED);
	if (unlikely(flags & TIMER_NEW_SLACK))
		flags = apply_slack(wheel, timer, flags);
	if (period) {
		flags |= TIMER_PERIODIC;
		timer->node.period = period;
		timer->fraction = (struct fraction){ 0, 1 };
		timer->surplus = 0;
	}
	timer_set_flags(timer, flags);
	wheel->pending += !timer_pending(timer);
	return file(wheel, timer, deadline);
}

void timer_extend(struct timer *timer, uint64_t extension)
{
	timer->extension = extension;
	timer_set_flags(timer, timer_flags(timer) | TIMER_EXTENDED);
}

bool timer_cancel(struct timer *timer)
{
	struct ktw *wheel = timer->wheel;

	if (!timer_pending(timer))
		return false;
	retract_expiry(wheel, timer);
	wheel->pending--;
	timer->node.deadline = KTW_NEVER;
	wheel->backend->cancel(wheel, timer);
	return true;
}

void timer_release(struct timer *timer)
{
	struct ktw *wheel = timer->wheel;

	timer_cancel(timer);
	wheel->backend->forget(wheel, timer);
	ids_release(&wheel->ids, timer->node.id);
	wheel->info.timers--;
	timer_set_flags(timer, 0);
	timer->wheel = NULL;
}

static bool expire_extended(struct ktw *wheel, struct timer *timer,
			    struct ktw_expiry *expiry, uint64_t now)
{
	uint64_t deadline =
		ktwheel_add_time(expiry->deadline_ns, timer->extension);

	timer_set_flags(timer, timer_flags(timer) & ~TIMER_EXTENDED);
	if (deadline > now) {
		/* It has not fallen due, so it is not to be counted. */
		wheel->due.added--;
		wheel->due.removed--;
		file(wheel, timer, deadline);
		return false;
	}
	timer->node.deadline = deadline;
	expiry->deadline_ns = deadline;
	expiry->fired_ns = max_u64(expiry->fired_ns, deadline);
	return true;
}

bool timer_expire(struct timer *timer, struct ktw_expiry *expiry)
{
	unsigned int flags = timer_flags(timer) & ~TIMER_DUE;
	struct ktw *wheel = timer->wheel;
	uint64_t now;

	*expiry =
		(struct ktw_expiry){ timer->node.deadline, timer->node.due, 1 };
	timer->node.due = KTW_NEVER;
	timer_set_flags(timer, flags);
	if (!(flags & (TIMER_PERIODIC | TIMER_EXTENDED)))
		return true;

	now = max_u64(wheel_time(wheel), expiry->fired_ns);
	now = min_u64(now, KTWHEEL_END_OF_TIME - 1);
	if (flags & TIMER_EXTENDED)
		return expire_extended(wheel, timer, expiry, now);
	file(wheel, timer, period_next(timer, expiry, now));
	return true;
}
