// SPDX-License-Identifier: GPL-2.0-only
/*
 * A starting point for experiments: timers that re-arm themselves at random.
 * On unloading it logs how often they fired and how late the worst one was.
 */
#include <ktwheel/kernel.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/slab.h>

static unsigned int timers = 1000;
module_param(timers, uint, 0444);
MODULE_PARM_DESC(timers, "how many timers to run");

static struct ktwheel *wheel;
static struct ktwheel_timer *pool;

/* A wheel runs one callback at a time, so these need no lock. */
static u64 fired, worst_ns;

static void arm(struct ktwheel_timer *timer)
{
	ktwheel_arm_in(timer, get_random_u32() % (100 * NSEC_PER_MSEC));
}

static void expired(struct ktwheel_timer *timer,
		    const struct ktwheel_expiry *expiry)
{
	fired++;
	worst_ns = max(worst_ns, ktwheel_now(wheel) - expiry->deadline_ns);
	arm(timer);
}

static int __init example_init(void)
{
	unsigned int i;

	pool = kvcalloc(timers, sizeof(*pool), GFP_KERNEL | __GFP_NOWARN);
	if (!pool)
		return -ENOMEM;
	wheel = ktwheel_create(NULL);
	if (IS_ERR(wheel)) {
		kvfree(pool);
		return PTR_ERR(wheel);
	}
	for (i = 0; i < timers; i++) {
		ktwheel_timer_init(&pool[i], wheel, 0, expired);
		arm(&pool[i]);
		cond_resched();
	}
	return 0;
}
module_init(example_init);

static void __exit example_exit(void)
{
	ktwheel_destroy(wheel);
	kvfree(pool);
	pr_info("ktwheel_example: %llu fired, at worst %llu ns late\n", fired,
		worst_ns);
}
module_exit(example_exit);

MODULE_DESCRIPTION("Example user of the ktwheel API");
MODULE_LICENSE("GPL");
