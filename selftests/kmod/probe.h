/* SPDX-License-Identifier: GPL-2.0-only */
/* The fixture of the suites: a new wheel for each test, and timers that keep a record. */
#ifndef _KTWHEEL_PROBE_H
#define _KTWHEEL_PROBE_H

#include <ktwheel/kernel.h>
#include <linux/delay.h>

#include "unit.h"

#define HOUR_NS (3600ULL * NSEC_PER_SEC)

static bool hardirq;
module_param(hardirq, bool, 0444);
MODULE_PARM_DESC(hardirq,
		 "test a wheel whose callbacks run in hard interrupts");

/**
 * struct probe - a timer that records its expiries
 * @timer: the timer
 * @last: its last expiry
 * @started_ns: when the callback for that began
 * @action: what else the callback does, or NULL
 * @inside: 1 while the callback runs
 * @runs: how many times it has ended
 * @pending_inside: whether the timer was pending in the callback
 */
struct probe {
	struct ktwheel_timer timer;
	struct ktwheel_expiry last;
	u64 started_ns;
	void (*action)(struct probe *probe);
	atomic_t inside, runs;
	bool pending_inside;
};

static struct ktwheel *wheel;
static struct probe probes[100], *const probe = probes;

/* KUnit's own checks may sleep when they fail. This one is reported after the test. */
static const char *broken_in_interrupt;

#define EXPECT_IN_INTERRUPT(condition) \
	((condition) ?                 \
		 (void)0 :             \
		 (void)xchg(&broken_in_interrupt, (const char *)#condition))

static void fired(struct ktwheel_timer *timer,
		  const struct ktwheel_expiry *expiry)
{
	struct probe *self = container_of(timer, struct probe, timer);

	self->started_ns = ktwheel_now(wheel);
	EXPECT_IN_INTERRUPT(atomic_inc_return(&self->inside) == 1);
	if (hardirq)
		EXPECT_IN_INTERRUPT(in_hardirq() && irqs_disabled());
	else
		EXPECT_IN_INTERRUPT(in_serving_softirq() && !irqs_disabled());
	EXPECT_IN_INTERRUPT(expiry->deadline_ns <= expiry->fired_ns);
	EXPECT_IN_INTERRUPT(expiry->fired_ns <= self->started_ns);
	self->last = *expiry;
	self->pending_inside = ktwheel_pending(timer);
	if (self->action)
		self->action(self);
	atomic_inc_return(&self->runs);
	atomic_dec_return(&self->inside);
}

/* A callback for timers that are not probes. */
static inline void count_run(struct ktwheel_timer *timer,
			     const struct ktwheel_expiry *expiry)
{
	atomic_inc(&probe->runs);
}

/* Waits until @counter has reached @value, and fails the test after a minute. */
static void await(struct kunit *test, atomic_t *counter, int value)
{
	unsigned long hung = jiffies + 60 * HZ;

	while (atomic_read_acquire(counter) < value &&
	       time_before(jiffies, hung))
		usleep_range(100, 200);
	KUNIT_EXPECT_GE(test, atomic_read(counter), value);
}

static inline void step_wall_clock(struct kunit *test, time64_t seconds)
{
	struct timespec64 time;

	ktime_get_real_ts64(&time);
	time.tv_sec += seconds;
	KUNIT_EXPECT_EQ(test, do_settimeofday64(&time), 0);
}

static int probes_init(struct kunit *test)
{
	struct ktwheel *created;
	int i;

	created = hardirq ? ktwheel_create_flags(NULL, KTWHEEL_CREATE_HARDIRQ) :
			    ktwheel_create(NULL);
	if (IS_ERR(created))
		return PTR_ERR(created);
	wheel = created;
	broken_in_interrupt = NULL;
	memset(probes, 0, sizeof(probes));
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		ktwheel_timer_init(&probes[i].timer, wheel, 0, fired);
	return 0;
}

static void probes_exit(struct kunit *test)
{
	ktwheel_destroy(wheel);
	wheel = NULL;
	if (broken_in_interrupt)
		kunit_info(test, "expected %s\n", broken_in_interrupt);
	KUNIT_EXPECT_TRUE(test, !broken_in_interrupt);
}

#endif /* _KTWHEEL_PROBE_H */
