/* SPDX-License-Identifier: MIT */
/* The command line of "ktwheel latency". */
#ifndef OPTIONS_H
#define OPTIONS_H

#include "run.h"

/* Fills in the settings of a zeroed run, or ends the program with status 2. */
void options_parse(struct run *run, int argc, char **argv);

#endif /* OPTIONS_H */
