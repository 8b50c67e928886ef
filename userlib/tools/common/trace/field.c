// SPDX-License-Identifier: MIT
#include <string.h>

#include "field.h"

static const char *const spaces[] = { " ", "\t", "\u00a0", "\u202f", NULL };

size_t field_begins_with(const char *text, const char *const *choices)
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
				       field_begins_with(next, spaces);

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

bool field_is_absent(const char *text)
{
	return field_is(text, "na") || field_is(text, "nan") ||
	       field_is(text, "null") || field_is(text, "none");
}
