/* SPDX-License-Identifier: GPL-2.0-only */
/* The list of all wheels, which debugfs shows. These calls may sleep. */
#ifndef _KTWHEEL_DEBUGFS_H
#define _KTWHEEL_DEBUGFS_H

#include <linux/list.h>
#include <linux/spinlock.h>

#include "wheel/wheel.h"

/**
 * struct ktwheel_listing - one wheel's entry in the list
 * @link: in the list, under the list's own mutex
 * @wheel: the wheel
 * @wheel_lock: the lock that guards @wheel
 */
struct ktwheel_listing {
	struct list_head link;
	struct ktwheel_wheel *wheel;
	raw_spinlock_t *wheel_lock;
};

void ktwheel_debugfs_init(void);
void ktwheel_debugfs_exit(void);

/* Gives a new wheel its serial number, and lists it. */
void ktwheel_debugfs_add(struct ktwheel_listing *listing,
			 struct ktwheel_wheel *wheel,
			 raw_spinlock_t *wheel_lock);
void ktwheel_debugfs_del(struct ktwheel_listing *listing);

#endif /* _KTWHEEL_DEBUGFS_H */
