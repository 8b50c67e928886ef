// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cpus.h"
#include "text.h"

/* Reads a CPU's number and moves @text past it. Returns -1 if there is none. */
static int take_number(const char **text)
{
	unsigned long number;
	char *end;

	if (!isdigit((unsigned char)**text))
		return -1;
	number = strtoul(*text, &end, 10);
	*text = end;
	return number < CPU_SETSIZE ? (int)number : -1;
}

bool cpus_parse(const char *text, cpu_set_t *cpus)
{
	CPU_ZERO(cpus);
	do {
		int first = take_number(&text), last = first;

		if (*text == '-') {
			text++;
			last = take_number(&text);
		}
		if (first < 0 || last < first || (*text && *text != ','))
			return false;
		for (int cpu = first; cpu <= last; cpu++)
			CPU_SET(cpu, cpus);
	} while (*text++);
	return true;
}

cpu_set_t cpus_current(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		die("cannot list the CPUs: %s", strerror(errno));
	return cpus;
}

cpu_set_t cpus_only(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	return cpus;
}

int cpus_nth(const cpu_set_t *cpus, unsigned int index)
{
	index %= CPU_COUNT(cpus);
	for (int cpu = 0;; cpu++)
		if (CPU_ISSET(cpu, cpus) && !index--)
			return cpu;
}

/* Each CPU is tried, since an isolated one is allowed but not in the current set. */
void cpus_check(const cpu_set_t *cpus)
{
	cpu_set_t before = cpus_current();

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		cpu_set_t one = cpus_only(cpu);

		if (CPU_ISSET(cpu, cpus) &&
		    sched_setaffinity(0, sizeof(one), &one))
			die("cannot run on CPU %d: it is absent, offline or not allowed",
			    cpu);
	}
	sched_setaffinity(0, sizeof(before), &before);
}
