// SPDX-License-Identifier: MIT
#include "arm.h"
#include "period.h"
#include "wake.h"

int timer_lock_slowly(const struct timer *timer)
{
	struct ktw *wheel;

	while ((wheel = timer_wheel(timer))) {
		bool orphan;

		if (wheel_is_parents(wheel))
			return timer_is_on(timer, wheel) ? -ECHILD : -EINVAL;
		wheel_relock(wheel);
		if (timer_is_on(timer, wheel))
			return 0;
		orphan = timer_wheel(timer) == wheel;
		wheel_unlock(wheel);
		if (orphan)
			break;
	}
	return -EINVAL;
}

int timer_file(struct timer *timer)
{
	core_file(timer->wheel, timer);
	return wake_after_change(timer->wheel);
}

int timer_file_first(struct timer *timer)
{
	timer->wheel->plan.stale = true;
	return timer_file(timer);
}

static noinline int slot_joined(struct timer *timer,
				const struct ktwheel_level *level)
{
	struct ktw *wheel = timer->wheel;

	/* A timer on level 0 is behind the one that the plan is for. */
	if (!level->number) {
		ktwheel_wheel_fine_slot_joined(&wheel->core, timer->node.due);
		return 0;
	}
	ktwheel_wheel_slot_joined(&wheel->core, &timer->node, level);
	core_plan_cascades(wheel);
	return wake_after_change(wheel);
}

static noinline int file_slowly(struct timer *timer)
{
	if (!timer_flags(timer) && timer->node.place == KTWHEEL_NODE_IDLE)
		return timer_file_or_share(timer);
	return timer_file(timer);
}

/* Every call that this makes is a tail call, so it needs no stack frame. */
int timer_file_quickly(struct timer *timer, uint64_t deadline,
		       struct ktw *wheel)
{
	struct ktwheel_wheel *core = &wheel->core;
	struct ktwheel_node *node = &timer->node;
	uint64_t due = ((deadline - 1) | (wheel->info.tick_ns - 1)) + 1;
	const struct ktwheel_level *level;

	if (unlikely(deadline <= wheel->plan.ahead))
		return file_slowly(timer);
	if (due == node->due)
		return 0;
	if (!ktwheel_wheel_fits(core, ktwheel_wheel_level(core, due), due))
		return file_slowly(timer);
	level = ktwheel_wheel_level(core, due);
	if (likely(ktwheel_node_in_slot(node))) {
		if (unlikely(ktwheel_node_is_alone(core, node)))
			return timer_file(timer);
		ktwheel_stack_remove(&core->stacks, node);
	} else if (likely(node->place == KTWHEEL_NODE_IDLE &&
			  share_is_paused(wheel))) {
		core->stats.live++;
	} else {
		return file_slowly(timer);
	}
	node->due = due;
	core->stats.arms++;
	if (unlikely(ktwheel_level_add(core, level, node, due)))
		return slot_joined(timer, level);
	return 0;
}

/* Takes a timer out of the module's hands, or out of the due queue. */
static void take_back(struct ktw *wheel, struct timer *timer)
{
	unsigned int flags = timer_flags(timer);

	if (flags & TIMER_SHARED)
		shared_store(wheel, ids_id_of(&wheel->ids, timer), KTW_NEVER);
	if (flags & TIMER_DUE) {
		due_remove(wheel, timer);
		wheel->plan.stale = true;
	}
	timer_set_flags(timer,
			flags & ~(TIMER_SHARED | TIMER_DUE | TIMER_HELD));
}

int timer_unshare(struct timer *timer)
{
	take_back(timer->wheel, timer);
	return timer_pending(timer) ? timer_file(timer) : 0;
}

int timer_file_or_share(struct timer *timer)
{
	struct ktw *wheel = timer->wheel;
	uint32_t id;

	if (!share_suits(wheel, timer->node.deadline))
		return timer_file(timer);
	id = ids_id_of(&wheel->ids, timer);
	timer_set_flags(timer, TIMER_SHARED);
	shared_link(wheel, timer, id);
	if (shared_bring_forward(timer) || shared_queue(wheel, timer, id))
		return 0;
	return timer_unshare(timer);
}

int timer_file_again(struct timer *timer)
{
	struct ktw *wheel = timer->wheel;

	if (share_suits(wheel, timer->node.deadline) &&
	    shared_queue(wheel, timer, ids_id_of(&wheel->ids, timer)))
		return 0;
	return timer_unshare(timer);
}

/* Gives a timer a new deadline, and files it for that if it must. */
static int set_deadline(struct ktw *wheel, struct timer *timer,
			uint64_t deadline)
{
	struct ktwheel_node *node = &timer->node;
	uint64_t old = node->deadline;
	unsigned int flags = timer_flags(timer);

	node->deadline = min_u64(deadline, KTWHEEL_END_OF_TIME);
	if (flags == TIMER_SHARED)
		return shared_change(timer, old) ? 0 : timer_file_again(timer);
	if (flags & (TIMER_SHARED | TIMER_DUE | TIMER_HELD))
		take_back(wheel, timer);
	else if (old <= wheel->plan.first)
		wheel->plan.stale = true;
	/* The core reads the deadline again at the due time that it has. */
	else if (node->deadline >= node->due &&
		 !(flags & (TIMER_EXACT | TIMER_SLACK)))
		return 0;
	if (flags & TIMER_EXACT)
		ids_entry(&wheel->ids, ids_id_of(&wheel->ids, timer))->order =
			++wheel->armings;
	else if (!flags && node->place == KTWHEEL_NODE_IDLE)
		return timer_file_or_share(timer);
	return timer_file(timer);
}

/* The grain that the timer has on its wheel without slack. */
static unsigned int finest_grain(const struct timer *timer)
{
	return timer_flags(timer) & TIMER_EXACT ? 0 : timer->wheel->core.shift;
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
		timer_set_flags(timer, timer_flags(timer) | TIMER_REVIEW);
}

void timer_mute(struct timer *timer, pthread_t thread)
{
	timer->muted = thread;
	if (thread)
		timer_set_flags(timer, timer_flags(timer) | TIMER_REVIEW);
}

bool timer_review(struct timer *timer)
{
	unsigned int flags = timer_flags(timer);

	if (!timer->muted)
		flags &= ~TIMER_REVIEW;
	else if (pthread_equal(timer->muted, pthread_self()))
		return false;
	timer_set_flags(timer, set_grain(timer, timer->slack_shift, flags));
	return true;
}

int timer_begin(struct timer *timer, uint64_t deadline)
{
	struct ktw *wheel = timer->wheel;

	wheel->pending += !timer_pending(timer);
	return set_deadline(wheel, timer, deadline);
}

bool timer_cancel(struct timer *timer)
{
	struct ktw *wheel = timer->wheel;
	uint64_t old = timer->node.deadline;

	if (old == KTW_NEVER)
		return false;
	if (unlikely(!wheel)) {
		timer->node.deadline = KTW_NEVER;
		return true;
	}
	take_back(wheel, timer);
	timer->node.deadline = KTW_NEVER;
	wheel->pending--;
	/* Any other timer stays filed, and is dropped when a pass next meets it. */
	if (old <= wheel->plan.first || timer_flags(timer) & TIMER_EXACT) {
		core_remove(wheel, timer);
		wake_after_change(wheel);
	}
	return true;
}

void timer_withdraw(struct timer *timer)
{
	timer_cancel(timer);
	take_back(timer->wheel, timer);
	core_remove(timer->wheel, timer);
}

void timer_refuse(struct timer *timer, struct ktw *wheel)
{
	bool on_wheel = false;

	if (!wheel_lock(wheel)) {
		uint32_t id = ids_id_of(&wheel->ids, timer);

		on_wheel = wheel->info.timers && id < wheel->ids.used &&
			   ids_entry(&wheel->ids, id)->timer == timer;
		wheel_unlock(wheel);
	}
	if (!on_wheel)
		*timer = (struct timer){ 0 };
}

int timer_attach(struct timer *timer, struct ktw *wheel)
{
	unsigned int flags = timer_flags(timer);
	unsigned int slack_shift = timer->slack_shift;
	uint64_t deadline = timer->node.deadline;

	RACY_STORE(timer->detached, false);
	timer_set_wheel(timer, wheel);
	/* A slack that was set after the arming must still wait for the next. */
	if (flags & TIMER_REVIEW)
		slack_shift = flags & TIMER_SLACK ? timer->node.grain : 0;
	timer_set_flags(timer, set_grain(timer, slack_shift, flags));
	wheel->info.timers++;
	if (deadline == KTW_NEVER)
		return 0;
	wheel->pending++;
	timer->node.deadline = KTW_NEVER;
	return set_deadline(wheel, timer, deadline);
}

static inline void leave_wheel(struct timer *timer)
{
	struct ktw *wheel = timer->wheel;

	timer_withdraw(timer);
	ids_release(&wheel->ids, ids_id_of(&wheel->ids, timer));
	wheel->info.timers--;
}

void timer_detach(struct timer *timer)
{
	uint64_t deadline = timer->node.deadline;

	leave_wheel(timer);
	timer->node.deadline = deadline;
	timer->runner = 0;
	timer->muted = 0;
	timer->clock = timer->wheel->clock;
	RACY_STORE(timer->detached, true);
	timer_set_wheel(timer, NULL);
}

void timer_destroy(struct timer *timer)
{
	leave_wheel(timer);
	timer_mark_destroyed(timer);
}

void timer_start_callback(struct timer *timer, struct ktw_expiry *expiry)
{
	unsigned int flags = timer_flags(timer) & ~TIMER_DUE;
	struct ktw *wheel = timer->wheel;
	uint64_t deadline = timer->node.deadline, now = wheel_time(wheel);

	*expiry = (struct ktw_expiry){ deadline,
				       max_u64(wheel->due.found_at, deadline),
				       1 };
	/* If periods were missed, lateness is counted from the first of them. */
	wheel_count_lateness(wheel, now - deadline);
	timer_set_flags(timer, flags);
	timer->node.due = KTW_NEVER;
	timer->node.deadline = KTW_NEVER;
	if (!(flags & TIMER_PERIODIC)) {
		wheel->pending--;
		return;
	}
	now = min_u64(max_u64(now, expiry->fired_ns), KTWHEEL_END_OF_TIME - 1);
	deadline =
		min_u64(period_next(timer, expiry, now), KTWHEEL_END_OF_TIME);
	if (flags == TIMER_PERIODIC) {
		timer->node.deadline = deadline;
		timer_file_quickly(timer, deadline, wheel);
	} else {
		set_deadline(wheel, timer, deadline);
	}
}

void timer_hold(struct timer *timer)
{
	timer_set_flags(timer, (timer_flags(timer) & ~TIMER_DUE) | TIMER_HELD);
	timer->node.due = KTW_NEVER;
}

void timer_release_if_held(struct timer *timer)
{
	unsigned int flags = timer_flags(timer);

	if (!(flags & TIMER_HELD))
		return;
	timer_set_flags(timer, (flags & ~TIMER_HELD) | TIMER_DUE);
	ktwheel_list_append(&timer->wheel->due.list, &timer->node.link);
	timer->wheel->due.removed--;
}
