// SPDX-License-Identifier: MIT
/* Reads a trace with libcsv. The benchmark links this directory too. */
#include <csv.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "field.h"
#include "names.h"
#include "trace.h"

#define MAX_FIELD 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HEADER "time_ns,timer,op,deadline_ns"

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

/**
 * struct row - the row that is being read
 * @line: where it began
 * @fields: how many it has had
 * @used: how many, without the empty ones at the end
 * @given: a bit for each column that is not empty
 * @bad_deadline: what is wrong with the deadline, which only an arm needs
 * @op: what the fields have said
 */
struct row {
	uint64_t line;
	size_t fields, used;
	unsigned int given;
	char *bad_deadline;
	struct trace_op op;
};

/**
 * struct reader - the state between libcsv's calls
 * @trace: the rows so far
 * @capacity: how many fit
 * @fault: the first fault, after which nothing more is read
 * @names: the timers
 * @line: the line that libcsv has reached
 * @after_return: a carriage return ended the last line
 * @width: the fields in the header, or 0 before its end
 * @position: the field that holds each column, from 1; or 0
 * @row: the present row
 */
struct reader {
	struct trace *trace;
	size_t capacity;
	struct trace_fault *fault;
	struct names names;
	uint64_t line;
	bool after_return;
	size_t width;
	size_t position[COLUMNS];
	struct row row;
};

static bool failed(const struct reader *reader)
{
	return reader->fault->cause[0];
}

__attribute__((format(printf, 2, 3))) static void
reject(struct reader *reader, const char *pattern, ...)
{
	struct trace_fault *fault = reader->fault;
	va_list arguments;

	if (failed(reader))
		return;
	fault->line = reader->row.line;
	va_start(arguments, pattern);
	vsnprintf(fault->cause, sizeof(fault->cause), pattern, arguments);
	va_end(arguments);
}

static void reject_field(struct reader *reader, enum column column,
			 const char *text, const char *why)
{
	reject(reader, "%s '%.60s' %s", headings[column], text, why);
}

static void reject_separator(struct reader *reader, const char *text)
{
	const char *separator = strpbrk(text, ";\t|");

	if (!separator)
		return;
	reject(reader, "the fields are separated by %s; use commas",
	       *separator == ';' ? "semicolons" :
	       *separator == '|' ? "bars" :
				   "tabs");
}

static void take_heading(struct reader *reader, const char *text)
{
	if (reader->row.fields == 1)
		reject_separator(reader, text);
	for (enum column column = 0; column < COLUMNS; column++) {
		if (!field_is(text, headings[column]))
			continue;
		if (reader->position[column])
			reject(reader, "the header has two columns called %s",
			       headings[column]);
		reader->position[column] = reader->row.fields;
	}
}

static void take_header(struct reader *reader)
{
	for (enum column column = 0; column < CAUSE; column++)
		if (!reader->position[column])
			reject(reader,
			       "there is no column %s; a trace begins with a header such as " HEADER,
			       headings[column]);
	reader->width = reader->row.fields;
}

static const char *take_timer(struct reader *reader, const char *text,
			      size_t length)
{
	int64_t id = names_number(&reader->names, text, length);

	reader->row.op.id = id;
	return id < 0 ? "does not fit in memory" : field_check_name(text);
}

/* Returns NULL, or what is wrong with a field that is not empty. */
static const char *take_value(struct reader *reader, enum column column,
			      const char *text, size_t length)
{
	struct trace_op *op = &reader->row.op;
	const char *why;

	switch (column) {
	case TIME:
		why = field_number(text, &op->time);
		return !why && op->time > TRACE_MAX_TIME ? "is not below 2^62" :
							   why;
	case TIMER:
		return take_timer(reader, text, length);
	case OP:
		op->cancel = field_is(text, "cancel");
		return op->cancel || field_is(text, "arm") ?
			       NULL :
			       "is neither arm nor cancel";
	case DEADLINE:
		if (field_number(text, &op->deadline)) {
			reader->row.bad_deadline = strdup(text);
			if (!reader->row.bad_deadline)
				return "does not fit in memory";
		}
		return NULL;
	default:
		op->in_callback = field_is(text, "expiry");
		op->at_end = field_is(text, "end");
		return op->in_callback || op->at_end ?
			       NULL :
			       "is not expiry, end or empty";
	}
}

static void reject_long_field(struct reader *reader)
{
	reject(reader,
	       "a field is longer than %d bytes, or its quotation mark is not closed",
	       MAX_FIELD);
}

static void field_ended(void *field, size_t length, void *data)
{
	struct reader *reader = data;
	struct row *row = &reader->row;
	char *text = field;

	if (length > MAX_FIELD)
		reject_long_field(reader);
	if (memchr(text, '\0', length))
		reject(reader,
		       "there is a zero byte; save the trace as UTF-8 text");
	if (failed(reader))
		return;
	for (const char *next = text; (next = strchr(next, '\n')); next++)
		reader->line++;
	row->fields++;
	length = field_tidy(text);
	if (!length)
		return;
	row->used = row->fields;
	if (!reader->width) {
		take_heading(reader, text);
		return;
	}
	for (enum column column = 0; column < COLUMNS; column++) {
		const char *why;

		if (reader->position[column] != row->fields)
			continue;
		row->given |= 1U << column;
		why = take_value(reader, column, text, length);
		if (why && row->fields == 1)
			reject_separator(reader, text);
		if (why)
			reject_field(reader, column, text, why);
	}
}

static void check_row(struct reader *reader)
{
	const struct trace *trace = reader->trace;
	struct row *row = &reader->row;

	if (row->used > reader->width)
		reject(reader, "the row has %zu fields, but the header has %zu",
		       row->used, reader->width);
	for (enum column column = 0; column < DEADLINE; column++)
		if (!(row->given & 1U << column))
			reject(reader, "%s is missing", headings[column]);
	if (row->op.cancel)
		row->op.deadline = 0;
	else if (!(row->given & 1U << DEADLINE))
		reject(reader, "an arm needs a deadline_ns");
	else if (row->bad_deadline)
		reject_field(reader, DEADLINE, row->bad_deadline,
			     field_number(row->bad_deadline,
					  &row->op.deadline));
	if (row->op.at_end && !row->op.cancel)
		reject(reader, "only a cancel can have the cause end");
	if (trace->count && row->op.time < trace->ops[trace->count - 1].time)
		reject(reader,
		       "time goes backwards, from %" PRIu64 " to %" PRIu64
		       "; sort the rows by time_ns",
		       trace->ops[trace->count - 1].time, row->op.time);
	if (trace->count == TRACE_MAX_OPS)
		reject(reader, "a trace can have at most %d rows",
		       TRACE_MAX_OPS);
}

static void take_row(struct reader *reader)
{
	struct trace *trace = reader->trace;

	check_row(reader);
	if (trace->count == reader->capacity) {
		struct trace_op *ops;

		reader->capacity += reader->capacity / 2 + 1024;
		ops = reallocarray(trace->ops, reader->capacity, sizeof(*ops));
		if (!ops) {
			reject(reader, "the trace does not fit in memory");
			return;
		}
		trace->ops = ops;
	}
	trace->ops[trace->count++] = reader->row.op;
}

/* libcsv calls this for each carriage return and each line feed. */
static void row_ended(int terminator, void *data)
{
	struct reader *reader = data;

	if (reader->row.used && !failed(reader))
		(reader->width ? take_row : take_header)(reader);
	reader->line += terminator == '\r' || !reader->after_return ||
			reader->row.fields;
	reader->after_return = terminator == '\r';
	free(reader->row.bad_deadline);
	reader->row = (struct row){ .line = reader->line };
}

static void parse(struct reader *reader, struct csv_parser *parser,
		  const char *bytes, size_t length)
{
	size_t used = csv_parse(parser, bytes, length, field_ended, row_ended,
				reader);

	if (used < length && csv_error(parser) != CSV_EPARSE)
		reject(reader, "the trace does not fit in memory");
	if (used < length && !reader->width)
		reject_separator(reader, (char[]){ bytes[used], '\0' });
	if (used < length)
		reject(reader,
		       "a quotation mark is out of place; quote the whole field, and double the marks in it");
	if (csv_get_buffer_size(parser) > 2 * MAX_FIELD)
		reject_long_field(reader);
}

bool trace_read(FILE *file, struct trace *trace, struct trace_fault *fault,
		void (*progress)(uint64_t bytes))
{
	struct reader reader = { trace, .fault = fault, .line = 1,
				 .row.line = 1 };
	struct csv_parser parser;
	char block[BUFSIZ];
	uint64_t total = 0;
	size_t length;

	*trace = (struct trace){};
	*fault = (struct trace_fault){};
	csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL |
				  CSV_REPALL_NL);
	while (!failed(&reader) &&
	       (length = fread(block, 1, sizeof(block), file))) {
		size_t mark = strlen(BYTE_ORDER_MARK);

		if (total || length < mark ||
		    memcmp(block, BYTE_ORDER_MARK, mark))
			mark = 0;
		parse(&reader, &parser, block + mark, length - mark);
		total += length;
		if (progress)
			progress(total);
	}
	if (ferror(file)) {
		reader.row.line = 0;
		reject(&reader, "%s", strerror(errno));
	}
	if (csv_fini(&parser, field_ended, row_ended, &reader))
		reject(&reader, "a quotation mark is not closed");
	if (!reader.width)
		reject(&reader,
		       "the file is empty; a trace begins with a header such as " HEADER);
	trace->timers = reader.names.count;
	csv_free(&parser);
	names_free(&reader.names);
	free(reader.row.bad_deadline);
	return !failed(&reader);
}
