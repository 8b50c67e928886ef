// SPDX-License-Identifier: MIT
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "common/trace/names.h"
#include "callbacks.h"

static struct record_options *options;

/* The text of /proc/kallsyms. Timers have too few functions to repay sorting it. */
static char *symbols;

static struct {
	struct names addresses;
	struct callback **by_number;
	size_t capacity;
} callbacks;

void callbacks_prepare(struct record_options *wanted)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	size_t size = 0;

	options = wanted;
	if (!file || getdelim(&symbols, &size, '\0', file) < 0)
		symbols = "";
	if (file)
		fclose(file);
}

/* A line is "ADDRESS TYPE NAME". On Arm, a name with a $ only marks code or data. */
static const char *symbol_at(uint64_t address)
{
	const char *next = symbols;
	char start[24];

	if (!address)
		return "";
	snprintf(start, sizeof(start), "\n%0*" PRIx64 " ",
		 (int)strcspn(symbols, " "), address);
	while ((next = strstr(next, start))) {
		next += strlen(start) + strlen("T ");
		if (*next != '$')
			return format("%.*s", (int)strcspn(next, "\t\n"), next);
	}
	return "unknown";
}

static bool matches(struct patterns *patterns, const char *name)
{
	bool any = false;

	for (size_t i = 0; i < patterns->count; i++) {
		if (fnmatch(patterns->pattern[i].text, name, 0))
			continue;
		patterns->pattern[i].matched = true;
		any = true;
	}
	return any;
}

const struct callback *callback_at(uint64_t address)
{
	uint32_t known = callbacks.addresses.count;
	int64_t number =
		names_number(&callbacks.addresses, &address, sizeof(address));
	struct callback *callback;

	if (number < 0)
		die("out of memory");
	if (number < known)
		return callbacks.by_number[number];
	callback = allocate(1, sizeof(*callback));
	callback->name = symbol_at(address);
	callback->wanted = (!options->callbacks.count ||
			    matches(&options->callbacks, callback->name)) &&
			   !matches(&options->excluded, callback->name);
	callbacks.by_number = make_room(callbacks.by_number,
					&callbacks.capacity, number + 1,
					sizeof(callback));
	callbacks.by_number[number] = callback;
	return callback;
}
