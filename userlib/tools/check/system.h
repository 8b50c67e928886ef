/* SPDX-License-Identifier: MIT */
/* What "ktwheel check" can learn about the system without changing it. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <stdbool.h>
#include <stddef.h>

/* The file that modprobe would load on a kernel, to free; or NULL. */
char *system_module_path(const char *release);

/* Some kernel for which the module is installed, to free; or NULL. */
char *system_kernel_with_module(void);

bool system_has_headers(const char *release);

/* Why this kernel loads only signed modules, or NULL if it loads any. */
const char *system_signature_rule(void);

/* False also if there is no telling, as for a compressed module. */
bool system_module_unsigned(const char *path);

bool system_is_preempt_rt(void);

/* Stores the list of CPUs in isolcpus or else nohz_full; false if there are none. */
bool system_isolated_cpus(char *list, size_t size);

#endif /* SYSTEM_H */
