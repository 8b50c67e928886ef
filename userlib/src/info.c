// SPDX-License-Identifier: MIT
/*
 * The public calls that read a wheel's clock and statistics, or change its
 * settings.
 */
#include "backends/shared.h"
#include "wake.h"

const char *ktw_version(void)
{
	return KTWHEEL_VERSION;
}

const char *ktw_backend_name(enum ktw_backend backend)
{
	static const char *const names[] = {
		[KTW_BACKEND_AUTO] = "auto",
		[KTW_BACKEND_KERNEL] = "kernel",
		[KTW_BACKEND_TIMERFD] = "timerfd",
		[KTW_BACKEND_MANUAL] = "manual",
	};

	return (unsigned int)backend <= KTW_BACKEND_MANUAL ? names[backend] :
							     NULL;
}

uint64_t ktw_now(struct ktw *wheel)
{
	if (unlikely(!wheel))
		return 0;
	if (wheel_is_manual(wheel))
		return wheel_time(wheel);
	/* Storing the time would make threads contend for the wheel's cache line. */
	if (wheel_access(wheel) == ACCESS_LOCKED)
		return read_clock(wheel->clock);
	return wheel_read_clock(wheel);
}

int ktw_set_time(struct ktw *wheel, uint64_t now_ns)
{
	int err = wheel_lock(wheel);

	if (err)
		return err;
	if (!wheel_is_manual(wheel)) {
		err = -EOPNOTSUPP;
	} else if (now_ns < wheel_time(wheel)) {
		err = -EINVAL;
	} else {
		wheel_set_time(wheel, now_ns);
		/* Finish any cascade, so that the descriptor is readable only for a timer. */
		do
			err = wake_catch_up(wheel);
		while (!err && !wheel->dispatching &&
		       wheel->plan.wake_at <= wheel->core.position);
	}
	wheel_unlock(wheel);
	return err;
}

int ktw_flush(struct ktw *wheel)
{
	int err = wheel_lock(wheel);

	if (err)
		return err;
	if (wheel->shared.queues)
		err = shared_flush(wheel);
	wheel_unlock(wheel);
	return err;
}

int ktw_set_budget(struct ktw *wheel, unsigned int budget)
{
	int err = budget_valid(budget) ? wheel_lock(wheel) : -EINVAL;

	if (err)
		return err;
	if (wheel->shared.queues)
		err = shared_set_budget(wheel, budget);
	if (!err) {
		wheel->budget = (int)budget;
		wheel->info.budget = budget;
	}
	wheel_unlock(wheel);
	return err;
}

int ktw_get_info(struct ktw *wheel, struct ktw_info *info)
{
	int err = info ? wheel_lock(wheel) : -EINVAL;

	if (err)
		return err;
	*info = wheel->info;
	info->pending = wheel->pending;
	wheel_unlock(wheel);
	return 0;
}

/* Adds the counters of the core, or of the shared wheel. */
static void add_counters(struct ktw_stats *stats,
			 const struct ktwheel_stats *raw)
{
	stats->live += raw->live;
	stats->arms += raw->arms;
	stats->cancels += raw->cancels;
	stats->moves += raw->moves;
	stats->passes += raw->passes;
	stats->passes_over_budget += raw->passes_over_budget;
	stats->interrupts += raw->interrupts;
	stats->kernel_bytes += raw->bytes;
}

int ktw_get_stats(struct ktw *wheel, struct ktw_stats *stats)
{
	int err = stats ? wheel_lock(wheel) : -EINVAL;
	struct ktwheel_stats shared = { 0 };
	unsigned int bits;

	if (err)
		return err;
	*stats = (struct ktw_stats){ .syscalls = wheel->syscalls };
	/* This finds the timers that are due. Its system calls are not counted. */
	wake_catch_up(wheel);
	if (wheel->shared.queues)
		err = shared_ioctl(wheel, KTWHEEL_IOC_STATS, &shared);
	wheel->syscalls = stats->syscalls;

	add_counters(stats, &wheel->core.stats);
	add_counters(stats, &shared);
	stats->ready = due_count(wheel);
	stats->expiries = wheel->due.added;
	/* Neither wheel counts the timers that are in the arm queue. */
	if (!wheel->has_lock)
		stats->live =
			max_u64(stats->live + stats->ready, wheel->pending);
	/* Bucket 63 counts negative lateness, which comes from a clock being set back. */
	stats->lateness[0] = wheel->lateness[63];
	for (bits = 0; bits < 63; bits++)
		stats->lateness[min_u64(bits, KTW_LATENESS_BUCKETS - 1)] +=
			wheel->lateness[bits];
	wheel_unlock(wheel);
	return err;
}
