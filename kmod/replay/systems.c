// SPDX-License-Identifier: GPL-2.0-only
/* All timers are pinned, so that their work stays on the measured CPU. */
#include <ktwheel/kernel.h>
#include <ktwheel/replay.h>
#include <linux/jiffies.h>

#include "compat.h"
#include "systems.h"
#include "wheel/wheel.h"

static void wheel_expired(struct ktwheel_timer *timer,
			  const struct ktwheel_expiry *expiry)
{
	ktwheel_replay_expired(timer);
}

static int wheel_open(struct ktwheel_replay_run *run)
{
	const struct ktwheel_config config = {
		.set = KTWHEEL_SET_TICK,
		/* A wheel's finest tick is had by asking for a little more. */
		.tick_ns = max_t(u64, run->tick_ns, KTWHEEL_TICK_MIN_NS),
	};
	struct ktwheel **wheel = run->state;

	*wheel = ktwheel_create_on(&config,
				   run->hard ? KTWHEEL_CREATE_HARDIRQ : 0,
				   raw_smp_processor_id());
	return PTR_ERR_OR_ZERO(*wheel);
}

static void wheel_close(struct ktwheel_replay_run *run)
{
	struct ktwheel **wheel = run->state;
	struct ktwheel_stats stats;

	ktwheel_get_stats(*wheel, &stats);
	run->moves = stats.moves;
	run->slots = KTWHEEL_SLOTS;
	ktwheel_destroy(*wheel);
}

static void wheel_init(struct ktwheel_replay_run *run, void *timer)
{
	struct ktwheel **wheel = run->state;

	ktwheel_timer_init(timer, *wheel, 0, wheel_expired);
}

static void wheel_arm(struct ktwheel_replay_run *run, void *timer,
		      u64 deadline_ns, u64 slack_ns)
{
	/* A program seldom changes a timer's slack, and makes no call unless it does. */
	if (unlikely(((struct ktwheel_timer *)timer)->slack_ns != slack_ns))
		ktwheel_timer_set_slack(timer, slack_ns);
	ktwheel_arm_at(timer, deadline_ns);
}

static void wheel_cancel(struct ktwheel_replay_run *run, void *timer)
{
	ktwheel_cancel(timer);
}

static const struct ktwheel_replay_ops wheel_ops = {
	.name = "ktwheel",
	.state_size = sizeof(struct ktwheel *),
	.timer_size = sizeof(struct ktwheel_timer),
	.open = wheel_open,
	.close = wheel_close,
	.init = wheel_init,
	.arm = wheel_arm,
	.cancel = wheel_cancel,
};

static enum hrtimer_restart high_res_expired(struct hrtimer *timer)
{
	ktwheel_replay_expired(timer);
	return HRTIMER_NORESTART;
}

static enum hrtimer_mode high_res_mode(const struct ktwheel_replay_run *run)
{
	return run->hard ? HRTIMER_MODE_ABS_PINNED_HARD :
			   HRTIMER_MODE_ABS_PINNED_SOFT;
}

static void high_res_init(struct ktwheel_replay_run *run, void *timer)
{
	hrtimer_setup(timer, high_res_expired, CLOCK_MONOTONIC,
		      high_res_mode(run));
}

static void high_res_arm(struct ktwheel_replay_run *run, void *timer,
			 u64 deadline_ns, u64 slack_ns)
{
	hrtimer_start_range_ns(timer, deadline_ns, max(slack_ns, run->tick_ns),
			       high_res_mode(run));
}

static void high_res_cancel(struct ktwheel_replay_run *run, void *timer)
{
	hrtimer_try_to_cancel(timer);
}

static void high_res_cancel_sync(struct ktwheel_replay_run *run, void *timer)
{
	hrtimer_cancel(timer);
}

static const struct ktwheel_replay_ops high_res_ops = {
	.name = "hrtimer",
	.timer_size = sizeof(struct hrtimer),
	.init = high_res_init,
	.arm = high_res_arm,
	.cancel = high_res_cancel,
	.cancel_sync = high_res_cancel_sync,
};

/**
 * struct epoch - the jiffy from which a run counts those of timer_list
 * @number: the value of jiffies
 * @ns: the last time that was seen before it began
 */
struct epoch {
	unsigned long number;
	u64 ns;
};

static void jiffy_expired(struct timer_list *timer)
{
	ktwheel_replay_expired(timer);
}

static int jiffy_open(struct ktwheel_replay_run *run)
{
	struct epoch *epoch = run->state;
	u64 now = ktime_get_ns();
	unsigned long before = jiffies;

	do {
		epoch->ns = now;
		now = ktime_get_ns();
		epoch->number = jiffies;
	} while (epoch->number == before);
	return 0;
}

static void jiffy_init(struct ktwheel_replay_run *run, void *timer)
{
	timer_setup((struct timer_list *)timer, jiffy_expired, TIMER_PINNED);
}

/*
 * timer_list runs a timer in the jiffy after the one that it was given, at the earliest. So
 * rounding the deadline down makes it as punctual as it can be. It has no slack.
 */
static void jiffy_arm(struct ktwheel_replay_run *run, void *timer,
		      u64 deadline_ns, u64 slack_ns)
{
	const struct epoch *epoch = run->state;

	mod_timer(timer, epoch->number + (deadline_ns - epoch->ns) / TICK_NSEC);
}

static void jiffy_cancel(struct ktwheel_replay_run *run, void *timer)
{
	timer_delete(timer);
}

static void jiffy_cancel_sync(struct ktwheel_replay_run *run, void *timer)
{
	timer_delete_sync(timer);
}

static const struct ktwheel_replay_ops jiffy_ops = {
	.name = "timer_list",
	.state_size = sizeof(struct epoch),
	.timer_size = sizeof(struct timer_list),
	.own_tick_ns = TICK_NSEC,
	.open = jiffy_open,
	.init = jiffy_init,
	.arm = jiffy_arm,
	.cancel = jiffy_cancel,
	.cancel_sync = jiffy_cancel_sync,
};

int replay_register_systems(void)
{
	int err = ktwheel_replay_register(&wheel_ops);

	if (!err)
		err = ktwheel_replay_register(&high_res_ops);
	return err ?: ktwheel_replay_register(&jiffy_ops);
}
