// SPDX-License-Identifier: GPL-2.0-only
/*
 * The library on its timerfd backend. The manual backend would make every timer exact, so
 * the linker sends the library's readings of the clock here instead.
 */
#include <err.h>
#include <errno.h>
#include <ktwheel.h>
#include <time.h>

#include "native.h"

static struct ktw *wheel;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock != CLOCK_MONOTONIC)
		return __real_clock_gettime(clock, time);
	*time = (struct timespec){ tally.now / SEC, tally.now % SEC };
	return 0;
}

static void must(int result, const char *call)
{
	if (__builtin_expect(result < 0, 0)) {
		errno = -result;
		err(1, "%s", call);
	}
}

static void callback(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		     void *object)
{
	expired(object);
}

static void wheel_open(struct object **objects, uint32_t count)
{
	const struct ktw_options options = { .backend = KTW_BACKEND_TIMERFD,
					     .max_timers = count };
	uint32_t i;

	must(ktw_open(&wheel, &options), "ktw_open");
	for (i = 0; i < count; i++)
		must(ktw_timer_init((void *)objects[i]->timer, wheel, 0,
				    callback, objects[i]),
		     "ktw_timer_init");
}

static void wheel_close(struct object **objects, uint32_t count)
{
	while (count--)
		ktw_timer_destroy((void *)objects[count]->timer);
	ktw_close(wheel);
}

static void wheel_expire(uint64_t now, uint64_t period)
{
	must(ktw_dispatch(wheel, 0), "ktw_dispatch");
}

static void wheel_arm(void *timer, uint64_t deadline, uint64_t period)
{
	must(period ? ktw_arm_every(timer, deadline, period) :
		      ktw_arm_at(timer, deadline),
	     "arming");
}

static void wheel_cancel(void *timer)
{
	ktw_cancel(timer);
}

PLAY(wheel_play, wheel_expire, wheel_arm, wheel_cancel)

const struct subject ktwheel = {
	.name = "ktwheel-timerfd",
	.open = wheel_open,
	.play = wheel_play,
	.close = wheel_close,
};
