/* SPDX-License-Identifier: MIT */
/* A trace made ready for replaying, and what can be said of it without that. */
#ifndef REPLAY_SCRIPT_H
#define REPLAY_SCRIPT_H

#include "common/trace/trace.h"

/**
 * struct mix - what the rows do to timers that fire exactly on time, at the end of any slack
 * @operations: the rows, without those that only end the trace
 * @starts: arms of a timer that is not pending
 * @postponements: arms of a pending timer for the same time or later
 * @advances: arms of a pending timer for an earlier time
 * @cancels: cancels of a pending timer
 * @idle_cancels: cancels of one that is not
 * @from_callbacks: how many of all these a timer's own callback makes
 * @deadlines_reached: arms that are left alone until their deadlines
 */
struct mix {
	uint64_t operations;
	uint64_t starts;
	uint64_t postponements;
	uint64_t advances;
	uint64_t cancels;
	uint64_t idle_cancels;
	uint64_t from_callbacks;
	uint64_t deadlines_reached;
};

/**
 * struct script - what to replay
 * @trace: the rows. Times count from the first, and a deadline that never comes
 *	is %KTW_NEVER. A row is in_callback only if the timer's last was an arm;
 *	no other has a deadline before its time.
 * @follow_ups: for each row, the one that its callback makes, or 0
 * @duration_ns: until the last row or expiry
 * @mix: the kinds of row
 */
struct script {
	struct trace trace;
	uint32_t *follow_ups;
	uint64_t duration_ns;
	struct mix mix;
};

/* Reads the trace at @path, or standard input for "-". Dies if it is bad. */
void script_load(struct script *script, const char *path);

#endif /* REPLAY_SCRIPT_H */
