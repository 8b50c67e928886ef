/* SPDX-License-Identifier: GPL-2.0-only */
/* Running timers' callbacks, and cancelling a timer whose callback may be running. */
#ifndef _KTWHEEL_CALLBACKS_H
#define _KTWHEEL_CALLBACKS_H

#include <linux/hrtimer.h>

/* The function of the engine's hrtimer, for each context that it can run in. */
enum hrtimer_restart ktwheel_callbacks_softirq(struct hrtimer *hrtimer);
enum hrtimer_restart ktwheel_callbacks_hardirq(struct hrtimer *hrtimer);

#endif /* _KTWHEEL_CALLBACKS_H */
