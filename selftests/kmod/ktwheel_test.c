// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tests of the in-kernel API. The parameter "run" lists them when read, and
 * runs one when written; the write fails if the test does.
 */
#include <ktwheel/kernel.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/smp.h>

#define HOUR_NS (3600ULL * NSEC_PER_SEC)
#define RACES 300

static bool failed;

#define EXPECT(condition)                                               \
	do {                                                            \
		if (!(condition)) {                                     \
			pr_err("ktwheel_test: line %d: %s\n", __LINE__, \
			       #condition);                             \
			WRITE_ONCE(failed, true);                       \
		}                                                       \
	} while (0)

struct probe {
	struct ktwheel_timer timer;
	struct ktwheel_expiry last;
	void (*action)(struct probe *probe);
	atomic_t inside, runs;
	bool pending_inside;
};

/* A fresh wheel and probes for each test; parameters are set one at a time. */
static struct ktwheel *wheel;
static struct probe probes[100], *const probe = probes;

static void fired(struct ktwheel_timer *timer,
		  const struct ktwheel_expiry *expiry)
{
	struct probe *self = container_of(timer, struct probe, timer);

	EXPECT(atomic_inc_return(&self->inside) == 1);
	EXPECT(in_serving_softirq() && !irqs_disabled());
	EXPECT(expiry->deadline_ns <= expiry->fired_ns);
	EXPECT(expiry->fired_ns <= ktwheel_now(wheel));
	self->last = *expiry;
	self->pending_inside = ktwheel_pending(timer);
	if (self->action)
		self->action(self);
	atomic_inc_return(&self->runs);
	atomic_dec_return(&self->inside);
}

static void await(atomic_t *counter, int value)
{
	unsigned long hung = jiffies + 60 * HZ;

	while (atomic_read_acquire(counter) < value &&
	       time_before(jiffies, hung))
		usleep_range(100, 200);
	EXPECT(atomic_read(counter) >= value);
}

static void one_shot_fires_once(void)
{
	u64 deadline = ktwheel_now(wheel) + NSEC_PER_MSEC;

	EXPECT(ktwheel_arm_in(&probe->timer, HOUR_NS) == 0);
	EXPECT(ktwheel_pending(&probe->timer));
	EXPECT(ktwheel_arm_at(&probe->timer, deadline) == 1);
	await(&probe->runs, 1);
	EXPECT(probe->last.deadline_ns == deadline && probe->last.count == 1);
	EXPECT(!probe->pending_inside && !ktwheel_cancel(&probe->timer));
}

static void periodic_timer_keeps_its_phase(void)
{
	const u64 period = NSEC_PER_MSEC;

	EXPECT(ktwheel_arm_every(&probe->timer, 0, 0) == -EINVAL);
	EXPECT(ktwheel_arm_every(&probe->timer, 7, period) == 0);
	await(&probe->runs, 5);
	EXPECT(ktwheel_cancel_sync(&probe->timer));
	EXPECT(probe->pending_inside && probe->last.deadline_ns % period == 7);
}

static void slack_rounds_the_deadline_up(void)
{
	const u64 slack = 1 << 24;

	ktwheel_timer_set_slack(&probe->timer, slack);
	ktwheel_arm_at(&probe->timer,
		       round_up(ktwheel_now(wheel), slack) + 20 * slack + 1);
	await(&probe->runs, 1);
	EXPECT(probe->last.fired_ns >= probe->last.deadline_ns + slack - 1);
}

static void arm_and_cancel(void *info)
{
	EXPECT(ktwheel_arm_in(&probe->timer, HOUR_NS) == 0);
	EXPECT(ktwheel_cancel(&probe->timer));
	EXPECT(ktwheel_arm_at(&probe->timer, 0) == 0);
}

static void arming_works_with_interrupts_off(void)
{
	int cpu, runs = 0;

	/* That is a hard interrupt on every CPU but this one. */
	for_each_online_cpu(cpu) {
		smp_call_function_single(cpu, arm_and_cancel, NULL, true);
		await(&probe->runs, ++runs);
	}
}

static void free_self(struct ktwheel_timer *timer,
		      const struct ktwheel_expiry *expiry)
{
	ktwheel_cancel(timer);
	kfree(timer);
	atomic_inc(&probe->runs);
}

static void callback_may_free_its_timer(void)
{
	int i;

	for (i = 0; i < 500; i++) {
		struct ktwheel_timer *timer;

		timer = kmalloc(sizeof(*timer), GFP_KERNEL);
		if (!timer)
			break;
		ktwheel_timer_init(timer, wheel, i % 3 ? 0 : KTWHEEL_ARM_EXACT,
				   free_self);
		if (i % 2)
			ktwheel_arm_in(timer, i * NSEC_PER_USEC);
		else
			ktwheel_arm_every(timer, 0, 1);
	}
	await(&probe->runs, i);
	EXPECT(i == 500);
}

static void dawdle(struct probe *self)
{
	udelay(50);
}

static void dawdle_and_rearm(struct probe *self)
{
	udelay(200);
	ktwheel_arm_at(&self->timer, 0);
}

/* Gets the hrtimer going on another CPU, if there is one. */
static void arm_soon(void *delay)
{
	ktwheel_arm_in(&probe->timer, (unsigned long)delay);
}

static void arm_elsewhere(unsigned long delay)
{
	int cpu = cpumask_any_but(cpu_online_mask, raw_smp_processor_id());

	if (smp_call_function_single(cpu, arm_soon, (void *)delay, true))
		arm_soon((void *)delay);
}

static void cancel_either_prevents_a_callback_or_says_not(void)
{
	int i, cancelled = 0;

	probe->action = dawdle;
	for (i = 0; i < RACES; i++) {
		arm_elsewhere(i % 2 ? i * NSEC_PER_USEC : HOUR_NS);
		udelay(100);
		cancelled += ktwheel_cancel(&probe->timer);
	}
	EXPECT(!ktwheel_cancel_sync(&probe->timer));
	EXPECT(cancelled + atomic_read(&probe->runs) == RACES);
}

static void stop_while_running(bool (*stop)(struct ktwheel_timer *timer))
{
	int i;

	probe->action = dawdle_and_rearm;
	for (i = 0; i < RACES / 5; i++) {
		int runs = atomic_read(&probe->runs);

		ktwheel_timer_init(&probe->timer, wheel, 0, fired);
		arm_elsewhere(0);
		while (!atomic_read(&probe->inside) &&
		       atomic_read(&probe->runs) == runs)
			cond_resched();
		stop(&probe->timer);
		EXPECT(!atomic_read(&probe->inside));
		EXPECT(!ktwheel_pending(&probe->timer));
	}
}

static void waiting_cancel_outlasts_a_callback_that_rearms(void)
{
	stop_while_running(ktwheel_cancel_sync);
	EXPECT(ktwheel_arm_in(&probe->timer, HOUR_NS) == 0);
}

static void shutdown_forbids_rearming(void)
{
	stop_while_running(ktwheel_shutdown);
	EXPECT(ktwheel_arm_at(&probe->timer, 0) == -ESHUTDOWN);
	EXPECT(!ktwheel_pending(&probe->timer));
}

static void destroy_waits_for_callbacks(void)
{
	int runs;

	probe->action = dawdle_and_rearm;
	arm_elsewhere(0);
	await(&probe->runs, 3);
	ktwheel_destroy(wheel);
	EXPECT(!atomic_read(&probe->inside));
	runs = atomic_read(&probe->runs);
	msleep(20);
	EXPECT(atomic_read(&probe->runs) == runs);
	wheel = NULL;
}

static void callbacks_run_under_the_budget(void)
{
	struct ktwheel_config config = { KTWHEEL_SET_BUDGET, .budget = 16 };
	u64 deadline = ktwheel_now(wheel) + 50 * NSEC_PER_MSEC;
	struct ktwheel_stats stats;
	int i;

	EXPECT(!ktwheel_configure(wheel, &config));
	local_irq_disable();
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		ktwheel_arm_at(&probes[i].timer, i % 2 ? deadline : 0);
	local_irq_enable();
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		await(&probes[i].runs, 1);
	ktwheel_get_stats(wheel, &stats);
	EXPECT(stats.expiries == ARRAY_SIZE(probes) && !stats.live);
	EXPECT(stats.interrupts >= ARRAY_SIZE(probes) / 16 + 1);
}

static void configuration_is_checked(void)
{
	struct ktwheel_config config = { KTWHEEL_SET_CLOCK,
					 CLOCK_MONOTONIC_RAW };
	struct ktwheel_config capacity = { KTWHEEL_SET_CAPACITY,
					   .capacity = 1 };

	EXPECT(ktwheel_create(&config) == ERR_PTR(-EINVAL));
	EXPECT(ktwheel_configure(wheel, &capacity) == -EINVAL);
	config.clock_id = CLOCK_BOOTTIME;
	EXPECT(!ktwheel_configure(wheel, &config));
	ktwheel_arm_in(&probes[1].timer, HOUR_NS);
	EXPECT(ktwheel_configure(wheel, &config) == -EBUSY);
	ktwheel_arm_in(&probe->timer, NSEC_PER_MSEC);
	await(&probe->runs, 1);
}

static void step_wall_clock(time64_t seconds)
{
	struct timespec64 time;

	ktime_get_real_ts64(&time);
	time.tv_sec += seconds;
	EXPECT(!do_settimeofday64(&time));
}

static void wheel_on_tai_follows_steps(void)
{
	struct ktwheel_config config = { KTWHEEL_SET_CLOCK, CLOCK_TAI };

	EXPECT(!ktwheel_configure(wheel, &config));
	EXPECT(ktime_get_clocktai_ns() - ktwheel_now(wheel) +
		       10 * NSEC_PER_SEC <
	       20 * NSEC_PER_SEC);
	ktwheel_arm_in(&probes[1].timer, HOUR_NS / 2);
	step_wall_clock(-3600);
	ktwheel_arm_in(&probes[2].timer, HOUR_NS / 2);
	ktwheel_arm_in(&probe->timer, NSEC_PER_MSEC);
	await(&probe->runs, 1);
	EXPECT(ktwheel_pending(&probes[2].timer));
	step_wall_clock(3600);
	await(&probes[2].runs, 1);
	EXPECT(ktwheel_pending(&probes[1].timer));
}

#define TEST(name)          \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	void (*run)(void);
} tests[] = {
	TEST(one_shot_fires_once),
	TEST(periodic_timer_keeps_its_phase),
	TEST(slack_rounds_the_deadline_up),
	TEST(arming_works_with_interrupts_off),
	TEST(callback_may_free_its_timer),
	TEST(cancel_either_prevents_a_callback_or_says_not),
	TEST(waiting_cancel_outlasts_a_callback_that_rearms),
	TEST(shutdown_forbids_rearming),
	TEST(destroy_waits_for_callbacks),
	TEST(callbacks_run_under_the_budget),
	TEST(configuration_is_checked),
	TEST(wheel_on_tai_follows_steps),
};

static int run_test(void (*run)(void))
{
	int i;

	wheel = ktwheel_create(NULL);
	if (IS_ERR(wheel))
		return PTR_ERR(wheel);
	memset(probes, 0, sizeof(probes));
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		ktwheel_timer_init(&probes[i].timer, wheel, 0, fired);
	failed = false;
	run();
	ktwheel_destroy(wheel);
	return failed ? -EIO : 0;
}

static int set_run(const char *name, const struct kernel_param *param)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(tests); i++)
		if (sysfs_streq(name, tests[i].name))
			return run_test(tests[i].run);
	return -ENOENT;
}

static int get_run(char *buffer, const struct kernel_param *param)
{
	int i, length = 0;

	for (i = 0; i < ARRAY_SIZE(tests); i++)
		length += sysfs_emit_at(buffer, length, "%s\n", tests[i].name);
	return length;
}
module_param_call(run, set_run, get_run, NULL, 0600);

MODULE_DESCRIPTION("Tests of the ktwheel API");
MODULE_LICENSE("GPL");
