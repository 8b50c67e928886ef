// SPDX-License-Identifier: MIT
#include "common/memory.h"
#include "common/text.h"
#include "replay.h"

struct run *replay_add_run(struct replay *replay, const char *system,
			   uint64_t tick_ns)
{
	struct run *run = allocate(1, sizeof(*run));

	run->system = system;
	run->tick_ns = tick_ns;
	run->slots = NOT_MEASURED;
	run->moves = NOT_MEASURED;
	run->wakeups = NOT_MEASURED;
	run->interrupts = NOT_MEASURED;
	run->syscalls = NOT_MEASURED;
	run->behind_ns = NOT_MEASURED;
	run->cost_ns = NOT_MEASURED;
	run->calls_ns = NOT_MEASURED;
	run->spread_ns = NOT_MEASURED;
	run->rank = NOT_MEASURED;
	run->lost = NOT_MEASURED;
	run->stray = NOT_MEASURED;
	replay->runs[replay->run_count++] = run;
	return run;
}

void run_count_expiry(struct run *run, int64_t lateness_ns, bool *has_expired)
{
	histogram_add(&run->lateness, MAX(lateness_ns, 0));
	run->early += lateness_ns < 0;
	run->timers_expired += !*has_expired;
	*has_expired = true;
}

const char *replay_backend_name(const struct replay *replay)
{
	return replay->in_kernel ? "in-kernel" :
				   ktw_backend_name(replay->backend);
}
