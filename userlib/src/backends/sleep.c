// SPDX-License-Identifier: MIT
/*
 * On PREEMPT_RT a timerfd wakes its reader from a softirq thread, behind every
 * real-time task. The time-out of a real-time task's own sleep is a hard
 * interrupt instead. So the sleeps here use time-outs, and only the alarm is a timerfd.
 */
#include <linux/futex.h>
#include <linux/time_types.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "../system.h"
#include "sleep.h"

/* A 32-bit system has a second call, for times beyond 2038. */
#ifdef SYS_futex_time64
#define SYS_FUTEX SYS_futex_time64
#else
#define SYS_FUTEX SYS_futex
#endif

/* Timer slack of this much does no harm. */
#define HARMLESS_SLACK_NS 1UL

/*
 * Neither a timerfd nor a futex can wait on CLOCK_TAI, and Linux tells nobody when its
 * offset from CLOCK_REALTIME is set. So a wait for it looks at the clock this often.
 */
#define TAI_RECHECK_NS (100 * KTW_MSEC)

#define DAY_NS (86400 * KTW_SEC)

_Static_assert(sizeof(time_t) == 8, "build with -D_TIME_BITS=64");

static struct timespec to_timespec(uint64_t ns)
{
	ns = min_u64(ns, KTWHEEL_END_OF_TIME);
	return (struct timespec){ .tv_sec = (time_t)(ns / KTW_SEC),
				  .tv_nsec = (long)(ns % KTW_SEC) };
}

int sleep_open_timerfd(struct descriptor *descriptor, clockid_t clock)
{
	return descriptor_take(descriptor,
			       timerfd_create(clock == CLOCK_TAI ?
						      CLOCK_REALTIME :
						      clock,
					      TFD_CLOEXEC | TFD_NONBLOCK));
}

static int set_timerfd(int fd, int flags, uint64_t when)
{
	struct itimerspec value = { 0 };

	/* A time of zero would disarm the timerfd. */
	if (when < KTWHEEL_END_OF_TIME)
		value.it_value = to_timespec(when ?: 1);
	return timerfd_settime(fd, flags, &value, NULL) ? -errno : 0;
}

/* The time on CLOCK_REALTIME at which to wake for @when on CLOCK_TAI. */
static uint64_t realtime_for_tai(uint64_t when)
{
	uint64_t before, tai, after, offset;

	do {
		before = read_clock(CLOCK_REALTIME);
		tai = read_clock(CLOCK_TAI);
		after = read_clock(CLOCK_REALTIME);
	} while (after - before >= KTW_SEC);
	/* The offset is whole seconds. */
	offset = (tai - before) / KTW_SEC * KTW_SEC;
	return min_u64(when - min_u64(when, offset), after + TAI_RECHECK_NS);
}

/*
 * At midnight a leap second may step CLOCK_REALTIME alone. The kernel holds back that
 * clock's timers at once, but an idle one may take a long time to announce the step.
 */
static bool near_midnight(uint64_t real)
{
	return (real + KTW_SEC) % DAY_NS <= 2 * KTW_SEC;
}

/* How long it is until @when on @clock, or @most if that is less. */
static uint64_t time_until(clockid_t clock, uint64_t when, uint64_t most)
{
	return min_u64(when - min_u64(when, read_clock(clock)), most);
}

/*
 * With TFD_TIMER_CANCEL_ON_SET a step of the clock makes the descriptor readable, so the
 * program wakes and sets it again. The first such setting fails with ECANCELED.
 */
static int set_timerfd_on_tai(int fd, uint64_t when)
{
	int err;

	do {
		uint64_t real = realtime_for_tai(when);

		/* No step affects a relative time. */
		if (near_midnight(real))
			return set_timerfd(fd, 0,
					   time_until(CLOCK_TAI, when,
						      TAI_RECHECK_NS));
		err = set_timerfd(fd,
				  TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
				  real);
	} while (err == -ECANCELED);
	return err;
}

int sleep_set_timerfd(int fd, clockid_t clock, uint64_t when)
{
	if (unlikely(clock == CLOCK_TAI) && when < KTWHEEL_END_OF_TIME)
		return set_timerfd_on_tai(fd, when);
	return set_timerfd(fd, TFD_TIMER_ABSTIME, when);
}

static void set_slack(unsigned long slack)
{
	prctl(PR_SET_TIMERSLACK, slack, 0UL, 0UL, 0UL);
}

static void restore_slack(void *slack)
{
	set_slack(*(unsigned long *)slack);
}

static noinline int sleep_without_slack(clockid_t clock,
					const struct timespec *until,
					unsigned long slack)
{
	int err;

	set_slack(HARMLESS_SLACK_NS);
	pthread_cleanup_push(restore_slack, &slack);
	err = clock_nanosleep(clock, TIMER_ABSTIME, until, NULL);
	pthread_cleanup_pop(1);
	return -err;
}

/*
 * The kernel may prolong an ordinary thread's sleep by its timer slack, 50 microseconds by
 * default. The program may change that at any time, so it is asked for each sleep.
 */
int sleep_until(struct ktw *wheel, uint64_t when)
{
	struct timespec until = to_timespec(when);
	unsigned long slack = system_timer_slack();

	if (slack > HARMLESS_SLACK_NS && slack != SLACK_UNKNOWN) {
		wheel->syscalls += 4;
		return sleep_without_slack(wheel->clock, &until, slack);
	}
	wheel->syscalls += 2;
	return -clock_nanosleep(wheel->clock, TIMER_ABSTIME, &until, NULL);
}

/* The time on CLOCK_MONOTONIC at which to wake for @when on @clock, within @most. */
static uint64_t monotonic_for(clockid_t clock, uint64_t when, uint64_t most)
{
	uint64_t monotonic = read_clock(CLOCK_MONOTONIC);

	return monotonic + time_until(clock, when, most);
}

/*
 * A futex can wait only on CLOCK_MONOTONIC or CLOCK_REALTIME. This changes @when to a time
 * on one of them, and returns the flag that says which.
 */
static int futex_clock(clockid_t clock, uint64_t *when)
{
	uint64_t real;

	switch (clock) {
	case CLOCK_REALTIME:
		return FUTEX_CLOCK_REALTIME;
	case CLOCK_TAI:
		real = realtime_for_tai(*when);
		if (!near_midnight(real)) {
			*when = real;
			return FUTEX_CLOCK_REALTIME;
		}
		*when = monotonic_for(clock, *when, TAI_RECHECK_NS);
		return 0;
	case CLOCK_BOOTTIME:
		*when = monotonic_for(clock, *when, CLOCK_RECHECK_NS);
		return 0;
	default:
		return 0;
	}
}

int sleeper_sleep(struct sleeper *sleeper, clockid_t clock, uint64_t when)
{
	int operation = FUTEX_WAIT_BITSET_PRIVATE, err = 0;
	bool timed = when < KTWHEEL_END_OF_TIME;
	struct __kernel_timespec until;

	if (timed) {
		/* A callback may have changed the thread's slack. */
		set_slack(HARMLESS_SLACK_NS);
		operation |= futex_clock(clock, &when);
		until.tv_sec = (int64_t)(when / KTW_SEC);
		until.tv_nsec = (int64_t)(when % KTW_SEC);
	}
	if (syscall(SYS_FUTEX, &sleeper->woken, operation, 0,
		    timed ? &until : NULL, NULL, FUTEX_BITSET_MATCH_ANY) &&
	    errno != ETIMEDOUT && errno != EAGAIN)
		err = -errno;
	__atomic_exchange_n(&sleeper->woken, 0, __ATOMIC_ACQUIRE);
	return err ?: 1 + timed;
}

void sleeper_wake(struct sleeper *sleeper)
{
	__atomic_store_n(&sleeper->woken, 1, __ATOMIC_RELEASE);
	syscall(SYS_FUTEX, &sleeper->woken, FUTEX_WAKE_PRIVATE, 1);
}
