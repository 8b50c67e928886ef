/* SPDX-License-Identifier: MIT */
/* One line of progress on standard error, if that is a terminal. */
#ifndef REPLAY_PROGRESS_H
#define REPLAY_PROGRESS_H

#include <stdint.h>

/* Begins a step. If @total is 0, it is unknown and progress is in bytes. */
void progress_begin(const char *step, uint64_t total);

/* Cheap enough for any loop, as it writes only when the figure changes. */
void progress_update(uint64_t done);

/* Wipes the line. */
void progress_end(void);

#endif /* REPLAY_PROGRESS_H */
