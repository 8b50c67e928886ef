// SPDX-License-Identifier: GPL-2.0-only
/* ktwheel, timer_list and hrtimer behind one set of calls. */
#include <linux/delay.h>
#include <linux/sched.h>

#include "bench.h"
#include "compat.h"

/* An hrtimer may be as late as ktwheel's tick, which lets it share interrupts too. */
#define SLACK_NS (1 << 16)

static struct ktwheel *wheel;
static enum hrtimer_mode high_res_mode;

/* timer_list counts in jiffies. This pair of readings converts to them. */
static u64 epoch_ns;
static unsigned long epoch_jiffies;

static void wheel_fired(struct ktwheel_timer *timer,
			const struct ktwheel_expiry *expiry)
{
	bench_note_expiry(container_of(timer, struct item, ktwheel), 0);
}

static void wheel_init(struct item *item)
{
	ktwheel_timer_init(&item->ktwheel, wheel, 0, wheel_fired);
}

static void wheel_arm(struct item *item, u64 time)
{
	ktwheel_arm_at(&item->ktwheel, time);
}

static void wheel_cancel(struct item *item, u64 time)
{
	ktwheel_cancel(&item->ktwheel);
}

static bool wheel_packet(struct item **peer, u64 now)
{
	ktwheel_arm_at(&peer[0]->ktwheel, now + KEEPALIVE_S * NSEC_PER_SEC);
	ktwheel_cancel(&peer[1]->ktwheel);
	return ktwheel_pending(&peer[2]->ktwheel);
}

static void list_fired(struct timer_list *timer)
{
	bench_note_expiry(container_of(timer, struct item, list), 0);
}

static void list_init(struct item *item)
{
	timer_setup(&item->list, list_fired, 0);
}

static void list_arm(struct item *item, u64 time)
{
	mod_timer(&item->list, time);
}

static void list_cancel(struct item *item, u64 time)
{
	timer_delete(&item->list);
}

static bool list_packet(struct item **peer, u64 now)
{
	mod_timer(&peer[0]->list, jiffies + KEEPALIVE_S * HZ);
	timer_delete(&peer[1]->list);
	return timer_pending(&peer[2]->list);
}

static u64 list_convert(u64 ns)
{
	return epoch_jiffies + 1 + (ns - epoch_ns) / TICK_NSEC;
}

static enum hrtimer_restart high_res_fired(struct hrtimer *timer)
{
	bench_note_expiry(container_of(timer, struct item, hrtimer), 0);
	return HRTIMER_NORESTART;
}

static void high_res_init(struct item *item)
{
	hrtimer_setup(&item->hrtimer, high_res_fired, CLOCK_MONOTONIC,
		      high_res_mode);
}

static void high_res_arm(struct item *item, u64 time)
{
	hrtimer_start_range_ns(&item->hrtimer, time, SLACK_NS, high_res_mode);
}

static void high_res_cancel(struct item *item, u64 time)
{
	hrtimer_try_to_cancel(&item->hrtimer);
}

static bool high_res_packet(struct item **peer, u64 now)
{
	high_res_arm(peer[0], now + KEEPALIVE_S * NSEC_PER_SEC);
	hrtimer_try_to_cancel(&peer[1]->hrtimer);
	return hrtimer_is_queued(&peer[2]->hrtimer);
}

static const struct subject subjects[] = {
	{ "ktwheel", wheel_init, wheel_arm, wheel_cancel, wheel_packet },
	{ "ktwheel-hard", wheel_init, wheel_arm, wheel_cancel, wheel_packet,
	  .hardirq = true },
	{ "timer_list", list_init, list_arm, list_cancel, list_packet,
	  .convert = list_convert },
	{ "hrtimer", high_res_init, high_res_arm, high_res_cancel,
	  high_res_packet, .hardirq = true },
	{ "hrtimer-soft", high_res_init, high_res_arm, high_res_cancel,
	  high_res_packet },
};

static void find_epoch(void)
{
	epoch_jiffies = jiffies + 1;
	while (time_before(jiffies, epoch_jiffies))
		udelay(10);
	epoch_jiffies = jiffies;
	epoch_ns = ktime_get_ns();
}

/* Gives each item a timer of the named kind. Returns the subject or an ERR_PTR(). */
const struct subject *bench_subject_open(const char *name)
{
	const struct subject *subject = subjects;
	unsigned int i;

	while (strcmp(subject->name, name))
		if (++subject == subjects + ARRAY_SIZE(subjects))
			return ERR_PTR(-EINVAL);
	high_res_mode = subject->hardirq ? HRTIMER_MODE_ABS_PINNED_HARD :
					   HRTIMER_MODE_ABS_PINNED_SOFT;
	wheel = ktwheel_create_flags(NULL, subject->hardirq ?
						   KTWHEEL_CREATE_HARDIRQ :
						   0);
	if (IS_ERR(wheel))
		return ERR_CAST(wheel);
	find_epoch();
	for (i = 0; i < bench_timers; i++)
		subject->init(bench_items[i]);
	return subject;
}

void bench_subject_close(const struct subject *subject)
{
	bench_sweep(subject, subject->cancel);
	/* The last callback may still be returning. */
	synchronize_rcu();
	ktwheel_destroy(wheel);
}

/* Makes the planned calls, which uses their times up, and returns the cost. */
u64 bench_sweep(const struct subject *subject,
		void (*call)(struct item *item, u64 time))
{
	struct call *next, *end = bench_calls + bench_timers;
	u64 start;

	for (next = bench_calls; subject->convert && next < end; next++)
		next->time = subject->convert(next->time);
	start = bench_cpu_ns();
	for (next = bench_calls; next < end; cond_resched()) {
		struct call *pause = min(next + 1024, end);

		/* With softirqs on, User-Mode Linux would step its clock at each reading. */
		local_bh_disable();
		for (; next < pause; next++)
			call(next->item, next->time);
		local_bh_enable();
	}
	return bench_cpu_ns() - start;
}
