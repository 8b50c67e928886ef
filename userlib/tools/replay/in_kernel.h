/* SPDX-License-Identifier: MIT */
/* Replays inside the kernel, through the module ktwheel_replay. */
#ifndef REPLAY_IN_KERNEL_H
#define REPLAY_IN_KERNEL_H

#include "replay.h"

/* Dies, saying what to do, unless the module can be reached. */
void in_kernel_prepare(struct replay *replay);

/* Adds a run for each system and tick. The caller must be held to one CPU. */
void in_kernel_replay(struct replay *replay);

#endif /* REPLAY_IN_KERNEL_H */
