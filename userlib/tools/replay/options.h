/* SPDX-License-Identifier: MIT */
#ifndef REPLAY_OPTIONS_H
#define REPLAY_OPTIONS_H

#include "replay.h"

/* Fills in the settings of @replay from the command line. */
void replay_parse_options(struct replay *replay, int argc, char **argv);

#endif /* REPLAY_OPTIONS_H */
