/* SPDX-License-Identifier: MIT */
/* The results of a replay, on standard output. */
#ifndef REPLAY_REPORT_H
#define REPLAY_REPORT_H

#include "replay.h"

void replay_report_text(const struct replay *replay);
void replay_report_json(const struct replay *replay);

#endif /* REPLAY_REPORT_H */
