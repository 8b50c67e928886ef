/* SPDX-License-Identifier: GPL-2.0-only */
/* The timer systems that are always there: ktwheel, hrtimer and timer_list. */
#ifndef _KTWHEEL_REPLAY_SYSTEMS_H
#define _KTWHEEL_REPLAY_SYSTEMS_H

/* Nothing need undo this, because the registry goes with the module. */
int replay_register_systems(void);

#endif /* _KTWHEEL_REPLAY_SYSTEMS_H */
