/* SPDX-License-Identifier: MIT */
/* Growing and trimming the memory of a wheel's timers. */
#ifndef KTW_MEMORY_H
#define KTW_MEMORY_H

#include "wheel.h"

/*
 * Makes more ids usable. Needs the lock, and releases it while it allocates so that no
 * timer is delayed. Returns -ENOSPC if the wheel is at its max_timers.
 */
int memory_grow_may_unlock(struct ktw *wheel);

#endif /* KTW_MEMORY_H */
