// SPDX-License-Identifier: GPL-2.0-only
/*
 * What callbacks may do while they are waited for, and callbacks that wait. These tests
 * need two CPUs.
 */
#include <linux/poison.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "probe.h"

/* A second wheel, whose callbacks run on the second CPU. */
static struct ktwheel *other;
static atomic_t begun, ended;
static struct ktwheel_timer *awaited;
static void (*when_awaited)(struct ktwheel_timer *timer);

/* A periodic timer is pending in its callback, which can so see that it is cancelled. */
static void arm_periodic(struct ktwheel_timer *timer)
{
	ktwheel_arm_every(timer, 0, HOUR_NS);
}

/* An hrtimer stays on the CPU that started it only if that is not idle. */
static void arm_awaited(struct work_struct *work)
{
	arm_periodic(awaited);
}

static DECLARE_WORK(arm_work, arm_awaited);

static void spin_until_cancelled(struct ktwheel_timer *timer)
{
	u64 hung = ktime_get_ns() + 10 * NSEC_PER_SEC;

	while (ktwheel_pending(timer) && ktime_get_ns() < hung)
		cpu_relax();
}

static void run_until_awaited(struct ktwheel_timer *timer,
			      const struct ktwheel_expiry *expiry)
{
	atomic_inc(&begun);
	spin_until_cancelled(timer);
	/* A canceller that does not wait has time to return. */
	mdelay(5);
	if (when_awaited)
		when_awaited(timer);
	atomic_inc(&ended);
}

static void start_awaited(void (*action)(struct ktwheel_timer *timer))
{
	when_awaited = action;
	ktwheel_timer_init(awaited, other, 0, run_until_awaited);
	schedule_work_on(1, &arm_work);
	while (!atomic_read(&begun))
		cpu_relax();
}

static long start_and_cancel(void *action)
{
	start_awaited(action);
	return ktwheel_cancel_sync(awaited) && atomic_read(&ended);
}

/* The callback does @action while a thread waits for it. */
static void cancel_during(struct kunit *test,
			  void (*action)(struct ktwheel_timer *timer))
{
	KUNIT_EXPECT_TRUE(test, work_on_cpu(0, start_and_cancel, action));
}

static u64 pending_on(struct ktwheel *which)
{
	struct ktwheel_stats stats;

	ktwheel_get_stats(which, &stats);
	return stats.live;
}

/* This stands in for kfree(), which a hard interrupt may not call on PREEMPT_RT. */
static void poison(struct ktwheel_timer *timer)
{
	memset(timer, POISON_FREE, sizeof(*timer));
}

static void awaited_callback_may_free_its_timer(struct kunit *test)
{
	cancel_during(test, poison);
	KUNIT_EXPECT_TRUE(test,
			  !memchr_inv(awaited, POISON_FREE, sizeof(*awaited)));
}

/* The canceller can report one arming, and has one already. So these replace that. */
static void arm_twice(struct ktwheel_timer *timer)
{
	EXPECT_IN_INTERRUPT(ktwheel_arm_at(timer, 0) == 1);
	EXPECT_IN_INTERRUPT(ktwheel_arm_in(timer, HOUR_NS) == 1);
}

static void arming_is_cancelled_during_the_wait_only(struct kunit *test)
{
	cancel_during(test, arm_twice);
	KUNIT_EXPECT_EQ(test, pending_on(other), 0);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_in(awaited, HOUR_NS), 0);
	KUNIT_EXPECT_EQ(test, pending_on(other), 1);
}

static void initialise_and_arm(struct ktwheel_timer *timer)
{
	ktwheel_timer_init(timer, other, 0, count_run);
	ktwheel_arm_in(timer, HOUR_NS);
}

static void arming_is_cancelled_after_initialising_too(struct kunit *test)
{
	cancel_during(test, initialise_and_arm);
	KUNIT_EXPECT_EQ(test, pending_on(other), 0);
}

static void keep_initialising(struct ktwheel_timer *timer,
			      const struct ktwheel_expiry *expiry)
{
	int i;

	atomic_inc(&begun);
	for (i = 0; i < 5000; i++)
		ktwheel_timer_init(timer, other, 0, keep_initialising);
	atomic_inc(&ended);
}

static void arm_awaited_once(struct work_struct *work)
{
	ktwheel_arm_at(awaited, 0);
}

static long count_early_returns(void *unused)
{
	static DECLARE_WORK(work, arm_awaited_once);
	long early = 0;
	int i;

	ktwheel_timer_init(awaited, other, 0, keep_initialising);
	for (i = 1; i <= 200; i++) {
		schedule_work_on(1, &work);
		while (atomic_read(&begun) < i)
			cond_resched();
		ktwheel_cancel_sync(awaited);
		early += atomic_read(&ended) < i;
		flush_work(&work);
	}
	return early;
}

static void callback_that_initialises_its_timer_is_awaited(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, work_on_cpu(0, count_early_returns, NULL), 0);
}

/* A handler of a hard interrupt is in this state too, if it is forced into a thread. */
static long start_and_cancel_under_a_lock(void *unused)
{
	static DEFINE_SPINLOCK(unrelated);
	bool waited;

	start_awaited(NULL);
	spin_lock_bh(&unrelated);
	waited = ktwheel_cancel_sync(awaited) && atomic_read(&ended);
	spin_unlock_bh(&unrelated);
	return waited;
}

static void thread_may_wait_under_a_spinlock(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test,
			  work_on_cpu(0, start_and_cancel_under_a_lock, NULL));
}

static void stop_self_and_neighbour(struct probe *self)
{
	EXPECT_IN_INTERRUPT(ktwheel_cancel_sync(&probes[1].timer));
	EXPECT_IN_INTERRUPT(ktwheel_cancel_sync(&self->timer));
	EXPECT_IN_INTERRUPT(ktwheel_arm_in(&self->timer, HOUR_NS) == 0);
	EXPECT_IN_INTERRUPT(ktwheel_shutdown(&self->timer));
}

static void callback_does_not_wait_for_itself(struct kunit *test)
{
	probe->action = stop_self_and_neighbour;
	ktwheel_arm_in(&probes[1].timer, HOUR_NS);
	arm_periodic(&probe->timer);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_EQ(test, pending_on(wheel), 0);
	KUNIT_EXPECT_EQ(test, ktwheel_arm_at(&probe->timer, 0), -ESHUTDOWN);
}

static void cancel_awaited(struct probe *self)
{
	EXPECT_IN_INTERRUPT(ktwheel_cancel_sync(awaited));
	EXPECT_IN_INTERRUPT(atomic_read(&ended));
}

static long start_both(void *action)
{
	start_awaited(action);
	arm_periodic(&probe->timer);
	while (!atomic_read(&probe->runs) && !atomic_read(&probe->inside))
		cond_resched();
	return 0;
}

static void callback_waits_for_that_of_another_wheel(struct kunit *test)
{
	probe->action = cancel_awaited;
	work_on_cpu(0, start_both, arm_twice);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_EQ(test, pending_on(other), 0);
}

static void cancel_probe_and_arm(struct ktwheel_timer *timer)
{
	EXPECT_IN_INTERRUPT(ktwheel_cancel_sync(&probe->timer));
	ktwheel_arm_in(timer, HOUR_NS);
}

static void cancel_awaited_and_arm(struct probe *self)
{
	cancel_awaited(self);
	EXPECT_IN_INTERRUPT(ktwheel_arm_in(&self->timer, HOUR_NS) ==
			    -ECANCELED);
}

static void callbacks_that_await_each_other_both_return(struct kunit *test)
{
	probe->action = cancel_awaited_and_arm;
	work_on_cpu(0, start_both, cancel_probe_and_arm);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_EQ(test, pending_on(wheel) + pending_on(other), 0);
}

static void restart_probe(struct ktwheel_timer *timer)
{
	ktwheel_cancel_sync(&probe->timer);
	EXPECT_IN_INTERRUPT(ktwheel_arm_in(&probe->timer, HOUR_NS) == 0);
}

static void callback_may_restart_the_timer_that_awaits_it(struct kunit *test)
{
	probe->action = cancel_awaited;
	work_on_cpu(0, start_both, restart_probe);
	await(test, &probe->runs, 1);
	KUNIT_EXPECT_TRUE(test, ktwheel_pending(&probe->timer));
}

static int two_wheels_init(struct kunit *test)
{
	atomic_set(&begun, 0);
	atomic_set(&ended, 0);
	awaited = kzalloc(sizeof(*awaited), GFP_KERNEL | __GFP_NOFAIL);
	other = ktwheel_create_flags(NULL,
				     hardirq ? KTWHEEL_CREATE_HARDIRQ : 0);
	if (num_online_cpus() < 2)
		return -ENODEV;
	return PTR_ERR_OR_ZERO(other) ?: probes_init(test);
}

static void two_wheels_exit(struct kunit *test)
{
	flush_work(&arm_work);
	ktwheel_destroy(other);
	kfree(awaited);
	probes_exit(test);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(awaited_callback_may_free_its_timer),
	KUNIT_CASE(arming_is_cancelled_during_the_wait_only),
	KUNIT_CASE(arming_is_cancelled_after_initialising_too),
	KUNIT_CASE(callback_that_initialises_its_timer_is_awaited),
	KUNIT_CASE(thread_may_wait_under_a_spinlock),
	KUNIT_CASE(callback_does_not_wait_for_itself),
	KUNIT_CASE(callback_waits_for_that_of_another_wheel),
	KUNIT_CASE(callbacks_that_await_each_other_both_return),
	KUNIT_CASE(callback_may_restart_the_timer_that_awaits_it),
	{}
};

static struct kunit_suite suite = {
	.name = "ktwheel_wait",
	.init = two_wheels_init,
	.exit = two_wheels_exit,
	.test_cases = cases,
};
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of waiting for ktwheel's callbacks");
MODULE_LICENSE("GPL");
