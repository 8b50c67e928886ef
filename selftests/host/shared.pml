/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One timer of a shared wheel, between a process that follows ktwheel(4)
 * and the kernel (kmod/device/shared.c), in every interleaving of their accesses.
 * ordering.pml shows that the barriers keep those in order.
 *
 * Whenever both sides are at rest, a pending timer must be filed for no later
 * than its deadline, or be queued for a look that comes by then, or be in the
 * expiry queue; and no callback may run early. Each BREAK_ macro removes one rule
 * of the protocol, to show that the rule is needed and that its loss is noticed.
 */
#define LAST 3
#define NEVER 9
#define LOOKING 0
#define STEPS 4

byte now = 1;

/* Shared memory. The queues hold only this timer, so counts will do. */
byte deadline = NEVER, filed = NEVER, look = NEVER;
byte arms, expiries;

/* The process's. */
byte steps;
bool process_busy, call;

/* The kernel's. */
byte due = NEVER;
bool kernel_busy;

inline queue_unless_filed(time) {
	if
#ifdef BREAK_QUEUE
	:: filed == NEVER ->
#else
	:: time < filed ->
#endif
		arms++;
		if
#ifdef BREAK_CALL
		:: look == NEVER || look == LOOKING -> call = true
#else
		:: time < look || look == LOOKING -> call = true
#endif
		:: else
		fi
	:: else
	fi
}

active proctype process()
{
	byte time, old;

end:	do
	:: atomic { steps < STEPS -> steps++; process_busy = true; select(time : 1 .. LAST) }
		atomic { old = deadline; deadline = time }
		if
		:: time < old -> queue_unless_filed(time)
		:: else
		fi;
		atomic { time = 0; old = 0; process_busy = false }
	/* A cancel, or a timer that the process expires by itself. */
	:: atomic { steps < STEPS && deadline != NEVER -> steps++; deadline = NEVER }
	:: atomic { expiries -> expiries--; process_busy = true; time = deadline }
		if
#ifdef BREAK_CHECK
		:: time != NEVER -> assert(now >= time); deadline = NEVER
#else
		:: time <= now -> deadline = NEVER
#ifndef BREAK_REQUEUE
		:: time > now && time != NEVER -> queue_unless_filed(time)
#endif
#endif
		:: else
		fi;
		atomic { time = 0; process_busy = false }
	od
}

inline adopt() {
	filed = seen;
#ifndef BREAK_REREAD
	newer = deadline;
	if
	:: newer < seen -> seen = newer; filed = seen
	:: else
	fi;
#endif
	atomic { due = seen; seen = 0; newer = 0 }
}

active proctype kernel()
{
	byte seen, newer, taken;

end:	do
	:: atomic { now < LAST -> now++ }
	/* Other timers and cascades can cause a look at any time. */
	:: atomic { kernel_busy = true; call = false }
#ifndef BREAK_LOOKING
		look = LOOKING;
#endif
		atomic { taken = arms; arms = 0 }
		if
		:: taken -> taken = 0; seen = deadline; adopt()
		:: else
		fi;
		if
		:: due != NEVER ->
			seen = deadline;
			if
			:: seen > due -> adopt()
			:: else -> seen = 0
			fi
		:: due > now
		fi;
		if
		:: due <= now ->
			due = NEVER;
#ifndef BREAK_UNFILE
			filed = NEVER;
#endif
			expiries++
		:: else
		fi;
		/* Those others may also bring the next look forward. */
		atomic {
			if
			:: look = due
			:: due > now -> look = now + 1
			fi;
			kernel_busy = false
		}
	od
}

active proctype lost_or_late()
{
end:	atomic {
		!process_busy && !kernel_busy && !call && deadline != NEVER &&
		!expiries && due > deadline && !(arms && look <= deadline) ->
		assert(false)
	}
}
