// SPDX-License-Identifier: GPL-2.0-only
/* A module from outside the project. It loads only if its timer fires. */
#include <ktwheel/kernel.h>
#include <linux/completion.h>
#include <linux/module.h>

static DECLARE_COMPLETION(fired);
static struct ktwheel_timer timer;

static void expired(struct ktwheel_timer *timer,
		    const struct ktwheel_expiry *expiry)
{
	complete(&fired);
}

static int __init client_init(void)
{
	struct ktwheel *wheel = ktwheel_create(NULL);
	unsigned long left;

	if (IS_ERR(wheel))
		return PTR_ERR(wheel);
	ktwheel_timer_init(&timer, wheel, 0, expired);
	ktwheel_arm_in(&timer, NSEC_PER_MSEC);
	left = wait_for_completion_timeout(&fired, 10 * HZ);
	ktwheel_destroy(wheel);
	return left ? 0 : -ETIMEDOUT;
}
module_init(client_init);

static void __exit client_exit(void)
{
}
module_exit(client_exit);

MODULE_DESCRIPTION("Test of ktwheel's installed in-kernel API");
MODULE_LICENSE("GPL");
