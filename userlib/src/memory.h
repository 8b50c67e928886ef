/* SPDX-License-Identifier: MIT */
/* Growing and trimming the memory of a wheel's timers. */
#ifndef KTW_MEMORY_H
#define KTW_MEMORY_H

#include "wheel.h"

/*
 * Makes more ids usable. Needs the lock, and drops it so that no timer is late
 * for the allocation. Returns -ENOSPC if the wheel has all that it may.
 */
int memory_grow(struct ktw *wheel);

#endif /* KTW_MEMORY_H */
