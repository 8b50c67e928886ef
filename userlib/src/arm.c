// SPDX-License-Identifier: MIT
#include "arm.h"
#include "backends/backend.h"
#include "due.h"
#include "jobs.h"
#include "period.h"

/* Discards an expiry whose callback has not started, wherever it is waiting. */
static void discard_expiry(struct ktw *wheel, struct timer *timer)
{
	if (timer_flags(timer) & TIMER_DUE)
		due_remove(wheel, timer);
	if (wheel->jobs)
		jobs_remove(timer);
}

static int arm_in_backend(struct ktw *wheel, struct timer *timer,
			  uint64_t deadline)
{
	timer->node.deadline = min_u64(deadline, KTWHEEL_END_OF_TIME);
	if (timer_flags(timer) & TIMER_EXACT) {
		wheel_note_order(wheel, timer);
		/*
		 * The timer thread chose its sleep for a later deadline. Wake it to
		 * choose again, or it would have no margin before this one.
		 */
		if (wheel->threads && deadline < wheel->spin_target) {
			wheel->spin_target = 0;
			wheel->backend->wake(wheel);
		}
	}
	return wheel->backend->arm(wheel, timer);
}

/* The grain that the timer has on its wheel without slack. */
static unsigned int finest_grain(const struct timer *timer)
{
	return timer_flags(timer) & TIMER_EXACT ? 0 : timer->wheel->tick_shift;
}

/* Sets the grain for a slack of 2^@slack_shift. Returns @flags with TIMER_SLACK to match. */
static unsigned int set_grain(struct timer *timer, unsigned int slack_shift,
			      unsigned int flags)
{
	unsigned int finest = finest_grain(timer);

	timer->node.grain = max_u64(slack_shift, finest);
	return slack_shift > finest ? flags | TIMER_SLACK :
				      flags & ~TIMER_SLACK;
}

void timer_set_slack(struct timer *timer, uint64_t slack)
{
	timer->slack_shift = __fls(slack | 1);
	if (max_u64(timer->slack_shift, finest_grain(timer)) !=
	    timer->node.grain)
		timer_set_flags(timer, timer_flags(timer) | TIMER_NEW_SLACK);
}

int timer_arm(struct timer *timer, uint64_t deadline, uint64_t period)
{
	struct ktw *wheel = timer->wheel;
	unsigned int flags;

	discard_expiry(wheel, timer);
	flags = timer_flags(timer) & ~(TIMER_PERIODIC | TIMER_EXTENDED);
	if (unlikely(flags & TIMER_NEW_SLACK))
		flags = set_grain(timer, timer->slack_shift,
				  (flags & ~TIMER_NEW_SLACK) | TIMER_NEW_GRAIN);
	if (period) {
		flags |= TIMER_PERIODIC;
		timer->node.period = period;
		timer->fraction = (struct fraction){ 0, 1 };
		timer->surplus = 0;
	}
	timer_set_flags(timer, flags);
	wheel->pending += !timer_pending(timer);
	return arm_in_backend(wheel, timer, deadline);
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
	if (unlikely(!wheel)) {
		timer->node.deadline = KTW_NEVER;
		return true;
	}
	discard_expiry(wheel, timer);
	wheel->pending--;
	timer->node.deadline = KTW_NEVER;
	wheel->backend->cancel(wheel, timer);
	return true;
}

/* As timer_deadline(). For a periodic timer it also stores that deadline's surplus. */
static uint64_t find_deadline(const struct timer *timer, uint32_t *surplus)
{
	unsigned int flags = timer_flags(timer);

	if (!timer_pending(timer) || timer->detached)
		return timer->node.deadline;
	if (flags & TIMER_EXTENDED)
		return min_u64(ktwheel_add_time(timer->node.deadline,
						timer->extension),
			       KTWHEEL_END_OF_TIME);
	if (flags & TIMER_PERIODIC && timer->job.expiry.count)
		return period_first_of(timer, &timer->job.expiry, surplus);
	return timer->node.deadline;
}

uint64_t timer_deadline(const struct timer *timer)
{
	uint32_t surplus;

	return find_deadline(timer, &surplus);
}

int timer_attach(struct timer *timer, struct ktw *wheel)
{
	unsigned int flags = timer_flags(timer) | TIMER_LIVE;
	unsigned int slack_shift = timer->slack_shift;

	timer->detached = false;
	timer_set_wheel(timer, wheel);
	timer->job = (struct job){ 0 };
	/* A slack that was set after the arming must still wait for the next. */
	if (flags & TIMER_NEW_SLACK)
		slack_shift = flags & TIMER_SLACK ? timer->node.grain : 0;
	timer_set_flags(timer, set_grain(timer, slack_shift, flags));
	wheel->info.timers++;
	if (!timer_pending(timer))
		return 0;
	wheel->pending++;
	return arm_in_backend(wheel, timer, timer->node.deadline);
}

static inline void leave_wheel(struct timer *timer)
{
	struct ktw *wheel = timer->wheel;

	timer_cancel(timer);
	wheel->backend->remove(wheel, timer);
	ids_release(&wheel->ids, timer->node.id);
	wheel->info.timers--;
}

void timer_detach(struct timer *timer)
{
	uint32_t surplus = timer->surplus;
	uint64_t deadline = find_deadline(timer, &surplus);

	leave_wheel(timer);
	timer_set_flags(timer,
			timer_flags(timer) & ~(TIMER_LIVE | TIMER_EXTENDED |
					       TIMER_NEW_GRAIN));
	timer->node.deadline = deadline;
	timer->node.due = KTW_NEVER;
	timer->surplus = surplus;
	timer->runner = 0;
	timer->clock = timer->wheel->clock;
	timer->detached = true;
	timer_set_wheel(timer, NULL);
}

void timer_destroy(struct timer *timer)
{
	leave_wheel(timer);
	timer_mark_destroyed(timer);
}

static bool expire_extended(struct ktw *wheel, struct timer *timer,
			    struct ktw_expiry *expiry, uint64_t now)
{
	uint64_t deadline =
		ktwheel_add_time(expiry->deadline_ns, timer->extension);

	timer_set_flags(timer, timer_flags(timer) & ~TIMER_EXTENDED);
	if (deadline > now) {
		/* The statistics must not count this as an expiry. */
		wheel->due.added--;
		wheel->due.removed--;
		arm_in_backend(wheel, timer, deadline);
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
	arm_in_backend(wheel, timer, period_next(timer, expiry, now));
	return true;
}
