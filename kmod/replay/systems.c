// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's own timers are pinned, so that their work stays on the measured CPU. */
#include <linux/jiffies.h>

#include "compat.h"
#include "systems.h"
#include "wheel/wheel.h"

static void do_nothing(struct replay_timer *timer)
{
}

static void arm_nothing(struct replay_timer *timer, u64 deadline)
{
}

static void wheel_expired(struct ktwheel_timer *inner,
			  const struct ktwheel_expiry *expiry)
{
	struct replay_timer *timer =
		container_of(inner, struct replay_timer, ktwheel);

	timer->system->expired(timer);
}

static void wheel_init(struct replay_timer *timer)
{
	ktwheel_timer_init(&timer->ktwheel, timer->system->wheel, 0,
			   wheel_expired);
}

static void wheel_arm(struct replay_timer *timer, u64 deadline)
{
	ktwheel_arm_at(&timer->ktwheel, deadline);
}

static void wheel_cancel(struct replay_timer *timer)
{
	ktwheel_cancel(&timer->ktwheel);
}

static void wheel_cancel_sync(struct replay_timer *timer)
{
	ktwheel_cancel_sync(&timer->ktwheel);
}

static void jiffy_expired(struct timer_list *inner)
{
	struct replay_timer *timer =
		container_of(inner, struct replay_timer, list);

	timer->system->expired(timer);
}

static void jiffy_init(struct replay_timer *timer)
{
	timer_setup(&timer->list, jiffy_expired, TIMER_PINNED);
}

/*
 * timer_list runs a timer in the jiffy after the one that it was given, at the
 * earliest. So rounding the deadline down makes it as punctual as it can be.
 */
static void jiffy_arm(struct replay_timer *timer, u64 deadline)
{
	const struct replay_system *system = timer->system;

	mod_timer(&timer->list,
		  system->epoch_jiffies +
			  (deadline - system->epoch_ns) / TICK_NSEC);
}

static void jiffy_cancel(struct replay_timer *timer)
{
	timer_delete(&timer->list);
}

static void jiffy_cancel_sync(struct replay_timer *timer)
{
	timer_delete_sync(&timer->list);
}

static enum hrtimer_restart high_res_expired(struct hrtimer *inner)
{
	struct replay_timer *timer =
		container_of(inner, struct replay_timer, hrtimer);

	timer->system->expired(timer);
	return HRTIMER_NORESTART;
}

static void high_res_init(struct replay_timer *timer)
{
	hrtimer_setup(&timer->hrtimer, high_res_expired, CLOCK_MONOTONIC,
		      timer->system->mode);
}

static void high_res_arm(struct replay_timer *timer, u64 deadline)
{
	hrtimer_start_range_ns(&timer->hrtimer, deadline,
			       timer->system->slack_ns, timer->system->mode);
}

static void high_res_cancel(struct replay_timer *timer)
{
	hrtimer_try_to_cancel(&timer->hrtimer);
}

static void high_res_cancel_sync(struct replay_timer *timer)
{
	hrtimer_cancel(&timer->hrtimer);
}

static const struct replay_ops all_ops[] = {
	[KTWHEEL_REPLAY_NOTHING] = { do_nothing, arm_nothing, do_nothing,
				     do_nothing },
	[KTWHEEL_REPLAY_KTWHEEL] = { wheel_init, wheel_arm, wheel_cancel,
				     wheel_cancel_sync },
	[KTWHEEL_REPLAY_TIMER_LIST] = { jiffy_init, jiffy_arm, jiffy_cancel,
					jiffy_cancel_sync },
	[KTWHEEL_REPLAY_HRTIMER] = { high_res_init, high_res_arm,
				     high_res_cancel, high_res_cancel_sync },
};

/* Waits for a jiffy to begin, and notes when it did. */
static void find_epoch(struct replay_system *system)
{
	unsigned long before = jiffies;

	while (!time_after(jiffies, before))
		cpu_relax();
	system->epoch_jiffies = jiffies;
	system->epoch_ns = ktime_get_ns();
}

int replay_system_open(struct replay_system *system,
		       const struct ktwheel_replay_request *request)
{
	struct ktwheel_config config = { .set = KTWHEEL_SET_TICK,
					 .tick_ns = request->tick_ns };

	if (request->system >= ARRAY_SIZE(all_ops) ||
	    request->tick_ns > KTWHEEL_TICK_MAX_NS)
		return -EINVAL;
	system->ops = all_ops[request->system];
	system->slack_ns = request->tick_ns;
	system->mode = request->hard ? HRTIMER_MODE_ABS_PINNED_HARD :
				       HRTIMER_MODE_ABS_PINNED_SOFT;
	find_epoch(system);
	if (request->system == KTWHEEL_REPLAY_KTWHEEL)
		system->wheel = ktwheel_create_flags(
			&config, request->hard ? KTWHEEL_CREATE_HARDIRQ : 0);
	return PTR_ERR_OR_ZERO(system->wheel);
}

void replay_system_close(struct replay_system *system,
			 struct ktwheel_replay_request *request)
{
	struct ktwheel_stats stats = {};

	if (system->wheel)
		ktwheel_get_stats(system->wheel, &stats);
	request->moves = stats.moves;
	request->slots = KTWHEEL_SLOTS;
	ktwheel_destroy(system->wheel);
}
