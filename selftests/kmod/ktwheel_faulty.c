// SPDX-License-Identifier: GPL-2.0-only
/* Timer systems for the replay that are each wrong in one way. */
#include <ktwheel/replay.h>
#include <linux/module.h>

#include "compat.h"

static enum hrtimer_restart expired(struct hrtimer *timer)
{
	ktwheel_replay_expired(timer);
	return HRTIMER_NORESTART;
}

static void init(struct ktwheel_replay_run *run, void *timer)
{
	hrtimer_setup(timer, expired, CLOCK_MONOTONIC,
		      HRTIMER_MODE_ABS_PINNED_HARD);
}

static void arm(struct ktwheel_replay_run *run, void *timer, u64 deadline_ns,
		u64 slack_ns)
{
	hrtimer_start(timer, deadline_ns, HRTIMER_MODE_ABS_PINNED_HARD);
}

static void arm_early(struct ktwheel_replay_run *run, void *timer,
		      u64 deadline_ns, u64 slack_ns)
{
	arm(run, timer, deadline_ns - NSEC_PER_SEC, 0);
}

static void arm_never(struct ktwheel_replay_run *run, void *timer,
		      u64 deadline_ns, u64 slack_ns)
{
}

static void cancel(struct ktwheel_replay_run *run, void *timer)
{
	hrtimer_try_to_cancel(timer);
}

static void expire_anyway(struct ktwheel_replay_run *run, void *timer)
{
	arm(run, timer, 0, 0);
}

static void cancel_sync(struct ktwheel_replay_run *run, void *timer)
{
	hrtimer_cancel(timer);
}

static struct ktwheel_replay_ops systems[] = {
	{ .name = "early", .arm = arm_early, .cancel = cancel },
	{ .name = "lossy", .arm = arm_never, .cancel = cancel },
	{ .name = "stray", .arm = arm, .cancel = expire_anyway },
};

static void unregister_first(int count)
{
	while (count--)
		ktwheel_replay_unregister(&systems[count]);
}

static int __init faulty_init(void)
{
	int err, i;

	for (i = 0; i < ARRAY_SIZE(systems); i++) {
		systems[i].timer_size = sizeof(struct hrtimer);
		systems[i].init = init;
		systems[i].cancel_sync = cancel_sync;
		err = ktwheel_replay_register(&systems[i]);
		if (err) {
			unregister_first(i);
			return err;
		}
	}
	WARN_ON(ktwheel_replay_register(systems) != -EEXIST);
	WARN_ON(ktwheel_replay_register(&(struct ktwheel_replay_ops){
			"it's", .arm = arm, .cancel = cancel,
			.cancel_sync = cancel }) != -EINVAL);
	return 0;
}
module_init(faulty_init);

static void __exit faulty_exit(void)
{
	unregister_first(ARRAY_SIZE(systems));
}
module_exit(faulty_exit);

MODULE_DESCRIPTION("Faulty timer systems, to test ktwheel's replay");
MODULE_LICENSE("GPL");
