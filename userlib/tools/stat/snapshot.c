// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"
#include "snapshot.h"

#define PREFIX "ktwheel-"

const char *const field_names[FIELDS] = {
	[FIELD_WHEEL] = "wheel",
	[FIELD_CLOCKID] = "clockid",
	[FIELD_TICK_NS] = "tick_ns",
	[FIELD_BUDGET] = "budget",
	[FIELD_LIVE] = "live",
	[FIELD_READY] = "ready",
	[FIELD_ARMS] = "arms",
	[FIELD_CANCELS] = "cancels",
	[FIELD_EXPIRIES] = "expiries",
	[FIELD_MOVES] = "moves",
	[FIELD_PASSES] = "passes",
	[FIELD_PASSES_OVER_BUDGET] = "passes_over_budget",
	[FIELD_INTERRUPTS] = "interrupts",
	[FIELD_BYTES] = "bytes",
};

/* A field that a later module adds is ignored. */
static void parse_field(struct wheel *wheel, char *value)
{
	char *name = strsep(&value, ":");

	if (!value)
		return;
	for (char *letter = name; *letter; letter++)
		if (*letter == '-')
			*letter = '_';
	for (int i = 0; i < FIELDS; i++)
		if (!strcmp(name, field_names[i]))
			wheel->fields[i] = strtoull(value, NULL, 10);
	if (!strcmp(name, "lateness"))
		for (int i = 0; i < KTW_LATENESS_BUCKETS; i++)
			wheel->lateness[i] = strtoull(value, &value, 10);
}

/* Fails only if access is denied: a descriptor may be closed at any time. */
static int add_descriptor(struct snapshot *snapshot, int pid, int fd)
{
	struct wheel wheel = { .pid = pid, .fd = fd };
	char path[64], text[4096], *rest;

	snprintf(path, sizeof(path), "/proc/%d/fdinfo/%d", pid, fd);
	if (!read_text(path, text, sizeof(text)))
		return errno == EACCES ? -EACCES : 0;
	rest = strstr(text, "\n" PREFIX "wheel:");
	if (!rest)
		return 0;
	while (rest) {
		char *line = strsep(&rest, "\n");

		if (!strncmp(line, PREFIX, strlen(PREFIX)))
			parse_field(&wheel, line + strlen(PREFIX));
	}
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	read_text(path, wheel.command, sizeof(wheel.command));

	snapshot->wheels = make_room(snapshot->wheels, &snapshot->capacity,
				     snapshot->count + 1, sizeof(wheel));
	snapshot->wheels[snapshot->count++] = wheel;
	return 0;
}

/* Returns the next entry whose name is a number, or -1. */
static int next_number(DIR *directory)
{
	const struct dirent *entry;

	while ((entry = readdir(directory)))
		if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
			return atoi(entry->d_name);
	return -1;
}

static int add_process(struct snapshot *snapshot, int pid)
{
	DIR *descriptors;
	char path[64];
	int fd, err = 0;

	snprintf(path, sizeof(path), "/proc/%d/fdinfo", pid);
	descriptors = opendir(path);
	if (!descriptors)
		return errno == ENOENT ? -ESRCH : -errno;
	while (!err && (fd = next_number(descriptors)) >= 0)
		err = add_descriptor(snapshot, pid, fd);
	closedir(descriptors);
	return err;
}

int snapshot_take(struct snapshot *snapshot, int pid)
{
	DIR *processes;

	*snapshot = (struct snapshot){ .taken_ns = clock_ns(CLOCK_MONOTONIC) };
	if (pid)
		return add_process(snapshot, pid);
	processes = opendir("/proc/self/..");
	if (!processes)
		die("cannot read /proc: %s", strerror(errno));
	while ((pid = next_number(processes)) >= 0) {
		int err = add_process(snapshot, pid);

		snapshot->denied += err && err != -ESRCH;
	}
	closedir(processes);
	return 0;
}
