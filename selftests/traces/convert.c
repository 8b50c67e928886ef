// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the converter of "ktwheel record" on events from standard input, and prints
 * the trace. An event is a line: TIME SYSTEM ID KIND [KEY=VALUE...]. The last line
 * is only a time, at which the recording ends.
 */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "record/convert.h"

#define REALTIME_AHEAD 1700000000000000000

static const char *const kinds[] = {
	[EVENT_INIT] = "init",	     [EVENT_ARM] = "arm",
	[EVENT_CANCEL] = "cancel",   [EVENT_CASCADE] = "cascade",
	[EVENT_EXPIRE] = "expire",   [EVENT_EXPIRE_AND_CALL] = "expire+call",
	[EVENT_CALL] = "call",	     [EVENT_RETURN] = "return",
	[EVENT_MOD_TIMER] = "mod",   [EVENT_MOD_TIMER_IN_VAIN] = "vain",
	[EVENT_DELETE] = "delete",   [EVENT_DELETE_AND_WAIT] = "wait",
	[EVENT_END_OF_WAIT] = "end",
};

static const struct callback callbacks[] = {
	{ "f", true },
	{ "g", true },
	{ "unwanted", false },
};

static int index_of(const char *word, const char *const *words, int count)
{
	for (int i = 0; i < count; i++)
		if (!strcmp(word, words[i]))
			return i;
	die("unknown word '%s'", word);
}

static int64_t value_of(const char *line, const char *key, int64_t otherwise)
{
	const char *found = strstr(line, key);

	return found ? strtoll(found + strlen(key), NULL, 10) : otherwise;
}

static struct event parse_event(const char *line, const char *system,
				const char *kind)
{
	struct event event = {
		.time = strtoull(line, NULL, 10),
		.timer.system =
			index_of(system, timer_system_names, TIMER_SYSTEMS),
		.timer.wheel = value_of(line, " wheel=", 0),
		.kind = index_of(kind, kinds, ARRAY_SIZE(kinds)),
		.deadline = value_of(line, " deadline=", 0),
		.clock = value_of(line, " clock=", UNKNOWN_CLOCK),
		.clock_offset = value_of(line, " offset=", 0),
		.period = value_of(line, " period=", 0),
		.context.cpu = value_of(line, " cpu=", 0),
		.context.pid = value_of(line, " pid=", 0),
		.context.interrupt = value_of(line, " interrupt=", 0),
		.may_be_restart = value_of(line, " restart=", 0),
	};

	event.clock_now = value_of(line, " now=", event.time);
	event.traces_own_cancel = event.timer.system == SYSTEM_TIMER_LIST;
	if (event.timer.system == SYSTEM_KTWHEEL || event.kind == EVENT_ARM ||
	    event.kind == EVENT_MOD_TIMER ||
	    event.kind == EVENT_EXPIRE_AND_CALL)
		event.callback = &callbacks[value_of(line, " function=", 0)];
	return event;
}

int main(void)
{
	static struct converter converter = {
		.clocks = { .realtime = REALTIME_AHEAD,
			    .tai = REALTIME_AHEAD + 37000000000,
			    .boottime = 5000000000 },
	};
	char line[256] = "", system[32], kind[32];
	unsigned int id;

	while (fgets(line, sizeof(line), stdin) &&
	       sscanf(line, "%*u %31s %u %31s", system, &id, kind) == 3) {
		struct event event = parse_event(line, system, kind);

		event.timer.id = id;
		convert_event(&converter, &event);
	}
	convert_end(&converter, strtoull(line, NULL, 10));
	rows_write(&converter.rows, "", stdout);
	return 0;
}
