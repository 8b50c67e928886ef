// SPDX-License-Identifier: GPL-2.0-only
/* libktwheel's retransmission timers, which draw their own jitter. */
#include <ktwheel.h>

#include "../subject.h"

static struct ktw *wheel;
static struct ktw_retry *retries;
static struct ktw_retry_policy policy = {
	.factor = 1,
	.jitter = JITTER_PERCENT / 100.0,
	.seed = 1,
};

static int open_on(const struct setup *setup, enum ktw_backend backend)
{
	struct ktw_options options = {
		.backend = backend,
		.tick_ns = 1ULL << setup->tick_shift,
		.max_timers = setup->timers,
	};

	policy.first_ns = setup->retry_ns;
	retries = calloc(setup->timers, sizeof(*retries));
	return retries ? ktw_open(&wheel, &options) : -ENOMEM;
}

static int open_kernel(const struct setup *setup)
{
	return open_on(setup, KTW_BACKEND_KERNEL);
}

static int open_timerfd(const struct setup *setup)
{
	return open_on(setup, KTW_BACKEND_TIMERFD);
}

static void on_expiry(struct ktw_retry *retry, enum ktw_retry_event event,
		      const struct ktw_expiry *expiry, void *id)
{
	expired((uintptr_t)id);
}

static int retry_create(uint32_t id)
{
	return ktw_retry_init(&retries[id], wheel, &policy, on_expiry,
			      (void *)(uintptr_t)id);
}

static int retry_restart(uint32_t id)
{
	return ktw_retry_start(&retries[id]);
}

/* A retry cannot be given a deadline, so this changes the policy for one wait. */
static int retry_arm(uint32_t id, uint64_t deadline)
{
	struct ktw_retry_policy usual = policy;
	int err;

	policy.first_ns = time_between(turn_time, deadline) + 1;
	policy.jitter = 0;
	err = retry_restart(id);
	policy = usual;
	return err;
}

static int retry_cancel(uint32_t id)
{
	ktw_retry_ack(&retries[id]);
	return 0;
}

static int retry_flush(void)
{
	return ktw_flush(wheel);
}

static int retry_wait(uint64_t until)
{
	return ktw_wait(wheel, until);
}

#define RETRY_SUBJECT(variable, ...)                                \
	SUBJECT(variable, .create = retry_create, .arm = retry_arm, \
		.restart = retry_restart, .cancel = retry_cancel,   \
		.flush = retry_flush, .wait = retry_wait, __VA_ARGS__)

RETRY_SUBJECT(kernel, .name = "ktwheel-lib-retry", .suits = FOR_RETRIES,
	      .summary = "ktw_retry_start() and ktw_retry_ack(), on the module",
	      .open = open_kernel);
RETRY_SUBJECT(fallback, .name = "ktwheel-timerfd-retry", .suits = FOR_RETRIES,
	      .summary = "ktwheel-lib-retry without the module",
	      .open = open_timerfd);
