// SPDX-License-Identifier: GPL-2.0-only
/* The scripts. Each lasts longer with fewer timers, so that it can be timed. */
#include <stdlib.h>

#include "../../random.h"
#include "native.h"

#define NO_OBJECT UINT32_MAX

/* No connection waits more turns than this for its next operation. */
#define LONGEST_WAIT 512

static uint64_t seed = 1;

static uint64_t between(uint64_t low, uint64_t high)
{
	return low + random_below(&seed, high - low + 1);
}

static uint32_t at_least(uint32_t least, uint32_t value)
{
	return value > least ? value : least;
}

static void shuffle(uint32_t *ids, uint32_t count)
{
	for (; count > 1; count--) {
		uint32_t other = random_below(&seed, count), id = ids[other];

		ids[other] = ids[count - 1];
		ids[count - 1] = id;
	}
}

static void begin(struct script *script, uint32_t turns, size_t most_ops)
{
	script->turns = turns;
	script->first_op = allocate(turns + 1, sizeof(*script->first_op));
	script->ops = allocate(most_ops, sizeof(*script->ops));
}

/* Every @round turns, arms all the timers in random order, a thousand on each turn. */
static void arm_in_rounds(struct script *script, struct object **objects,
			  uint32_t count, uint32_t round, uint64_t shortest,
			  uint64_t longest)
{
	uint32_t *ids = allocate(count, sizeof(*ids)), turn, left = 0, i;
	size_t used = 0;

	for (i = 0; i < count; i++)
		ids[i] = i;
	for (turn = 0; turn < script->turns; turn++) {
		if (turn % round == 0) {
			shuffle(ids, count);
			left = count;
		}
		for (i = 0; i < 1000 && left; i++)
			script->ops[used++] = (struct op){
				objects[ids[--left]],
				turn_time(turn) + between(shortest, longest)
			};
		script->first_op[turn + 1] = used;
	}
	script->per_expiry = true;
	free(ids);
}

/* Each timer is armed for 0.2 to 30 s, and expires. */
static void life(struct script *script, struct object **objects, uint32_t count)
{
	uint32_t round = count / 1000 + 30002;
	uint32_t rounds = at_least(1, 1000000 / at_least(count, 10000));

	begin(script, rounds * round, (size_t)rounds * count);
	arm_in_rounds(script, objects, count, round, 200 * MSEC, 30 * SEC);
}

/* Each timer has a period of 1 s, at a random phase. */
static void beat(struct script *script, struct object **objects, uint32_t count)
{
	/* This is a whole number of the slots that any of the wheels uses for it. */
	uint32_t measured = 2147 * at_least(1, 500000 / count);

	script->warm_up = count / 1000 + 1000;
	script->period = SEC;
	begin(script, script->warm_up + measured, count);
	arm_in_rounds(script, objects, count, script->turns, 1, SEC);
}

/*
 * Returns the delay to which a connection sets its timer next, or 0 for a cancel. It stores
 * how many turns later the operation after that is, and may keep a count in @step.
 */
typedef uint64_t next_fn(uint8_t *step, uint32_t *wait);

/* Lets each connection make its operations, which are at least @mean_wait turns apart on average. */
static void converse(struct script *script, struct object **objects,
		     uint32_t count, uint32_t turns, uint32_t mean_wait,
		     next_fn *next)
{
	uint32_t *behind = allocate(count, sizeof(*behind));
	uint32_t *ids = allocate(count, sizeof(*ids));
	uint32_t first[LONGEST_WAIT], turn, wait, id, active, i;
	uint8_t *steps = allocate(count, sizeof(*steps));
	size_t used = 0;

	turns += script->warm_up;
	begin(script, turns, (size_t)count * (turns / mean_wait + 2));
	for (turn = 0; turn < LONGEST_WAIT; turn++)
		first[turn] = NO_OBJECT;
	for (id = 0; id < count; id++) {
		steps[id] = random_next(&seed);
		turn = between(0, mean_wait);
		behind[id] = first[turn];
		first[turn] = id;
	}
	for (turn = 0; turn < turns; turn++) {
		uint32_t *list = &first[turn % LONGEST_WAIT];

		for (active = 0; *list != NO_OBJECT; *list = behind[*list])
			ids[active++] = *list;
		shuffle(ids, active);
		for (i = 0; i < active; i++) {
			uint64_t delay = next(&steps[ids[i]], &wait);

			script->ops[used++] =
				(struct op){ objects[ids[i]],
					     delay ? turn_time(turn) + delay :
						     0 };
			list = &first[(turn + wait) % LONGEST_WAIT];
			behind[ids[i]] = *list;
			*list = ids[i];
		}
		script->first_op[turn + 1] = used;
	}
	free(behind);
	free(ids);
	free(steps);
}

static uint64_t next_of_retransmit(uint8_t *step, uint32_t *wait)
{
	*step = (*step + 1) % 5;
	*wait = between(20, 80);
	if (*step == 4 && !random_below(&seed, 100)) {
		*wait += 200;
		*step = 0;
		return 200 * MSEC;
	}
	return *step ? 200 * MSEC : 0;
}

/* A timer is armed for 200 ms, moved three times and cancelled. One in 100 expires instead. */
static void retransmit(struct script *script, struct object **objects,
		       uint32_t count)
{
	script->warm_up = 250;
	converse(script, objects, count, at_least(250, 150000000 / count), 50,
		 next_of_retransmit);
}

static uint64_t next_of_quic(uint8_t *step, uint32_t *wait)
{
	uint64_t kind = random_below(&seed, 3);

	*wait = between(1, 12);
	if (kind == 0)
		return between(5 * MSEC, 25 * MSEC);
	return kind == 1 ? between(100 * MSEC, 300 * MSEC) : 30 * SEC;
}

/* A timer moves every 1 to 12 ms, among 5 to 25 ms, 100 to 300 ms and 30 s. */
static void quic(struct script *script, struct object **objects, uint32_t count)
{
	script->warm_up = 33;
	converse(script, objects, count, at_least(34, 20000000 / count), 6,
		 next_of_quic);
}

const struct workload workloads[] = {
	{ "life", life },
	{ "retransmit", retransmit },
	{ "quic", quic },
	{ "beat", beat },
	{},
};
