/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KTWHEEL_DEBUGFS_H
#define _KTWHEEL_DEBUGFS_H

struct ktwheel_engine;

void ktwheel_debugfs_init(void);
void ktwheel_debugfs_exit(void);

/* Gives a new engine its serial number and lists it. These may sleep. */
void ktwheel_debugfs_add(struct ktwheel_engine *engine);
void ktwheel_debugfs_del(struct ktwheel_engine *engine);

#endif /* _KTWHEEL_DEBUGFS_H */
