// SPDX-License-Identifier: GPL-2.0-only
/* The objects, the calls that are planned for them, and the check of their expiries. */
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "bench.h"

unsigned int bench_timers = 100000;
module_param_named(timers, bench_timers, uint, 0444);
MODULE_PARM_DESC(timers, "how many timers, from 3 to 10000000");

struct item **bench_items;
struct call *bench_calls;
u64 bench_worst_late_ns;

static struct rnd_state random;
static atomic_t fired, early;
static u64 give_up_at;

/* Whether or not this fails, bench_items_destroy() must follow. */
int bench_items_create(void)
{
	unsigned int i;

	if (bench_timers < 3 || bench_timers > 10000000)
		return -EINVAL;
	prandom_seed_state(&random, 1);
	bench_items = kvcalloc(bench_timers, sizeof(*bench_items), GFP_KERNEL);
	bench_calls = kvcalloc(bench_timers, sizeof(*bench_calls), GFP_KERNEL);
	if (!bench_items || !bench_calls)
		return -ENOMEM;
	for (i = 0; i < bench_timers; i++) {
		struct item *item = kzalloc(sizeof(*item), GFP_KERNEL);

		if (!item)
			return -ENOMEM;
		item->id = i;
		bench_items[i] = item;
		bench_calls[i].item = item;
	}
	return 0;
}

void bench_items_destroy(void)
{
	unsigned int i;

	for (i = 0; bench_items && i < bench_timers; i++)
		kfree(bench_items[i]);
	kvfree(bench_items);
	kvfree(bench_calls);
}

static u64 random_below(u64 limit)
{
	return mul_u64_u32_shr(limit, prandom_u32_state(&random), 32);
}

/*
 * Plans a call for each item, in a new random order, with a random time in the @span
 * that begins after @delay. The loops that are timed then only read an array.
 */
void bench_plan(u64 delay, u64 span)
{
	u64 first = ktime_get_ns() + delay;
	unsigned int i;

	for (i = 0; i < bench_timers; i++) {
		unsigned int other = random_below(i + 1);

		swap(bench_calls[i].item, bench_calls[other].item);
		bench_calls[i].time = first + random_below(span);
	}
	give_up_at = first + 2 * (delay + span) + 10 * NSEC_PER_SEC;
}

/* Says that each item is to fire once, at the time that has been planned for it. */
void bench_expect_expiries(void)
{
	unsigned int i;

	for (i = 0; i < bench_timers; i++) {
		bench_calls[i].item->deadline = bench_calls[i].time;
		bench_calls[i].item->fired = 0;
	}
	atomic_set(&fired, 0);
	bench_worst_late_ns = 0;
}

/* Notes that an item's timer has fired at @now, which is 0 if it is not known. */
void bench_note_expiry(struct item *item, u64 now)
{
	static u64 last_reading;

	if (!now) {
		/* Where cost is measured, an old reading will do if it is late enough. */
		if (!IS_ENABLED(CONFIG_UML) || last_reading < item->deadline)
			last_reading = ktime_get_ns();
		now = last_reading;
	}
	if (now < item->deadline)
		atomic_inc(&early);
	else if (now - item->deadline > bench_worst_late_ns)
		bench_worst_late_ns = now - item->deadline;
	item->fired++;
	atomic_inc(&fired);
}

bool bench_waiting(void)
{
	return atomic_read(&fired) < bench_timers &&
	       ktime_get_coarse_ns() < give_up_at;
}

int bench_check_expiries(void)
{
	unsigned int i, wrong = 0;

	for (i = 0; i < bench_timers; i++)
		wrong += bench_items[i]->fired != 1;
	if (!wrong && !atomic_read(&early))
		return 0;
	pr_err("ktwheel_bench: %u timers did not fire once, and %d were early\n",
	       wrong, atomic_read(&early));
	return -ETIME;
}
