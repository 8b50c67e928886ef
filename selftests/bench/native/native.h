/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The benchmark in real nanoseconds. A workload is written down in advance as a script,
 * which each subject then plays on a virtual clock, with no sleep and no system call.
 */
#ifndef NATIVE_H
#define NATIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define MSEC UINT64_C(1000000)
#define SEC (1000 * MSEC)
#define TICK_SHIFT 16
#define TICK (UINT64_C(1) << TICK_SHIFT)

/**
 * struct object - what a program keeps for a connection, in an allocation of its own
 * @key: a random number, for the digest
 * @expiries: how often its timer has fired
 * @timer: room for any subject's timer
 */
struct object {
	uint64_t key;
	uint64_t expiries;
	char before[176];
	uint64_t timer[16];
	char after[192];
};

/* Arms or moves the timer of @object, or cancels it if @deadline is 0. */
struct op {
	struct object *object;
	uint64_t deadline;
};

/**
 * struct script - the operations of a workload, turn by turn
 * @ops: all the operations
 * @first_op: for each turn and one more, the index at which its operations begin
 * @turns: how many turns there are
 * @warm_up: how many of them are not measured
 * @period: every timer is periodic with this period, unless it is 0
 * @per_expiry: the cost is divided by the expiries, not by the operations
 */
struct script {
	struct op *ops;
	size_t *first_op;
	uint32_t turns;
	uint32_t warm_up;
	uint64_t period;
	bool per_expiry;
};

struct workload {
	const char *name;
	void (*write)(struct script *script, struct object **objects,
		      uint32_t count);
};

/**
 * struct subject - one way to keep timers
 * @name: its name in options and results
 * @open: prepares a timer in each object, at the time of turn 0
 * @play: plays the turns from @from to before @to; PLAY() defines it
 * @close: optional; frees what @open has allocated
 */
struct subject {
	const char *name;
	void (*open)(struct object **objects, uint32_t count);
	void (*play)(const struct script *script, uint32_t from, uint32_t to,
		     bool fenced);
	void (*close)(struct object **objects, uint32_t count);
};

/* The list ends with an entry that has no name. */
extern const struct workload workloads[];

extern const struct subject ktwheel, heap, lazy_heap, textbook_wheel,
	hashed_wheel, tree, sorted_list;

/* What has fired so far. The digest depends on which timers fired on which turns. */
extern struct tally {
	uint64_t now;
	uint64_t digest;
	uint64_t expiries;
} tally;

/* A subject sets this, and drops what it is asked to do, rather than let one turn take hours. */
extern bool gave_up;

void *allocate(size_t count, size_t size);

/* The linker puts the first of these in the place of clock_gettime(), which is the second. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __real_clock_gettime(clockid_t clock, struct timespec *time);

/*
 * Turns are a millisecond apart, but begin on a tick. A subject that rounds deadlines up to
 * the tick then fires the same timers as one that does not.
 */
static inline uint64_t turn_time(uint32_t turn)
{
	return (1000 * SEC + turn * MSEC) & -TICK;
}

static inline struct object *object_of(const void *timer)
{
	return (void *)((char *)timer - offsetof(struct object, timer));
}

/* What every subject's callback does. */
static inline void expired(struct object *object)
{
	object->expiries++;
	tally.digest += object->key * tally.now;
	tally.expiries++;
}

/*
 * Lets no later instruction begin until the earlier ones are done. The CPU can then not
 * overlap the cache misses of two operations, as it cannot if real work lies between them.
 */
static inline void fence(void)
{
#ifdef __x86_64__
	asm volatile("lfence" ::: "memory");
#else
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

/**
 * struct calls - what a subject does in a turn
 * @expire: calls expired() for each timer that is due by @now
 * @arm: arms or moves a timer
 * @cancel: stops a timer, pending or not
 *
 * @period is the script's, which saves a rival storing it in each timer.
 */
struct calls {
	void (*expire)(uint64_t now, uint64_t period);
	void (*arm)(void *timer, uint64_t deadline, uint64_t period);
	void (*cancel)(void *timer);
};

static inline __attribute__((always_inline)) void
play_turns(const struct script *script, uint32_t turn, uint32_t to, bool fenced,
	   const struct calls calls)
{
	const struct op *op = &script->ops[script->first_op[turn]], *end;
	uint64_t period = script->period;

	for (; turn < to; turn++) {
		tally.now = turn_time(turn);
		calls.expire(tally.now, period);
		end = &script->ops[script->first_op[turn + 1]];
		for (; op < end; op++) {
			if (op->deadline)
				calls.arm(op->object->timer, op->deadline,
					  period);
			else
				calls.cancel(op->object->timer);
			if (fenced)
				fence();
		}
	}
}

/* Defines a subject's @play, into which the compiler inlines its struct calls. */
#define PLAY(name, ...)                                                        \
	static __attribute__((flatten)) void name(const struct script *script, \
						  uint32_t from, uint32_t to,  \
						  bool fenced)                 \
	{                                                                      \
		play_turns(script, from, to, fenced,                           \
			   (struct calls){ __VA_ARGS__ });                     \
	}

#endif /* NATIVE_H */
