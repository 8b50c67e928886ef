// SPDX-License-Identifier: MIT
/* Reads a trace with libcsv. The benchmark links this directory too. */
#include <csv.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "field.h"
#include "header.h"
#include "names.h"
#include "number.h"
#include "trace.h"

#define MAX_FIELD 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HEADER "time_ns,timer,op,deadline_ns"

/**
 * struct row - the row that is being read
 * @line: where it began
 * @fields: how many it has had
 * @used: how many, without the empty ones at the end
 * @given: a bit for each column that is not empty
 * @bad_deadline: what is wrong with the deadline, which only an arm needs
 * @op: what the fields have said
 * @slack: and its slack
 */
struct row {
	uint64_t line;
	size_t fields, used;
	unsigned int given;
	char *bad_deadline;
	struct trace_op op;
	uint64_t slack;
};

/**
 * struct reader - the state between libcsv's calls
 * @trace: the rows so far
 * @capacity: how many fit
 * @fault: the first fault, after which nothing more is read
 * @parser: libcsv's state
 * @header: the separator, and how many rows are still to come before the header
 * @names: the timers
 * @respelled: in plain digits, the names that are whole numbers in another spelling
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
	struct csv_parser parser;
	struct header_place header;
	struct names names, respelled;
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

/* Names a separator in @text that is not the header's. */
static void reject_separator(struct reader *reader, const char *text)
{
	static const char *const words[] = { "commas", "semicolons", "tabs",
					     "bars" };
	static const char marks[] = SEPARATORS;
	const char *found = strpbrk(text, marks);

	if (found && *found != reader->header.separator)
		reject(reader,
		       "the fields are separated by %s, but those of the header by %s",
		       words[strchr(marks, *found) - marks],
		       words[strchr(marks, reader->header.separator) - marks]);
}

static void take_heading(struct reader *reader, const char *text)
{
	enum column column = header_column(text);

	if (column == COLUMNS)
		return;
	if (reader->position[column])
		reject(reader, "the header has two columns called %s",
		       headings[column]);
	reader->position[column] = reader->row.fields;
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

/* Such as 1.0 or 1e+05. Without the sign, as in 12e45, it is more likely to be hexadecimal. */
static bool looks_like_a_float(const char *text)
{
	const char *rest = text + strspn(text, DIGITS);

	if (rest == text || !*rest)
		return false;
	if (*rest == '.' || *rest == ',')
		rest += 1 + strspn(rest + 1, DIGITS);
	return !*rest || ((*rest == 'e' || *rest == 'E') && rest[1] == '+' &&
			  rest[2] && !rest[2 + strspn(rest + 2, DIGITS)]);
}

/* A program that reads the names as numbers may write one of them in two ways. */
static const char *check_new_name(struct reader *reader, const char *text,
				  size_t length)
{
	static const char twice[] =
		"is also spelled in another way, as with 1 and 1.0; give each timer one name";
	const char *why;
	uint64_t number;
	char plain[24];

	if (!looks_like_a_float(text))
		return names_has(&reader->respelled, text, length) ? twice :
								     NULL;
	why = number_read(text, reader->header.separator, &number);
	if (why == number_is_rounded ||
	    (strchr(text, '+') && (why || number > TRACE_MAX_TIME)))
		return number_is_rounded;
	if (why)
		return NULL;
	length = snprintf(plain, sizeof(plain), "%" PRIu64, number);
	if (names_has(&reader->names, plain, length) ||
	    names_has(&reader->respelled, plain, length))
		return twice;
	return names_number(&reader->respelled, plain, length) < 0 ?
		       "does not fit in memory" :
		       NULL;
}

static const char *take_timer(struct reader *reader, const char *text,
			      size_t length)
{
	uint32_t known = reader->names.count;
	int64_t id = names_number(&reader->names, text, length);

	reader->row.op.id = id;
	if (id < 0)
		return "does not fit in memory";
	return id == known ? check_new_name(reader, text, length) : NULL;
}

/* Returns NULL, or what is wrong with a field that is not empty. */
static const char *take_value(struct reader *reader, enum column column,
			      const char *text, size_t length)
{
	struct trace_op *op = &reader->row.op;
	char separator = reader->header.separator;
	const char *why;

	switch (column) {
	case TIME:
		why = number_read(text, separator, &op->time);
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
		if (number_read(text, separator, &op->deadline)) {
			reader->row.bad_deadline = strdup(text);
			if (!reader->row.bad_deadline)
				return "does not fit in memory";
		}
		return NULL;
	case SLACK:
		return field_is_absent(text) ?
			       NULL :
			       number_read(text, separator, &reader->row.slack);
	case PARTIAL:
		if (field_is(text, "no_probes"))
			reader->trace->partial |= TRACE_NO_PROBES;
		if (field_is(text, "lost_events"))
			reader->trace->partial |= TRACE_LOST_EVENTS;
		return NULL;
	default:
		op->in_callback = field_is(text, "expiry");
		op->at_end = field_is(text, "end");
		return op->in_callback || op->at_end || field_is_absent(text) ?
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
	if (!length || reader->header.rows_before)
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
			     number_read(row->bad_deadline,
					 reader->header.separator,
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

/* Most traces have no slack, and take no memory for it. */
static bool make_room_for_row(struct reader *reader)
{
	struct trace *trace = reader->trace;
	struct trace_op *ops;
	uint64_t *slacks;

	if (trace->count == reader->capacity) {
		reader->capacity += reader->capacity / 2 + 1024;
		ops = reallocarray(trace->ops, reader->capacity, sizeof(*ops));
		if (!ops)
			return false;
		trace->ops = ops;
		if (trace->slacks) {
			slacks = reallocarray(trace->slacks, reader->capacity,
					      sizeof(*slacks));
			if (!slacks)
				return false;
			trace->slacks = slacks;
		}
	}
	if (reader->row.slack && !trace->slacks)
		trace->slacks = calloc(reader->capacity, sizeof(*slacks));
	return trace->slacks || !reader->row.slack;
}

static void take_row(struct reader *reader)
{
	struct trace *trace = reader->trace;

	check_row(reader);
	if (!make_room_for_row(reader)) {
		reject(reader, "the trace does not fit in memory");
		return;
	}
	if (trace->slacks)
		trace->slacks[trace->count] =
			MIN(reader->row.slack, TRACE_MAX_TIME);
	trace->ops[trace->count++] = reader->row.op;
}

/* A title or a comment above the header may have quotation marks anywhere. */
static void set_strictness(struct reader *reader)
{
	csv_set_opts(&reader->parser,
		     CSV_APPEND_NULL | CSV_REPALL_NL |
			     (reader->header.rows_before ?
				      0 :
				      CSV_STRICT | CSV_STRICT_FINI));
}

/* libcsv calls this for each carriage return and each line feed. */
static void row_ended(int terminator, void *data)
{
	struct reader *reader = data;

	if (reader->row.used && !failed(reader))
		(reader->width ? take_row : take_header)(reader);
	if (reader->header.rows_before) {
		reader->header.rows_before--;
		set_strictness(reader);
	}
	reader->line += terminator == '\r' || !reader->after_return ||
			reader->row.fields;
	reader->after_return = terminator == '\r';
	free(reader->row.bad_deadline);
	reader->row = (struct row){ .line = reader->line };
}

static void parse(struct reader *reader, const char *bytes, size_t length)
{
	struct csv_parser *parser = &reader->parser;
	size_t used = csv_parse(parser, bytes, length, field_ended, row_ended,
				reader);

	if (used < length && csv_error(parser) != CSV_EPARSE)
		reject(reader, "the trace does not fit in memory");
	if (used < length)
		reject_separator(reader, (char[]){ bytes[used], '\0' });
	if (used < length)
		reject(reader,
		       "a quotation mark is out of place; quote the whole field, and double the marks in it");
	if (csv_get_buffer_size(parser) > 2 * MAX_FIELD)
		reject_long_field(reader);
}

static void parse_first_block(struct reader *reader, const char *bytes,
			      size_t length)
{
	size_t mark = strlen(BYTE_ORDER_MARK);

	if (length < mark || memcmp(bytes, BYTE_ORDER_MARK, mark))
		mark = 0;
	reader->header = header_find(bytes + mark, length - mark);
	csv_set_delim(&reader->parser, reader->header.separator);
	set_strictness(reader);
	parse(reader, bytes + mark, length - mark);
}

bool trace_read(FILE *file, struct trace *trace, struct trace_fault *fault,
		void (*progress)(uint64_t bytes))
{
	struct reader reader = { trace, .fault = fault, .line = 1,
				 .row.line = 1 };
	char block[HEADER_WITHIN];
	uint64_t total = 0;
	size_t length;

	*trace = (struct trace){};
	*fault = (struct trace_fault){};
	csv_init(&reader.parser, 0);
	while (!failed(&reader) &&
	       (length = fread(block, 1, sizeof(block), file))) {
		(total ? parse : parse_first_block)(&reader, block, length);
		total += length;
		if (progress)
			progress(total);
	}
	if (ferror(file)) {
		reader.row.line = 0;
		reject(&reader, "%s", strerror(errno));
	}
	if (csv_fini(&reader.parser, field_ended, row_ended, &reader))
		reject(&reader, "a quotation mark is not closed");
	if (!reader.width)
		reject(&reader,
		       "the file is empty; a trace begins with a header such as " HEADER);
	trace->timers = reader.names.count;
	csv_free(&reader.parser);
	names_free(&reader.respelled);
	names_free(&reader.names);
	free(reader.row.bad_deadline);
	return !failed(&reader);
}
