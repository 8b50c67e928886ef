// SPDX-License-Identifier: MIT
/* The public calls that read a wheel's clock and statistics, or change its settings. */
#include "backends/backend.h"
#include "due.h"
#include "jobs.h"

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
	if (wheel->access == ACCESS_LOCKED)
		return read_clock(wheel->clock);
	return wheel_read_clock(wheel);
}

int ktw_flush(struct ktw *wheel)
{
	int err = wheel_lock(wheel);

	if (err)
		return err;
	if (wheel->backend->flush)
		err = wheel->backend->flush(wheel);
	wheel_unlock(wheel);
	return err;
}

int ktw_set_budget(struct ktw *wheel, unsigned int budget)
{
	int err = budget_valid(budget) ? wheel_lock(wheel) : -EINVAL;

	if (err)
		return err;
	if (wheel->backend->set_budget)
		err = wheel->backend->set_budget(wheel, budget);
	if (!err)
		wheel->info.budget = budget;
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

/*
 * Backends notice due timers at different moments. Collecting first makes their
 * statistics mean the same. Asking for statistics must not change them, so the count of
 * system calls and the score of early dispatches are restored.
 */
static void collect_for_counting(struct ktw *wheel)
{
	uint64_t syscalls = wheel->syscalls;
	uint8_t early_score = wheel->early_score;

	if (wheel->dispatching || wheel->threads)
		return;
	wheel->backend->collect(wheel, UINT32_MAX);
	wheel->early_score = early_score;
	if (wheel->watched)
		wheel->backend->update_wakeup(wheel, due_count(wheel));
	wheel->syscalls = syscalls;
}

int ktw_get_stats(struct ktw *wheel, struct ktw_stats *stats)
{
	int err = stats ? wheel_lock(wheel) : -EINVAL;
	struct ktwheel_stats raw = { 0 };
	unsigned int bits;

	if (err)
		return err;
	collect_for_counting(wheel);
	err = wheel->backend->stats(wheel, &raw);
	*stats = (struct ktw_stats){
		/* The module does not know of timers that it has not been sent yet. */
		.live = max_u64(raw.live + due_count(wheel),
				wheel->threads ? 0 : wheel->pending),
		.ready = raw.ready + due_count(wheel) +
			 (wheel->jobs ? wheel->jobs->count : 0),
		.arms = raw.arms,
		.cancels = raw.cancels,
		.expiries = wheel->due.added + raw.ready,
		.moves = raw.moves,
		.passes = raw.passes,
		.passes_over_budget = raw.passes_over_budget,
		.interrupts = raw.interrupts,
		.kernel_bytes = raw.bytes,
		.syscalls = wheel->syscalls,
	};
	/* Bucket 63 counts negative lateness, which comes from a clock being set back. */
	stats->lateness[0] = wheel->lateness[63];
	for (bits = 0; bits < 63; bits++)
		stats->lateness[min_u64(bits, KTW_LATENESS_BUCKETS - 1)] +=
			wheel->lateness[bits];
	wheel_unlock(wheel);
	return err;
}
