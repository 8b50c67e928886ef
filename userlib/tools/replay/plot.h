/* SPDX-License-Identifier: MIT */
/* A picture of the runs, which gnuplot draws. */
#ifndef REPLAY_PLOT_H
#define REPLAY_PLOT_H

#include "replay.h"

/* Dies if no plot could be drawn at @path, so that no replay is wasted. */
void plot_prepare(const char *path);

void plot_draw(const struct replay *replay);

#endif /* REPLAY_PLOT_H */
