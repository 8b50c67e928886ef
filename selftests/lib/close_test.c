// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan tsan module */
/* Closing a wheel before, after and beside the use of its timers. */
#include <malloc.h>
#include <stdatomic.h>

#include "modes.h"

/* A wheel takes more than this, and the C library's caches hold less. */
#define LITTLE 8192

static size_t sanitizer_bytes(void)
	__attribute__((weakref("__sanitizer_get_current_allocated_bytes")));

static size_t heap_bytes(void)
{
	return sanitizer_bytes ? sanitizer_bytes() : mallinfo2().uordblks;
}

static void never(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		  void *data)
{
	abort();
}

static void never_retry(struct ktw_retry *retry, enum ktw_retry_event event,
			const struct ktw_expiry *expiry, void *data)
{
	abort();
}

static struct ktw_timer *new_timer(struct ktw *wheel, unsigned int flags)
{
	struct ktw_timer *timer = malloc(sizeof(*timer));

	if (ktw_timer_init(timer, wheel, flags, never, timer) ||
	    ktw_arm_in(timer, HOUR))
		abort();
	return timer;
}

static struct ktw_retry *new_retry(struct ktw *wheel)
{
	static const struct ktw_retry_policy policy = { HOUR };
	struct ktw_retry *retry = malloc(sizeof(*retry));

	if (ktw_retry_init(retry, wheel, &policy, never_retry, NULL) ||
	    ktw_retry_start(retry))
		abort();
	return retry;
}

static void expect_orphan(CHECKS, struct ktw_timer *timer)
{
	EXPECT_EQ(NULL, ktw_timer_wheel(timer));
	EXPECT_EQ(NULL, ktw_timer_data(timer));
	EXPECT_EQ(KTW_NEVER, ktw_deadline(timer));
	EXPECT_FALSE(ktw_pending(timer));
	EXPECT_EQ(-EINVAL, ktw_arm_at(timer, 0));
	EXPECT_EQ(-EINVAL, ktw_arm_by(timer, 0));
	EXPECT_EQ(-EINVAL, ktw_arm_in(timer, 0));
	EXPECT_EQ(-EINVAL, ktw_arm_every(timer, 0, MS));
	EXPECT_EQ(-EINVAL, ktw_arm_rate(timer, 0, 1, 1));
	EXPECT_EQ(-EINVAL, ktw_timer_set_slack(timer, MS));
	EXPECT_EQ(-EINVAL, ktw_timer_detach(timer));
	EXPECT_FALSE(ktw_cancel(timer));
	EXPECT_FALSE(ktw_cancel_sync(timer));
}

/* The digits of @order in base 4 are the steps. A wheel is closed in step 0. */
static void destroy_in_order(CHECKS, struct ktw *wheel, unsigned int order)
{
	struct ktw_timer *timers[] = { new_timer(wheel, 0),
				       new_timer(wheel, KTW_EXACT) };
	struct ktw_retry *retry = new_retry(wheel);
	unsigned int i;

	for (i = 0; i < 4; i++, order /= 4) {
		unsigned int step = order % 4;

		if (step == 0) {
			ktw_close(wheel);
			wheel = NULL;
		} else if (step == 3) {
			EXPECT_EQ(wheel ? 0 : -EINVAL, ktw_retry_start(retry));
			EXPECT_EQ(!!wheel, ktw_retry_ack(retry));
			ktw_retry_destroy(retry);
			free(retry);
		} else {
			if (!wheel)
				expect_orphan(_metadata, timers[step - 1]);
			ktw_timer_destroy(timers[step - 1]);
			ktw_timer_destroy(timers[step - 1]);
			free(timers[step - 1]);
		}
	}
}

static bool has_every_step(unsigned int order)
{
	return (1 << order % 4 | 1 << order / 4 % 4 | 1 << order / 16 % 4 |
		1 << order / 64) == 15;
}

TEST_F(lib, wheel_timers_and_retry_can_be_destroyed_in_any_order)
{
	unsigned int order;
	size_t before;

	for_each_mode(mode) {
		/* What a first thread allocates is kept for the next. */
		if (mode->flags)
			ktw_close(open_in_mode(variant->backend, mode));
		before = heap_bytes();
		for (order = 0; order < 256; order++)
			if (has_every_step(order))
				destroy_in_order(_metadata,
						 open_in_mode(variant->backend,
							      mode),
						 order);
		EXPECT_LT(heap_bytes(), before + LITTLE);
	}
}

TEST_F(lib, timers_may_have_been_freed_before_their_wheel_is_closed)
{
	for_each_mode(mode) {
		struct ktw *wheel = open_in_mode(variant->backend, mode);
		struct ktw_timer *timer = mmap(NULL, 1, PROT_READ | PROT_WRITE,
					       MAP_PRIVATE | MAP_ANONYMOUS, -1,
					       0);

		ASSERT_EQ(0, ktw_timer_init(timer, wheel, 0, never, NULL));
		/* The library's threads may look at one that is pending. */
		if (!(mode->flags & KTW_THREAD))
			ASSERT_EQ(0, ktw_arm_in(timer, MS));
		ASSERT_EQ(0, mprotect(timer, 1, PROT_NONE));
		ktw_close_with_timers(wheel);
	}
}

TEST_F(lib, program_that_abandons_its_timers_does_not_grow)
{
	size_t before = 0;
	int i;

	for_each_mode(mode) {
		for (i = 0; i < 30; i++) {
			struct ktw *wheel =
				open_in_mode(variant->backend, mode);
			struct ktw_timer *timer = new_timer(wheel, 0);

			ktw_close(wheel);
			free(timer);
			before = i ? before : heap_bytes();
		}
		EXPECT_LT(heap_bytes(), before + LITTLE);
	}
}

TEST_F(lib, orphans_leave_the_next_wheels_alone)
{
	struct ktw_timer *timers[3];
	struct ktw *wheel = NULL;
	int i, old;

	for_each_mode(mode) {
		for (i = 0; i < 3; i++) {
			wheel = open_in_mode(variant->backend, mode);
			timers[i] = new_timer(wheel, 0);
			for (old = 0; old < i; old++)
				expect_orphan(_metadata, timers[old]);
			if (i < 2)
				ktw_close(wheel);
		}
		ktw_timer_destroy(timers[0]);
		ASSERT_EQ(0, ktw_timer_init(timers[1], wheel, 0, never, NULL));
		EXPECT_TRUE(ktw_pending(timers[2]));
		EXPECT_EQ(1, wheel_info(wheel).pending);
		EXPECT_EQ(2, wheel_info(wheel).timers);
		EXPECT_TRUE(new_timer_fires(wheel));
		ktw_close(wheel);
		for (i = 0; i < 3; i++) {
			ktw_timer_destroy(timers[i]);
			free(timers[i]);
		}
	}
}

static struct ktw_timer *bystander;
static sem_t closed;
static atomic_bool callback_ended;

static void close_and_go_on(struct ktw_timer *timer,
			    const struct ktw_expiry *expiry, void *wheel)
{
	ktw_close(wheel);
	ktw_close(wheel);
	if (ktw_arm_in(timer, 0) != -EINVAL || ktw_cancel(bystander) ||
	    ktw_next(wheel) != KTW_NEVER || ktw_dispatch(wheel, 0) >= 0 ||
	    ktw_timer_init(&(struct ktw_timer){ 0 }, wheel, 0, never, NULL) !=
		    -EINVAL)
		abort();
	sem_post(&closed);
	sleep_ns(10 * MS);
	callback_ended = true;
}

TEST_F(lib, destroying_a_timer_waits_for_its_callback_that_closed_the_wheel)
{
	struct ktw_timer timer;

	sem_init(&closed, 0, 0);
	for_each_mode(mode) {
		struct ktw *wheel = open_in_mode(variant->backend, mode);

		callback_ended = false;
		bystander = new_timer(wheel, 0);
		ASSERT_EQ(0, ktw_timer_init(&timer, wheel, KTW_EXACT,
					    close_and_go_on, wheel));
		ASSERT_EQ(0, ktw_arm_at(&timer, 0));
		if (!(mode->flags & KTW_THREAD))
			ASSERT_EQ(1, ktw_wait(wheel, KTW_NEVER));
		sem_wait(&closed);
		if (mode->workers)
			ktw_cancel_sync(&timer);
		else
			ktw_timer_destroy(&timer);
		EXPECT_TRUE(callback_ended);
		ktw_timer_destroy(&timer);
		ktw_timer_destroy(bystander);
		free(bystander);
	}
	ktw_wait_for_closed();
}

static void *arm_until_refused(void *timer)
{
	while (!ktw_arm_in(timer, HOUR)) {
		ktw_cancel(timer);
		sched_yield();
	}
	ktw_timer_destroy(timer);
	free(timer);
	return NULL;
}

TEST_F(lib, other_threads_may_use_their_timers_while_the_wheel_is_closed)
{
	pthread_t threads[2];
	struct ktw *wheel;
	int run, i;

	for (run = 0; run < 30; run++) {
		ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_THREAD));
		for (i = 0; i < 2; i++)
			ASSERT_EQ(0, pthread_create(&threads[i], NULL,
						    arm_until_refused,
						    new_timer(wheel, i)));
		sleep_ns(run * 20 * US);
		ktw_close(wheel);
		ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_THREAD));
		for (i = 0; i < 2; i++)
			pthread_join(threads[i], NULL);
		EXPECT_EQ(0, wheel_stats(wheel).arms);
		ktw_close(wheel);
	}
}

static void destroy_itself(struct ktw_timer *timer,
			   const struct ktw_expiry *expiry, void *data)
{
	ktw_timer_destroy(timer);
}

TEST_F(lib, arming_a_timer_that_is_being_destroyed_ends_in_an_error)
{
	struct ktw_timer timer;
	struct ktw *wheel;
	int run, err;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_THREAD));
	for (run = 0; run < 200; run++) {
		ASSERT_EQ(0, ktw_timer_init(&timer, wheel, 0, destroy_itself,
					    NULL));
		while (!(err = ktw_arm_by(&timer, 0)))
			sched_yield();
		ASSERT_EQ(-EINVAL, err);
	}
	ktw_close(wheel);
}

TEST_HARNESS_MAIN
