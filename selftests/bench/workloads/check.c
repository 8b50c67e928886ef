// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives every subject the same seeded operations, and fails unless it delivers
 * exactly the timers that they leave due, once each and none early.
 */
#include "../bench.h"

/* A timer that has not been delivered this long after the end is lost. */
#define LOST_NS (10 * SEC)

enum when {
	CANCEL,
	SOON,
	LATER,
	FAR
};

/* Each timer is put through one of these series of three operations. */
static const enum when histories[][3] = {
	{ CANCEL, CANCEL, SOON }, { SOON, SOON, LATER },
	{ FAR, LATER, SOON },	  { SOON, LATER, CANCEL },
	{ SOON, CANCEL, LATER },  { LATER, CANCEL, SOON },
	{ SOON, LATER, FAR },	  { CANCEL, FAR, CANCEL },
};

static uint64_t *due;
static uint32_t owed, delivered, digest;

static void verify(uint32_t id)
{
	if (id >= run.timers || !due[id])
		fail("delivered a timer that was not due", 0);
	if (now_ns() < due[id])
		fail("delivered a timer early", 0);
	due[id] = 0;
	delivered++;
	digest += (id + 1) * (id * 2654435761U >> 7);
}

static uint64_t pick_deadline(enum when when)
{
	uint64_t delay = random_between(0, 50 * MSEC);

	if (when == CANCEL)
		return 0;
	if (when == FAR)
		return now_ns() + 3600 * SEC + delay;
	return now_ns() + (when == SOON ? 50 : 100) * MSEC + delay;
}

void run_check(void)
{
	uint64_t end;
	uint32_t id;

	due = allocate(run.timers, sizeof(*due));
	expired = verify;
	open_timers((struct setup){ .timers = run.timers });

	stage_begin();
	for (id = 0; id < run.timers; id++) {
		const enum when *history = histories[random_between(0, 8)];
		struct op ops[3];
		int i;

		for (i = 0; i < 3; i++)
			ops[i] = (struct op){ pick_deadline(history[i]), id };
		if (history[2] == SOON || history[2] == LATER) {
			due[id] = ops[2].deadline;
			owed++;
		}
		apply(run.subject, ops, 3);
	}

	end = now_ns() + 160 * MSEC;
	wait_until(end);
	while (delivered < owed) {
		if (now_ns() > end + LOST_NS)
			fail("lost a timer", 0);
		wait_until(now_ns() + 10 * MSEC);
	}
	report("delivered", delivered, "timers");
	report("digest", digest, "-");
}
