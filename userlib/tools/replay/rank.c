// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>

#include "common/text.h"
#include "rank.h"

/* A run that is within the spread of another, or of no cost at all, has no rank. */
static int64_t rank_of(const struct replay *replay, const struct run *run)
{
	int64_t rank = 1;

	if (run->is_wrong || run->cost_ns <= run->spread_ns)
		return NOT_MEASURED;
	for (unsigned int i = 0; i < replay->run_count; i++) {
		const struct run *other = replay->runs[i];

		if (other == run || other->is_wrong)
			continue;
		if (llabs(run->cost_ns - other->cost_ns) <=
		    MAX(run->spread_ns, other->spread_ns))
			return NOT_MEASURED;
		rank += other->cost_ns < run->cost_ns;
	}
	return rank;
}

void rank_runs(struct replay *replay)
{
	if (replay->script.trace.partial)
		return;
	for (unsigned int i = 0; i < replay->run_count; i++)
		replay->runs[i]->rank = rank_of(replay, replay->runs[i]);
}

void rank_explain(const struct replay *replay)
{
	unsigned int partial = replay->script.trace.partial;
	bool noisy = false;

	for (unsigned int i = 0; i < replay->run_count; i++) {
		const struct run *run = replay->runs[i];

		if (run->is_wrong)
			notice("%s, tick %s, is wrong: %" PRIu64
			       " early, %" PRId64 " lost, and %" PRId64
			       " expired that were not pending",
			       run->system, TICK_NAME(run), run->early,
			       run->lost, run->stray);
		else
			noisy |= run->rank == NOT_MEASURED;
	}
	if (partial & TRACE_NO_PROBES)
		notice("nothing is ranked, because the trace was recorded without probes; it lacks the calls that timer_list makes most cheaply");
	else if (partial)
		notice("nothing is ranked, because events were lost while the trace was recorded");
	else if (noisy)
		notice("costs that are within the spread of another, or of zero, are not ranked; use a quieter CPU or a denser trace");
}
