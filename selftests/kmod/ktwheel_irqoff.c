// SPDX-License-Identifier: GPL-2.0-only
/*
 * Measures how long interrupts stay off: a hard hrtimer asks for one every few
 * microseconds and notes how late the latest came. Writing "worst_ns" resets it.
 */
#include <linux/hrtimer.h>
#include <linux/module.h>

#include "compat.h"

#define PAUSE_NS 3001

/*
 * A sample that had to wait for the scheduler's tick measures that, and is dropped. So are
 * the next few. If the tick, this probe and another hrtimer follow each other within one
 * interrupt, the kernel takes that for a hang, and puts the next interrupt off.
 */
#define AFTER_TICK_NS 20000

static unsigned long worst_ns;
module_param(worst_ns, ulong, 0644);

static struct hrtimer probe;
static unsigned long last_jiffies;
static ktime_t tick_over;

static enum hrtimer_restart sample(struct hrtimer *timer)
{
	ktime_t now = ktime_get();
	unsigned long late = now - hrtimer_get_expires(timer);
	unsigned long jiffy = jiffies;

	if (jiffy != last_jiffies)
		tick_over = now + AFTER_TICK_NS;
	if (hrtimer_get_expires(timer) > tick_over &&
	    late > READ_ONCE(worst_ns))
		WRITE_ONCE(worst_ns, late);
	last_jiffies = jiffy;
	hrtimer_set_expires(timer, now + PAUSE_NS);
	return HRTIMER_RESTART;
}

static int __init irqoff_init(void)
{
	hrtimer_setup(&probe, sample, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	hrtimer_start(&probe, PAUSE_NS, HRTIMER_MODE_REL_HARD);
	return 0;
}
module_init(irqoff_init);

static void __exit irqoff_exit(void)
{
	hrtimer_cancel(&probe);
}
module_exit(irqoff_exit);

MODULE_DESCRIPTION("Probe for long stretches with interrupts off");
MODULE_LICENSE("GPL");
