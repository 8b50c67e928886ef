/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One timer's mapped word, shared by a process that follows ktwheel(4), as
 * libktwheel 1.0 does, and the kernel (kmod/device/ring.c). The word is a single
 * atomic variable, so interleaving is all there is to its memory ordering.
 *
 * Whenever both sides are at rest, a pending timer must be held by the kernel
 * for no later than its deadline, or be on its way in one direction or the
 * other; and no callback may run early. Each BREAK_ macro removes one rule of
 * the protocol, to show that the rule is needed and that its loss is noticed.
 */
#define LAST 3
#define CANCELLED 254
#define DROPPED 255

mtype = { idle, cancelled, pending };

byte now, word;
chan ring = [2] of { byte, byte }; /* deadline, cookie */

/* The process's timer. */
mtype state = idle;
byte deadline, cookie, steps;
bool process_busy;

/* The kernel's. */
bool filed, ready, kernel_busy;
byte filed_deadline, filed_cookie;

inline send() {
	cookie++;
	state = pending;
	word = deadline;
	ring!deadline, cookie
}

inline arm(time) {
	bool stored = false;
	if
#ifdef BREAK_EARLIER
	:: state == pending -> word = time; stored = true
#else
	:: state == pending && time >= deadline -> word = time; stored = true
#endif
	:: state == cancelled && time >= deadline ->
#ifdef BREAK_EXCHANGE
		stored = word != DROPPED;
		word = time
#else
		atomic { stored = word != DROPPED; word = time }
#endif
	:: else
	fi;
	deadline = time;
	if
	:: stored -> state = pending
	:: else -> send()
	fi
}

active proctype process()
{
	byte time, got_deadline, got_cookie;

end:	do
	:: atomic { steps < 5 -> steps++; process_busy = true }
		select(time : 1 .. LAST);
		arm(time);
		process_busy = false
	:: atomic { steps < 5 && state == pending -> steps++; process_busy = true }
		state = cancelled;
		word = CANCELLED;
		process_busy = false
	:: atomic {
			ready && !kernel_busy -> ready = false; process_busy = true;
			got_deadline = filed_deadline; got_cookie = filed_cookie
		}
		/* Another callback may act on the timer while its record is in hand. */
		if
		:: steps < 5 -> steps++; select(time : 1 .. LAST); arm(time)
		:: state == pending -> state = cancelled; word = CANCELLED
		:: skip
		fi;
		if
		:: got_cookie == cookie && state != pending -> state = idle
#ifndef BREAK_FILTER
		:: got_cookie == cookie && state == pending && got_deadline != deadline ->
			send()
#endif
		:: got_cookie != cookie
		:: else -> assert(now >= deadline); state = idle
		fi;
		process_busy = false
	od
}

active proctype kernel()
{
	byte seen;

end:	do
	:: atomic { ring?filed_deadline, filed_cookie; filed = true; ready = false }
	:: atomic { now < LAST -> now++ }
	/* A cascade may meet the timer at any time. */
	:: atomic { filed -> kernel_busy = true; seen = word }
		if
		:: seen == CANCELLED ->
#ifdef BREAK_COMPARE
			word = DROPPED
#else
			atomic {
				seen = word;
				if
				:: word == CANCELLED -> word = DROPPED
				:: else
				fi
			}
#endif
		:: else
		fi;
		atomic {
			if
			:: seen >= CANCELLED -> filed = false
			:: seen < CANCELLED && seen > filed_deadline -> filed_deadline = seen
			:: else
			fi;
			if
			:: filed && filed_deadline <= now -> filed = false; ready = true
			:: else
			fi;
			seen = 0;
			kernel_busy = false
		}
	od
}

active proctype lost_or_late()
{
end:	atomic {
		!process_busy && !kernel_busy && state == pending && len(ring) == 0 &&
		!(filed_cookie == cookie && (ready || filed && filed_deadline <= deadline)) ->
		assert(false)
	}
}
