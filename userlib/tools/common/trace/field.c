// SPDX-License-Identifier: MIT
#include <string.h>

#include "field.h"

#define DIGITS "0123456789"

static const char *const spaces[] = { " ", "\t", "\u00a0", "\u202f", NULL };

/* What may stand between groups of three digits. */
static const char *const separators[] = { ",", "_", "'", " ", "\u2019", NULL };

static const char rounded[] =
	"has an exponent, so a spreadsheet may have rounded it; save every digit";

/* The length of whichever of @choices begins @text, or 0. */
static size_t begins_with(const char *text, const char *const *choices)
{
	for (; *choices; choices++)
		if (*text == **choices &&
		    !strncmp(text, *choices, strlen(*choices)))
			return strlen(*choices);
	return 0;
}

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

/* Not tolower(), which in a Turkish locale tells "TIMER" from "timer". */
static char lower(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* Every byte of a character outside ASCII counts as a letter. */
static bool is_letter_or_digit(char letter)
{
	return is_digit(letter) || letter & 0x80 ||
	       (lower(letter) >= 'a' && lower(letter) <= 'z');
}

size_t field_tidy(char *text)
{
	size_t length = 0, without_spaces = 0;

	for (const char *next = text; *next;) {
		size_t space = *next > ' ' && *next <= '~' ?
				       0 :
				       begins_with(next, spaces);

		if (!space) {
			text[length++] = *next++;
			without_spaces = length;
			continue;
		}
		if (length)
			text[length++] = *next == '\t' ? '\t' : ' ';
		next += space;
	}
	text[without_spaces] = '\0';
	return without_spaces;
}

bool field_is(const char *text, const char *word)
{
	for (;; text++, word++) {
		while (*text && !is_letter_or_digit(*text))
			text++;
		word += *word == '_';
		if (lower(*text) != *word)
			return false;
		if (!*word)
			return true;
	}
}

/* What follows the "e" of a number such as 1.23457E+15, or NULL. */
static const char *exponent_of(const char *text)
{
	if (!is_digit(*text))
		return NULL;
	text += strspn(text, DIGITS ".,");
	return lower(*text) == 'e' ? text + 1 : NULL;
}

/* Without the sign, as in 12e45, it is more likely to be hexadecimal. */
const char *field_check_name(const char *text)
{
	const char *exponent = exponent_of(text);

	if (exponent && exponent[0] == '+' && exponent[1] &&
	    !exponent[1 + strspn(exponent + 1, DIGITS)])
		return rounded;
	return NULL;
}

const char *field_number(const char *text, uint64_t *number)
{
	const char *start = text + (*text == '+'), *next = start;

	if (*text == '-' && is_digit(text[1]))
		return "is negative";
	for (*number = 0; is_digit(*next);) {
		size_t gap;

		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, *next++ - '0', number))
			return "does not fit in 64 bits";
		gap = is_digit(*next) ? 0 : begins_with(next, separators);
		if (gap && strspn(next + gap, DIGITS) == 3)
			next += gap;
	}
	if (next > start && !*next)
		return NULL;
	if (exponent_of(start))
		return rounded;
	if (next == start || *next != '.' || next[1 + strspn(next + 1, "0")])
		return "is not a whole number of nanoseconds";
	if (strlen(next + 1) == 3)
		return "is ambiguous, since a point may mark thousands; leave it out";
	return NULL;
}
