// SPDX-License-Identifier: MIT
#include <csv.h>

#include "field.h"
#include "header.h"

const char *const headings[COLUMNS] = {
	"time_ns", "timer", "op", "deadline_ns", "cause", "slack_ns", "partial",
};

/**
 * struct search - the state between libcsv's calls
 * @here: the present row
 * @seen: a bit for each required heading in it
 * @best: the best row so far, with any separator
 * @most: how many headings that has
 */
struct search {
	struct header_place here;
	unsigned int seen;
	struct header_place best;
	int most;
};

enum column header_column(const char *heading)
{
	enum column column = 0;

	while (column < COLUMNS && !field_is(heading, headings[column]))
		column++;
	return column;
}

static void field_ended(void *field, size_t length, void *data)
{
	struct search *search = data;
	enum column column;

	field_tidy(field);
	column = header_column(field);
	if (column < CAUSE)
		search->seen |= 1U << column;
}

static void row_ended(int terminator, void *data)
{
	struct search *search = data;

	if (__builtin_popcount(search->seen) > search->most) {
		search->most = __builtin_popcount(search->seen);
		search->best = search->here;
	}
	search->seen = 0;
	search->here.rows_before++;
}

struct header_place header_find(const char *bytes, size_t length)
{
	struct search search = { .best.separator = ',' };

	for (const char *separator = SEPARATORS;
	     *separator && search.most < CAUSE; separator++) {
		struct csv_parser parser;

		search.here = (struct header_place){ *separator, 0 };
		csv_init(&parser, CSV_APPEND_NULL | CSV_REPALL_NL);
		csv_set_delim(&parser, *separator);
		csv_parse(&parser, bytes, length, field_ended, row_ended,
			  &search);
		csv_fini(&parser, field_ended, row_ended, &search);
		csv_free(&parser);
	}
	return search.best;
}
