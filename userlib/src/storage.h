/* SPDX-License-Identifier: MIT */
/*
 * The memory of a struct ktw, which may outlive its wheel.
 *
 * Closing a wheel cannot tell its timers, because the program may have freed them. So they
 * go on pointing to that memory, and know by their numbers that their wheel has gone.
 * They are then called orphans. The memory is spare until the last of them is destroyed,
 * and meanwhile serves the next wheel that is opened. So a program that destroys everything
 * frees it, and one that abandons its timers has no more than it had open wheels.
 *
 * Memory with a lock stays spare even without orphans, because a thread that has just
 * followed a timer's pointer may still be about to take that lock.
 */
#ifndef KTW_STORAGE_H
#define KTW_STORAGE_H

#include "wheel.h"

/* Returns a wheel that is zero but for its access, limit, lock and descriptors. */
struct ktw *storage_take(bool with_lock);

/* Marks a wheel as closed, and makes orphans of its timers. Needs the wheel's lock. */
void storage_close(struct ktw *wheel);

/* Follows when the wheel has released all else. */
void storage_give_back(struct ktw *wheel);

/* Notes that an orphan, or a timer of the parent's wheel, has been destroyed. */
void storage_forget_timer(struct ktw *wheel);

#endif /* KTW_STORAGE_H */
