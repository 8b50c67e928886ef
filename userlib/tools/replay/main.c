// SPDX-License-Identifier: MIT
/* ktwheel replay: runs a trace once for each tick and timer system. */
#include <errno.h>
#include <string.h>

#include "common/args.h"
#include "common/commands.h"
#include "common/cpus.h"
#include "common/text.h"
#include "in_kernel.h"
#include "library.h"
#include "options.h"
#include "plot.h"
#include "rank.h"
#include "report.h"

#define LONG_RUN_NS (60 * KTW_SEC)

static void choose_cpu(struct replay *replay)
{
	cpu_set_t cpus = cpus_current();

	if (replay->cpu < 0 && !replay->in_kernel)
		return;
	if (replay->cpu < 0)
		replay->cpu = cpus_nth(&cpus, CPU_COUNT(&cpus) - 1);
	cpus = cpus_only(replay->cpu);
	cpus_check(&cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		die("cannot run on CPU %d: %s", replay->cpu, strerror(errno));
}

/* One forgotten timer is enough to make a short trace last for hours. */
static void warn_of_long_runs(const struct replay *replay)
{
	if ((replay->in_kernel || replay->backend != KTW_BACKEND_MANUAL) &&
	    replay->script.duration_ns > LONG_RUN_NS)
		notice("each run will take %s, until the trace's last row or expiry",
		       PRETTY_NS(replay->script.duration_ns));
}

int replay_main(int argc, char **argv)
{
	static struct replay replay;

	/* Whatever can be refused is tried before the trace is read. */
	replay_parse_options(&replay, argc, argv);
	if (replay.plot_path)
		plot_prepare(replay.plot_path);
	choose_cpu(&replay);
	if (replay.in_kernel)
		in_kernel_prepare(&replay);
	else
		library_prepare(&replay);

	script_load(&replay.script, replay.path);
	warn_of_long_runs(&replay);
	if (replay.in_kernel)
		in_kernel_replay(&replay);
	else
		library_replay(&replay);
	if (replay.in_kernel)
		rank_runs(&replay);

	if (want_json)
		replay_report_json(&replay);
	else
		replay_report_text(&replay);
	flush_output();
	if (replay.plot_path)
		plot_draw(&replay);
	if (replay.in_kernel)
		rank_explain(&replay);
	for (unsigned int i = 0; i < replay.run_count; i++)
		if (replay.runs[i]->is_wrong)
			return 1;
	return 0;
}
