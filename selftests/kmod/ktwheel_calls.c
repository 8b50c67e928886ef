// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes known calls on the three timer systems when its parameter "now" is written, for
 * "ktwheel record" to find. Deadlines are whole minutes away, so nothing expires.
 */
#include <ktwheel/kernel.h>
#include <linux/module.h>

#include "compat.h"

#define MINUTE_NS (60 * NSEC_PER_SEC)
#define IN_MINUTES(count) (jiffies + (count)*60 * HZ)
#define REPEATS 1000

static struct timer_list list;
static struct hrtimer high_res;
static struct ktwheel_timer timer;

static void known_list(struct timer_list *unused)
{
}

static enum hrtimer_restart known_high_res(struct hrtimer *unused)
{
	return HRTIMER_NORESTART;
}

static void known_wheel(struct ktwheel_timer *unused,
			const struct ktwheel_expiry *expiry)
{
}

static void call_timer_list(void)
{
	int i;

	timer_setup(&list, known_list, 0);
	timer_delete(&list);
	mod_timer_pending(&list, IN_MINUTES(9));
	for (i = 0; i < REPEATS; i++)
		mod_timer(&list, IN_MINUTES(3));
	timer_reduce(&list, IN_MINUTES(9));
	timer_reduce(&list, IN_MINUTES(2));
	mod_timer_pending(&list, IN_MINUTES(4));
	timer_delete(&list);
	mod_timer(&list, IN_MINUTES(5));
	timer_delete_sync(&list);
	list.expires = IN_MINUTES(6);
	add_timer(&list);
	timer_delete(&list);
	timer_delete_sync(&list);
}

static void call_hrtimer(void)
{
	int i;

	hrtimer_setup(&high_res, known_high_res, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL);
	hrtimer_cancel(&high_res);
	hrtimer_try_to_cancel(&high_res);
	for (i = 0; i < REPEATS; i++)
		hrtimer_start(&high_res, 3 * MINUTE_NS, HRTIMER_MODE_REL);
	hrtimer_cancel(&high_res);
	hrtimer_start_range_ns(&high_res, 5 * MINUTE_NS, 50000000,
			       HRTIMER_MODE_REL);
	hrtimer_try_to_cancel(&high_res);
	hrtimer_cancel(&high_res);
}

static void call_ktwheel(struct ktwheel *wheel)
{
	u64 now = ktwheel_now(wheel);
	int i;

	ktwheel_timer_init(&timer, wheel, 0, known_wheel);
	ktwheel_cancel(&timer);
	ktwheel_arm_if_pending(&timer, now + 9 * MINUTE_NS);
	for (i = 0; i < REPEATS; i++)
		ktwheel_arm_in(&timer, 3 * MINUTE_NS);
	ktwheel_reduce(&timer, now + 9 * MINUTE_NS);
	ktwheel_reduce(&timer, now + 2 * MINUTE_NS);
	ktwheel_arm_if_pending(&timer, now + 4 * MINUTE_NS);
	ktwheel_cancel(&timer);
	ktwheel_timer_set_slack(&timer, 50000000);
	ktwheel_arm_in(&timer, 5 * MINUTE_NS);
	ktwheel_try_cancel(&timer);
	ktwheel_cancel_sync(&timer);
}

static int make_calls(const char *value, const struct kernel_param *parameter)
{
	struct ktwheel *wheel = ktwheel_create(NULL);

	if (IS_ERR(wheel))
		return PTR_ERR(wheel);
	call_timer_list();
	call_hrtimer();
	call_ktwheel(wheel);
	ktwheel_destroy(wheel);
	return 0;
}
module_param_call(now, make_calls, NULL, NULL, 0200);

MODULE_DESCRIPTION("Known timer calls, to test ktwheel's recorder");
MODULE_LICENSE("GPL");
