/* SPDX-License-Identifier: MIT */
/* Replays through the library: on its manual clock, or in real time. */
#ifndef REPLAY_LIBRARY_H
#define REPLAY_LIBRARY_H

#include "replay.h"

/* Dies unless the backend can be opened, and resolves %KTW_BACKEND_AUTO. */
void library_prepare(struct replay *replay);

/* Adds a run for each tick. */
void library_replay(struct replay *replay);

#endif /* REPLAY_LIBRARY_H */
