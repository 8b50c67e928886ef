// SPDX-License-Identifier: GPL-2.0-only
/* Reads a trace as build/bench/record-quic writes it. */
#include <csv.h>
#include <stdio.h>
#include <string.h>

#include "traffic.h"

#define MAX_ID 999999
#define MAX_TIME (UINT64_MAX / 4)

enum column {
	TIME,
	TIMER,
	OP,
	DEADLINE,
	CAUSE,
	COLUMNS
};

static const char *const headings[COLUMNS] = {
	"time_ns", "timer", "op", "deadline_ns", "cause",
};

/* @op and @column describe the row that is being read. */
struct reader {
	const char *path;
	unsigned long line;
	bool past_header;
	unsigned int column;
	struct trace_op op;
	struct trace trace;
	size_t capacity;
};

static _Noreturn void reject(const struct reader *reader, const char *reason)
{
	fprintf(stderr, "bench: %s:%lu: %s\n", reader->path, reader->line,
		reason);
	exit(2);
}

static _Noreturn void reject_header(const struct reader *reader)
{
	reject(reader, "the header must be time_ns,timer,op,deadline_ns,cause");
}

static uint64_t parse_number(const struct reader *reader, const char *text,
			     uint64_t max)
{
	char *end, reason[80];
	unsigned long long value;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (*text >= '0' && *text <= '9' && !*end && !errno && value <= max)
		return value;
	snprintf(reason, sizeof(reason),
		 "%s must be a whole number from 0 to %llu",
		 headings[reader->column], (unsigned long long)max);
	reject(reader, reason);
}

static void parse_field(struct reader *reader, const char *text)
{
	struct trace_op *op = &reader->op;

	switch (reader->column) {
	case TIME:
		op->time = parse_number(reader, text, MAX_TIME);
		break;
	case TIMER:
		op->id = parse_number(reader, text, MAX_ID);
		break;
	case OP:
		op->cancel = !strcmp(text, "cancel");
		if (!op->cancel && strcmp(text, "arm"))
			reject(reader, "op must be arm or cancel");
		break;
	case DEADLINE:
		if (!op->cancel)
			op->deadline = parse_number(reader, text, UINT64_MAX);
		break;
	case CAUSE:
		op->in_callback = !strcmp(text, "expiry");
		if (!op->in_callback && *text)
			reject(reader, "cause must be expiry or empty");
		break;
	}
}

static void field_ended(void *text, size_t length, void *data)
{
	struct reader *reader = data;

	if (reader->past_header)
		parse_field(reader, text);
	else if (reader->column == COLUMNS ||
		 strcmp(text, headings[reader->column]))
		reject_header(reader);
	reader->column++;
}

static void append_op(struct reader *reader)
{
	struct trace *trace = &reader->trace;

	if (reader->column != COLUMNS)
		reject(reader, "a line must have five fields");
	if (trace->count && reader->op.time < trace->ops[trace->count - 1].time)
		reject(reader, "time_ns is earlier than on the line before");
	if (trace->count == reader->capacity) {
		reader->capacity = 2 * reader->capacity + 1024;
		trace->ops = reallocarray(trace->ops, reader->capacity,
					  sizeof(*trace->ops));
		if (!trace->ops)
			reject(reader, "out of memory");
	}
	trace->ops[trace->count++] = reader->op;
	if (reader->op.id >= trace->timers)
		trace->timers = reader->op.id + 1;
}

static void row_ended(int terminator, void *data)
{
	struct reader *reader = data;

	if (reader->past_header)
		append_op(reader);
	else if (reader->column != COLUMNS)
		reject_header(reader);
	reader->past_header = true;
	reader->column = 0;
}

/* Ends the program with a message if the file is not a valid trace. */
struct trace trace_read(const char *path)
{
	struct reader reader = { .path = path };
	FILE *file = fopen(path, "r");
	struct csv_parser parser;
	char *line = NULL;
	size_t size = 0;
	ssize_t length;

	csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL);
	while (file && (length = getline(&line, &size, file)) > 0) {
		reader.line++;
		if (csv_parse(&parser, line, length, field_ended, row_ended,
			      &reader) != (size_t)length)
			reject(&reader, csv_strerror(csv_error(&parser)));
	}
	if (!file || ferror(file)) {
		fprintf(stderr, "bench: %s: %s\n", path, strerror(errno));
		exit(2);
	}
	if (csv_fini(&parser, field_ended, row_ended, &reader))
		reject(&reader, "a quotation mark is not closed");
	if (!reader.trace.count)
		reject(&reader, "the trace has no operations");
	csv_free(&parser);
	free(line);
	fclose(file);
	return reader.trace;
}
