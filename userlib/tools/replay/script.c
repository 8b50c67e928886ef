// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <ktwheel.h>

#include "common/memory.h"
#include "common/text.h"
#include "progress.h"
#include "script.h"

static void read_file(struct trace *trace, const char *path)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "re") : stdin;
	struct trace_fault fault;
	struct stat status;
	bool valid;

	if (!file || fstat(fileno(file), &status))
		die("cannot read '%s': %s", path, strerror(errno));
	progress_begin("reading", status.st_size);
	valid = trace_read(file, trace, &fault, progress_update);
	progress_end();
	if (!valid && !fault.line)
		die("cannot read '%s': %s", path, fault.cause);
	if (!valid)
		die("%s, line %" PRIu64 ": %s",
		    file == stdin ? "standard input" : path, fault.line,
		    fault.cause);
	if (file != stdin)
		fclose(file);
}

/*
 * In these two, @arm is the timer's last row if that is an arm, and otherwise NULL.
 * No timer is late before it is armed, so no deadline stays earlier than that.
 */
static void move_to_origin(const struct trace *trace, struct trace_op *op,
			   const struct trace_op *arm, uint64_t origin)
{
	uint64_t earliest;

	op->time -= origin;
	earliest = op->in_callback ? MIN(arm->deadline, op->time) : op->time;
	if (trace_latest(trace, op) > TRACE_MAX_TIME)
		op->deadline = KTW_NEVER;
	else if (!op->cancel)
		op->deadline = MAX(op->deadline, origin + earliest) - origin;
}

static void count(struct script *script, const struct trace_op *op,
		  const struct trace_op *arm)
{
	bool pending = arm && !op->in_callback &&
		       trace_latest(&script->trace, arm) > op->time;
	struct mix *mix = &script->mix;

	mix->deadlines_reached += arm && !pending;
	if (op->at_end)
		return;
	mix->operations++;
	mix->from_callbacks += op->in_callback;
	if (op->cancel && pending)
		mix->cancels++;
	else if (op->cancel)
		mix->idle_cancels++;
	else if (!pending)
		mix->starts++;
	else if (op->deadline < arm->deadline)
		mix->advances++;
	else
		mix->postponements++;
}

void script_load(struct script *script, const char *path)
{
	const struct trace *trace = &script->trace;
	const struct trace_op **arms;
	uint64_t origin;

	read_file(&script->trace, path);
	origin = trace->count ? trace->ops[0].time : 0;
	arms = allocate(trace->timers, sizeof(*arms));
	script->follow_ups = allocate(trace->count, sizeof(uint32_t));
	for (size_t row = 0; row < trace->count; row++) {
		struct trace_op *op = &trace->ops[row];
		const struct trace_op *arm = arms[op->id];

		op->in_callback &= arm && arm->deadline != KTW_NEVER;
		move_to_origin(trace, op, arm, origin);
		count(script, op, arm);
		script->duration_ns = MAX(script->duration_ns, op->time);
		if (op->in_callback)
			script->follow_ups[arm - trace->ops] = row;
		arms[op->id] = op->cancel ? NULL : op;
	}
	for (uint32_t id = 0; id < trace->timers; id++) {
		if (!arms[id] || arms[id]->deadline == KTW_NEVER)
			continue;
		script->mix.deadlines_reached++;
		script->duration_ns =
			MAX(script->duration_ns, trace_latest(trace, arms[id]));
	}
	free(arms);
}
