// SPDX-License-Identifier: MIT
/* Questions about a wheel, and its settings. */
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
	if (wheel->info.backend == KTW_BACKEND_MANUAL)
		return wheel_time(wheel);
	/* Threads must not contend for the wheel's memory to learn the time. */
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
 * Backends differ in when they notice a due timer, so have them all do it now.
 * The system calls for that are not counted, so that two readings can be compared.
 */
static void collect_for_counting(struct ktw *wheel)
{
	uint64_t syscalls = wheel->syscalls;
	uint8_t patience = wheel->patience;

	if (wheel->dispatching || wheel->threads)
		return;
	wheel->backend->collect(wheel, UINT32_MAX, 0, false);
	wheel->patience = patience;
	if (wheel->watched)
		wheel->backend->settle(wheel, due_count(wheel));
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
		/* The module does not count what is still on its way there. */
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
	/* The last are negative, because the clock was set back in between. */
	stats->lateness[0] = wheel->lateness[63];
	for (bits = 0; bits < 63; bits++)
		stats->lateness[min_u64(bits, KTW_LATENESS_BUCKETS - 1)] +=
			wheel->lateness[bits];
	wheel_unlock(wheel);
	return err;
}
