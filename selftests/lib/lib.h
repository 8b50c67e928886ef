/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One suite for the three backends. Where there is no module, set TEST_BACKENDS
 * to "timerfd,manual"; the kernel's variant never falls back or skips.
 */
#ifndef SELFTESTS_LIB_H
#define SELFTESTS_LIB_H

#include <ktwheel.h>

#include "harness.h"

#define OPEN(wheel, ...) ktw_open(wheel, &(struct ktw_options){ __VA_ARGS__ })

/* A timer that remembers its callbacks. */
struct probe {
	struct ktw_timer timer;
	struct ktw *wheel;
	struct ktw_expiry last;
	uint64_t ran_at;
	unsigned int runs;
	bool pending_inside;
	void (*action)(struct probe *probe);
	void *data;
};

static inline void probe_fired(struct ktw_timer *timer,
			       const struct ktw_expiry *expiry, void *data)
{
	struct probe *probe = data;

	probe->ran_at = ktw_now(probe->wheel);
	if (expiry->deadline_ns > expiry->fired_ns ||
	    expiry->fired_ns > probe->ran_at || !expiry->count)
		abort();
	probe->last = *expiry;
	probe->pending_inside = ktw_pending(timer);
	probe->runs++;
	if (probe->action)
		probe->action(probe);
}

static inline int probe_init(struct probe *probe, struct ktw *wheel,
			     unsigned int flags)
{
	*probe = (struct probe){ .wheel = wheel };
	return ktw_timer_init(&probe->timer, wheel, flags, probe_fired, probe);
}

/* Lets time pass without dispatching. */
static inline void elapse(struct ktw *wheel, uint64_t ns)
{
	if (ktw_set_time(wheel, ktw_now(wheel) + ns))
		sleep_ns(ns);
}

static inline struct ktw_info wheel_info(struct ktw *wheel)
{
	struct ktw_info info;

	if (ktw_get_info(wheel, &info))
		abort();
	return info;
}

static inline struct ktw_stats wheel_stats(struct ktw *wheel)
{
	struct ktw_stats stats;

	if (ktw_get_stats(wheel, &stats))
		abort();
	return stats;
}

static inline int count_threads(void)
{
	return atoi(strstr(read_text("/proc/self/status"), "Threads:") + 8);
}

FIXTURE(lib)
{
	struct ktw *wheel;
	struct probe a, b;
};

FIXTURE_VARIANT(lib)
{
	enum ktw_backend backend;
};

FIXTURE_VARIANT_ADD(lib, kernel){ KTW_BACKEND_KERNEL };
FIXTURE_VARIANT_ADD(lib, timerfd){ KTW_BACKEND_TIMERFD };
FIXTURE_VARIANT_ADD(lib, manual){ KTW_BACKEND_MANUAL };

FIXTURE_SETUP(lib)
{
	/* Or page faults and the kernel's own threads would count as lateness. */
	if (counting_instructions()) {
		ASSERT_EQ(0, set_fifo(80));
		ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
	}
	ASSERT_EQ(0, OPEN(&self->wheel, .backend = variant->backend));
	ASSERT_EQ(variant->backend, wheel_info(self->wheel).backend);
	ASSERT_EQ(0, probe_init(&self->a, self->wheel, 0));
	ASSERT_EQ(0, probe_init(&self->b, self->wheel, 0));
}

FIXTURE_TEARDOWN(lib)
{
	ktw_close(self->wheel);
}

#endif /* SELFTESTS_LIB_H */
