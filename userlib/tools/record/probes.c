// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <tracefs.h>
#include <unistd.h>

#include "common/text.h"
#include "probes.h"

#define PREFIX "ktwheel_record_"

/* A struct timer_list begins with a link of two words, its expiry and its function. */
#define TIMER_LIST_FIELDS                                           \
	"timer=$arg1 expires=$arg2 now=@jiffies pending=+8($arg1) " \
	"old_expires=+16($arg1) function=+24($arg1)"

static char *group;

static bool command(char *text)
{
	int written =
		tracefs_instance_file_append(NULL, "dynamic_events", text);

	free(text);
	return written > 0;
}

/* The kernel refuses to remove a probe that is in use, as in another PID namespace. */
static void remove_if(bool (*is_unwanted)(pid_t pid))
{
	char *events = tracefs_instance_file_read(NULL, "dynamic_events", NULL);

	for (const char *next = events;
	     next && (next = strstr(next, ":" PREFIX)); next++)
		if (is_unwanted(atoi(next + strlen(":" PREFIX))))
			command(format("-%.*s\n", (int)strcspn(next, " "),
				       next));
	free(events);
}

static bool is_own(pid_t pid)
{
	return pid == getpid();
}

static bool is_gone(pid_t pid)
{
	return kill(pid, 0) && errno == ESRCH;
}

static void remove_own(void)
{
	remove_if(is_own);
}

void probes_remove_abandoned(void)
{
	remove_if(is_gone);
}

const char *probes_group(void)
{
	if (!group) {
		group = format(PREFIX "%d", getpid());
		remove_own();
		atexit(remove_own);
	}
	return group;
}

/* An fprobe misses no call in an interrupt, but needs Linux 6.5. */
bool probe_add(const char *name, const char *function, enum probe_place place)
{
	static const char *const rest[] = {
		[AT_ENTRY] = " timer=$arg1",
		[AT_ENTRY_OF_MOD_TIMER] = " " TIMER_LIST_FIELDS,
		[AT_RETURN] = "%return",
	};

	for (const char *kind = "fp"; *kind; kind++)
		if (command(format("%c:%s/%s %s%s\n", *kind, probes_group(),
				   name, function, rest[place])))
			return true;
	return false;
}

/* A line of the profile has a probe's name without its group, its hits and its misses. */
uint64_t probes_missed(void)
{
	char *profile =
		tracefs_instance_file_read(NULL, "kprobe_profile", NULL);
	uint64_t missed = 0;

	for (char *rest = profile, *line; (line = strsep(&rest, "\n"));) {
		uint64_t count;

		if (sscanf(line, " ktw_%*s %*s %" SCNu64, &count) == 1)
			missed += count;
	}
	free(profile);
	return missed;
}
