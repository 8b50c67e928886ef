// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "field.h"
#include "number.h"
#include "trace.h"

/* Programs that round for display keep this many digits or more. */
#define DIGITS_OF_ROUNDED 6

/* Above this, a double does not hold every whole number. */
#define DOUBLE_IS_EXACT_TO (1ULL << 53)

#define MAX_DIGITS 64

const char number_is_rounded[] =
	"has an exponent, so a spreadsheet may have rounded it; save every digit";

static const char not_whole[] = "is not a whole number of nanoseconds";
static const char too_large[] = "does not fit in 64 bits";

/* What may stand between groups of digits. */
static const char *const group_marks[] = { ",", ".",	  "_", "'",
					   " ", "\u2019", NULL };

/**
 * struct decimal - a number without its marks
 * @digits: all that were written, but for zeros at the start
 * @count: how many; those past %MAX_DIGITS are zeros, and not stored
 * @scale: the number is @digits times ten to this power
 */
struct decimal {
	char digits[MAX_DIGITS];
	long count;
	long scale;
};

/*
 * Sets @mark to the decimal mark in the first @length bytes, or to their end if there is none.
 * Returns false if the mark could as well stand for thousands.
 */
static bool find_decimal_mark(const char *text, size_t length, char separator,
			      const char **mark)
{
	const char *end = text + length, *last = end;
	size_t lead = strspn(text, DIGITS);

	for (const char *next = text; next < end; next++)
		if (*next == '.' || *next == ',')
			last = next;
	*mark = end;
	if (last == end || strchr(text, *last) != last)
		return true;
	if (end - last != 4 || *end) {
		*mark = last;
		return true;
	}
	if (*last == ',' && separator == ',' && !strchr(text, '.'))
		return true;
	*mark = last;
	return text + lead != last || lead > 3 || *text == '0';
}

static bool add_digits(struct decimal *decimal, const char *text, size_t count)
{
	for (; count--; text++) {
		if (decimal->count < MAX_DIGITS)
			decimal->digits[decimal->count] = *text;
		else if (*text != '0')
			return false;
		decimal->count += decimal->count || *text != '0';
	}
	return true;
}

/* Groups have three digits. In India, those before the last have two. */
static const char *read_whole_part(struct decimal *decimal, const char *text,
				   const char *end)
{
	for (bool first = true;; first = false) {
		size_t count = strspn(text, DIGITS), gap;
		bool last = text + count == end;

		if (!count || (!first && count != 3 && (last || count != 2)))
			return not_whole;
		if (!add_digits(decimal, text, count))
			return too_large;
		if (last)
			return NULL;
		gap = field_begins_with(text + count, group_marks);
		if (!gap)
			return not_whole;
		text += count + gap;
	}
}

static const char *read_exponent(struct decimal *decimal, const char *text)
{
	const char *digits = text + (*text == '+' || *text == '-');
	size_t count = strspn(digits, DIGITS);

	if (!count || count > 4 || digits[count])
		return not_whole;
	decimal->scale += strtol(text, NULL, 10);
	return NULL;
}

static const char *value_of(const struct decimal *decimal, uint64_t *number)
{
	long places = decimal->count ? decimal->count + decimal->scale : 0;

	*number = 0;
	for (long i = 0; i < places || i < decimal->count; i++) {
		int digit = i < decimal->count && i < MAX_DIGITS ?
				    decimal->digits[i] - '0' :
				    0;

		if (i >= places && digit)
			return not_whole;
		if (i < places &&
		    (__builtin_mul_overflow(*number, 10, number) ||
		     __builtin_add_overflow(*number, digit, number)))
			return too_large;
	}
	return NULL;
}

/*
 * NumPy writes every digit of a double. R writes a small "e", and only if that is shorter and as
 * exact. A spreadsheet writes a capital, and rounds to whatever its column shows. It does not
 * matter how a deadline that never comes was rounded.
 */
static bool has_every_digit(const struct decimal *decimal, char letter,
			    uint64_t number)
{
	long significant = decimal->count < MAX_DIGITS ? decimal->count :
							 MAX_DIGITS;

	while (significant && decimal->digits[significant - 1] == '0')
		significant--;
	return significant <= 1 || number > TRACE_MAX_TIME ||
	       (letter == 'e' && significant < DIGITS_OF_ROUNDED) ||
	       (decimal->scale <= 0 && number <= DOUBLE_IS_EXACT_TO);
}

const char *number_read(const char *text, char separator, uint64_t *number)
{
	const char *mark, *end, *why;
	struct decimal decimal;
	size_t decimals;

	if (*text == '-' && strspn(text + 1, DIGITS))
		return "is negative";
	text += *text == '+';
	end = text + strcspn(text, "eE");
	if (!find_decimal_mark(text, end - text, separator, &mark))
		return "is ambiguous, since the mark may stand for thousands or for decimals; leave it out";
	decimals = mark < end ? end - mark - 1 : 0;
	decimal.count = 0;
	decimal.scale = -(long)decimals;
	why = read_whole_part(&decimal, text, mark);
	if (!why && decimals &&
	    (strspn(mark + 1, DIGITS) != decimals ||
	     !add_digits(&decimal, mark + 1, decimals)))
		why = not_whole;
	if (!why && *end)
		why = read_exponent(&decimal, end + 1);
	why = why ?: value_of(&decimal, number);
	if (!why && *end && !has_every_digit(&decimal, *end, *number))
		return number_is_rounded;
	return why;
}
