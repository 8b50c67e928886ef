// SPDX-License-Identifier: GPL-2.0-only
/*
 * The same workloads on ktwheel, timer_list and hrtimer. Loading the module runs
 * them for one subject, and leaves lines of "METRIC VALUE" in its parameter
 * "results". Costs are nanoseconds, or instructions under "--icount".
 */
#include <ktwheel/kernel.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/kernel_stat.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/tick.h>
#include <linux/timer.h>
#include <linux/vmalloc.h>

#include "compat.h"

/* The mean time between expiries. */
#define SPACING_NS 2000

static char *subject_name = "ktwheel";
module_param_named(subject, subject_name, charp, 0444);
MODULE_PARM_DESC(subject,
		 "ktwheel, ktwheel-hard, timer_list, hrtimer or hrtimer-soft");

static unsigned int timers = 100000;
module_param(timers, uint, 0444);
MODULE_PARM_DESC(timers, "how many timers, at most 10000000");

static char results[256];
module_param_string(results, results, sizeof(results), 0444);

struct item {
	union {
		struct ktwheel_timer ktwheel;
		struct timer_list list;
		struct hrtimer hrtimer;
	};
	u64 deadline;
};

static struct item *items;
static struct ktwheel *wheel;
static enum hrtimer_mode high_res_mode;
static struct rnd_state random;
static atomic_t fired, early;
static atomic64_t worst_ns;

/* timer_list counts in jiffies. This pair of readings converts to them. */
static u64 epoch_ns;
static unsigned long epoch_jiffies;

static void note_expiry(const struct item *item)
{
	s64 late = ktime_get_ns() - item->deadline;

	if (late < 0)
		atomic_inc(&early);
	if (late > atomic64_read(&worst_ns))
		atomic64_set(&worst_ns, late);
	atomic_inc(&fired);
}

static void wheel_fired(struct ktwheel_timer *timer,
			const struct ktwheel_expiry *expiry)
{
	note_expiry(container_of(timer, struct item, ktwheel));
}

static void wheel_init(struct item *item)
{
	ktwheel_timer_init(&item->ktwheel, wheel, 0, wheel_fired);
}

static void wheel_arm(struct item *item)
{
	ktwheel_arm_at(&item->ktwheel, item->deadline);
}

static void wheel_cancel(struct item *item)
{
	ktwheel_cancel(&item->ktwheel);
}

static void list_fired(struct timer_list *timer)
{
	note_expiry(container_of(timer, struct item, list));
}

static void list_init(struct item *item)
{
	timer_setup(&item->list, list_fired, 0);
}

static void list_arm(struct item *item)
{
	mod_timer(&item->list,
		  epoch_jiffies + 1 + (item->deadline - epoch_ns) / TICK_NSEC);
}

static void list_cancel(struct item *item)
{
	timer_delete(&item->list);
}

static enum hrtimer_restart high_res_fired(struct hrtimer *timer)
{
	note_expiry(container_of(timer, struct item, hrtimer));
	return HRTIMER_NORESTART;
}

static void high_res_init(struct item *item)
{
	hrtimer_setup(&item->hrtimer, high_res_fired, CLOCK_MONOTONIC,
		      high_res_mode);
}

/* It may be as late as ktwheel, which lets it share interrupts too. */
static void high_res_arm(struct item *item)
{
	hrtimer_start_range_ns(&item->hrtimer, item->deadline, 1 << 16,
			       high_res_mode);
}

static void high_res_cancel(struct item *item)
{
	hrtimer_try_to_cancel(&item->hrtimer);
}

static void nothing(struct item *item)
{
}

static const struct subject {
	const char *name;
	void (*init)(struct item *item);
	void (*arm)(struct item *item);
	void (*cancel)(struct item *item);
	bool hardirq;
} subjects[] = {
	{ "ktwheel", wheel_init, wheel_arm, wheel_cancel },
	{ "ktwheel-hard", wheel_init, wheel_arm, wheel_cancel, true },
	{ "timer_list", list_init, list_arm, list_cancel },
	{ "hrtimer", high_res_init, high_res_arm, high_res_cancel, true },
	{ "hrtimer-soft", high_res_init, high_res_arm, high_res_cancel },
};

static void report(const char *metric, s64 value)
{
	size_t length = strlen(results);

	scnprintf(results + length, sizeof(results) - length, "%s %lld\n",
		  metric, value);
}

/* Times @call on each timer, in a scattered order, with a random deadline. */
static noinline u64 sweep(void (*call)(struct item *item), u64 first, u64 span)
{
	u64 start = ktime_get_ns(), i;

	OPTIMIZER_HIDE_VAR(call);
	for (i = 0; i < timers; i++) {
		/* The factor is a prime above any number of timers. */
		struct item *item = &items[i * 15485863 % timers];

		item->deadline =
			first +
			mul_u64_u32_shr(span, prandom_u32_state(&random), 32);
		call(item);
		if (i % 1024 == 0)
			cond_resched();
	}
	return ktime_get_ns() - start;
}

static void measure_call(const char *metric, void (*call)(struct item *item))
{
	u64 first = ktime_get_ns() + 60 * NSEC_PER_SEC, span = first - epoch_ns;
	s64 loop = sweep(nothing, first, span);

	report(metric, ((s64)sweep(call, first, span) - loop) / timers);
}

/* The time that all CPUs spend working while this thread sleeps. */
static s64 busy_until(u64 end)
{
	s64 busy = 0;
	u64 wall;
	int cpu;

	for_each_online_cpu(cpu)
		busy += get_cpu_idle_time_us(cpu, &wall) - wall;
	msleep((end - min(end, ktime_get_ns())) / NSEC_PER_MSEC);
	for_each_online_cpu(cpu)
		busy -= get_cpu_idle_time_us(cpu, &wall) - wall;
	return busy * NSEC_PER_USEC;
}

static int measure_expiry(const struct subject *subject)
{
	u64 delay = 600 * NSEC_PER_MSEC + timers * 2000ULL;
	u64 span = (u64)timers * SPACING_NS;
	/* Time for an eighth of lateness, and for a backlog. */
	u64 length = (delay + span) * 5 / 4 + timers * 1000ULL;
	u64 start = ktime_get_ns();
	s64 busy;

	sweep(subject->arm, start + delay, span);
	busy = busy_until(start + length);
	while (atomic_read(&fired) < timers)
		busy += busy_until(ktime_get_ns() + 20 * NSEC_PER_MSEC);
	busy -= busy_until(ktime_get_ns() + length);

	report("expire", busy / timers);
	report("worst-late", atomic64_read(&worst_ns));
	report("longest-delay", delay + span);
	return atomic_read(&early) ? -ETIME : 0;
}

static void find_epoch(void)
{
	epoch_jiffies = jiffies + 1;
	while (time_before(jiffies, epoch_jiffies))
		cpu_relax();
	epoch_jiffies = jiffies;
	epoch_ns = ktime_get_ns();
}

static int __init bench_init(void)
{
	const struct subject *subject = subjects;
	unsigned int i;
	int err;

	while (strcmp(subject->name, subject_name))
		if (++subject == subjects + ARRAY_SIZE(subjects))
			return -EINVAL;
	if (!timers || timers > 10000000)
		return -EINVAL;
	items = vzalloc(array_size(timers, sizeof(*items)));
	if (!items)
		return -ENOMEM;
	high_res_mode = subject->hardirq ? HRTIMER_MODE_ABS_HARD :
					   HRTIMER_MODE_ABS_SOFT;
	wheel = ktwheel_create_flags(NULL, subject->hardirq ?
						   KTWHEEL_CREATE_HARDIRQ :
						   0);
	if (IS_ERR(wheel)) {
		vfree(items);
		return PTR_ERR(wheel);
	}

	results[0] = 0;
	prandom_seed_state(&random, 1);
	find_epoch();
	for (i = 0; i < timers; i++)
		subject->init(&items[i]);
	measure_call("arm", subject->arm);
	measure_call("re-arm", subject->arm);
	measure_call("cancel", subject->cancel);
	err = measure_expiry(subject);

	/* The last callback may still be returning. */
	synchronize_rcu();
	ktwheel_destroy(wheel);
	vfree(items);
	return err;
}
module_init(bench_init);

static void __exit bench_exit(void)
{
}
module_exit(bench_exit);

MODULE_DESCRIPTION("Benchmark of ktwheel, timer_list and hrtimer");
MODULE_LICENSE("GPL");
