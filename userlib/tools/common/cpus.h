/* SPDX-License-Identifier: MIT */
/* Lists of CPUs, written as in cyclictest and sysfs: 0,2-3. */
#ifndef CPUS_H
#define CPUS_H

#include <sched.h>
#include <stdbool.h>

/* Returns false unless @text is a list of at least one CPU below CPU_SETSIZE. */
bool cpus_parse(const char *text, cpu_set_t *cpus);

/* The CPUs on which the calling thread runs at present. */
cpu_set_t cpus_current(void);

/* A set that holds only @cpu. */
cpu_set_t cpus_only(int cpu);

/* Counts from 0 through a set that is not empty, and round again after its last. */
int cpus_nth(const cpu_set_t *cpus, unsigned int index);

/* Dies, naming the CPU, unless this process can run on every one in the set. */
void cpus_check(const cpu_set_t *cpus);

#endif /* CPUS_H */
