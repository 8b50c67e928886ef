// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "interrupts.h"

#define INTERRUPTS "/proc/interrupts"

/* The header names only the CPUs that are online. */
static int column_of(const char *header, int cpu)
{
	for (int column = 0; (header = strstr(header, "CPU")); column++) {
		header += strlen("CPU");
		if (atoi(header) == cpu)
			return column;
	}
	die(INTERRUPTS " does not list CPU %d", cpu);
}

/* A line for the whole machine, such as ERR, ends after one number. */
static uint32_t count_in(char *line, int column)
{
	char *next = strchr(line, ':');
	uint32_t count = 0;

	if (!next++)
		return 0;
	for (int i = 0; i <= column; i++)
		count = strtoul(next, &next, 10);
	return next[strspn(next, "\n ")] ? count : 0;
}

uint32_t interrupts_on(int cpu)
{
	FILE *file = fopen(INTERRUPTS, "re");
	char *line = NULL;
	uint32_t sum = 0;
	size_t size = 0;
	int column;

	if (!file || getline(&line, &size, file) < 0)
		die("cannot read " INTERRUPTS ": %s", strerror(errno));
	column = column_of(line, cpu);
	while (getline(&line, &size, file) > 0)
		sum += count_in(line, column);
	free(line);
	fclose(file);
	return sum;
}
