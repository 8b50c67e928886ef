// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "common/memory.h"
#include "common/text.h"
#include "common/trace/trace.h"
#include "rows.h"

size_t rows_add(struct rows *rows, struct row row)
{
	rows->row = make_room(rows->row, &rows->capacity, rows->last + 2,
			      sizeof(row));
	if (rows->last)
		row.time = MAX(row.time, rows->row[rows->last].time);
	rows->row[++rows->last] = row;
	return rows->last;
}

/* A deadline that never comes is written as one number, which tells no uptime. */
static uint64_t deadline_from(uint64_t origin, uint64_t deadline)
{
	return deadline > TRACE_MAX_TIME ? INT64_MAX :
					   MAX(deadline, origin) - origin;
}

/* No field needs quoting: the only text from outside is the name of a symbol. */
struct written rows_write(const struct rows *rows, const char *partial,
			  FILE *out)
{
	static const char *const causes[] = { "", "expiry", "end" };
	struct written written = {};
	const struct row *first = NULL;

	fputs("time_ns,timer,op,deadline_ns,cause,system,callback,slack_ns,partial\n",
	      out);
	for (size_t number = 1; number <= rows->last; number++) {
		const struct row *row = &rows->row[number];

		if (row->op == ROW_NONE)
			continue;
		first = first ?: row;
		written.duration_ns = row->time - first->time;
		written.operations += row->cause != CAUSE_END;
		fprintf(out, "%" PRIu64 ",%" PRIu32 ",", written.duration_ns,
			row->timer);
		if (row->op == ROW_ARM)
			fprintf(out, "arm,%" PRIu64,
				deadline_from(first->time, row->deadline));
		else
			fputs("cancel,", out);
		fprintf(out, ",%s,%s,%s,", causes[row->cause],
			timer_system_names[row->system], row->callback->name);
		if (row->op == ROW_ARM && row->slack)
			fprintf(out, "%" PRIu64, row->slack);
		fprintf(out, ",%s\n", row == first ? partial : "");
	}
	return written;
}
