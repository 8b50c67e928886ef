/* SPDX-License-Identifier: GPL-2.0-only */
/* Playing a trace on one timer system, in real time. */
#ifndef _KTWHEEL_REPLAY_PLAY_H
#define _KTWHEEL_REPLAY_PLAY_H

#include "registry.h"

/* Zeroed memory for vfree(), or NULL. */
void *replay_alloc_array(u32 count, size_t size);

/* Fills in the results in @request and @events. With no @system, it makes the baseline. */
int replay_play(struct ktwheel_replay_request *request,
		struct ktwheel_replay_event *events,
		const struct replay_system *system);

#endif /* _KTWHEEL_REPLAY_PLAY_H */
