/* SPDX-License-Identifier: GPL-2.0-only */
/* ktwheel, timer_list and hrtimer behind one table of operations. */
#ifndef _KTWHEEL_REPLAY_SYSTEMS_H
#define _KTWHEEL_REPLAY_SYSTEMS_H

#include <ktwheel/kernel.h>
#include <linux/hrtimer.h>
#include <linux/timer.h>

#include "request.h"

struct replay_system;

/**
 * struct replay_timer - a timer of whichever system is being replayed
 * @system: the system
 * @ktwheel: the timer, on ktwheel
 * @list: the timer, on timer_list
 * @hrtimer: the timer, on hrtimer
 */
struct replay_timer {
	struct replay_system *system;
	union {
		struct ktwheel_timer ktwheel;
		struct timer_list list;
		struct hrtimer hrtimer;
	};
};

/**
 * struct replay_ops - the calls of one timer system
 * @init: prepares a timer
 * @arm: arms or moves it, for a time on %CLOCK_MONOTONIC
 * @cancel: cancels it, in any context
 * @cancel_sync: cancels it and waits for its callback
 */
struct replay_ops {
	void (*init)(struct replay_timer *timer);
	void (*arm)(struct replay_timer *timer, u64 deadline);
	void (*cancel)(struct replay_timer *timer);
	void (*cancel_sync)(struct replay_timer *timer);
};

/**
 * struct replay_system - a timer system, set up for one replay
 * @ops: its calls
 * @expired: set by the user, and called for each timer that expires
 * @wheel: ktwheel's wheel, or NULL
 * @mode: the mode of an hrtimer
 * @slack_ns: the slack of an hrtimer
 * @epoch_jiffies: a recent jiffy, from which those of timer_list are counted
 * @epoch_ns: when that jiffy began
 */
struct replay_system {
	struct replay_ops ops;
	void (*expired)(struct replay_timer *timer);
	struct ktwheel *wheel;
	enum hrtimer_mode mode;
	u64 slack_ns;
	unsigned long epoch_jiffies;
	u64 epoch_ns;
};

/* Sets up the system that @request names. Returns 0, -EINVAL or -ENOMEM. */
int replay_system_open(struct replay_system *system,
		       const struct ktwheel_replay_request *request);

/* Fills in what @request reports about ktwheel. No timer may be pending. */
void replay_system_close(struct replay_system *system,
			 struct ktwheel_replay_request *request);

#endif /* _KTWHEEL_REPLAY_SYSTEMS_H */
