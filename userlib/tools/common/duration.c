// SPDX-License-Identifier: MIT
#include <string.h>

#include <ktwheel.h>

#include "duration.h"
#include "text.h"

#define DIGITS "0123456789"
#define MINUTE (60 * KTW_SEC)

/* The micro sign and the Greek mu look alike, and keyboards give either. */
static const struct {
	uint64_t ns;
	const char *names[7];
} units[] = {
	{ 1, { "ns", "nsec", "nanosecond", "nanoseconds" } },
	{ KTW_USEC,
	  { "us", "\u00b5s", "\u03bcs", "usec", "microsecond",
	    "microseconds" } },
	{ KTW_MSEC, { "ms", "msec", "millisecond", "milliseconds" } },
	{ KTW_SEC, { "s", "sec", "secs", "second", "seconds" } },
	{ MINUTE, { "m", "min", "mins", "minute", "minutes" } },
	{ 60 * MINUTE, { "h", "hr", "hour", "hours" } },
	{ 24 * 60 * MINUTE, { "d", "day", "days" } },
};

/* Text pasted from a document has no-break spaces before its units. */
static const char *skip_spaces(const char *text)
{
	static const char *const spaces[] = { " ", "\t", "\u00a0", "\u2009",
					      "\u202f" };

	for (size_t i = 0; i < ARRAY_SIZE(spaces);) {
		size_t length = strlen(spaces[i]);

		if (strncmp(text, spaces[i++], length))
			continue;
		text += length;
		i = 0;
	}
	return text;
}

/* Not strcasecmp(), which in a Turkish locale tells "MIN" from "min". */
static bool is_word(const char *text, const char *word)
{
	for (; *word; text++, word++)
		if (*word !=
		    (*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text))
			return false;
	return !*skip_spaces(text);
}

static uint64_t unit_ns(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		for (const char *const *name = units[i].names; *name; name++)
			if (is_word(text, *name))
				return units[i].ns;
	return 0;
}

bool duration_is_unit(const char *word)
{
	return unit_ns(word);
}

/* In whole numbers, so that every spelling of a time gives the same one. */
static const char *scale(const char *digit, const char *end, uint64_t unit,
			 uint64_t *ns)
{
	for (*ns = 0; digit < end && *digit != '.'; digit++) {
		if (*ns > DURATION_MAX / 10)
			return "too long";
		*ns = *ns * 10 + (*digit - '0') * unit;
	}
	for (digit++; digit < end; digit++) {
		unit = unit % 10 ? 0 : unit / 10;
		if (!unit && *digit != '0')
			return "finer than a nanosecond";
		*ns += (*digit - '0') * unit;
	}
	return *ns > DURATION_MAX ? "too long" : NULL;
}

const char *duration_parse(const char *text, uint64_t bare_ns, uint64_t *ns)
{
	const char *number = skip_spaces(text), *end, *suffix;
	uint64_t unit;

	if (*number == '-')
		return "a duration cannot be negative";
	number += *number == '+';
	end = number + strspn(number, DIGITS);
	if (*end == '.')
		end += 1 + strspn(end + 1, DIGITS);
	if (end == number + (*number == '.'))
		return "give a number and a unit, such as 1.5ms";
	if (*end == ',')
		return "a comma is ambiguous; write 1.5 or 1500";

	suffix = skip_spaces(end);
	if (is_word(suffix, "m") && bare_ns != KTW_SEC)
		return "'m' is ambiguous; write ms or min";
	if (strpbrk(suffix, DIGITS))
		return "give one plain number and one unit, such as 90s";
	unit = *suffix ? unit_ns(suffix) : bare_ns;
	if (!unit && *suffix)
		return "unknown unit; use ns, us, ms, s, min, h or d";
	if (!unit && number + strspn(number, "0.") < end)
		return "a bare number is ambiguous; add a unit, such as us, ms or s";
	return scale(number, end, unit, ns);
}
