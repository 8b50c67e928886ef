/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The memory ordering of the shared wheel's protocol, on a machine such as arm64.
 *
 * Each case gives the process and the kernel a few accesses, in the order of the
 * code, and names the outcome that must not happen. A CPU here performs its loads
 * and stores in any order that barriers, acquires and releases allow. It is even
 * freer than hardware, since it ignores dependencies.
 *
 * -DWEAKEN=n turns the n-th access that has an ordering into a relaxed one, or
 * removes it if it is a barrier. Each must then give the forbidden outcome.
 */
#define PROCESS 0
#define KERNEL 1
#define STEPS 4

#define RELAXED 0
#define ACQUIRE 1
#define RELEASE 2
/* With either of those: such a store also precedes such a load. */
#define SEQUENTIAL 4
#define FULL 3

#ifndef WEAKEN
#define WEAKEN 0
#endif

mtype = { load, store, barrier };

typedef Step { mtype kind; byte place; byte order; bool done; bool seen };
typedef Program { Step step[STEPS]; byte length };

Program cpu[2];
/* Each is false until its one store. */
bool memory[4];
byte ordered;

inline add(who, what, where, how) {
	cpu[who].step[cpu[who].length].kind = what;
	cpu[who].step[cpu[who].length].place = where;
	if
	:: how != RELAXED -> ordered++
	:: else
	fi;
	cpu[who].step[cpu[who].length].order = (ordered == WEAKEN -> RELAXED : how);
	cpu[who].length++
}

#define S(n) cpu[me].step[n]
#define WAITS_FOR(i, j) (i < j && !S(i).done && \
	(S(i).order & ACQUIRE || S(j).order & RELEASE || \
	 S(i).order & S(j).order & SEQUENTIAL))
#define CAN_RUN(j) (j < cpu[me].length && !S(j).done && \
	!WAITS_FOR(0, j) && !WAITS_FOR(1, j) && !WAITS_FOR(2, j))

inline perform(j) {
	if
	:: S(j).kind == store -> memory[S(j).place] = true
	:: S(j).kind == load -> S(j).seen = memory[S(j).place]
	:: else
	fi;
	S(j).done = true
}

proctype execute(byte me)
{
	do
	:: d_step { CAN_RUN(0) -> perform(0) }
	:: d_step { CAN_RUN(1) -> perform(1) }
	:: d_step { CAN_RUN(2) -> perform(2) }
	:: d_step { CAN_RUN(3) -> perform(3) }
	:: else -> break
	od
}

#define SAW(who, n) cpu[who].step[n].seen

init {
	d_step {
#if defined(EARLIER_DEADLINE)
	/* The process brings a timer forward just as the kernel files it later. */
	add(PROCESS, store, 0, (RELEASE | SEQUENTIAL));	/* deadline_ns */
	add(PROCESS, load, 1, (ACQUIRE | SEQUENTIAL));	/* filed_ns */
	add(KERNEL, store, 1, RELAXED);
	add(KERNEL, barrier, 0, FULL);
	add(KERNEL, load, 0, RELAXED);
#define FORBIDDEN (!SAW(PROCESS, 1) && !SAW(KERNEL, 2))

#elif defined(PROMISED_LOOK)
	/* It adds to the arm queue just as a drain begins. */
	add(PROCESS, store, 0, (RELEASE | SEQUENTIAL));	/* arm_tail */
	add(PROCESS, load, 1, (ACQUIRE | SEQUENTIAL));	/* look_ns */
	add(KERNEL, store, 1, RELAXED);
	add(KERNEL, barrier, 0, FULL);
	add(KERNEL, load, 0, RELAXED);
#define FORBIDDEN (!SAW(PROCESS, 1) && !SAW(KERNEL, 2))

#elif defined(QUEUED_ARM)
	/* The kernel must find the entry and the deadline behind a new tail. */
	add(PROCESS, store, 0, RELAXED);	/* deadline_ns */
	add(PROCESS, store, 1, RELAXED);	/* the entry */
	add(PROCESS, store, 2, RELEASE);	/* the tail */
	add(KERNEL, load, 2, ACQUIRE);
	add(KERNEL, load, 1, RELAXED);
	add(KERNEL, load, 0, RELAXED);
#define FORBIDDEN (SAW(KERNEL, 0) && !(SAW(KERNEL, 1) && SAW(KERNEL, 2)))

#elif defined(POSTED_EXPIRY)
	/* The process must find the entry, and that the timer is not filed. */
	add(KERNEL, store, 0, RELAXED);		/* filed_ns */
	add(KERNEL, store, 1, RELAXED);		/* the entry */
	add(KERNEL, store, 2, RELEASE);		/* expiry_tail */
	add(PROCESS, load, 2, ACQUIRE);
	add(PROCESS, load, 1, RELAXED);
	add(PROCESS, load, 0, RELAXED);
#define FORBIDDEN (SAW(PROCESS, 0) && !(SAW(PROCESS, 1) && SAW(PROCESS, 2)))

#elif defined(NOTHING_MISSING)
	/* A later look_ns or reached_ns, or a backlog that is gone, vouches for the tail. */
	add(KERNEL, store, 0, RELAXED);		/* expiry_tail */
	add(KERNEL, store, 1, RELEASE);		/* one of those three */
	add(PROCESS, load, 1, ACQUIRE);
	add(PROCESS, load, 0, RELAXED);
#define FORBIDDEN (SAW(PROCESS, 0) && !SAW(PROCESS, 1))

#elif defined(REUSED_ENTRY)
	/* In either queue, a reader must not find the entry's next use. */
	add(KERNEL, load, 0, RELAXED);		/* the entry */
	add(KERNEL, store, 1, RELEASE);		/* the head */
	add(PROCESS, load, 1, ACQUIRE);
	add(PROCESS, store, 0, RELAXED);
#define FORBIDDEN (SAW(PROCESS, 0) && SAW(KERNEL, 0))
#endif
	};
	atomic { run execute(PROCESS); run execute(KERNEL) };
	_nr_pr == 1;
	assert(!FORBIDDEN)
}
