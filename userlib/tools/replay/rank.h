/* SPDX-License-Identifier: MIT */
/* Which of the runs in the kernel is the cheapest, as far as that can be told. */
#ifndef REPLAY_RANK_H
#define REPLAY_RANK_H

#include "replay.h"

void rank_runs(struct replay *replay);

/* Says why runs have no rank. */
void rank_explain(const struct replay *replay);

#endif /* REPLAY_RANK_H */
